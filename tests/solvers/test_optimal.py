import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import apprentice as ap
from tests.support import dense_arrays, dense_expectations, random_mdp

WEIGHTS = np.array([1.0, -2, 0.5])
MODELS = [
    {},
    {"successors": 1},
    {"horizon": 1},
    {"discount": 1, "horizon": 4},
    {"discount": 1, "ending": 0.8},
    {"allowed": np.arange(18).reshape(6, 3) % 4 > 0},
]


def iterated_q(mdp, temperature):
    transitions, features = dense_arrays(mdp)
    values = np.zeros(mdp.n_states)
    for _ in range(mdp.horizon or 300):
        q = np.where(mdp.allowed, features @ WEIGHTS + mdp.discount * transitions @ values, -np.inf)
        values = temperature * logsumexp(q / temperature, axis=1) if temperature else q.max(axis=1)
    return q


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("temperature", [None, 0, 1e-6, 0.3, 50])
def test_q_and_the_policy_match_value_iteration(model, temperature):
    mdp = random_mdp(0, **model)
    q = iterated_q(mdp, temperature)
    assert ap.q_values(mdp, WEIGHTS, temperature=temperature) == pytest.approx(q, abs=1e-8)
    table = ap.plan(mdp, WEIGHTS, temperature=temperature).probabilities
    first = table[0] if mdp.horizon else table
    assert first == pytest.approx(softmax(q / (temperature or 1e-9), axis=1), abs=1e-7)


@pytest.mark.parametrize("model", MODELS[:-1])
def test_occupancy_gives_the_expectations(model):
    mdp, table = random_mdp(1, **model), np.random.default_rng(0).dirichlet(np.ones(3), 6)
    found = np.einsum("sa,san->n", ap.occupancy(mdp, table), dense_arrays(mdp)[1])
    assert found == pytest.approx(dense_expectations(mdp, table))


@pytest.mark.parametrize("temperature", [-1, np.nan, np.inf, "hot"])
@pytest.mark.parametrize("function", [ap.plan, ap.q_values])
def test_a_bad_temperature(function, temperature):
    with pytest.raises(ValueError, match="from 0 up"):
        function(random_mdp(0), WEIGHTS, temperature=temperature)
