"""Approximate solutions of x = b + γMx, where M is a policy's chain or its transpose.

Gauss–Seidel sweeps carry mass across a grid in one pass, but crawl where a chain mixes or
circles. Krylov methods do the reverse. So BiCGSTAB runs on the system preconditioned by a
symmetric sweep. With the diagonal scaled to 1, write the matrix as I − L − U − O: entries before
and after the diagonal within a block of states, and those outside the block. By Eisenstat's trick,

    (I − L)⁻¹ (I − L − U − O) (I − U)⁻¹ v = t + (I − L)⁻¹ (v − t − Ot),   t = (I − U)⁻¹ v,

so a preconditioned product reads each entry once, and the blocks run in parallel.

Callers measure their own residuals, so no guarantee rests on this module.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Vector
from apprentice.mdp.kernels import Rows
from apprentice.mdp.machine import Kernel, blocks_of

MAX_ITERATIONS = 300
"""A chain that resists this many mixes slowly, so it has small cuts and sparse LU factors."""

Half = tuple[Indices, Indices, Vector]
"""A triangle as (row lengths' running end, columns, entries), packed block by block."""


class LinearSolver:
    """Holds the work arrays for systems of one size. `load` a matrix, then `solve`."""

    def __init__(self, size: int, discount: float) -> None:
        self.size, self.discount = size, discount
        self.blocks = blocks_of(size)
        self.work = np.zeros((8, size))
        self.scale = np.empty(size)
        self.lower = self.upper = _half(size, 0)
        self.factors: Any = None

    def load(self, rows: Rows, chosen: Indices) -> None:
        """Take `rows[chosen]` as M."""
        self.rows, self.chosen, self.factors = rows, chosen, None
        counts = _count.over(self.blocks, rows[0], chosen)
        # Each block packs its entries from the slot that `starts` gives at its first row.
        self.starts = dict(zip(self.blocks, np.cumsum([0, *counts]).tolist(), strict=False))
        if sum(counts) > len(self.lower[1]):
            self.lower, self.upper = (_half(self.size, sum(counts) * 9 // 8) for _ in range(2))
        for (first, _), slot in self.starts.items():
            self.lower[0][first, 0] = self.upper[0][first, 0] = slot
        _pack.over(self.blocks, rows, chosen, self.discount, self.lower, self.upper, self.scale)

    def solve(self, source: Vector, reduction: float) -> Vector:
        """An x whose residual is about `reduction` times the source, valid until the next call."""
        if self.factors is None:
            if (x := self._bicgstab(source, reduction)) is not None:
                return x
            self.factors = self._factorise()
        x = self.factors.solve(source)
        return np.asarray(x)

    def _bicgstab(self, source: Vector, reduction: float) -> Vector | None:
        blocks, work = self.blocks, self.work
        x, r, shadow, p, v, t = work[2:]
        sweeps = work[:2].reshape(-1)

        def product(vector: Vector, out: Vector, against: Vector) -> tuple[float, float]:
            _backward.over(blocks, self.upper, vector, work[1])
            sums = _forward.over(blocks, self.lower, vector, sweeps, out, against)
            return sum(s[0] for s in sums), sum(s[1] for s in sums)

        work[1] = x[:] = 0
        np.multiply(source, self.scale, out=p)
        norm = sum(s[1] for s in _forward.over(blocks, self.lower, p, sweeps, r, p))
        goal, rho = norm * reduction**2, norm
        p[:] = shadow[:] = r
        for _ in range(MAX_ITERATIONS):
            if norm <= goal:
                break
            along, _ = product(p, v, shadow)
            if not (along and rho and math.isfinite(along)):
                return None
            alpha = rho / along
            norm = sum(s[0] for s in _advance.over(blocks, alpha, p, v, x, r, shadow))
            if norm <= goal:
                break
            along, length = product(r, t, r)
            if not (along and math.isfinite(length)):
                return None
            omega = along / length
            sums = _advance.over(blocks, omega, r, t, x, r, shadow)
            norm, before, rho = sum(s[0] for s in sums), rho, sum(s[1] for s in sums)
            _redirect.over(blocks, rho / before * alpha / omega, omega, r, v, p)
        else:
            return None
        _backward.over(blocks, self.upper, x, t)
        return np.asarray(t)

    def _factorise(self) -> Any:
        from scipy.sparse.linalg import splu

        indptr, indices, data = self.rows
        shape = (len(indptr) - 1, self.size)
        matrix = sparse.csr_array((data, indices.view(np.int32), indptr.view(np.int32)), shape)
        return splu((sparse.eye_array(self.size) - self.discount * matrix[self.chosen]).tocsc())


def _half(size: int, entries: int) -> Half:
    return np.empty((size, 2), np.uint32), np.empty(entries, np.uint32), np.empty(entries)


@Kernel
def _count(first: int, last: int, indptr: Indices, chosen: Indices) -> int:
    entries = 0
    for row in chosen[first:last]:
        entries += np.int64(indptr[row + np.uint32(1)] - indptr[row])
    return entries


@Kernel
def _pack(
    first: int,
    last: int,
    rows: Rows,
    chosen: Indices,
    discount: float,
    lower: Half,
    upper: Half,
    scale: Vector,
) -> None:
    """Split γM into L with O, and U. A column of O is offset by the size, to read t."""
    indptr, indices, data = rows
    one, size = np.uint32(1), np.uint32(len(scale))
    below = above = np.uint64(lower[0][first, 0])
    for row in range(np.uint64(first), np.uint64(last)):
        begin, end = indptr[chosen[row]], indptr[chosen[row] + one]
        loop = 0.0
        for entry in range(begin, end):
            loop += data[entry] if indices[entry] == row else 0.0
        scale[row] = 1 / (1 - discount * loop)
        factor = discount * scale[row]
        lower[0][row, 0], upper[0][row, 0] = below, above
        for entry in range(begin, end):
            column = indices[entry]
            if row < column < last:
                upper[1][above], upper[2][above] = column, factor * data[entry]
                above += one
            elif column != row:
                lower[1][below] = column if first <= column < row else column + size
                lower[2][below] = factor * data[entry]
                below += one
        lower[0][row, 1], upper[0][row, 1] = below, above


@Kernel
def _backward(first: int, last: int, upper: Half, v: Vector, t: Vector) -> None:
    """t = (I − U)⁻¹ v."""
    spans, columns, entries = upper
    for back in range(last - first):
        row = np.uint64(last - 1 - back)
        value = v[row]
        for entry in range(spans[row, 0], spans[row, 1]):
            value += entries[entry] * t[columns[entry]]
        t[row] = value


@Kernel
def _forward(
    first: int, last: int, lower: Half, v: Vector, sweeps: Vector, out: Vector, against: Vector
) -> tuple[float, float]:
    """out = t − w, where w = (I − L)⁻¹ (t − v + Ot) and `sweeps` is w then t.

    Returns out·against and out·out.
    """
    spans, columns, entries = lower
    t = sweeps[len(v) :]
    along, length = 0.0, 0.0
    for row in range(np.uint64(first), np.uint64(last)):
        value = t[row] - v[row]
        for entry in range(spans[row, 0], spans[row, 1]):
            value += entries[entry] * sweeps[columns[entry]]
        sweeps[row] = value
        out[row] = result = t[row] - value
        along += result * against[row]
        length += result * result
    return along, length


@Kernel
def _advance(
    first: int, last: int, step: float, p: Vector, v: Vector, x: Vector, r: Vector, shadow: Vector
) -> tuple[float, float]:
    """x += step·p and r −= step·v. Returns r·r and r·shadow."""
    norm, rho = 0.0, 0.0
    for i in range(np.uint64(first), np.uint64(last)):
        x[i] += step * p[i]
        r[i] -= step * v[i]
        norm += r[i] * r[i]
        rho += r[i] * shadow[i]
    return norm, rho


@Kernel
def _redirect(
    first: int, last: int, beta: float, omega: float, r: Vector, v: Vector, p: Vector
) -> None:
    for i in range(np.uint64(first), np.uint64(last)):
        p[i] = r[i] + beta * (p[i] - omega * v[i])
