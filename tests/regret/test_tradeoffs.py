import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.optimize import linprog
from scipy.stats import binom, norm

from apprentice.regret import (
    ParetoRegret,
    asymptotic_frontier,
    asymptotic_strategy,
    frontier,
    realisable,
)


def koolen(horizon, i):
    """Koolen's sum for f_T(i), exactly."""
    if i == horizon:
        return Fraction(horizon)
    terms = (j * 2**j * math.comb(horizon - j - 1, horizon - i - 1) for j in range(i + 1))
    return Fraction(sum(terms), 2**horizon)


def least_r1(horizon, r0):
    """An LP over all strategies: a probability for each history, and two rows for each sequence."""
    rows, limits = [], []
    for outcomes in np.ndindex((2,) * horizon):
        row, history = np.zeros(2**horizon), 1  # Column 0 is r₁.
        for outcome in outcomes:
            row[history] = 1 - 2 * outcome
            history = 2 * history + outcome
        rows += [row, np.append(-1, row[1:])]
        limits += [r0, horizon - 2 * sum(outcomes)]
    cost = np.eye(2**horizon)[0]
    return linprog(cost, rows, limits, bounds=[(None, None)] + [(0, 1)] * (len(cost) - 1)).fun


def test_known_values():
    assert_allclose(frontier(1), [[0, 1], [1, 0]])
    assert_allclose(frontier(3)[:, 0], [0, 1 / 4, 5 / 4, 3])
    assert_allclose(frontier(4)[:, 1], [4, 17 / 8, 3 / 4, 1 / 8, 0])
    assert_allclose(frontier(10)[5], 315 / 256)
    assert_allclose(frontier(1000)[500] / math.sqrt(1000), 0.398843, atol=5e-7)


@pytest.mark.parametrize("horizon", [*range(1, 12), 64, 201])
def test_vertices_and_strategy_are_koolens(horizon):
    f = [koolen(horizon, i) for i in range(horizon + 1)]
    vertices = frontier(horizon)
    assert_allclose(vertices, np.array([f, f[::-1]], dtype=float).T, rtol=1e-12)
    for i in range(1, horizon, 1 + horizon // 20):
        p = (koolen(horizon - 1, i) - koolen(horizon - 1, i - 1)) / 2
        weights = ParetoRegret(horizon, tradeoff=vertices[i]).weights
        assert_allclose(weights, [float(1 - p), float(p)], rtol=1e-10)


@pytest.mark.parametrize("horizon", [1, 2, 3, 6])
def test_realisable_agrees_with_an_lp_over_all_strategies(horizon):
    for r0 in np.linspace(0, 0.95 * horizon, 8):
        r1 = least_r1(horizon, r0)
        assert realisable(horizon, (r0, r1 + 1e-7))
        assert not realisable(horizon, (r0, r1 - 1e-5))


def test_far_tail_keeps_its_relative_precision():
    for i in (60, 300, 550):
        assert_allclose(frontier(1200)[i, 0], float(koolen(1200, i)), rtol=1e-10)


def test_a_million_rounds():
    horizon = 10**6
    vertices = frontier(horizon)
    assert vertices.shape == (horizon + 1, 2)
    assert vertices[0].tolist() == [0, horizon]
    assert (np.diff(vertices[:, 0]) >= 0).all()
    for i in (482_000, 495_000, 500_000, 501_000):
        heads = np.arange(470_000, i)
        assert_allclose(vertices[i, 0], 2 * (i - heads) @ binom.pmf(heads, horizon, 0.5), rtol=1e-9)
    for i in (0, 1, 481_400, 490_000, 500_000, horizon):
        assert realisable(horizon, vertices[i])
        assert not realisable(horizon, 0.999 * vertices[i])
    assert not realisable(horizon, (0, horizon - 2))


def test_root_log_prior_tradeoffs_need_more_than_hedges_constant():
    pairs = [np.sqrt(-np.log([p, 1 - p])) for p in np.geomspace(1e-9, 0.5, 30)]
    for horizon in (1, 10, 200):
        assert all(realisable(horizon, math.sqrt(horizon) * pair) for pair in pairs)
    assert not all(realisable(10, math.sqrt(10 / 2) * pair) for pair in pairs)


def test_regrets_outside_the_frontiers_range():
    assert realisable(5, (0, math.inf))
    assert realisable(5, (math.inf, math.inf))
    assert not realisable(5, (-0.01, 100))


@pytest.mark.parametrize("u", [-30, -6, -1, 0, 0.5, 4])
def test_asymptotic_frontier_is_the_integral_of_the_normal_cdf(u):
    areas = [quad(norm.cdf, min(end, 0) - 10, end, epsabs=0)[0] for end in (u, -u)]
    assert_allclose(asymptotic_frontier(u), areas, rtol=1e-7)


def test_exact_frontier_and_strategy_tend_to_the_asymptotic_ones():
    u = np.linspace(-3, 3, 7)
    points = frontier(10**6)[(500_000 + 500 * u).astype(int)]
    assert_allclose(points / 1000, asymptotic_frontier(u), rtol=1e-4)
    weights = [ParetoRegret(10**6, tradeoff=point).weights[1] for point in points]
    assert_allclose(weights, asymptotic_strategy(u), rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: frontier(0), ValueError, "from 1 to"),
        (lambda: frontier(10**12), ValueError, "10,000,000"),
        (lambda: frontier(2.5), TypeError, "must be an int"),
        (lambda: realisable(3, (1, 2, 3)), ValueError, "two numbers"),
        (lambda: realisable(3, (1, math.nan)), ValueError, "two numbers"),
        (lambda: asymptotic_frontier(math.inf), ValueError, "finite"),
        (lambda: asymptotic_strategy([0, math.nan]), ValueError, "finite"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
