"""The occupancies of all policies as one polytope (Puterman 1994), and linear programs on it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from apprentice.arrays import Vector
from apprentice.jit import interruptibly
from apprentice.mdp.graph import reachable
from apprentice.mdp.model import MDP, Sparse
from apprentice.wording import parameter

MAX_ENTRIES = 20_000_000
"""HiGHS needs several gigabytes for an LP with this many nonzero entries."""


class Flows:
    """The x ≥ 0 with Σₐ x(s, a) = d₀(s) + γ Σ x(s′, a) P(s | s′, a), or `balance @ x == source`.

    There is a variable for each allowed pair that can be reached, or `everywhere`, and with a
    horizon, for each time.
    """

    def __init__(self, mdp: MDP, everywhere: bool = False) -> None:
        self.mdp, self.times = mdp, mdp.horizon or 1
        self.pairs = np.flatnonzero(mdp.allowed & (everywhere | reachable(mdp)[:, None]))
        self._check_size(mdp.transitions.nnz + len(self.pairs))
        leaving = sparse.eye_array(mdp.n_states, format="csr")[self.pairs // mdp.n_actions].T
        arriving = mdp.discount * mdp.transitions[self.pairs].T
        delay = sparse.eye_array(self.times, k=-1 if mdp.horizon else 0)
        self.balance = sparse.kron(sparse.eye_array(self.times), leaving, "csr")
        self.balance -= sparse.kron(delay, arriving, "csr")
        self.source = np.pad(mdp.start, (0, (self.times - 1) * mdp.n_states))

    def features(self) -> Sparse:
        """The Φ for which Φx holds the feature expectations."""
        table = sparse.csr_array(self.mdp.assumed_features)
        rows = self.mdp.feature_rows(self.pairs)
        self._check_size(int(np.diff(table.indptr)[rows].sum()))
        return sparse.kron(np.ones((1, self.times)), table[rows].T, "csr")

    def table(self, x: Vector) -> NDArray[np.float64]:
        """The variables as (S, A), or as (H, S, A) with a horizon."""
        table = np.zeros((self.times, self.mdp.allowed.size))
        table[:, self.pairs] = np.maximum(x, 0).reshape(self.times, -1)
        table = table.reshape(self.times, *self.mdp.allowed.shape)
        return table if self.mdp.horizon else table[0]

    def _check_size(self, entries_a_step: int) -> None:
        if (entries := self.times * entries_a_step) > MAX_ENTRIES:
            raise ValueError(
                f"The occupancy LP would have at least {entries:,} entries, and the limit is "
                f"{MAX_ENTRIES:,}. Use {parameter('method', 'exact')}, which solves the same game "
                "without it."
            )


def minimise(cost: Vector, seconds: float, **constraints: Any) -> Any:
    """`linprog`'s answer, or None if time runs out. HiGHS's simplex fails on these LPs."""
    from scipy.optimize import linprog

    # The interior-point solver takes a limit that has passed before it starts for no limit at all.
    # Presolve can use the time up, so it is off.
    if seconds <= 0:
        return None
    options = {"time_limit": seconds, "presolve": False}
    found = interruptibly(lambda: linprog(cost, **constraints, method="highs-ipm", options=options))
    if found.status == 2:  # the LP is feasible, but scales far apart can fool the interior point
        found = interruptibly(lambda: linprog(cost, **constraints, options=options))
    if found.status == 1 and math.isfinite(seconds):
        return None
    if found.status != 0:
        raise RuntimeError(
            f"HiGHS could not solve the occupancy LP: {found.message} "
            f"Use {parameter('method', 'exact')}, which solves the same game without it."
        )
    return found
