"""Searches of a model's graph: what can be reached, and where a policy can stay forever."""

import numpy as np

from apprentice.arrays import Indices, Mask, Vector
from apprentice.jit import Kernel


@Kernel
def flood(indptr: Indices, indices: Indices, data: Vector, found: Mask) -> Mask:
    """Grow `found` along the rows' entries until it is closed."""
    queue = [node for node in range(len(found)) if found[node]]
    while queue:
        node = queue.pop()
        for entry in range(indptr[node], indptr[node + 1]):
            if data[entry] > 0 and not found[indices[entry]]:
                found[indices[entry]] = True
                queue.append(int(indices[entry]))
    return found


@Kernel
def traps(indptr: Indices, pairs: Indices, data: Vector, endless: Mask) -> Mask:
    """The largest set of states in which a policy can stay forever.

    The rows list the pairs that lead into each state; `endless` marks the pairs that never end.
    """
    n_states, n_actions = endless.shape
    left = np.zeros(n_states, np.int64)
    for state in range(n_states):
        for action in range(n_actions):
            left[state] += endless[state, action]
    queue = [state for state in range(n_states) if left[state] == 0]
    while queue:
        exit_ = queue.pop()
        for entry in range(indptr[exit_], indptr[exit_ + 1]):
            state, action = pairs[entry] // n_actions, pairs[entry] % n_actions
            if data[entry] > 0 and endless[state, action]:
                endless[state, action] = False
                left[state] -= 1
                if left[state] == 0:
                    queue.append(state)
    return left > 0
