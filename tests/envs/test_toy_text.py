import inspect

import gymnasium as gym
import numpy as np
import pytest

import apprentice as ap
import apprentice_envs
from tests.envs.solves import Table


def make(name, **options):
    (env_id,) = (i for i in apprentice_envs.ENV_IDS if gym.spec(i).name == name)
    if not set(options) <= set(inspect.signature(type(gym.make(env_id).unwrapped)).parameters):
        pytest.skip(f"This Gymnasium's {name} does not take {options}.")
    return gym.make(env_id, **options)


def with_reward(env):
    """The table of the env's reward, followed by its ready features."""
    features = apprentice_envs.features(env)
    return Table(env, lambda step: [step.reward, *features(step).values()], 0.99)


def totals(env, actions, state=None):
    """Each ready feature's sum over real steps."""
    features, sums = apprentice_envs.features(env), {}
    observation, _ = env.reset(seed=0)
    if state is not None:
        observation = env.unwrapped.s = state
    for action in actions:
        after, reward, terminated, *_ = env.step(action)
        step = ap.Step(observation, action, reward, after, terminated)
        sums = {name: sums.get(name, 0) + value for name, value in features(step).items()}
        observation = after
    return sums


def test_frozen_lake_on_a_custom_map():
    env = make("FrozenLake", desc=["SFG", "HFF"], is_slippery=False)
    assert totals(env, [2, 2]) == {"goal": 1, "safety": 0}
    assert totals(env, [0, 0, 1]) == {"goal": 0, "safety": -1}


def test_cliff_walking_with_one_fall():
    route = [1, 0, *[1] * 11, 2]
    assert totals(make("CliffWalking"), route) == {"safety": -1, "speed": -14}


def test_taxi_with_two_wrong_stops():
    env = make("Taxi")
    red_to_yellow = env.unwrapped.encode(0, 0, 0, 2)
    route = [5, 4, 0, 0, 4, 0, 0, 5]
    assert totals(env, route, red_to_yellow) == {"delivery": 1, "fuel": -4, "legality": -2}


@pytest.mark.parametrize(
    ("name", "options", "optimum"),
    [
        ("FrozenLake", {}, 0.542026),
        ("FrozenLake8x8", {}, 0.414640),
        ("CliffWalking", {}, -12.247898),
        ("CliffWalking", {"is_slippery": True}, -46.352672),
        ("Taxi", {}, 6.327464),
        ("Taxi", {"is_rainy": True}, 2.247629),
    ],
)
def test_optimal_is_optimal_and_noisy_can_be_beaten_on_every_feature(name, options, optimum):
    env = make(name, **options)
    table = with_reward(env)
    best = table.one_hot(apprentice_envs.experts(env)["optimal"])
    assert table.mu(best)[0] == pytest.approx(optimum, abs=1e-4)

    noisy = table.mu(0.9 * best + 0.1 / table.actions)
    assert table.best_margin(noisy[1:], columns=slice(1, None)) > 0.01


def test_noisy_is_the_default_is_seeded_and_slips_one_time_in_ten():
    env = make("FrozenLake")
    first, again, other = (apprentice_envs.experts(env, seed=seed) for seed in (1, 1, 2))
    assert list(first) == ["noisy", "optimal"]
    a, b, c = ([experts["noisy"](0) for _ in range(8000)] for experts in (first, again, other))
    assert a == b != c
    expected = 0.9 * np.eye(4)[first["optimal"](0)] + 0.025
    np.testing.assert_allclose(np.bincount(a) / 8000, expected, atol=0.01)
