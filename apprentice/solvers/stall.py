"""Whether policy iteration is still getting anywhere."""

import math

from apprentice.solvers.bellman import NEAR_NOISE, Backup

PATIENCE = 30
"""After this many backups with no progress, evaluation is by factorisation."""
FIRST_CHECKPOINT = 16
LATE, LATE_IF_LARGE = 32, 128
"""By this many backups, a search is cheap beside them. Ties that flicker can hide a thin front."""
LARGE = 20_000


class Stall:
    """Progress is a narrower residual, or higher values while good news spreads."""

    def __init__(self) -> None:
        self.setbacks = 0
        """Backups since the last progress."""
        self.narrowest = math.inf
        self.highest = self.highest_exact = -math.inf

    def record(self, backup: Backup, total: float) -> None:
        """Take note of a backup, and of the sum of the values."""
        spread = backup.spread
        self.setbacks += 1
        if spread < 0.9 * self.narrowest:
            self.narrowest = spread
        elif self.setbacks > PATIENCE + 1 and total > self.highest_exact + spread / 2:
            self.highest_exact = total  # whereas a rough record may have been an overshoot
        elif total <= self.highest + spread / 2 or spread <= NEAR_NOISE * backup.noise:
            return
        self.highest, self.setbacks = total, 0

    def at_rounding(self, backup: Backup, coarsest: float) -> bool:
        """Whether only noise is left. In the end, the `coarsest` value's noise counts too."""
        noise = backup.noise if self.setbacks <= PATIENCE + 3 else coarsest
        return self.setbacks > 3 and backup.spread < NEAR_NOISE * noise

    def tightened(self, reduction: float) -> float:
        """Rough evaluation can cycle and exact evaluation cannot, so setbacks lead toward it."""
        if self.setbacks >= PATIENCE:
            return 0.0
        return reduction * 0.5 ** max(self.setbacks - 3, 0)


class Crawl:
    """Whether good news is creeping along a path, a few states at each backup."""

    def __init__(self, n_states: int) -> None:
        self.front = math.isqrt(n_states)
        """Across a grid, more states than this change at each backup, and no search is needed."""
        self.late = LATE if n_states < LARGE else LATE_IF_LARGE
        self.backups, self.checkpoint = 0, FIRST_CHECKPOINT
        self.changed, self.earlier = 0, math.inf
        self.seen = False

    def shown_by(self, backup: Backup) -> bool:
        """Take note of a backup. The answer can be yes only when their count has doubled."""
        self.backups += 1
        self.changed += backup.changed
        if self.backups < self.checkpoint:
            return False
        slow = backup.spread > self.earlier / 10
        narrow = self.changed < self.front * self.backups / 2
        self.checkpoint, self.changed, self.earlier = 2 * self.checkpoint, 0, backup.spread
        crawling = slow and (narrow or self.backups >= self.late)
        if crawling and not self.seen:  # a first search often only lays the front bare
            self.seen, self.backups, self.checkpoint, self.earlier = True, 0, FIRST_CHECKPOINT, 0
        return crawling
