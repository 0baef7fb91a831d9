import gymnasium as gym
import numpy as np
import pytest
from scipy.sparse.csgraph import breadth_first_order

import apprentice_envs
from tests.envs.solves import Table

ID = "apprentice/Highway-v0"
ENV = gym.make(ID).unwrapped
SCENES = [ENV.decode(state) for state in range(1531)]
EXPERTS = apprentice_envs.experts(ENV)


@pytest.fixture(scope="module")
def table():
    return Table(ENV, lambda step: ENV.features[step.state], 0.9)


def driver(table, first_action, weights=None):
    """A speed, and then either no steering or the best steering for `weights`."""
    policy = table.one_hot(lambda _: 0) if weights is None else table.best(weights)
    policy[0] = np.eye(3)[first_action]
    return policy


def per_second(table, policy):
    """Long-run collisions and off-roads a second, as the limit of (1 − γ) × occupancy."""
    share = 1e-7 * table.occupancy(policy, 1 - 1e-7).sum(axis=1)
    return 10 * share @ [(scene.colliding, scene.off_road) for scene in SCENES]


def test_spaces_start_and_reachable_states(table):
    assert ENV.observation_space == gym.spaces.Discrete(1531)
    assert ENV.action_space == gym.spaces.Discrete(3)
    assert ENV.feature_names == ("speed", "collision", "off_road")
    assert len(set(SCENES)) == 1531
    assert ENV.features[ENV.reset(seed=0)[0]].tolist() == [0.75, 0.5, 0.5]
    np.testing.assert_allclose(table.transitions.sum(axis=1), 1)
    graph = sum(table.transitions[action::3] for action in range(3))
    assert len(breadth_first_order(graph, 0, return_predecessors=False)) == 919


@pytest.mark.parametrize(
    ("scene", "action", "after"),
    [
        ((0.75, 160, None, None), 0, [(0.75, 160, lane, 10) for lane in (140, 160, 180)]),
        ((0.75, 160, None, None), 1, [(0.5, 160, lane, 10) for lane in (140, 160, 180)]),
        ((0.75, 160, None, None), 2, [(1, 160, lane, 10) for lane in (140, 160, 180)]),
        ((0.5, 120, 140, 170), 1, [(0.5, 120, 140, 190)]),
        ((0.75, 200, 160, 10), 2, [(0.75, 200, 160, 50)]),
        ((1, 160, 160, 90), 1, [(1, 155, 160, 170)]),
        ((0.5, 160, 160, 190), 2, [(0.5, 165, lane, 10) for lane in (140, 160, 180)]),
    ],
)
def test_single_steps(scene, action, after):
    assert [SCENES[outcome[1]] for outcome in ENV.P[SCENES.index(scene)][action]] == after


def test_features_and_flags_follow_the_specification():
    for scene, features in zip(SCENES[1:], ENV.features[1:], strict=True):
        assert scene.colliding == (abs(scene.x - scene.lane) < 20 and scene.y >= 150)
        assert scene.off_road == (scene.x < 140 or scene.x > 180)
        assert list(features) == [scene.speed, (1 - scene.colliding) / 2, (1 - scene.off_road) / 2]


@pytest.mark.parametrize(
    ("first_action", "weights", "mu", "collisions"),
    [
        (2, None, (9.75, 4.55166, 5), 1.111),
        (2, (0, 1, 100), (9.75, 4.76064, 5), 0.505),
        (0, None, (7.5, 4.75968, 5), 0.667),
        (0, (0, 1, 100), (7.5, 5, 5), 0),
    ],
)
def test_reference_drivers(table, first_action, weights, mu, collisions):
    policy = driver(table, first_action, weights)
    np.testing.assert_allclose(table.mu(policy), mu, atol=5e-6)
    np.testing.assert_allclose(per_second(table, policy), (collisions, 0), atol=5e-4)


def test_scripted_experts(table):
    assert list(EXPERTS) == ["fast", "bad"]
    fast, bad = (table.mu(table.one_hot(expert)) for expert in EXPERTS.values())
    np.testing.assert_allclose(fast, (9.75, 4.55166, 5), atol=5e-6)
    # A slow driver who hits every car collides at t = 8, 9 and 10 of every ten steps.
    crashes = (0.9**8 + 0.9**9 + 0.9**10) / (1 - 0.9**10)
    np.testing.assert_allclose(bad[:2], (5.25, 5 - crashes / 2))
    assert bad[2] < 4


def test_a_driver_on_the_road_can_score_the_authors_bad_expert(table):
    rams, dodges = (table.mu(driver(table, 1, (0, sign, 100))) for sign in (-1, 1))
    share = (dodges[1] - 4.15) / (dodges[1] - rams[1])
    assert 0 < share < 1
    np.testing.assert_allclose(share * rams + (1 - share) * dodges, (5.25, 4.15, 5))


@pytest.mark.parametrize("name", EXPERTS)
def test_real_driving_agrees_with_the_table(table, name):
    env, flags = gym.make(ID), []
    env.reset(seed=0)
    for _ in range(50):
        observation, _ = env.reset()
        for _ in range(env.spec.max_episode_steps):
            observation, _, terminated, truncated, _ = env.step(EXPERTS[name](observation))
            scene = env.unwrapped.decode(observation)
            flags.append((scene.colliding, scene.off_road))
        assert (terminated, truncated) == (False, True)
    expected = per_second(table, table.one_hot(EXPERTS[name]))
    np.testing.assert_allclose(10 * np.mean(flags, axis=0), expected, rtol=0.07)


def test_text_shows_exactly_the_collisions():
    env = gym.make(ID, render_mode="ansi").unwrapped
    for env.state, scene in enumerate(SCENES):
        text = env.render()
        assert ("X" in text) == ("collision" in text) == scene.colliding
        assert text.count("A") + text.count("X") == 8


@pytest.mark.parametrize("x", [120, 160, 200])
def test_picture_puts_our_car_at_its_x(x):
    env = gym.make(ID, render_mode="rgb_array").unwrapped
    env.state = SCENES.index((1, x, 140, 10))
    red, _, blue = env.render().astype(int).transpose(2, 0, 1)
    columns = np.nonzero(blue - red > 150)[1]
    assert columns.mean() + 0.5 - red.shape[1] / 2 == pytest.approx(2 * (x - 160), abs=1)


@pytest.mark.parametrize("observation", [-1, 1531])
def test_decode_refuses_unknown_observations(observation):
    with pytest.raises(ValueError, match="0 to 1530"):
        ENV.decode(observation)


@pytest.mark.parametrize(
    ("target", "value"), [((9.75, 4.55166, 5), 0), ((5.25, 4.15, 5), 0), ((0, 0, 0), 5)]
)
def test_reference_game_values(table, target, value):
    assert table.best_margin(target) == pytest.approx(value, abs=1e-6)
