"""Linear programs over occupancies, by Mehrotra's (1992) predictor–corrector method.

General solvers treat the features' dense rows as sparse. Here they are a border on the flows'
normal equations, so dense BLAS does nearly all the work. No guarantee rests on this module.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.solvers.cholesky import Cholesky

MAX_ITERATIONS = 80
CORRECTIONS = 2
BOUNDARY = 0.99
"""A step goes at most this share of the way to the boundary."""
RIDGES = (1e-14, 1e-11, 1e-8)
"""Shares of itself that are added to the diagonal, in turn, until the factorisation succeeds."""


class Point(NamedTuple):
    primal: Vector
    dual: Vector
    reduced: Vector
    """Each variable's reduced cost."""


class Equations:
    """The matrix [[balance, 0], [Φ, extra]], where column j of Φ is `features[owners[j]]`.

    The rows of `balance` are in the order of `cholesky.blocks_of`, which gave the `edges`.
    """

    def __init__(
        self,
        balance: sparse.csc_array,
        edges: Indices,
        features: Matrix,
        owners: Indices,
        extra: Matrix,
    ) -> None:
        self.balance, self.transposed = balance.tocsr(), balance.T
        self.features, self.owners, self.extra = features, owners, extra
        self.states, self.pairs = balance.shape
        self.cholesky = Cholesky(edges)
        self.slacks = np.count_nonzero(extra, axis=0) == 1
        """The extra columns that add only to the diagonal."""
        # balance·D·balanceᵀ is linear in D. Each pair adds the products of its column's entries.
        balance.sort_indices()
        columns = np.repeat(np.arange(self.pairs), np.diff(balance.indptr))
        counts = np.arange(balance.nnz) - balance.indptr[columns] + 1
        ends = counts.cumsum()
        later = np.repeat(np.arange(balance.nnz), counts)
        earlier = later - (ends[later] - 1 - np.arange(len(later)))
        places = self.cholesky.places(balance.indices[later], balance.indices[earlier])
        self.products = sparse.csc_array(
            (
                balance.data[later] * balance.data[earlier],
                places,
                np.append(0, ends)[balance.indptr],
            ),
            shape=(len(self.cholesky.entries), self.pairs),
        )
        self.diagonal = self.cholesky.places(np.arange(self.states), np.arange(self.states))
        # So is balance·D·(the pairs' owners), which turns the features into the border.
        cells, cell = np.unique(
            balance.indices.astype(np.int64) * len(features) + owners[columns], return_inverse=True
        )
        self.gather = sparse.csc_array((balance.data, cell, balance.indptr))
        self.owned = sparse.csr_array(
            (np.ones(len(cells)), np.divmod(cells, len(features))), (self.states, len(features))
        )

    def times(self, x: Vector) -> Vector:
        visits = np.bincount(self.owners, x[: self.pairs], len(self.features))
        totals = visits @ self.features + self.extra @ x[self.pairs :]
        return np.concatenate([self.balance @ x[: self.pairs], totals])

    def transposed_times(self, y: Vector) -> Vector:
        values, weights = y[: self.states], y[self.states :]
        on_pairs = self.transposed @ values + (self.features @ weights)[self.owners]
        return np.concatenate([on_pairs, weights @ self.extra])

    def factor(self, scaling: Vector) -> bool:
        """Prepare to `solve` with A·diag(scaling)·Aᵀ. False if rounding forbids it."""
        from scipy.linalg.blas import dsyrk

        on_pairs, entries = scaling[: self.pairs], self.cholesky.entries
        self.owned.data[:] = self.gather @ on_pairs
        mass = np.bincount(self.owners, on_pairs, len(self.features))
        gram = dsyrk(1.0, (self.features * np.sqrt(mass)[:, None]).T, lower=1)
        extra = self.extra * np.sqrt(scaling[self.pairs :])
        gram += extra[:, ~self.slacks] @ extra[:, ~self.slacks].T
        diagonal = gram.diagonal() + np.einsum("ij,ij,j->i", extra, extra, self.slacks * 1.0)
        for ridge in RIDGES:
            entries[:] = self.products @ on_pairs
            entries[self.diagonal] *= 1 + ridge
            np.fill_diagonal(gram, diagonal * (1 + ridge))
            if self.cholesky.factor(self.owned @ self.features, gram):
                return True
        return False

    def solve(self, source: Vector) -> Vector:
        return self.cholesky.solve(source)


def central_path(
    equations: Equations, source: Vector, cost: Vector, point: Point
) -> Iterator[Point]:
    """From any positive point, toward the centre of the x ≥ 0 with Ax = source and least cost."""
    for _ in range(MAX_ITERATIONS):
        x, y, z = point
        if not equations.factor(x / z):
            return
        misses = source - equations.times(x), cost - equations.transposed_times(y) - z
        dx, _, dz = _newton(equations, point, *misses, -x * z)
        foreseen = (x + _room(x, dx) * dx) @ (z + _room(z, dz) * dz)
        centre = float((foreseen / (x @ z)) ** 3 * (x @ z) / len(x))
        dx, dy, dz = _centred(equations, point, misses, centre - x * z - dx * dz, centre)
        primal, dual = BOUNDARY * _room(x, dx), BOUNDARY * _room(z, dz)
        point = Point(x + primal * dx, y + dual * dy, z + dual * dz)
        if not np.isfinite(point.primal @ point.reduced):
            return
        yield point


def mended(equations: Equations, source: Vector, point: Point, kept: Mask) -> Vector:
    """The point with only the `kept` variables, which take up what the others did for Ax."""
    x, scaling = point.primal * kept, point.primal / point.reduced * np.where(kept, 1, 1e-6)
    if equations.factor(scaling):
        for _ in range(2):
            step = equations.transposed_times(equations.solve(source - equations.times(x)))
            x += kept * scaling * step
    return np.maximum(x, 0)


def _centred(
    equations: Equations, point: Point, misses: tuple[Vector, Vector], wanted: Vector, centre: float
) -> Point:
    """Newton's step, with Gondzio's (1996) corrections of the products that cut it short."""
    x, _, z = point
    step = _newton(equations, point, *misses, wanted)
    for _ in range(CORRECTIONS):
        rooms = np.array([_room(x, step.primal), _room(z, step.reduced)])
        if rooms.min() > 0.9:
            break
        primal, dual = np.minimum(1.2 * rooms + 0.25, 1)
        products = (x + primal * step.primal) * (z + dual * step.reduced)
        mended = np.maximum(products.clip(centre / 10, 10 * centre) - products, -10 * centre)
        trial = _newton(equations, point, *misses, wanted := wanted + mended)
        if _room(x, trial.primal) + _room(z, trial.reduced) < rooms.sum() + 0.02:
            break
        step = trial
    return step


def _newton(
    equations: Equations, point: Point, primal_miss: Vector, dual_miss: Vector, wanted: Vector
) -> Point:
    """The step that mends both misses and, to first order, changes x·z by `wanted`."""
    x, _, z = point
    dy = equations.solve(primal_miss + equations.times((x * dual_miss - wanted) / z))
    dz = dual_miss - equations.transposed_times(dy)
    return Point((wanted - x * dz) / z, dy, dz)


def _room(values: Vector, step: Vector) -> float:
    """The greatest share of the step, up to 1, that keeps the values positive."""
    return 1 / max(1.0, -float((step / values).min()))
