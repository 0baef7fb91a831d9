import copy
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from apprentice.regret import ParetoRegret, frontier, realisable

seeded = settings(deadline=None, derandomize=True, max_examples=60)
unit = st.floats(0, 1)


def regrets(learner, losses):
    total = np.zeros(len(learner.bounds))
    for loss in losses:
        weights = learner.weights
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1)
        total += weights @ loss - loss
        learner.update(loss)
    return total


def worst_regrets(learner, moves):
    """The largest regret to each expert over every sequence of the given loss vectors."""
    if learner.rounds == learner.horizon:
        return 0
    weights, outcomes = learner.weights, []
    for loss in moves:
        branch = copy.copy(learner)
        branch.update(loss)
        outcomes.append(weights @ loss - loss + worst_regrets(branch, moves))
    return np.max(outcomes, axis=0)


@pytest.mark.parametrize("horizon", range(1, 11))
def test_every_sequence_respects_the_promise_and_some_attains_it(horizon):
    vertices = frontier(horizon)
    for point in [*vertices, *(0.3 * vertices[:-1] + 0.7 * vertices[1:])]:
        learner = ParetoRegret(horizon, tradeoff=point)
        assert_allclose(learner.bounds, point, atol=1e-12)
        assert_allclose(worst_regrets(learner, np.eye(2)), point, atol=1e-12)


@pytest.mark.parametrize(
    ("horizon", "prior"), [(4, [0.2, 0.7, 0.1]), (4, [1, 1, 1]), (3, [4, 1, 8, 2])]
)
def test_the_tree_keeps_its_promise_on_every_binary_sequence(horizon, prior):
    learner = ParetoRegret(horizon, prior)
    moves = np.array(list(np.ndindex((2,) * len(prior))), dtype=float)
    assert (worst_regrets(learner, moves) <= learner.bounds + 1e-12).all()


@seeded
@given(arrays(float, st.tuples(st.integers(1, 30), st.just(2)), elements=unit), unit, unit)
def test_two_experts_with_real_losses(losses, place, slack):
    horizon = len(losses)
    point = [np.interp(place * horizon, range(horizon + 1), r) for r in frontier(horizon).T]
    wanted = np.add(point, [slack, 0])
    learner = ParetoRegret(horizon, tradeoff=wanted)
    assert (learner.bounds <= wanted + 1e-12).all()
    assert (regrets(learner, losses) <= learner.bounds + 1e-12).all()


@seeded
@given(st.lists(st.floats(1e-6, 1), min_size=3, max_size=8), st.integers(1, 40), st.data())
def test_many_experts_with_real_losses(prior, horizon, data):
    losses = data.draw(arrays(float, (horizon, len(prior)), elements=unit))
    learner = ParetoRegret(horizon, prior)
    assert (regrets(learner, losses) <= learner.bounds + 1e-12).all()


@seeded
@given(st.lists(st.floats(-20, 0), min_size=2, max_size=60), st.integers(1, 5000))
def test_bounds_beat_koolens_constant(logits, horizon):
    prior = np.exp(logits) / np.exp(logits).sum()
    constant = 1 if len(prior) == 2 else 2.6
    assert (ParetoRegret(horizon, prior).bounds ** 2 <= -constant * horizon * np.log(prior)).all()


def test_the_constant_is_the_least_that_the_tree_allows():
    prior = np.array([0.6, 0.1, 0.3])
    bounds = ParetoRegret(50, prior).bounds
    assert np.ptp(bounds**2 / np.log(prior)) < 1e-9
    r0, r1 = frontier(50).T
    for scale, possible in [(1.0001, True), (0.9999, False)]:
        to_rest = np.interp(scale * bounds[1], r0, r1)
        assert realisable(50, scale * bounds[[0, 2]] - to_rest) == possible
    assert_allclose(ParetoRegret(10, [1, 1]).bounds, 315 / 256)


