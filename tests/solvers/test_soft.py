import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import logsumexp

import apprentice as ap
from apprentice.solvers.soft import SoftPlanner
from tests.support import random_mdp

ALLOWED = np.arange(18).reshape(6, 3) % 4 > 0
MODELS = [
    {},
    {"allowed": ALLOWED, "ending": 0.3},
    {"discount": 1.0, "ending": 0.5},
    {"horizon": 5, "allowed": ALLOWED, "ending": 0.3},
]


def soft_value(mdp, reward, sweeps):
    values = np.zeros(mdp.n_states)
    for _ in range(mdp.horizon or sweeps):
        onward = (mdp.transitions @ values).reshape(mdp.allowed.shape)
        values = np.logaddexp.reduce(reward + mdp.discount * onward, axis=1)
    return mdp.start @ values


@settings(deadline=None, derandomize=True, max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from(MODELS))
def test_the_value_is_right_and_its_gradient_is_the_feature_expectations(seed, model):
    mdp = random_mdp(seed, **model)
    planner, weights = SoftPlanner(mdp), np.random.default_rng(seed).normal(0, 2, 3)
    policy, value, occupancy = planner.solve(mdp.reward(weights))
    assert value == pytest.approx(soft_value(mdp, mdp.reward(weights), 400), abs=1e-9)
    slopes = [
        (
            planner.solve(mdp.reward(weights + h)).value
            - planner.solve(mdp.reward(weights - h)).value
        )
        / 2e-5
        for h in 1e-5 * np.eye(3)
    ]
    assert mdp.expectations(occupancy) == pytest.approx(slopes, abs=1e-6)
    assert ap.evaluate(mdp, policy) == pytest.approx(slopes, abs=1e-6)


def test_one_state_has_a_closed_form():
    mdp = ap.from_arrays(
        np.full((1, 2, 1), 0.5), [[[1.0], [3.0]]], [1], discount=0.8, substochastic=True
    )
    found = SoftPlanner(mdp).solve(mdp.reward(np.ones(1)))
    assert found.value == pytest.approx(logsumexp([1, 3]) / (1 - 0.8 * 0.5))


@pytest.mark.parametrize("horizon", [None, 1000])
@pytest.mark.parametrize("rewarding", [[999], range(500, 1000), range(0, 1000, 7)])
def test_a_long_chain_with_huge_rewards_stays_finite(horizon, rewarding):
    states = np.arange(1000)
    moves = sparse.eye_array(1000, format="csr")[(states[:, None] + [-1, 1]).clip(0, 999).ravel()]
    rewards = np.where(np.isin(states, rewarding), 1000.0, -1000.0)[:, None]
    mdp = ap.from_arrays(moves, rewards, np.full(1000, 1e-3), discount=0.99, horizon=horizon)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        policy, value, occupancy = SoftPlanner(mdp).solve(rewards)
    assert value == pytest.approx(soft_value(mdp, rewards, 2500), rel=1e-8)
    assert policy.probabilities.sum(axis=-1) == pytest.approx(1)
    assert occupancy.sum() == pytest.approx(100, abs=0.01)
