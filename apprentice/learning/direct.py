"""A shortcut for the exact method: the occupancy LP itself, where the features are many.

The level method needs about one round for each feature and each digit. An interior-point method
needs a few dozen steps, however many the features. Its answer is only a proposal, which the game
then proves or improves.
"""

import math
import time
from functools import cached_property

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.game.maximin import Bracket
from apprentice.game.pool import Pool, Proposal
from apprentice.learning.matrix import PolicyMatrix
from apprentice.mdp.features import dense
from apprentice.mdp.graph import reachable
from apprentice.mdp.policies import Deterministic
from apprentice.solvers.cholesky import blocks_of, operations
from apprentice.solvers.decomposition import decomposed
from apprentice.solvers.interior import Equations, central_path, mended

# Costs are counted in BLAS operations and never timed, so that answers repeat.
STEPS = 25
STEP_COST = 1500
"""Of an interior-point step, for each transition, beside the factorisation."""
ROUND_COST = 600
"""Of a round of the level method, for each transition."""
MASTER_COST = 6000
"""Of a round's small LP, for each of its entries."""
HEAD_START = 0.05
"""The level method first spends this share of the LP's cost, as it may well be quick."""
MOST_COST = 2e12
MOST_ENTRIES = 30_000_000
PRECISION = 0.01
"""The LP is solved to this share of the tolerance."""
FIRM = 1e4
"""A variable that is this many times its reduced cost is surely part of the solution."""
STRAY = 1e-3
"""The share of the visits that may be dropped, to leave few members."""


class OccupancyLP:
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
        self.spent += ROUND_COST * transitions + MASTER_COST * n * min(n, len(pool.rows))
        rounds = n * math.log10(min(bracket.excess.min(), 1e6))
        ahead = rounds * (ROUND_COST * transitions + MASTER_COST * n**2)
        if self.over or ahead < STEPS * STEP_COST * transitions:
            return None
        cost = self._cost(n)
        if cost > min(ahead, MOST_COST) or self.spent < HEAD_START * cost:
            return None
        import scipy.linalg  # noqa: F401  (it loads the BLAS that is to be limited)
        from threadpoolctl import threadpool_limits

        self.over = True
        # On blocks this small, threads cost more than they save, and they change the rounding.
        with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
            return self._solve(pool, bracket)

    @cached_property
    def pairs(self) -> Indices:
        return np.flatnonzero(self.mdp.allowed & reachable(self.mdp)[:, None])

    @cached_property
    def flows(self) -> tuple[sparse.csc_array, Vector, Indices]:
        """Σₐ x(s, a) − γ Σ x(s′, a) P(s | s′, a) = d₀(s), in blocks, and the blocks' edges."""
        mdp, states = self.mdp, np.flatnonzero(reachable(self.mdp))
        leaving = sparse.eye_array(mdp.n_states, format="csr")[self.pairs // mdp.n_actions]
        balance = (leaving - mdp.discount * mdp.transitions[self.pairs]).T.tocsr()[states]
        order, edges = blocks_of(abs(balance) @ abs(balance).T)
        return balance[order].tocsc(), mdp.start[states[order]], edges

    def _cost(self, n: int) -> float:
        mdp, rows = self.mdp, self.mdp.features.shape[0]
        products = float(np.square(np.diff(mdp.transitions.indptr) + 1.0).sum()) / 2
        if max(products, rows * n) > MOST_ENTRIES:
            self.over = True
            return math.inf
        factoring = operations(self.flows[2], n) + rows * n**2
        return STEPS * (factoring + STEP_COST * mdp.transitions.nnz)

    def _solve(self, pool: Pool[Deterministic], bracket: Bracket) -> Proposal[Deterministic] | None:
        """The variables are the pairs, each constraint's slack, the trades, and the margin."""
        mdp, constraints, goal = self.mdp, pool.constraints, bracket.goal
        (balance, start, edges), n = self.flows, len(pool.scale)
        scale = self.matrix.scale[constraints.objectives]
        scale = np.where(scale > 0, scale, pool.scale)
        features = (dense(mdp.assumed_features) / self.matrix.units)[:, constraints.objectives]
        unit = 1 / float((goal.slopes / scale).max())
        trades = constraints.rates / scale
        sizes = abs(trades).max(axis=1)
        extra = -np.column_stack([np.eye(n), trades.T / sizes, unit * goal.slopes / scale])
        equations = Equations(balance, edges, features / scale, mdp.feature_rows(self.pairs), extra)
        # The margin counts up from below one that is attained, and visits are about 1 a state.
        least = goal.floors + (bracket.lower - bracket.room) * goal.slopes
        source = np.append(start, (constraints.levels + least) / scale) * len(start)
        cost = np.append(np.zeros(len(self.pairs) + extra.shape[1] - 1), -1)
        for point in central_path(equations, source, cost):
            weights = point.reduced[len(self.pairs) :][:n] / scale
            gap = point.primal @ point.reduced / len(start)
            if gap <= PRECISION * weights @ bracket.tolerances:
                break
            if time.monotonic() > self.deadline:
                return None
        else:
            return None

        firmness = point.primal / point.reduced
        kept = self._support(point.primal, firmness, 2 * n)
        if point.primal[~kept].sum() > STRAY * point.primal.sum():
            return Proposal(weights)  # a wide face, on which the level method soon finds a mixture
        x = mended(equations, source, point, kept) / len(start)
        members = list(decomposed(self.matrix.evaluator, self._table(x)))
        choices, shares, rows = zip(*members, strict=True)
        rows = np.array(rows) / self.matrix.units

        # Each member differs from the last in one state. Only firm switches can be real ties.
        firm, actions = self._table(firmness) > FIRM, np.array([c.choices for c in choices])
        taken = firm[np.arange(mdp.n_states), actions]
        switched = ((actions[1:] != actions[:-1]) & taken[1:] & taken[:-1]).any(axis=1)
        firm_slack, firm_trades = np.split(firmness[len(self.pairs) : -1] > FIRM, [n])
        moves = np.diff(rows, axis=0)[switched][:, constraints.objectives] / scale
        on_paper = (trades / sizes[:, None])[firm_trades]
        seen, real = np.vstack([moves, on_paper]), np.vstack([moves, 0 * on_paper])
        whole = not (firmness[~kept] > FIRM).any()
        return Proposal(
            weights,
            choices,
            np.array(shares) / sum(shares),
            list(rows),
            x[len(self.pairs) + n : -1] / sizes,
            whole and _determined(real, seen[:, ~firm_slack]),
        )

    def _table(self, variables: Vector) -> Matrix:
        table = np.zeros(self.mdp.allowed.shape)
        table.flat[self.pairs] = variables[: len(self.pairs)]
        return table

    def _support(self, x: Vector, firmness: Vector, most: int) -> Mask:
        """Each state's likeliest pair, and what else has not vanished, up to `most` more pairs."""
        likeliest = np.eye(self.mdp.n_actions, dtype=bool)[self._table(x).argmax(axis=1)]
        kept, likeliest = firmness > 1, likeliest.flat[self.pairs]
        others = np.flatnonzero(kept[: len(self.pairs)] & ~likeliest)
        kept[others[np.argsort(-firmness[others])[most:]]] = False
        kept[: len(self.pairs)] |= likeliest
        return kept


def _determined(moves: Matrix, binding: Matrix) -> bool:
    """Whether each blend of the moves that leaves the binding constraints alone is no move."""
    if not moves.size:
        return True
    fitted = binding @ np.linalg.lstsq(binding, moves, rcond=1e-9)[0]
    return bool(abs(fitted - moves).max() <= 1e-9)
