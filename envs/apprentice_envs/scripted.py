"""Scripted experts for any env with a table: the best policy, and a careless copy of it."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from apprentice_envs.finite import AnyEnv, Expert

DISCOUNT = 0.99


def optimal(env: AnyEnv, weights: ArrayLike | None = None) -> Expert:
    """The best policy at γ = 0.99 for the env's reward, or for `weights` on its own features.

    It is planned when it first acts.
    """

    @cache
    def policy() -> Expert:
        import apprentice as ap

        if weights is None:
            return ap.plan(ap.from_gym(env, lambda step: [step.reward], discount=DISCOUNT), [1.0])
        return ap.plan(ap.from_gym(env, discount=DISCOUNT), weights)

    return lambda observation: int(policy()(observation))


def noisy(expert: Expert, actions: int, noise: float, seed: int | None) -> Expert:
    """`expert`, but with probability `noise` it takes a uniformly random action."""
    # Gymnasium makes default_rng(seed) too. A child stream keeps the expert's slips independent
    # of the env's when both are given the same seed.
    (rng,) = np.random.default_rng(seed).spawn(1)

    def act(observation: int) -> int:
        return int(rng.integers(actions)) if rng.random() < noise else expert(observation)

    return act
