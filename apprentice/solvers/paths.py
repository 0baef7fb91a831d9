"""Exact evaluation, in one pass, of a policy under which each state has one next state at most.

Its graph is made of trees, each of which runs into an ending or into a cycle.
"""

import numpy as np

from apprentice.arrays import Indices, Vector
from apprentice.jit import Kernel
from apprentice.mdp.graph import Rows


class Paths:
    """The chain M = `rows[pairs]`. With no discount, a cycle's sums are not finite."""

    def __init__(self, rows: Rows, pairs: Indices, discount: float) -> None:
        self.discount = discount
        self.links = _links(rows, pairs)

    def values(self, reward: Vector) -> Vector:
        """The v that solves v = r + γMv."""
        values: Vector = _values(*self.links, self.discount, np.append(reward, 0.0))
        return values[:-1]

    def visits(self, start: Vector) -> Vector:
        """The x that solves x = d₀ + γMᵀx."""
        visits: Vector = _visits(*self.links, self.discount, np.append(start, 0.0))
        return visits[:-1]


@Kernel
def _links(rows: Rows, pairs: Indices) -> tuple[Indices, Indices, Indices]:
    """Each state's next (S for the end); the trees' states, leaves first; a state of each cycle."""
    indptr, indices, data = rows
    size = len(pairs)
    following, waiting = np.full(size, size, np.uint32), np.zeros(size + 1, np.int32)
    for state, pair in enumerate(pairs):
        for entry in range(indptr[pair], indptr[pair + 1]):
            if data[entry] > 0:
                following[state] = indices[entry]
        waiting[following[state]] += 1
    order, placed = np.empty(size, np.uint32), 0
    for leaf in range(size):
        state = leaf
        while state < size and waiting[state] == 0:
            order[placed], placed, waiting[state] = state, placed + 1, -1
            state = following[state]
            waiting[state] -= 1
    last = placed
    for first in range(size):
        if waiting[first] > 0:
            order[last], last, state = first, last + 1, first
            while waiting[state] > 0:
                waiting[state], state = -1, following[state]
    return following, order[:placed], order[placed:last]


@Kernel
def _values(
    following: Indices, trees: Indices, cycles: Indices, discount: float, v: Vector
) -> Vector:
    """Turns rewards into values, in place."""
    lap = np.empty(len(following), np.uint32)
    for first in cycles:
        lap[0], length, total, weight = first, 1, v[first], discount
        while following[lap[length - 1]] != first:
            lap[length] = state = following[lap[length - 1]]
            length, total, weight = length + 1, total + weight * v[state], weight * discount
        v[first] = total / (1 - weight)
        for i in range(length - 1, 0, -1):
            v[lap[i]] += discount * v[following[lap[i]]]
    for i in range(len(trees) - 1, -1, -1):
        v[trees[i]] += discount * v[following[trees[i]]]
    return v


@Kernel
def _visits(
    following: Indices, trees: Indices, cycles: Indices, discount: float, x: Vector
) -> Vector:
    """Turns starts into visits, in place."""
    for state in trees:
        x[following[state]] += discount * x[state]
    for first in cycles:
        state, arriving, weight = following[first], 0.0, discount
        while state != first:
            arriving, weight = discount * (arriving + x[state]), weight * discount
            state = following[state]
        if x[first] + arriving:
            x[first] = (x[first] + arriving) / (1 - weight)
        while following[state] != first:
            x[following[state]] += discount * x[state]
            state = following[state]
    return x
