"""Named features and scripted experts for Gymnasium's FrozenLake, Taxi and CliffWalking.

Larger is better, so a cost counts −1 each time that it is paid.
"""

from typing import Any

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from apprentice_envs.finite import AnyEnv, Expert, FeatureFunction
from apprentice_envs.scripted import noisy, optimal

# Without versions, which differ between Gymnasium's releases.
NAMES = ("FrozenLake", "FrozenLake8x8", "Taxi", "CliffWalking", "CliffWalkingSlippery")
NOISE = 0.1


def frozen_lake(env: FrozenLakeEnv) -> FeatureFunction:
    """`goal` is 1 on arrival, and `safety` −1 on falling into a hole."""
    # From the map, since `reward_schedule` can make the rewards anything.
    tiles = np.asarray(env.desc)
    goals, holes = (set(np.flatnonzero(tiles == tile).tolist()) for tile in (b"G", b"H"))

    def features(step: Any) -> dict[str, float]:
        return {
            "goal": 1.0 if step.next_state in goals else 0.0,
            "safety": -1.0 if step.next_state in holes else 0.0,
        }

    return features


def taxi(step: Any) -> dict[str, float]:
    """`delivery` is 1 on arrival, `fuel` −1 a move, `legality` −1 a wrong pick-up or drop-off."""
    return {
        "delivery": 1.0 if step.terminated else 0.0,
        "fuel": -1.0 if step.action < 4 else 0.0,
        "legality": -1.0 if step.reward == -10 else 0.0,
    }


def cliff_walking(step: Any) -> dict[str, float]:
    """`safety` is −1 a fall, and `speed` −1 a step."""
    return {"safety": -1.0 if step.reward == -100 else 0.0, "speed": -1.0}


def features(env: AnyEnv) -> FeatureFunction | None:
    """The feature function of an unwrapped toy-text env, and None for any other env."""
    match env:
        case FrozenLakeEnv():
            return frozen_lake(env)
        case TaxiEnv():
            return taxi
        case CliffWalkingEnv():
            return cliff_walking
    return None


def experts(env: AnyEnv, seed: int | None) -> dict[str, Expert]:
    """`optimal` maximises the env's reward, and `noisy` acts at random one time in ten."""
    if not isinstance(env, FrozenLakeEnv | TaxiEnv | CliffWalkingEnv):
        return {}
    best = optimal(env)
    return {"noisy": noisy(best, len(env.P[0]), NOISE, seed), "optimal": best}
