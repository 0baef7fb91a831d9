import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apprentice.solvers.textbook import OccupancyLP, PolicyIteration, ValueIteration
from tests.support import all_policies, dense_arrays, dense_expectations, dense_values, random_mdp

MODELS = [
    {},
    {"discount": 0.0},
    {"discount": 0.99, "successors": 1},
    {"allowed": np.arange(12).reshape(4, 3) % 4 > 0, "ending": 0.3},
    {"discount": 1.0, "ending": 0.5},
]


@pytest.mark.parametrize("algorithm", [ValueIteration, PolicyIteration, OccupancyLP])
@settings(deadline=None, derandomize=True, max_examples=20)
@given(st.integers(0, 10_000), st.sampled_from(MODELS), st.sampled_from([1e-8, 1.0]))
def test_each_plan_is_within_its_tolerance_and_under_its_ceiling(algorithm, seed, model, tol):
    mdp = random_mdp(seed, states=4, **model)
    planner, rows = algorithm(mdp), all_policies(mdp)[1]
    for weights in np.random.default_rng(seed).normal(size=(2, 3)):
        policy, ceiling, _ = planner.solve(mdp.reward(weights), tol)
        value = dense_expectations(mdp, policy.probabilities) @ weights
        assert mdp.allowed[np.arange(4), policy.choices].all()
        assert (rows @ weights).max() - 1e-10 <= ceiling <= value + tol + 1e-10


@pytest.mark.parametrize("algorithm", [ValueIteration, PolicyIteration])
def test_the_iterates_are_those_of_the_textbook(algorithm):
    mdp, weights, iterates = random_mdp(1, states=30, successors=2), np.array([1.0, -1, 2]), []

    class Watched(algorithm):
        def _improve(self):
            super()._improve()
            iterates.append(self.values.copy())

    Watched(mdp).solve(mdp.reward(weights), 1e-6)
    assert len(iterates) > 2
    (transitions, features), values = dense_arrays(mdp), np.zeros(30)
    for found in iterates:
        q = features @ weights + 0.9 * transitions @ values
        own = dense_values(mdp, np.eye(3)[q.argmax(axis=1)]) @ weights
        values = q.max(axis=1) if algorithm is ValueIteration else own
        assert found == pytest.approx(values, abs=1e-7)
