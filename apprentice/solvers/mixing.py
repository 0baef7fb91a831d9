"""Policy evaluation for a large chain that mixes fast and never ends.

There the only slow part of the error is a constant, which the planner's bounds ignore. Plain sweeps
remove the rest at less cost than a Krylov method.
"""

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.jit import Block, Kernel
from apprentice.mdp.graph import Rows, rows_of
from apprentice.mdp.model import MDP

SLOW = 0.8
"""A sweep that leaves more than this share of the residual's spread shows a slow chain."""

Chain = tuple[Indices, Matrix]
"""γP_π as (S, width) columns and entries, padded with zeros, so that no branch is mispredicted."""


class Mixer:
    def __init__(self, mdp: MDP, blocks: list[Block], width: int) -> None:
        self.blocks, self.rows, self.discount = blocks, rows_of(mdp.transitions), mdp.discount
        shape = mdp.n_states, width
        self.chain = np.empty(shape, np.uint32), np.empty(shape, np.float32)
        self.packed = np.full(mdp.n_states, mdp.allowed.size, np.uint32)
        self.work = np.empty((3, mdp.n_states), np.float32)

    @classmethod
    def suited_to(cls, mdp: MDP, blocks: list[Block]) -> "Mixer | None":
        if len(blocks) == 1 or mdp.horizon or mdp.ends:
            return None
        width = int(np.diff(mdp.transitions.indptr).max())
        even = width * mdp.allowed.size <= 2 * mdp.transitions.nnz
        return cls(mdp, blocks, width) if even else None

    def improve(self, values: Vector, residual: Vector, pairs: Indices, reduction: float) -> bool:
        """Add Σ (γP)ᵏ residual to the values. If the chain proves slow, only return False."""
        _repack.over(self.blocks, self.rows, pairs, self.discount, self.packed, self.chain)
        term, following, total = self.work
        # Each term is centred and scaled, so that single precision holds all of its detail.
        low, high = float(residual.min()), float(residual.max())
        size, constant = high - low, (low + high) / 2
        term[:], total[:] = (residual - constant) * (1 / size), 0
        centre, spread = 0.0, 1.0
        while spread > max(reduction, 1e-6):  # each pass shrinks it by SLOW
            shifts = np.float32(centre), np.float32(self.discount * centre)
            ranges = _sweep.over(self.blocks, self.chain, term, *shifts, following, total)
            constant += size * centre
            low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
            if high - low > SLOW * spread:
                return False
            term, following, centre, spread = following, term, (low + high) / 2, high - low
        total += term
        values += np.multiply(total, size, dtype=np.float64)
        values += (constant + size * centre * self.discount) / (1 - self.discount)
        return True


@Kernel
def _repack(
    first: int,
    last: int,
    rows: Rows,
    pairs: Indices,
    discount: float,
    packed: Indices,
    chain: Chain,
) -> None:
    """Copy the rows of the states whose pair has changed."""
    indptr, indices, data = rows
    columns, entries = chain
    for state in range(np.uint64(first), np.uint64(last)):
        if packed[state] != pairs[state]:
            packed[state] = pair = pairs[state]
            begin, end = np.uint64(indptr[pair]), indptr[pair + np.uint64(1)]
            for k in range(np.uint64(columns.shape[1])):
                if begin + k < end:
                    columns[state, k] = indices[begin + k]
                    entries[state, k] = discount * data[begin + k]
                else:
                    columns[state, k], entries[state, k] = state, 0


@Kernel
def _sweep(
    first: int,
    last: int,
    chain: Chain,
    term: Vector,
    centre: float,
    discounted_centre: float,
    following: Vector,
    total: Vector,
) -> tuple[float, float]:
    """total += term − centre, and following = γP(term − centre). Returns the latter's range."""
    columns, entries = chain
    width, one = np.uint64(columns.shape[1]), np.uint64(1)
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for state in range(np.uint64(first), np.uint64(last)):
        value, k = np.float32(-discounted_centre), np.uint64(0)
        while k < width:
            value += entries[state, k] * term[columns[state, k]]
            k += one
            if k == width:  # a second exit stops LLVM unrolling so short a loop
                break
        total[state] += term[state] - centre
        following[state] = value
        low, high = value if value < low else low, value if value > high else high
    return float(low), float(high)
