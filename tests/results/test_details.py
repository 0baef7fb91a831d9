import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import apprentice as ap
from apprentice.learning import details, frontier
from apprentice.mdp.policies import Mixture
from tests.support import dense_expectations, occupancy_polytope, random_mdp


def overshoot(mdp, points):
    """How far the occupancy LP gets beyond each chord, as a share of the curve's extent."""
    table, flow, start = occupancy_polytope(mdp)
    extent = np.ptp(points, axis=0) if len(points) > 1 else np.ones(2)
    normals = [*abs(np.diff(points / extent, axis=0))[:, ::-1], *np.eye(2)]
    for normal in normals:
        weights = normal / np.linalg.norm(normal) / extent
        best = -linprog(-weights @ table[:2], A_eq=flow, b_eq=start).fun
        yield best - (points @ weights).max()


@settings(deadline=None, derandomize=True, max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([None, 4]), st.sampled_from([3, 5, 40]))
def test_the_frontier_is_within_its_gap_of_the_lp(seed, horizon, plans):
    mdp = random_mdp(seed, horizon=horizon, states=8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frontier, "PLANS", plans)
        curve = ap.learn(mdp).details.frontier((0, 1))
    points, gap = curve.points, curve.gap
    assert (np.diff(points, axis=0) * [1, -1] > 0).all()
    assert all(-1e-6 <= beyond <= gap + 1e-6 for beyond in overshoot(mdp, points))
    assert plans < 40 or gap <= 0.0021


@pytest.mark.parametrize(
    ("arms", "corners"),
    [
        ([[1, -9], [-9, 1], [1, 0], [0, 1], [0.8, 0.8]], [[0, 1], [0.8, 0.8], [1, 0]]),
        ([[1, 0], [0, 1], [1, 1]], [[1, 1]]),
        ([[0, 0], [0, 3]], [[0, 3]]),
        ([[1e6, 0], [0, 1e-6], [9e5, 9e-7]], [[0, 1e-6], [9e5, 9e-7], [1e6, 0]]),
    ],
)
def test_the_frontier_of_a_bandit_is_its_undominated_corners(arms, corners):
    mdp = ap.from_arrays(np.ones((1, len(arms), 1)), [arms], [1], discount=0)
    assert ap.learn(mdp).details.frontier((0, 1)).points == pytest.approx(np.array(corners))


def test_members_have_their_own_expectations():
    mdp = random_mdp(1, features=4)
    result = ap.learn(mdp)
    own = [dense_expectations(mdp, member.probabilities) for member in result.policy.members]
    assert len(own) > 1
    assert result.details.members().expectations == pytest.approx(np.array(own))


def test_equally_likely_members_are_sampled_evenly():
    result = ap.learn(random_mdp(1))
    many = Mixture([result.policy.members[0]] * 14, np.array([2] + [1] * 13) / 15)
    shown = details.members(random_mdp(1), many, result.apprentice).shown
    assert shown.tolist() == [0, 1, 3, 5, 7, 9, 11, 13]


@pytest.mark.parametrize("horizon", [None, 12])
def test_departures_and_maps_count_the_recorded_steps(horizon):
    env = gym.make("FrozenLake-v1", desc=["SFF", "FHG"], is_slippery=False)
    mdp = ap.from_gym(env, discount=0.5, horizon=horizon)
    route = iter([0, 0, 0, 2, 1] * 2)  # three bumps, right, and down into the hole
    result = ap.learn(mdp, ap.rollout(env, lambda _: next(route), episodes=2, seed=0))
    found = result.details.departures()
    assert (found.states.tolist(), found.changed.tolist()) == ([0, 1], [6, 2])
    maps = result.details.maps()
    (apprentice, expert), terminal = maps.visits, maps.terminal
    assert apprentice.sum(axis=-1).tolist() == [[1, 0.5, 0.25], [0, 0, 0]]
    assert expert[0, 0].tolist() == [1.75, 0, 0.125, 0]
    assert terminal.tolist() == [[False] * 3, [False, True, True]]


def test_a_large_grid_is_summed_over_blocks():
    mdp = ap.from_gym(gym.make("FrozenLake-v1", desc=["SF" + "F" * 258 + "G"] * 2), discount=0.9)
    (visits,) = ap.learn(mdp).details.maps().visits
    assert visits.shape == (1, 87, 4)
    assert visits.sum() == pytest.approx(10)


@settings(deadline=None, derandomize=True, max_examples=8)
@given(st.integers(0, 10**6))
def test_a_frontier_keeps_the_other_floors_and_is_the_lps_under_them(seed):
    mdp = random_mdp(seed, features=4, states=6)
    level = ap.learn(mdp).apprentice
    result = ap.learn(mdp, floors={"feature_2": level[2], "feature_3": level[3] - 0.1})
    rows = result.details.frontier((0, 1)).rows
    floors = level[2:] - [0, 0.1]
    assert (rows[:, 2:] >= floors - 1e-6).all()
    table, flow, start = occupancy_polytope(mdp)
    for weights in ([1, 0], [0, 1], [1, 1]):
        best = -linprog(-(weights @ table[:2]), -table[2:], 1e-9 - floors, flow, start).fun
        slack = 1e-3 * np.ptp(rows[:, :2], axis=0).sum() + 1e-4
        assert (rows[:, :2] @ weights).max() == pytest.approx(best, abs=slack)


@pytest.mark.parametrize(
    "features",
    [None, lambda step: {"time": -1}, lambda step: {"safety": -(step.next_state in (1, 3))}],
)
def test_a_map_tells_a_goal_from_a_hole_whatever_the_features(features):
    env = gym.make("FrozenLake-v1", desc=["FHG", "HSF"])
    maps = ap.learn(ap.from_gym(env, features, discount=0.9)).details.maps()
    assert maps.endings.tolist() == [[0, -1, 1], [-1, 0, 0]]
    assert maps.start.tolist() == [[0, 0, 0], [0, 1, 0]]
    assert maps.regions is None


def test_the_cliff_is_never_entered_and_its_only_ending_is_a_goal():
    maps = ap.learn(ap.from_gym(gym.make("CliffWalking-v1"), discount=0.9)).details.maps()
    assert np.flatnonzero(maps.closed).tolist() == list(range(37, 47))
    assert np.flatnonzero(maps.endings > 0).tolist() == [47]
