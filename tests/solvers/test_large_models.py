"""Past 40,000 states the solvers use blocks, threads and single precision."""

import multiprocessing

import numpy as np
import pytest
from scipy import sparse

import apprentice as ap
from apprentice import jit
from apprentice.solvers.linear import LinearSolver
from apprentice.solvers.planning import planner_for

STATES = 41_000


def large_model(kind):
    rng = np.random.default_rng(0)
    reached = rng.integers(STATES, size=(STATES, 2, 4))
    if kind == "local":
        reached = (np.arange(STATES)[:, None, None] + reached % 7 - 3) % STATES
    chances = rng.dirichlet(np.ones(4), 2 * STATES) * (0.95 if kind == "ending" else 1)
    rows = np.arange(0, 8 * STATES + 1, 4)
    transitions = sparse.csr_array((chances.ravel(), reached.ravel(), rows))
    start = np.full(STATES, 1 / STATES)
    features = rng.random((STATES, 2))
    return ap.from_arrays(transitions, features, start, discount=0.9, substochastic=True)


@pytest.mark.parametrize("kind", ["local", "mixing", "ending"])
def test_agrees_with_textbook_value_iteration(kind):
    mdp, weights = large_model(kind), np.array([0.3, 0.7])
    reward, values = mdp.features @ weights, np.zeros(STATES)
    for _ in range(250):
        backed_up = mdp.transitions @ values
        values = reward + 0.9 * np.maximum(backed_up[::2], backed_up[1::2])
    found = planner_for(mdp).solve(mdp.reward(weights), 1e-8)
    assert found.ceiling == pytest.approx(values.mean(), abs=2e-8)
    assert ap.evaluate(mdp, found.policy) @ weights == pytest.approx(values.mean(), abs=1e-8)


@pytest.mark.parametrize("kind", ["local", "mixing"])
def test_the_answer_does_not_depend_on_the_threads(kind, monkeypatch):
    mdp, results = large_model(kind), []
    for threads in (1, 2):
        monkeypatch.setattr(jit, "threads", lambda threads=threads: threads)
        results.append(ap.learn(mdp, tol=1e-3))
    one, two = results
    assert np.array_equal(one.apprentice, two.apprentice)
    assert one.upper_bound == two.upper_bound
    assert one.apprentice == pytest.approx(ap.evaluate(mdp, one.policy), abs=1e-5)


def _value(_):
    mdp = large_model("mixing")
    return ap.evaluate(mdp, np.zeros(STATES))[0]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_a_forked_child_gets_threads_of_its_own():
    expected = _value(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(_value, [None]).get(60) == [expected]


@pytest.mark.parametrize("state", [0, 7, 15_000])
def test_one_start_state_on_a_random_graph_needs_no_factorisation(state, monkeypatch):
    """Its factors would be dense. The sparse first residual is a trap for BiCGSTAB."""
    monkeypatch.delattr(LinearSolver, "_factorise")
    size, rng = 30_000, np.random.default_rng(state)
    rows = np.arange(0, 2 * size + 1, 2)
    entries = np.full(2 * size, 0.5), rng.integers(size, size=2 * size), rows
    features, visits = rng.random((size, 1)), 1.0 * (np.arange(size) == state)
    mdp = ap.from_arrays(sparse.csr_array(entries, (size, size)), features, visits, discount=0.9)
    expected = 0
    for _ in range(300):
        expected, visits = expected + visits @ features, 0.9 * visits @ mdp.transitions
    assert ap.evaluate(mdp, np.zeros(size)) == pytest.approx(expected)
