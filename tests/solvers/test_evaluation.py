import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import apprentice as ap
from apprentice.mdp.policies import Deterministic, Mixture
from apprentice.solvers.evaluation import Evaluator, stationary
from tests.support import dense_expectations, random_arrays, random_mdp

pytestmark = pytest.mark.usefixtures("each_linear_solver")


@settings(deadline=None, derandomize=True, max_examples=75)
@given(
    seed=st.integers(0, 10_000),
    discount=st.sampled_from([0, 0.9, 0.9999, 1]),
    horizon=st.sampled_from([None, 1, 7]),
    states=st.integers(1, 30),
    actions=st.integers(1, 3),
    successors=st.integers(1, 3),
)
def test_matches_a_dense_solve(seed, discount, horizon, **sizes):
    mdp = random_mdp(seed, discount, horizon, ending=0.1 * (discount == 1), **sizes)
    rng = np.random.default_rng(seed)
    table = rng.dirichlet(np.ones(mdp.n_actions), mdp.n_states)
    assert ap.evaluate(mdp, table) == pytest.approx(dense_expectations(mdp, table), 1e-9, 1e-7)
    choices = table.argmax(axis=1)
    expected = dense_expectations(mdp, np.eye(mdp.n_actions)[choices])
    assert ap.evaluate(mdp, choices) == pytest.approx(expected, 1e-9, 1e-7)


def test_each_feature_is_right_in_its_own_scale():
    transitions, features, start = random_arrays(0, states=20)
    mdp = ap.from_arrays(transitions, features * [1e6, 1, 1e-6], start, discount=0.9999)
    table = np.full((20, 3), 1 / 3)
    assert ap.evaluate(mdp, table) == pytest.approx(dense_expectations(mdp, table), 1e-9, 0)


@pytest.mark.parametrize("tol", [1e-1, 1e-3, 1e-6])
def test_a_loose_tolerance_holds(tol):
    mdp = random_mdp(0, 0.99, states=200, successors=2)
    policy = ap.plan(mdp, [1, 0, 0])
    error = Evaluator(mdp).expectations(policy, tol) - dense_expectations(mdp, policy.probabilities)
    assert abs(error).max() <= tol


@pytest.mark.parametrize("horizon", [None, 6])
def test_the_stationary_form_has_the_mixtures_expectations(horizon):
    mdp = random_mdp(4, horizon=horizon, successors=1)
    members = [ap.plan(mdp, weights) for weights in np.eye(3)]
    weights = np.array([0.2, 0.3, 0.5])
    expected = weights @ [ap.evaluate(mdp, member) for member in members]
    assert ap.evaluate(mdp, stationary(mdp, Mixture(members, weights))) == pytest.approx(expected)
    averaged = np.tensordot(weights, [member.probabilities for member in members], 1)
    assert ap.evaluate(mdp, averaged) != pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.full((3, 6), 1 / 6), r"\(S, A\) = \(6, 3\)"),
        (np.full((6, 3), 0.3), "row for state 0"),
        (np.full((6, 3), np.nan), "sum to 1"),
        (np.full(6, 3), "an action from 0 to 2"),
        (np.full(6, 2), "forbidden action: state 0, action 2"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(ValueError, match=message):
        ap.evaluate(random_mdp(0, allowed=np.tile([1, 1, 0], (6, 1))), table)


def test_a_policy_for_another_horizon_or_model_is_refused():
    with pytest.raises(ValueError, match="horizon=4"):
        ap.evaluate(random_mdp(0), ap.plan(random_mdp(0, horizon=4), [1, 1, 1]))
    small = random_mdp(0, states=3)
    with pytest.raises(ValueError, match="knows no state 3"):
        ap.evaluate(random_mdp(0), Deterministic(np.zeros(3, int), small.states, small.actions))