def test_thousands_of_experts():
    prior = np.random.default_rng(0).dirichlet(np.ones(3000))
    learner = ParetoRegret(60, prior)
    assert (learner.bounds**2 <= -2.6 * 60 * np.log(prior)).all()
    losses = np.ones((60, 3000))
    losses[:, prior.argmin()] = 0
    assert (regrets(learner, losses) <= learner.bounds + 1e-9).all()


def test_a_long_game_spends_exactly_what_it_promised():
    learner = ParetoRegret(4000, [0.9, 0.1])
    losses = np.eye(2)[np.random.default_rng(0).integers(2, size=4000)]
    assert (regrets(learner, losses) - learner.bounds).max() == pytest.approx(0, abs=1e-9)


def test_extreme_priors():
    assert ParetoRegret(9, [3]).weights.tolist() == [1]
    assert regrets(ParetoRegret(9, [3]), np.ones((9, 1))).tolist() == [0]
    assert ParetoRegret(9, [0, 1, 0]).bounds.tolist() == [9, 0, 9]
    assert ParetoRegret(9, [0, 1, 0]).weights.tolist() == [0, 1, 0]
    assert_allclose(ParetoRegret(9, [1e308, 1e308]).bounds, ParetoRegret(9, [0.5, 0.5]).bounds)
    bounds = ParetoRegret(10**4, [1, 1e-30]).bounds
    assert realisable(10**4, bounds)
    assert (bounds**2 <= 10**4 * np.array([1e-30, -math.log(1e-30)])).all()


def test_the_state_resumes_exactly_from_a_file_with_no_pickle(tmp_path):
    losses = np.random.default_rng(0).random((20, 4))
    learner = ParetoRegret(20, [1, 5, 2, 3])
    regrets(learner, losses[:8])
    np.savez(tmp_path / "state.npz", **vars(learner))
    resumed = ParetoRegret.__new__(ParetoRegret)
    with np.load(tmp_path / "state.npz", allow_pickle=False) as saved:
        vars(resumed).update({name: array[()] for name, array in saved.items()})
    assert_array_equal(regrets(resumed, losses[8:]), regrets(learner, losses[8:]))


@pytest.mark.parametrize("wanted", [(1, 1), (0.1, 3), (0, 9), (4, -2), (-1, 30)])
def test_a_refusal_names_the_nearest_realisable_tradeoff(wanted):
    with pytest.raises(ValueError, match="nearest realisable") as refusal:
        ParetoRegret(10, tradeoff=wanted)
    named = np.array(re.findall(r"\((\S+), (\S+)\)", str(refusal.value))[-1], dtype=float)
    assert realisable(10, named)
    places = np.linspace(0, 10, 20_001)
    dense = np.column_stack([np.interp(places, range(11), r) for r in frontier(10).T])
    distance = np.linalg.norm(np.maximum(dense - wanted, 0), axis=1).min()
    assert math.dist(named, wanted) <= distance + 1e-8


def test_bad_rounds_are_refused_and_leave_the_state_alone():
    learner = ParetoRegret(1, [0.5, 0.5])
    for loss, message in [([0, 1.01], "expert 1 lost 1.01"), ([-1, 0], "expert 0"), ([0], "2 fin")]:
        with pytest.raises(ValueError, match=message):
            learner.update(loss)
    assert_allclose(learner.weights, 0.5)
    learner.update([-1e-12, 1 + 1e-12])
    assert_allclose(learner.weights, [1, 0], atol=1e-12)
    with pytest.raises(ValueError, match="longer horizon"):
        learner.update([0, 0])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "exactly one"),
        ({"prior": [1, 1], "tradeoff": (5, 5)}, "exactly one"),
        ({"prior": []}, "shape"),
        ({"prior": 0.5}, "shape"),
        ({"prior": np.ones(100_001)}, "100,000"),
        ({"prior": [1, -1]}, "not negative"),
        ({"prior": [0, 0]}, "not all 0"),
        ({"prior": [1, math.nan]}, "finite"),
    ],
)
def test_bad_arguments(keywords, message):
    with pytest.raises(ValueError, match=message):
        ParetoRegret(5, **keywords)
