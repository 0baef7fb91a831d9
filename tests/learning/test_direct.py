"""With many features, the exact method solves the occupancy LP, in a few rounds."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import apprentice as ap
from apprentice.learning import direct
from apprentice.mdp.policies import Deterministic
from apprentice.solvers.cholesky import Cholesky, blocks_of
from apprentice.solvers.decomposition import decomposed
from apprentice.solvers.evaluation import Evaluator
from tests.support import dense_expectations, lp_margin, random_arrays, random_mdp


def noisy_expert(mdp, seed):
    rng = np.random.default_rng(seed)
    return dense_expectations(mdp, rng.dirichlet(np.ones(mdp.n_actions), mdp.n_states))


@pytest.mark.parametrize("seed", range(6))
def test_the_answer_is_the_lps_and_a_mixture_of_few(seed):
    transitions, features, start = random_arrays(seed, 60, features=30, ending=0.2 * (seed % 2))
    if seed > 3:
        start = np.eye(60)[0]
    mdp = ap.from_arrays(transitions, features, start, discount=0.95, substochastic=True)
    target = noisy_expert(mdp, seed)
    result = ap.learn(mdp, target=target)
    assert len(result.history) < 20
    assert (result.margin, result.upper_bound) == pytest.approx([lp_margin(mdp, target)] * 2, 1e-5)
    assert ap.evaluate(mdp, result.policy) == pytest.approx(result.apprentice, abs=1e-10)
    assert len(result.policy.members) <= 31
    assert all(isinstance(member, Deterministic) for member in result.policy.members)


def test_with_floors_rates_and_experts():
    mdp = random_mdp(0, states=60, features=30)
    names = mdp.feature_names
    asked = {
        "experts": {seed: noisy_expert(mdp, seed) for seed in range(2)},
        "floors": {names[0]: 0.8, names[1]: -3},
        "rates": {(names[2], names[3]): (2, 5), (names[4], names[5]): (3, None)},
        "units": np.linspace(0.5, 2, 30),
    }
    result = ap.learn(mdp, **asked)
    assert len(result.history) < 20
    assert result.margin == pytest.approx(ap.learn(mdp, method="lpal", **asked).margin, abs=1e-6)
    assert result.advantage[0] >= 0.8 - 1e-8


def test_a_real_tie_is_still_broken():
    """The last action is the first with a bonus, on a feature that does not bind."""
    transitions, features, start = random_arrays(0, 60, actions=4, features=30)
    transitions[:, 3], features[:, 3] = transitions[:, 0], features[:, 0]
    features[..., 0] = 5
    features[:10, 3, 0] = 6
    mdp = ap.from_arrays(transitions, features, start, discount=0.9)
    visits = ap.occupancy(mdp, ap.learn(mdp).policy)
    assert visits[:10, 0].sum() < 1e-3 < 0.1 < visits[:10, 3].sum()


@pytest.mark.parametrize("noise", [0, 0.2])
def test_an_expert_who_can_only_be_matched(noise, monkeypatch):
    monkeypatch.setattr(direct, "STEPS", 1)
    env = gym.make("apprentice_envs:apprentice/Gridworld-v0", size=16, region_size=4)
    mdp = ap.from_gym(env, discount=0.9)
    best = ap.plan(mdp, np.random.default_rng(0).random(16)).probabilities
    result = ap.learn(mdp, target=dense_expectations(mdp, (1 - noise) * best + noise / 4))
    assert result.converged
    assert result.advantage == pytest.approx(np.zeros(16), abs=2e-5)
    assert len(result.policy.members) <= 17


@pytest.mark.parametrize("moved", [0, 0.5])
def test_a_flat_bound_is_attained_or_brought_down(moved):
    """The visits to regions sum to a constant. With some moved, no policy has the target's."""
    env = gym.make("apprentice_envs:apprentice/Gridworld-v0", size=16, region_size=4)
    mdp = ap.from_gym(env, discount=0.9)
    target = noisy_expert(mdp, 0)
    target[[0, 15]] += np.array([1, -1]) * 2 * moved * target[15]
    result, best = ap.learn(mdp, target=target), lp_margin(mdp, target)
    assert (best < -1e-3) == (moved > 0)
    assert (result.margin, result.upper_bound) == pytest.approx([best] * 2, abs=2e-6)


def test_the_members_mix_to_the_occupancy():
    mdp = random_mdp(0, states=12)
    table = np.random.default_rng(0).dirichlet(np.ones(3), 12)
    members, shares, rows = decomposed(Evaluator(mdp), table)
    mixed = sum(p * ap.occupancy(mdp, member) for p, member in zip(shares, members, strict=True))
    assert len(members) == 2 * 12 + 1
    assert mixed / mixed.sum(axis=1, keepdims=True) == pytest.approx(table)
    assert shares @ rows == pytest.approx(dense_expectations(mdp, table))


@pytest.mark.parametrize("discount", [0.5, 0.999999])
def test_each_members_row_is_its_own(discount):
    transitions, features, _ = random_arrays(0, 40, features=5)
    mdp = ap.from_arrays(transitions, features, np.eye(40)[0], discount=discount)
    table = np.random.default_rng(0).dirichlet(np.ones(mdp.n_actions), 40)
    table[::2] = np.eye(mdp.n_actions)[0]
    members, _, rows = decomposed(Evaluator(mdp), table)
    expected = np.array([dense_expectations(mdp, member.probabilities) for member in members])
    assert rows == pytest.approx(expected, abs=1e-13 / (1 - discount) ** 2)


def test_the_block_factor_solves_a_bordered_system():
    rng = np.random.default_rng(0)
    band = sparse.diags_array([rng.random(200 - k) for k in (0, 1, 9)], offsets=(0, 1, 9)).tocsr()
    band = band[rng.permutation(200)]
    order, edges = blocks_of(band @ band.T)
    tall = np.vstack([band[order].toarray(), rng.random((3, 200))])
    matrix, source = tall @ tall.T + np.eye(203), rng.random(203)
    cholesky, (rows, columns) = Cholesky(edges), np.tril(matrix[:200, :200]).nonzero()
    cholesky.entries[cholesky.places(rows, columns)] = matrix[rows, columns]
    assert len(edges) > 5
    assert cholesky.factor(matrix[:200, 200:].copy(), matrix[200:, 200:].copy())
    assert cholesky.solve(source) == pytest.approx(np.linalg.solve(matrix, source))
