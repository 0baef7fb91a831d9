"""The game as LPAL's linear program, from a start near its solution to a mixture of few members."""

import time
from typing import NamedTuple

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.game.maximin import Bracket
from apprentice.game.pool import Pool, Proposal
from apprentice.learning.matrix import PolicyMatrix
from apprentice.mdp.features import dense
from apprentice.mdp.graph import reachable
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic, Randomised
from apprentice.solvers.bellman import q_table
from apprentice.solvers.cholesky import blocks_of
from apprentice.solvers.decomposition import decomposed
from apprentice.solvers.interior import Equations, Point, central_path, mended
from apprentice.solvers.planning import duration

PRECISION = 0.01
"""The LP is solved to this share of the tolerance."""
BACK_OFF = 5
"""It starts from this many times the level method's gap, well clear of the boundary."""
FIRM = 1e4
"""A variable that is this many times its reduced cost is surely part of the solution."""
STRAY = 1e-3
"""The share of the visits that may be dropped, to leave few members."""


class Balance(NamedTuple):
    """Σₐ x(s, a) − γ Σ x(s′, a) P(s | s′, a) = d₀(s), over the reachable states, in blocks."""

    pairs: Indices
    matrix: sparse.csc_array
    start: Vector
    edges: Indices

    @classmethod
    def of(cls, mdp: MDP) -> "Balance":
        states = np.flatnonzero(reachable(mdp))
        pairs = np.flatnonzero(mdp.allowed & reachable(mdp)[:, None])
        leaving = sparse.eye_array(mdp.n_states, format="csr")[pairs // mdp.n_actions]
        matrix = (leaving - mdp.discount * mdp.transitions[pairs]).T.tocsr()[states]
        order, edges = blocks_of(abs(matrix) @ abs(matrix).T)
        return cls(pairs, matrix[order].tocsc(), mdp.start[states[order]], edges)


class Program:
    """The variables are the pairs' visits, each constraint's slack, the trades, and the margin.

    Each constraint is divided by its feature's size, and there is one unit of start for each state.
    """

    def __init__(
        self, matrix: PolicyMatrix, balance: Balance, pool: Pool[Deterministic], bracket: Bracket
    ) -> None:
        self.matrix, self.mdp, self.bracket = matrix, matrix.mdp, bracket
        self.pairs = balance.pairs
        self.mass = len(balance.start)
        self.constraints = pool.constraints
        objectives, levels, _, _, rates = pool.constraints
        scale, goal, n = matrix.scale[objectives], bracket.goal, len(objectives)
        self.scale = scale = np.where(scale > 0, scale, pool.scale)
        self.slacks = slice(len(self.pairs), len(self.pairs) + n)
        self.trades = slice(self.slacks.stop, -1)
        self.trade_sizes = abs(rates / scale).max(axis=1)
        self.unit = 1 / float((goal.slopes / scale).max())
        columns = [np.diag(scale), rates.T / self.trade_sizes, self.unit * goal.slopes]
        self.extra = -np.column_stack(columns) / scale[:, None]
        features = (dense(self.mdp.assumed_features) / matrix.units)[:, objectives] / scale
        owners = self.mdp.feature_rows(self.pairs)
        self.equations = Equations(balance.matrix, balance.edges, features, owners, self.extra)
        # The margin counts up from below one that is attained.
        least = goal.floors + (bracket.lower - BACK_OFF * bracket.room) * goal.slopes
        self.source = np.append(balance.start, (levels + least) / scale) * self.mass

    def propose(self, deadline: float) -> Proposal[Deterministic] | None:
        """None if time runs out, or if rounding stops the method short."""
        start = self._start()
        cost = np.append(np.zeros(len(start.primal) - 1), -1)
        for point in central_path(self.equations, self.source, cost, start):
            weights, gap = self._weights(point), point.primal @ point.reduced / self.mass
            if gap <= PRECISION * weights @ self.bracket.tolerances:
                return self._as_mixture(point) or Proposal(weights)
            if time.monotonic() > deadline:
                break
        return None

    def _start(self) -> Point:
        """Near the central path: under the best weights so far, each pair's visits ∝ 1/regret."""
        mdp, matrix, bracket = self.mdp, self.matrix, self.bracket
        weights = bracket.weights[bracket.excess.argmin()] * self.scale
        weights = 0.9 * weights + 0.1 * weights.mean()
        weights /= -weights @ self.extra[:, -1]
        on_features = self.constraints.total(weights / self.scale, mdp.n_features)
        matrix.best_response(on_features, bracket.room / self.unit / 10)
        q = q_table(mdp, mdp.reward(on_features / matrix.units), matrix.planner.values)
        regrets = q.max(axis=1, keepdims=True) - q
        margin = BACK_OFF * bracket.room / self.unit * self.mass
        product = margin / len(self.pairs)
        guess = np.full(mdp.n_states, duration(mdp))
        for _ in range(3):
            reduced = _softened(regrets, guess / product)
            table = 1 / reduced / (1 / reduced).sum(axis=1, keepdims=True)
            visits = matrix.evaluator.visits(Randomised(table, mdp.states, mdp.actions), 1e-3)
            visits = np.maximum(visits * self.mass, 1e-3)
            guess = np.sqrt(guess * visits)
        rest = np.append(weights, np.full(len(self.trade_sizes), weights.mean()))
        rest = np.append(rest, product / margin)
        primal = np.append((table * visits[:, None]).flat[self.pairs], product / rest)
        return Point(primal, np.zeros(len(self.source)), np.append(reduced.flat[self.pairs], rest))

    def _as_mixture(self, point: Point) -> Proposal[Deterministic] | None:
        """None if the best occupancies fill a wide face. The level method finds a corner sooner."""
        firmness = point.primal / point.reduced
        kept = self._support(point.primal, firmness)
        if point.primal[~kept].sum() > STRAY * point.primal.sum():
            return None
        x = mended(self.equations, self.source, point, kept) / self.mass
        choices, shares, rows = decomposed(self.matrix.evaluator, self._table(x))
        scaled, firm = rows / self.matrix.units, firmness > FIRM
        return Proposal(
            self._weights(point),
            choices,
            shares,
            list(scaled),
            x[self.trades] / self.trade_sizes,
            not firm[~kept].any() and self._is_unique(choices, scaled, firm),
        )

    def _support(self, x: Vector, firmness: Vector) -> Mask:
        """Each state's likeliest pair, and the firmest of what else has not vanished."""
        likeliest = np.eye(self.mdp.n_actions, dtype=bool)[self._table(x).argmax(axis=1)]
        kept, likeliest = firmness > 1, likeliest.flat[self.pairs]
        others = np.flatnonzero(kept[: len(self.pairs)] & ~likeliest)
        kept[others[np.argsort(-firmness[others])[2 * len(self.scale) :]]] = False
        kept[: len(self.pairs)] |= likeliest
        return kept

    def _is_unique(self, members: list[Deterministic], rows: Matrix, firm: Mask) -> bool:
        """Whether each blend of firm switches that leaves the binding constraints alone is no move.

        The central path ends in the middle of the best face, so any tie shows as a firm switch.
        """
        actions = np.array([member.choices for member in members])
        taken = self._table(firm.astype(np.float64))[np.arange(self.mdp.n_states), actions] > 0
        switched = ((actions[1:] != actions[:-1]) & taken[1:] & taken[:-1]).any(axis=1)
        moves = np.diff(rows, axis=0)[switched][:, self.constraints.objectives] / self.scale
        if not len(moves):
            return True
        on_paper = self.extra[:, len(self.scale) : -1].T[firm[self.trades]]
        binding = np.vstack([moves, on_paper])[:, ~firm[self.slacks]]
        real = np.vstack([moves, 0 * on_paper])
        fitted = binding @ np.linalg.lstsq(binding, real, rcond=1e-9)[0]
        return bool(abs(fitted - real).max() <= 1e-9)

    def _weights(self, point: Point) -> Vector:
        return point.reduced[self.slacks] / self.scale

    def _table(self, variables: Vector) -> Matrix:
        table = np.zeros(self.mdp.allowed.shape)
        table.flat[self.pairs] = variables[: len(self.pairs)]
        return table


def _softened(regrets: Matrix, totals: Vector) -> Matrix:
    """The regrets plus the shift, in each state, at which their reciprocals sum to its total."""
    shifted: Matrix = regrets + 1 / totals[:, None]
    for _ in range(6):  # Newton's method on the reciprocal of that sum
        sums, squares = (1 / shifted).sum(axis=1), (1 / shifted**2).sum(axis=1)
        shifted += ((sums / totals - 1) * sums / squares)[:, None]
    return shifted
