"""The Pareto frontier of two features, by dichotomic search (Aneja and Nair, 1979)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.game.criterion import Criterion
from apprentice.game.exact import leximin
from apprentice.learning.matrix import SMALL, PolicyMatrix
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic
from apprentice.results.comparison import Comparison
from apprentice.results.details import Frontier, Pair

FINE = 0.0005
"""The search stops at this gap, which is small enough to read prices from."""
PLANS, FLOORED_PLANS = 60, 16
"""The most that one curve takes. Where other features have floors, each is a whole game."""
LARGE, FEW_PLANS = 200_000, 8
"""With more transitions than this, over all times, a result keeps one curve, of fewer plans."""
MOST_FEATURES = 8
"""A small model's result keeps every pair among this many."""
MOST_FLOORED = 6
"""The most curves that a result with floors keeps."""
MOST_KEPT = 4
"""With more floors than this on the other features, the games are too slow, and none is kept."""
MOST_COLUMNS = 2_000
"""Each curve holds every feature, so with very many features a result keeps fewer curves."""
TIE_BREAK = 1e-7
"""The other features weigh this much, so that none is given up for nothing."""


def is_large(mdp: MDP) -> bool:
    return _transitions(mdp) > LARGE


def pairs(mdp: MDP, comparison: Comparison) -> list[Pair]:
    """All those among the features that press hardest on the margin, as many as are quick."""
    facts, criterion, run = comparison.evidence.features, comparison.criterion, comparison.run
    idle = (facts.low == facts.high) | (facts.twins != np.arange(mdp.n_features))
    advantage = (run.apprentice - criterion.target) / criterion.units
    order = np.lexsort((advantage, -abs(run.weights), idle))
    curves = min(LARGE / 2 / max(_transitions(mdp), 1), MOST_COLUMNS / mdp.n_features)
    if criterion.floored.any():
        curves = min(curves, MOST_FLOORED)
    affordable = [k for k in range(4, MOST_FEATURES + 1) if k * (k - 1) / 2 <= curves]
    count = 2 if is_large(mdp) else max(affordable, default=3)
    return list(combinations(sorted(order[:count].tolist()), 2))


class Frontiers:
    """Each curve keeps the other features' floors, and does not depend on those drawn before."""

    def __init__(self, mdp: MDP, comparison: Comparison) -> None:
        self.mdp, self.found = mdp, dict[Pair, Frontier]()
        self.criterion, self.apprentice = comparison.criterion, comparison.run.apprentice

    def __call__(self, pair: Pair) -> Frontier:
        if pair not in self.found:
            self.found[pair] = self._search(list(pair))
        return self.found[pair]

    def _search(self, pair: list[int]) -> Frontier:
        mdp = self.mdp
        matrix = PolicyMatrix(mdp, np.ones(mdp.n_features))
        size = np.max([abs(self.criterion.target), abs(self.apprentice), matrix.scale / 100], 0)
        size = np.where(size > 0, size, 1)
        kept = np.setdiff1d(np.flatnonzero(self.criterion.floored), pair)
        if len(kept) > MOST_KEPT:
            kept = kept[:0]
        precision = 1e-6 if len(kept) else 1e-9
        noise = size[pair] * (precision if mdp.n_states <= SMALL else 5e-4)
        floors = (self.criterion.target + self.criterion.floors)[kept]

        def best(normal: Vector) -> Vector:
            weights = TIE_BREAK / size / mdp.n_features
            weights[pair] = normal
            tol, error = float(normal @ noise), 1e-7 * float(size.min())  # floors are read from it
            if not len(kept):
                return matrix.row(matrix.best_response(weights, tol)[0], error)
            blend = _Blend(matrix, np.vstack([weights, np.eye(mdp.n_features)[kept]]))
            ones, zeros = np.ones(len(kept) + 1), np.zeros((1, len(kept) + 1))
            found = leximin(blend, Criterion(ones, zeros, np.append(-np.inf, floors)))
            rows = np.array([matrix.row(choice, error) for choice in found.choices])
            return found.probabilities @ rows

        plans = FLOORED_PLANS if len(kept) else PLANS
        return frontier(best, pair, size[pair], noise, FEW_PLANS if is_large(mdp) else plans)


@dataclass(frozen=True)
class _Blend:
    """The policy matrix, with weighted sums of its features for columns."""

    matrix: PolicyMatrix
    columns: Matrix

    @property
    def scale(self) -> Vector:
        return self.columns @ self.matrix.scale

    def best_response(self, weights: Vector, tol: float = 0.0) -> tuple[Deterministic, float]:
        return self.matrix.best_response(weights @ self.columns, tol)

    def row(self, choice: Deterministic, tol: float = 0.0) -> Vector:
        return self.columns @ self.matrix.row(choice, tol / self.columns.sum(axis=1).max())


def frontier(
    best: Callable[[Vector], Vector], pair: list[int], size: Vector, noise: Vector, plans: int
) -> Frontier:
    """Plan for the normal of the chord with the most room beyond it, at most `plans` times.

    Args:
        best: all the feature expectations of the best policy for two weights on the pair.
        pair: the two features.
        size: the rough size of their expectations.
        noise: how far `best` may fall short on each.
        plans: the most calls of `best`.
    """
    normals = np.diag(1 / size)[::-1]
    rows = np.array([best(normal) for normal in normals])
    while True:
        points = rows[:, pair]
        efficient = _efficient(points, noise)
        extent = np.maximum(np.ptp(points[efficient], axis=0), 10 * noise)
        room = _room(points / extent, normals * extent)
        blur = float(np.hypot(*noise / extent))
        if room.max() <= max(FINE, blur) or len(points) >= plans:
            gap = float(room.max()) + blur if len(efficient) > 1 else 0.0
            return Frontier(points[efficient], gap, rows[efficient])
        k = int(room.argmax())
        normal = abs(points[k + 1] - points[k])[::-1]
        normal /= normal @ size
        rows = np.insert(rows, k + 1, best(normal), axis=0)
        normals = np.insert(normals, k + 1, normal, axis=0)


def _transitions(mdp: MDP) -> int:
    return int(mdp.transitions.nnz * (mdp.horizon or 1))


def _room(points: Matrix, normals: Matrix) -> Vector:
    """The height of the triangle that each chord makes with the tangents at its two ends.

    With base angles α and β it is the chord's length times sin α sin β / sin(α + β).
    """
    across, down = np.maximum(np.diff(points, axis=0) * [1, -1], 0).T
    chord, tangent = np.arctan2(down, across), np.arctan2(*normals.T)
    alpha, beta = np.maximum([chord - tangent[:-1], tangent[1:] - chord], 0)
    shape = np.sin(alpha) * np.sin(beta) / np.maximum(np.sin(alpha + beta), 1e-12)
    room: Vector = np.hypot(across, down) * shape
    return room


def _efficient(points: Matrix, noise: Vector) -> list[int]:
    """Without repeats, and without the ends that merely tie on the feature they were best for."""
    kept: list[int] = []
    for k, point in enumerate(points):
        while kept and (point >= points[kept[-1]] - noise).all():
            kept.pop()
        if not kept or point[0] > points[kept[-1], 0] + noise[0]:
            kept.append(k)
    return kept
