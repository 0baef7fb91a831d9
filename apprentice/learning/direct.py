"""A shortcut for the exact method: the occupancy LP itself, where the features are many.

The level method needs about one round for each feature and each digit. An interior-point method
needs a few dozen steps, however many the features. Its answer is only a proposal, which the game
then proves or improves.
"""

import math
from functools import cached_property

import numpy as np

from apprentice.game.maximin import Bracket, is_flat
from apprentice.game.pool import Pool, Proposal
from apprentice.learning.matrix import PolicyMatrix
from apprentice.learning.program import Balance, Program
from apprentice.mdp.policies import Deterministic
from apprentice.solvers.cholesky import operations

# Costs are counted in BLAS operations and never timed, so that answers repeat.
STEPS = 20
STEP_COST = 1500
"""Of an interior-point step, for each transition, beside the factorisation."""
ROUND_COST = 600
"""Of a round of the level method, for each transition."""
MASTER_COST = 6000
"""Of a round's small LP, for each of its entries."""
HEAD_START = 0.1
"""The level method first spends this share of the LP's cost. It may finish, and else starts it."""
FLAT_HEAD_START = 1.0
"""Under a flat bound it is quicker, and the LP is apt to end on a wide face, with no mixture."""
MOST_COST = 2e12
MOST_ENTRIES = 30_000_000


class DirectLP:
    """Call it after each round. At most once, when that is likely to pay, it solves the LP."""

    def __init__(self, matrix: PolicyMatrix, deadline: float) -> None:
        self.matrix, self.mdp, self.deadline = matrix, matrix.mdp, deadline
        self.spent = 0.0
        fined = (np.abs(self.mdp.feature_range).max(axis=0) > 2 * matrix.scale * matrix.units).any()
        self.over = bool(fined) or self.mdp.horizon is not None or self.mdp.discount == 1

    def __call__(
        self, pool: Pool[Deterministic], bracket: Bracket
    ) -> Proposal[Deterministic] | None:
        n, transitions = len(pool.scale), self.mdp.transitions.nnz
        done, excess = len(bracket.bounds), min(float(bracket.excess.min()), 1e6)
        self.spent += ROUND_COST * transitions + MASTER_COST * n * min(n, done)
        # At first the gap falls about as the square of the rounds, which a loose tolerance enjoys.
        rounds = min(n * math.log10(excess), done * (math.sqrt(excess) - 1))
        ahead = rounds * (ROUND_COST * transitions + MASTER_COST * n * min(n, done + rounds / 2))
        if self.over or ahead < STEPS * STEP_COST * transitions or bracket.room == math.inf:
            return None
        cost = self._cost(n)
        head_start = FLAT_HEAD_START if is_flat(pool, bracket) else HEAD_START
        if cost > min(ahead, MOST_COST) or self.spent < head_start * cost:
            return None
        import scipy.linalg  # noqa: F401  (it loads the BLAS that is to be limited)
        from threadpoolctl import threadpool_limits

        self.over = True
        # On blocks this small, threads cost more than they save, and they change the rounding.
        with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
            return Program(self.matrix, self.balance, pool, bracket).propose(self.deadline)

    @cached_property
    def balance(self) -> Balance:
        return Balance.of(self.mdp)

    def _cost(self, n: int) -> float:
        mdp, rows = self.mdp, self.mdp.features.shape[0]
        products = float(np.square(np.diff(mdp.transitions.indptr) + 1.0).sum()) / 2
        if max(products, rows * n) > MOST_ENTRIES:
            self.over = True
            return math.inf
        factoring = operations(self.balance.edges, n) + rows * n**2
        return float(STEPS * (factoring + STEP_COST * mdp.transitions.nnz))
