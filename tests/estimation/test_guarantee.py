import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

import apprentice as ap
from apprentice.estimation.bounds import SHARES, STAKES, proven_means, samples_needed
from tests.episodes import chain, recorded, simulate
from tests.support import dense_expectations, random_mdp


@pytest.mark.parametrize("m", [1, 3, 20, 200])
def test_exact_coverage_for_every_coin(m):
    heads = np.arange(m + 1)
    found = np.array([proven_means(1.0 * (np.arange(m) < k)[:, None], 0.1)[0] for k in heads])
    failures = [binom.pmf(heads, m, p) @ (found > p) for p in np.linspace(0.001, 0.999, 300)]
    assert 0.005 < max(failures) <= 0.1


@settings(deadline=None, derandomize=True, max_examples=50)
@given(st.lists(st.just(0.0) | st.floats(1e-9, 1e9), min_size=1), st.floats(1e-9, 0.99))
def test_the_bound_is_where_the_wealth_reaches_its_goal(sample, risk):
    sample = np.array([*sample, 1.0])
    (bound,) = proven_means(sample[:, None], risk)
    wealth = SHARES @ (1 + np.outer(STAKES, sample / bound - 1)).prod(axis=1)
    assert wealth == pytest.approx(1 / risk, rel=1e-6)


def test_the_bound_adapts_to_the_variance():
    steady, varied = 1 - proven_means(np.tile([[1.0, 0.0], [1.0, 2.0]], (500, 1)), 0.05)
    assert steady < 0.01
    assert 1.96 / 1000**0.5 < varied < 4 / 1000**0.5


def test_the_forecast_is_when_the_bound_arrives():
    sample = np.array([[0.0], [2.0]])
    copies = int(samples_needed(sample, np.array([0.8]), 0.05) / 2)
    assert proven_means(np.tile(sample, (copies + 1, 1)), 0.05) > 0.8
    assert proven_means(np.tile(sample, (int(0.9 * copies), 1)), 0.05) < 0.8
    assert samples_needed(sample, np.array([1.1]), 0.05) == np.inf


@pytest.mark.parametrize(
    ("discount", "horizon", "episodes", "limit"),
    [(0.9, None, 3, 99), (1, None, 30, 2), (1, 4, 10, 4)],
)
def test_it_holds_as_often_as_promised(discount, horizon, episodes, limit):
    mdp, rng = random_mdp(0, discount, horizon, ending=0.5), np.random.default_rng(0)
    expert, units, held = rng.dirichlet(np.ones(3), 6), np.array([1, 2, 0.5]), []
    for _ in range(20):
        demos = recorded(simulate(mdp, expert, episodes, limit, rng))
        result = ap.learn(mdp, demos, units=units, tol=1e-2)
        truth = ((result.apprentice - dense_expectations(mdp, expert)) / units).min()
        held.append(result.guarantee(0.8) <= truth)
        assert result.guarantee(0.99) <= result.guarantee(0.8) <= result.margin
    assert np.mean(held) >= 0.8


def test_a_rare_event_that_was_never_seen_fools_only_the_approximation():
    mdp = ap.from_arrays(np.ones((1, 2, 1)), [[[0], [1]]], [1], discount=1, horizon=1)
    result = ap.learn(mdp, recorded([[(0, 0, None, 0, False)]] * 50))
    assert result.guarantee(0.95, approximate=True) == result.margin == 1
    # An expert who wins with chance 1 − 0.05^(1/50) shows no win one time in twenty.
    assert 0.9 < result.guarantee(0.95) <= 0.05 ** (1 / 50)


@pytest.mark.parametrize("approximate", [False, True])
def test_missing_tails_prove_nothing_with_the_plain_mean(approximate):
    demos = recorded([[(s, 1, None, s + 1, False) for s in range(5)]] * 100)
    result = ap.learn(chain(), demos, estimator="mean")
    assert result.margin == pytest.approx(0.95**19)
    assert result.guarantee(0.5, approximate=approximate) == pytest.approx(0, abs=1e-7)


def test_an_assumed_ending_proves_nothing():
    mdp = ap.from_arrays(np.full((1, 1, 1), 0.9), [[1]], [1], discount=1, substochastic=True)
    result = ap.learn(mdp, recorded([[(0, 0, None, None, None)] * 9] * 100))
    assert result.comparison.logged[0].estimate.assumed == 100
    assert result.margin == pytest.approx(1)
    assert result.guarantee(0.5) == pytest.approx(0, abs=1e-6)
    assert "presumes an ending in 100 episodes" in str(result)


@pytest.mark.parametrize("target", [None, [0.5, -1, 0]])
def test_without_episodes_it_is_the_margin(target):
    result = ap.learn(random_mdp(0), target=target, units=[1, 2, 3])
    assert result.guarantee(0.999) == result.margin


@pytest.mark.parametrize("confidence", [0, 1, 95, np.nan, "0.95"])
def test_a_bad_confidence_is_refused(confidence):
    with pytest.raises(ValueError, match="above 0 and below 1"):
        ap.learn(chain()).guarantee(confidence)
