"""Backups of only those states whose residual is still too large.

On a large map, most backups of the whole would serve a few spots where the policy is unsettled.
A state that changes wakes its successors. On a map those are its predecessors too, and need no
second copy of the model. Elsewhere little is gained, and a whole backup always checks the result.
"""

import numpy as np

from apprentice.arrays import Mask, Matrix, Vector
from apprentice.jit import Kernel
from apprentice.mdp.graph import Rows
from apprentice.solvers.bellman import NEAR_NOISE, Backup, Bellman

WORTHWHILE = 2.0
"""They are tried if the residual foretells no more than this many updates for each state."""
BUDGET = 4
"""They stop after this many."""


class LocalBackups:
    """Asynchronous value iteration (Bertsekas 1982), tried ever more rarely where it fails."""

    def __init__(self) -> None:
        self.worthwhile = WORTHWHILE

    def finish(
        self, bellman: Bellman, reward: Matrix, backup: Backup, width: float, steps: float
    ) -> Backup:
        """Try to bring the residual's spread within `width`. Returns the latest whole backup."""
        limit, size = 0.45 * width, len(bellman.values)
        if backup.spread <= width or width < NEAR_NOISE * backup.noise:
            return backup
        # Each update moves a value by the limit, and a residual comes back for `steps` steps.
        (excess,) = _excess.summed(bellman.blocks, bellman.residual, limit)
        if excess / limit * steps > self.worthwhile * size:
            return backup
        discount, due = bellman.mdp.discount, abs(bellman.residual) > limit
        _update(bellman.rows, reward, discount, limit, due, bellman.values)
        after = bellman.backup(reward)
        self.worthwhile = WORTHWHILE if after.spread <= width else self.worthwhile / 4
        return after._replace(changed=backup.changed + after.changed)


@Kernel
def _excess(first: int, last: int, residual: Vector, limit: float) -> tuple[float]:
    total = 0.0
    for state in range(np.uint64(first), np.uint64(last)):
        size = abs(residual[state])
        total += size if size > limit else 0.0
    return (total,)


@Kernel
def _update(
    rows: Rows, reward: Matrix, discount: float, limit: float, due: Mask, values: Vector
) -> None:
    """Back up the states that are due, in place, in laps of alternate direction."""
    indptr, indices, data = rows
    size, one = np.uint64(len(values)), np.uint64(1)
    n_actions, by_action = np.uint64((len(indptr) - 1) // len(values)), reward.shape[1] > 1
    work, changed, forward = 0, True, False
    while changed and work < BUDGET * len(values):
        work, changed, forward = work + 1 + len(values) // 100, False, not forward
        for i in range(size):
            state = i if forward else size - one - i
            if not due[state]:
                continue
            due[state], best, work, first = False, -np.inf, work + 1, state * n_actions
            for action in range(n_actions):
                expected = 0.0
                for entry in range(indptr[first + action], indptr[first + action + one]):
                    expected += data[entry] * values[indices[entry]]
                paid = reward[state, action if by_action else np.uint64(0)]
                best = max(best, paid + discount * expected)
            if abs(best - values[state]) > limit:
                values[state], changed = best, True
                for entry in range(indptr[first], indptr[first + n_actions]):
                    due[indices[entry]] = True
