import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import apprentice as ap
from tests.support import (
    dense_expectations,
    lp_leximin,
    lp_margin,
    occupancy_polytope,
    random_arrays,
    random_mdp,
)


def random_expert(mdp, seed):
    rng = np.random.default_rng(seed)
    return dense_expectations(mdp, rng.dirichlet(np.ones(mdp.n_actions), mdp.n_states))


@settings(deadline=None, derandomize=True, max_examples=80)
@given(
    seed=st.integers(0, 10_000),
    discount=st.sampled_from([0.5, 0.9, 0.99]),
    horizon=st.sampled_from([None, None, 3]),
    ending=st.sampled_from([0, 0.2]),
    n=st.integers(1, 5),
    shape=st.sampled_from(["smooth", "rounded", "constant", "duplicated"]),
)
def test_the_advantages_are_the_leximin(seed, discount, horizon, ending, n, shape):
    transitions, features, start = random_arrays(seed, states=8, features=n, ending=ending)
    if shape == "rounded":
        features = features.round()
    elif shape != "smooth":
        features[..., 0] = 0 if shape == "constant" else features[..., -1]
    mdp = ap.from_arrays(
        transitions, features, start, discount=discount, horizon=horizon, substochastic=True
    )
    target = random_expert(mdp, seed)
    result = ap.learn(mdp, target=target, tol=1e-8)
    assert result.advantage == pytest.approx(lp_leximin(*occupancy_polytope(mdp), target), abs=1e-5)
    assert len(result.policy.members) <= n + 1
    assert ap.evaluate(mdp, result.stationary) == pytest.approx(result.apprentice, abs=1e-8)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("tol", [None, 1, 1e-2])
@pytest.mark.parametrize("discount", [0.9, 0.9999])
def test_the_lp_value_lies_between_the_margin_and_its_bound(seed, tol, discount):
    mdp = random_mdp(seed, discount, states=25, features=4)
    target = random_expert(mdp, seed)
    result = ap.learn(mdp, target=target, tol=tol)
    assert result.margin - 1e-6 <= lp_margin(mdp, target) <= result.upper_bound + 1e-6
    assert result.upper_bound - result.margin <= (tol or 1e-6 / (1 - discount))
    reached = dense_expectations(mdp, result.stationary.probabilities)
    assert result.margin == pytest.approx((reached - target).min(), abs=1e-6)


@pytest.mark.parametrize("scales", [(1e6, 1, 1), (1e6, 1e6, 1), (1e-6, 1e-6, 1e-6), (1e9,) * 3])
@pytest.mark.parametrize("seed", range(3))
def test_scales_that_differ(seed, scales):
    transitions, features, start = random_arrays(seed, states=12)
    mdp = ap.from_arrays(transitions, features * scales, start, discount=0.9)
    plain = ap.from_arrays(transitions, features, start, discount=0.9)
    target = random_expert(plain, seed)
    result = ap.learn(mdp, target=target * scales)
    relative = np.array(scales) / min(scales)
    table, flow, start = occupancy_polytope(plain)
    expected = lp_leximin(table * relative[:, None], flow, start, target * relative).min()
    assert result.margin / min(scales) == pytest.approx(expected, abs=1e-4)
    in_units = ap.learn(mdp, target=target * scales, units=scales)
    assert in_units.margin == pytest.approx(lp_margin(plain, target), abs=1e-5)
    assert in_units.apprentice == pytest.approx(ap.evaluate(mdp, in_units.policy))


def test_no_expert_is_a_target_of_zero():
    mdp = random_mdp(0)
    assert ap.learn(mdp).margin == pytest.approx(lp_margin(mdp, np.zeros(3)), abs=1e-5)


@pytest.mark.parametrize("limit", [{"max_rounds": 2}, {"time_limit": 0}])
def test_a_limit_returns_the_best_so_far_with_its_true_gap(limit):
    mdp, seen = random_mdp(0, states=30, features=5), []
    with pytest.warns(RuntimeWarning, match="unfinished"):
        result = ap.learn(mdp, method=ap.methods.Exact(**limit), progress=lambda *a: seen.append(a))
    assert not result.converged
    assert result.margin < lp_margin(mdp, np.zeros(5)) < result.upper_bound
    assert ap.evaluate(mdp, result.policy) == pytest.approx(result.apprentice)
    assert seen[-1] == pytest.approx((len(result.history), result.margin, result.upper_bound))


def test_a_tolerance_below_rounding_ends_and_says_so():
    mdp = random_mdp(1, 0.9999, states=20)
    with pytest.warns(RuntimeWarning, match="loosen `tol`"):
        result = ap.learn(mdp, tol=1e-15)
    assert len(result.history) < 100
    assert result.margin == pytest.approx(lp_margin(mdp, np.zeros(3)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "best"}, "one of exact"),
        ({"method": ap.methods.Exact}, "an object such as"),
        ({"target": [1, 2]}, "each of the 3 features"),
        ({"target": [0, 0, 0], "demos": [[(0, 0)]]}, "not both"),
        ({"units": {"feature_1": -1}}, "'feature_1' is -1"),
        ({"units": {"speed": 1}}, "the features are"),
        ({"tol": -1}, "positive"),
        ({"demos": []}, "no episodes"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        ap.learn(random_mdp(0), **arguments)


@pytest.mark.parametrize("offset", [0, 1e4, 1e6])
def test_an_offset_does_not_loosen_the_default_tolerance(offset):
    mdp = ap.from_arrays(np.ones((1, 2, 1)), [[[offset + 1, 0], [offset, 1]]], [1], discount=0.9)
    result = ap.learn(mdp, target=[10 * offset + 4, 4])
    assert result.advantage == pytest.approx([1, 1], abs=1e-3)
    assert "Better than the target" in str(result)
