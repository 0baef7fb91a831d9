import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog, nnls

from apprentice.game import exact
from apprentice.game.criterion import Criterion
from apprentice.game.master import Master
from apprentice.game.projection import project
from tests.support import ExplicitMatrix, lp_leximin


def solve(entries, target, **limits):
    criterion = Criterion(np.ones(len(target)), target[None])
    return exact.leximin(ExplicitMatrix(entries), criterion, **limits)


@settings(deadline=None, derandomize=True, max_examples=100)
@given(
    seed=st.integers(0, 10_000), rows=st.integers(1, 40), n=st.integers(1, 6), ties=st.booleans()
)
def test_leximin_of_an_explicit_matrix(seed, rows, n, ties):
    rng = np.random.default_rng(seed)
    entries = rng.integers(3, size=(rows, n)) * 1.0 if ties else rng.normal(size=(rows, n))
    found = solve((entries), entries[0])
    expected = lp_leximin(entries.T, np.ones((1, rows)), [1], entries[0])
    assert found.converged
    assert found.probabilities @ entries[found.choices] - entries[0] == pytest.approx(
        expected, abs=1e-6
    )
    assert len(found.choices) <= n + 1
    assert ((entries - entries[0]) @ found.weights).max() == pytest.approx(found.upper)


def test_a_matrix_of_zeros():
    found = solve((np.zeros((2, 3))), np.zeros(3))
    assert (found.converged, found.upper, found.row.tolist()) == (True, 0, [0, 0, 0])


@pytest.mark.parametrize("seed", range(20))
def test_projection_matches_moreaus_decomposition(seed):
    rng = np.random.default_rng(seed)
    point, cuts = rng.random(12), rng.normal(size=(4, 12))
    polar = np.vstack([cuts, -np.eye(12)]).T
    assert project(point, cuts) == pytest.approx(point - polar @ nnls(polar, point)[0], abs=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_a_vanishing_scale_alone_decides(seed):
    """Beside the first column the others are vast, so they act as constraints."""
    entries = np.random.default_rng(seed).normal(size=(50, 4))
    entries -= entries.mean(axis=0)
    found = solve((entries * [1e-13, 1, 1, 1]), np.zeros(4))
    best = linprog(-entries[:, 0], -entries[:, 1:].T, np.zeros(3), np.ones((1, 50)), [1])
    assert found.converged
    assert found.row.min() * 1e13 == pytest.approx(-best.fun, rel=1e-5)


def test_ties_get_a_budget_and_the_rest_is_reported(monkeypatch):
    entries = np.column_stack([np.zeros(200), np.random.default_rng(0).normal(size=(200, 8))])
    monkeypatch.setattr(exact, "TIE_ROUNDS", 2)
    short = solve((entries), np.append(0, np.full(8, -5)))
    assert short.converged
    assert "so 8 of the larger advantages" in short.notes[0]
    whole = solve((entries), np.append(0, np.full(8, -5)), max_rounds=500)
    assert not whole.notes
    assert whole.row[1:].min() > short.row[1:].min()


def test_a_mixture_that_rounding_makes_worse_is_not_taken(monkeypatch):
    """HiGHS can take a held objective's last bits for a real loss, and give up the margin."""
    sound = Master.solve

    def spoiled(master):
        mix = sound(master)
        if master.goal.slopes.all():
            return mix
        worst = master.rows[:, 1].argmin()
        return mix._replace(shares=np.eye(len(master.rows))[worst], advantage=master.rows[worst])

    entries = np.array([[0.0, 0, 9], [0, 3, 3], [0, -13, 40], [0, 9, 0]])
    monkeypatch.setattr(Master, "solve", spoiled)
    assert solve(entries, np.zeros(3)).row.min() > -1e-9
