"""Models that only real episodes can check."""

from functools import cache, partial

import gymnasium as gym
import numpy as np

import apprentice as ap
import apprentice_envs
from situations.kit import Situation, Trial, make, world

LIMIT = 100
"""FrozenLake's own."""


@cache
def lake(noise):
    """The env, its true model within the time limit, the expert, and the expert's true worth."""
    env, (_, expert) = make("FrozenLake"), world("FrozenLake", noise=noise)
    true = ap.from_gym(env, apprentice_envs.features(env), discount=0.99, horizon=LIMIT)
    return env, true, expert, ap.evaluate(true, expert)


def validated(steps, noise, recorded, played, rng):
    """Learn in a model explored for `steps`, and play the policy for `played` real episodes."""
    env, true, expert, worth = lake(noise)
    mdp = ap.explore(env, apprentice_envs.features(env), discount=0.99, steps=steps, seed=rng)
    demos = ap.rollout(env, ap.as_policy(true, expert), episodes=recorded, seed=rng)
    result = ap.validate(ap.learn(mdp, demos, tol=1e-3), env, episodes=played, seed=rng)
    return Trial(result, ap.evaluate(true, result.policy) - worth)


class Lottery(gym.Env):
    """One of 20 states, in which none of 5 actions changes the `chance` of a prize."""

    observation_space, action_space = gym.spaces.Discrete(20), gym.spaces.Discrete(5)

    def __init__(self, chance):
        self.chance = chance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(20))
        return self.state, {}

    def step(self, action):
        return self.state, float(self.np_random.random() < self.chance), True, False, {}


def placebo(chance, episodes, rng):
    env = Lottery(chance)
    demos = ap.rollout(env, lambda _: int(rng.integers(5)), episodes=episodes, seed=rng)
    result = ap.learn(ap.explore(env, discount=1, steps=500, seed=rng), demos)
    return Trial(ap.validate(result, env, episodes=episodes, seed=rng), np.zeros(1))


SITUATIONS = [
    Situation("validated: a placebo, explored", partial(placebo, 0.5, 100), 200, quick=20),
    Situation("validated: a placebo with a rare prize", partial(placebo, 0.02, 50), 200),
    Situation("validated: FrozenLake from 500 steps", partial(validated, 500, 0.02, 50, 50), 100),
    Situation(
        "validated: FrozenLake from 5,000 steps",
        partial(validated, 5_000, 0.2, 100, 100),
        60,
        shown=0.5,
    ),
]
