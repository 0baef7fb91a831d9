"""For each feature alone, values that no policy exceeds in any state: V ≥ max over a of φ + γPV."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.estimation.clone import SMALL
from apprentice.jit import Kernel
from apprentice.mdp import graph
from apprentice.mdp.features import dense
from apprentice.mdp.model import MDP
from apprentice.solvers import kernels
from apprentice.solvers.planning import duration, planner_for

TOL = 1e-8
"""On a large model, a planned V errs by this share of a usual step's pay, on each step."""
MANY = 100
"""More features than this are solved together, and only to within `LOOSE`."""
LOOSE = 0.01
MAX_BACKUPS, STRIDE = 2_000, 10
WIDEST, ROOM = 256, 4_000_000
"""A block has at most so many features, and so many entries in its Q."""


class Stage(NamedTuple):
    """The values at one time, or at every time if there is no horizon. A column is a feature."""

    time: int | None
    v: Matrix
    q: Matrix
    """A row for each pair."""
    later: Matrix
    """V after the step."""


class Ceilings:
    """Solves a model's features, in blocks."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.planner = mdp, planner_for(mdp)
        self.reached = graph.reachable(mdp)

    def blocks(self) -> Iterator[slice]:
        width = min(max(ROOM // self.mdp.allowed.size, 1), WIDEST)
        return (slice(first, first + width) for first in range(0, self.mdp.n_features, width))

    def stages(self, block: slice) -> Iterator[Stage]:
        """From the last time to the first."""
        mdp = self.mdp
        paid = dense(mdp.features[:, block])
        values = np.zeros((mdp.n_states, paid.shape[1]))
        if mdp.horizon is None:
            values = self._raised(paid, self._solved(paid, np.arange(mdp.n_features)[block]))
            yield Stage(None, values, self._q(paid, values), values)
        for time in reversed(range(mdp.horizon or 0)):
            q, later = self._q(paid, values), values
            values = self._best(q)
            yield Stage(time, values, q, later)

    def _q(self, paid: Matrix, values: Matrix) -> Matrix:
        mdp, width = self.mdp, values.shape[1]
        q: Matrix = mdp.transitions @ (mdp.discount * values)
        q.reshape(mdp.n_states, -1, width)[:] += paid.reshape(mdp.n_states, -1, width)
        return q

    def _best(self, q: Matrix) -> Matrix:
        best = np.full((self.mdp.n_states, q.shape[1]), -np.inf)
        _maximise(q, self.mdp.allowed.ravel(), best)
        return best

    def _raised(self, paid: Matrix, values: Matrix) -> Matrix:
        """Above the best values, whatever the solver's error (MacQueen 1966).

        With no discount the planner is exact, to rounding.
        """
        mdp = self.mdp
        values[~self.reached] = 0
        if mdp.discount == 1:
            return values
        slack = (self._best(self._q(paid, values)) - values)[self.reached].max(axis=0)
        raised: Matrix = values + (np.maximum(slack, 0) if mdp.ends else slack) * duration(mdp)
        return raised

    def _solved(self, paid: Matrix, features: Indices) -> Matrix:
        mdp = self.mdp
        values, usual = np.zeros((mdp.n_states, len(features))), _usual(paid)
        if mdp.n_features > MANY and mdp.discount < 1:
            found = _value_iteration(mdp, (paid / usual).astype(np.float32))
            if found is not None:
                return found * usual
        for column, feature in enumerate(features):
            tol = 0.0 if mdp.n_states <= SMALL or mdp.discount == 1 else TOL * duration(mdp)
            reward = mdp.reward(np.eye(1, mdp.n_features, feature)[0])
            self.planner.solve(reward, tol * usual[column])
            values[:, column] = self.planner.values
        return values


def _usual(paid: Matrix) -> Vector:
    """Each column's geometric mean size, where it is not 0. One large fine hardly moves it."""
    sizes = abs(paid)
    logs = np.log(sizes, out=np.zeros_like(sizes), where=sizes > 0)
    usual: Vector = np.exp(logs.sum(axis=0) / np.maximum((sizes > 0).sum(axis=0), 1))
    return usual


def _value_iteration(mdp: MDP, paid: Matrix) -> Matrix | None:
    """On every column at once, in single precision. None if that does not get to `LOOSE`."""
    rows = kernels.rows_of(mdp.transitions)
    values, before = np.zeros((2, mdp.n_states, paid.shape[1]), np.float32)
    for _ in range(MAX_BACKUPS // STRIDE):
        for _ in range(STRIDE):
            values, before = before, values
            _backup(rows, mdp.allowed.ravel(), paid, mdp.discount, before, values)
        residual = values - before
        low, high = residual.min(axis=0), residual.max(axis=0)
        if mdp.ends:  # an ended episode has residual 0
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        if (high - low).max() <= LOOSE:
            return values.astype(np.float64)
    return None


@Kernel
def _maximise(q: Matrix, allowed: Mask, best: Matrix) -> None:
    """Over each state's allowed pairs. NumPy is several times slower along so short an axis."""
    n_actions = len(q) // len(best)
    for state in range(len(best)):
        for pair in range(state * n_actions, (state + 1) * n_actions):
            if allowed[pair]:
                for i in range(q.shape[1]):
                    best[state, i] = np.maximum(best[state, i], q[pair, i])


@Kernel
def _backup(
    rows: kernels.Rows, allowed: Mask, paid: Matrix, discount: float, old: Matrix, new: Matrix
) -> None:
    """new = max over a of φ + γP·old. The features are the inner loop, which is vectorised."""
    indptr, indices, data = rows
    n_states, width = old.shape
    n_actions, q = len(allowed) // n_states, np.empty(width, np.float32)
    for state in range(n_states):
        for i in range(width):
            new[state, i] = -np.inf
        for pair in range(state * n_actions, (state + 1) * n_actions):
            if not allowed[pair]:
                continue
            row = state if len(paid) == n_states else pair
            for i in range(width):
                q[i] = paid[row, i]
            for entry in range(indptr[pair], indptr[pair + 1]):
                weight, there = np.float32(discount * data[entry]), indices[entry]
                for i in range(width):
                    q[i] += weight * old[there, i]
            for i in range(width):
                new[state, i] = q[i] if q[i] > new[state, i] else new[state, i]
