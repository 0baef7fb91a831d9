"""The Cholesky factor of a block-tridiagonal matrix with a dense border, by dense BLAS.

In the reverse Cuthill–McKee order, a grid's matrix has many small blocks, and a random graph's has
a few large ones. One routine so serves both.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Matrix, Vector

LEAST_BLOCK = 32
"""Smaller blocks cost more in calls than they save in arithmetic."""


def blocks_of(pattern: sparse.csr_array) -> tuple[Indices, Indices]:
    """An order for a symmetric pattern, and edges of blocks that touch only their neighbours."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = reverse_cuthill_mckee(pattern, symmetric_mode=True)[::-1]
    furthest = np.maximum.reduceat(order.argsort()[pattern.indices], pattern.indptr[:-1])
    furthest = np.maximum.accumulate(furthest[order])
    edges = [0, min(LEAST_BLOCK, len(order))]
    while edges[-1] < len(order):
        edges.append(min(max(furthest[edges[-1] - 1] + 1, edges[-1] + LEAST_BLOCK), len(order)))
    return order, np.array(edges)


def operations(edges: Indices, border: int) -> float:
    """The floating-point operations of one factorisation."""
    own = np.diff(edges).astype(float)
    below = np.append(own[1:], 0) + border
    return float((own**3 / 3 + own**2 * below + own * below**2).sum() + border**3 / 3)


class Cholesky:
    """Of [[M, B], [Bᵀ, C]]. Write M's lower half into `entries` at `places`, and then `factor`."""

    def __init__(self, edges: Indices) -> None:
        self.edges, self.sizes = edges, np.diff(edges)
        self.spans = [slice(*span) for span in pairwise(edges.tolist())]
        # Each diagonal block is followed by the block below it, both by columns.
        self.heights = np.column_stack([self.sizes, np.append(self.sizes[1:], 0)])
        self.starts = np.append(0, (self.heights * self.sizes[:, None]).cumsum())
        self.entries = np.zeros(self.starts[-1])
        parts = [
            part.reshape((height, self.sizes[i // 2]), order="F")
            for i, (part, height) in enumerate(
                zip(np.split(self.entries, self.starts[1:-1]), self.heights.flat, strict=True)
            )
        ]
        self.diagonal, self.below = parts[::2], parts[1::2]

    def places(self, rows: Indices, columns: Indices) -> Indices:
        block = np.repeat(np.arange(len(self.sizes)), self.sizes)
        within = np.arange(len(block)) - self.edges[block]
        part = block[columns] + block[rows]
        found: Indices = (
            self.starts[part] + within[columns] * self.heights.flat[part] + within[rows]
        )
        return found

    def factor(self, border: Matrix, corner: Matrix) -> bool:
        """Overwrites B. False if rounding has left the matrix not positive definite."""
        from scipy.linalg.blas import dgemm, dsyrk, dtrmm
        from scipy.linalg.lapack import dpotrf, dtrtri

        self.border = across = np.ascontiguousarray(border).T
        for k, (own, below, span) in enumerate(
            zip(self.diagonal, self.below, self.spans, strict=True)
        ):
            # Each diagonal block keeps its factor's inverse, as products are quicker than solves.
            if dpotrf(own, lower=1, overwrite_a=1)[1]:
                return False
            dtrtri(own, lower=1, overwrite_c=1)
            dtrmm(1.0, own, across[:, span], side=1, lower=1, trans_a=1, overwrite_b=1)
            if below.size:
                following = across[:, self.spans[k + 1]]
                dtrmm(1.0, own, below, side=1, lower=1, trans_a=1, overwrite_b=1)
                dsyrk(-1.0, below, 1.0, self.diagonal[k + 1], lower=1, overwrite_c=1)
                dgemm(-1.0, across[:, span], below, 1.0, following, trans_b=1, overwrite_c=1)
        self.corner, failed = dpotrf(dsyrk(-1.0, across, 1.0, corner, lower=1), lower=1)
        return not failed

    def solve(self, source: Vector) -> Vector:
        from scipy.linalg.lapack import dpotrs

        x, size = source.copy(), self.edges[-1]
        parts = [x[span] for span in self.spans]
        steps = list(zip(self.diagonal, self.below, parts, [*parts[1:], x[:0]], strict=True))
        for own, below, part, following in steps:
            part[:] = own @ part
            following -= below @ part
        x[size:] = dpotrs(self.corner, x[size:] - self.border @ x[:size], lower=1)[0]
        x[:size] -= x[size:] @ self.border
        for own, below, part, following in reversed(steps):
            part[:] = (part - following @ below) @ own
        return x
