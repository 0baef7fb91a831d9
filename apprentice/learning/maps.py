"""Occupancies laid out on an environment's grid."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apprentice.arrays import Indices, Mask
from apprentice.estimation.steps import Steps
from apprentice.labels import key
from apprentice.learning.matrix import SMALL
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Randomised
from apprentice.results.details import Maps, blocks, grid_shape
from apprentice.results.lazy import Lazy
from apprentice.solvers.evaluation import Evaluator

TOL = 1e-3
"""On a large grid, the most that the visits' errors add up to."""


def maps(mdp: MDP, stationary: Lazy[Randomised], steps: Steps | None) -> Maps | None:
    """None unless the states are cells of a grid."""
    if (shape := grid_shape(mdp.origin)) is None or mdp.states.observe is not None:
        return None
    cells = _cells(mdp, shape)
    if not (placed := cells >= 0).any():
        return None
    side, pooled = blocks(shape)
    block = cells[placed] // shape[1] // side * pooled[1] + cells[placed] % shape[1] // side

    def pool(per_state: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(block, per_state[placed], math.prod(pooled)).reshape(pooled)

    policy = stationary()
    states = Evaluator(mdp).visits(policy, TOL if mdp.n_states > SMALL else 0)
    flows = (states[..., None] * policy.probabilities).reshape(-1, *mdp.allowed.shape)
    tables: list[NDArray[Any]] = [flows.sum(axis=0)]
    if steps is not None:
        recorded = np.bincount(steps.pair, steps.discounting().data, mdp.allowed.size)
        tables.append(recorded.reshape(mdp.allowed.shape) / len(steps.last))
    visits = np.array([np.dstack([pool(column) for column in table.T]) for table in tables])
    terminal = _terminal(mdp)
    return Maps(visits, (pool(terminal) > 0) & (pool(~terminal) == 0))


def _cells(mdp: MDP, shape: tuple[int, int]) -> Indices:
    """Each state's cell, counted row by row, or −1. A state is that count, or (row, column)."""
    rows, columns = shape
    if isinstance(mdp.states.values, range):
        whole = mdp.n_states == rows * columns
        return np.arange(mdp.n_states) if whole else np.full(mdp.n_states, -1)

    def cell(state: Any) -> int:
        match key(state):
            case int(number) if 0 <= number < rows * columns:
                return number
            case (int(row), int(column)) if 0 <= row < rows and 0 <= column < columns:
                return row * columns + column
        return -1

    return np.array(list(map(cell, mdp.states)))


def _terminal(mdp: MDP) -> Mask:
    terminal = np.zeros(mdp.n_states, dtype=bool)
    if (outcomes := mdp.outcomes) is not None:
        terminal[outcomes.next_state[outcomes.terminated & (outcomes.next_state >= 0)]] = True
        terminal[outcomes.next_state[~outcomes.terminated]] = False
    terminal[mdp.start > 0] = False
    return terminal
