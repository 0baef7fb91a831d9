"""Named features and scripted experts for Gymnasium's FrozenLake, Taxi and CliffWalking.

Larger is better, so a cost counts −1 each time that it is paid.
"""

from typing import Any, ClassVar

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from apprentice_envs.finite import AnyEnv, Expert, FeatureFunction
from apprentice_envs.scripted import noisy, optimal

# Without versions, which differ between Gymnasium's releases.
NAMES = ("FrozenLake", "FrozenLake8x8", "Taxi", "CliffWalking", "CliffWalkingSlippery")
NOISE = 0.1


# These are classes, not closures, so that a result can go to another process with them.


class LakeFeatures:
    meanings: ClassVar = {"goal": "1 on reaching the goal", "safety": "−1 on falling into a hole"}

    def __init__(self, env: FrozenLakeEnv) -> None:
        # From the map, since `reward_schedule` can make the rewards anything.
        tiles = np.asarray(env.desc)
        self.goals = set(np.flatnonzero(tiles == b"G").tolist())
        self.holes = set(np.flatnonzero(tiles == b"H").tolist())

    def __call__(self, step: Any) -> dict[str, float]:
        return {
            "goal": 1.0 if step.next_state in self.goals else 0.0,
            "safety": -1.0 if step.next_state in self.holes else 0.0,
        }


class TaxiFeatures:
    meanings: ClassVar = {
        "delivery": "1 on delivering the passenger",
        "fuel": "−1 for each move",
        "legality": "−1 for each wrong pick-up or drop-off",
    }

    def __call__(self, step: Any) -> dict[str, float]:
        return {
            "delivery": 1.0 if step.terminated else 0.0,
            "fuel": -1.0 if step.action < 4 else 0.0,
            "legality": -1.0 if step.reward == -10 else 0.0,
        }


class CliffFeatures:
    meanings: ClassVar = {"safety": "−1 for each fall off the cliff", "speed": "−1 for each step"}

    def __call__(self, step: Any) -> dict[str, float]:
        return {"safety": -1.0 if step.reward == -100 else 0.0, "speed": -1.0}


def features(env: AnyEnv) -> FeatureFunction | None:
    """The feature function of an unwrapped toy-text env, and None for any other env."""
    match env:
        case FrozenLakeEnv():
            return LakeFeatures(env)
        case TaxiEnv():
            return TaxiFeatures()
        case CliffWalkingEnv():
            return CliffFeatures()
    return None


def experts(env: AnyEnv, seed: int | None) -> dict[str, Expert]:
    """`optimal` maximises the env's reward, and `noisy` acts at random one time in ten."""
    if not isinstance(env, FrozenLakeEnv | TaxiEnv | CliffWalkingEnv):
        return {}
    best = optimal(env)
    return {"noisy": noisy(best, len(env.P[0]), NOISE, seed), "optimal": best}
