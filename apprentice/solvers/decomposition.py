"""An occupancy as a mixture of deterministic policies: the inverse of `evaluation.stationary`."""

from collections.abc import Iterator

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.mdp.policies import Deterministic, Randomised
from apprentice.solvers.evaluation import Evaluator


def decomposed(
    evaluator: Evaluator, flows: Matrix
) -> Iterator[tuple[Deterministic, float, Vector]]:
    """Members that mix to the policy π(a | s) ∝ `flows`, each with its share and its expectations.

    Each takes the greatest share that the visits still left allow, and so uses up one pair. There
    is one member more than there are pairs beyond the first in each state.
    """
    mdp = evaluator.mdp
    choices = np.where(flows.any(axis=1), flows.argmax(axis=1), mdp.allowed.argmax(axis=1))
    mixed, table = np.flatnonzero((flows > 0).sum(axis=1) > 1), np.eye(mdp.n_actions)[choices]
    table[mixed] = flows[mixed] / flows[mixed].sum(axis=1, keepdims=True)
    visits = evaluator.visits(Randomised(table, mdp.states, mdp.actions))
    left, unshared = table[mixed] * visits[mixed, None], 1.0
    while unshared > 1e-12:
        policy = Deterministic(choices, mdp.states, mdp.actions)
        visits = evaluator.visits(policy)
        live = np.flatnonzero(((left > 0).sum(axis=1) > 1) & (visits[mixed] > 0))
        states = mixed[live]
        room = left[live, choices[states]] / visits[states]
        share = float(room.min(initial=unshared))
        occupancy = np.zeros(mdp.allowed.shape)
        occupancy[np.arange(mdp.n_states), choices] = visits
        yield policy, share, mdp.expectations(occupancy)
        unshared -= share
        left[live, choices[states]] = (room - share) * visits[states]
        choices[states[room == share]] = left[live[room == share]].argmax(axis=1)
