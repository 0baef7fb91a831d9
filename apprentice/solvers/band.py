"""Gaussian elimination, for a chain whose states lead only to those with nearby numbers.

That covers corridors, queues and all tiny models. I − γM is an M-matrix, which needs no pivoting,
so the factors stay within the band.
"""

import math

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.jit import Kernel
from apprentice.mdp.graph import Rows

NARROW = 12
"""Up to this width, elimination costs no more than a few Krylov iterations."""
TINY = 300_000
"""Nor do this many multiplications."""


class Band:
    """The LU factors of I − γM, with the entry (i, j) at [i, width + j − i]."""

    def __init__(self, factors: Matrix) -> None:
        self.factors = factors

    @classmethod
    def of(cls, rows: Rows, chosen: Indices, discount: float) -> "Band | None":
        """For M = `rows[chosen]`. None if its band is too wide."""
        widest = max(NARROW, math.isqrt(TINY // len(chosen)))
        width = _width(rows, chosen, 1, widest)
        if width > widest:
            return None
        factors = np.zeros((len(chosen), 2 * width + 1))
        _factorise(rows, chosen, discount, factors)
        return cls(factors)

    def solve(self, source: Vector) -> Vector:
        x = source.copy()
        _substitute(self.factors, x)
        return x


def is_corridor(rows: Rows, n_states: int) -> bool:
    """Whether a model is narrow under every policy, and far longer than it is wide."""
    n_actions = (len(rows[0]) - 1) // n_states
    firsts = np.arange(0, n_states * n_actions, n_actions, dtype=np.uint32)
    return n_states > NARROW**2 and _width(rows, firsts, n_actions, NARROW) <= NARROW


@Kernel
def _width(rows: Rows, chosen: Indices, each: int, widest: int) -> int:
    """The furthest that a state leads, by `each` rows from its chosen one, up to past `widest`."""
    indptr, indices, _ = rows
    width = 0
    for i, row in enumerate(chosen):
        for entry in range(indptr[row], indptr[row + each]):
            width = max(width, int(abs(np.int64(indices[entry]) - i)))
        if width > widest:
            break
    return width


@Kernel
def _factorise(rows: Rows, chosen: Indices, discount: float, factors: Matrix) -> None:
    indptr, indices, data = rows
    width = factors.shape[1] // 2
    for i, row in enumerate(chosen):
        factors[i, width] = 1
        for entry in range(indptr[row], indptr[row + 1]):
            factors[i, width + np.int64(indices[entry]) - i] -= discount * data[entry]
        for back in range(min(width, i), 0, -1):
            if factors[i, width - back]:
                factors[i, width - back] /= factors[i - back, width]
                multiple = factors[i, width - back]
                for k in range(width + 1, 2 * width + 1):
                    factors[i, k - back] -= multiple * factors[i - back, k]


@Kernel
def _substitute(factors: Matrix, x: Vector) -> None:
    size, width = len(x), factors.shape[1] // 2
    for i in range(size):
        for back in range(1, min(width, i) + 1):
            x[i] -= factors[i, width - back] * x[i - back]
    for i in range(size - 1, -1, -1):
        for ahead in range(1, min(width, size - 1 - i) + 1):
            x[i] -= factors[i, width + ahead] * x[i + ahead]
        x[i] /= factors[i, width]
