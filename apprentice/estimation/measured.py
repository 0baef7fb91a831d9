"""A policy's advantage on evidence from outside its model."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.intervals import student
from apprentice.stored import Stored
from apprentice.wording import counted

HELD_OUT, ROLLOUTS = "held-out", "rollouts"


@dataclass(frozen=True, eq=False)
class Measured:
    """The advantage on held-out episodes or on real rollouts, in the features' own units."""

    source: str
    """"held-out" or "rollouts"."""
    episodes: Annotated[int, Stored(least=0)]
    apprentice: Annotated[Vector, Stored("features")]
    experts: Annotated[Matrix, Stored("experts", "features")]
    standard_errors: Annotated[Matrix, Stored("experts", "features", least=0, most=math.inf)]
    """Of the advantage over each expert. It is ∞ where it is unknown."""
    degrees: Annotated[float, Stored(least=1, most=math.inf)]
    """Of freedom, for Student's t."""
    notes: tuple[str, ...] = ()
    """What the reader should know of this evidence, most important first."""

    def __repr__(self) -> str:
        figures = f"advantage={self.advantage}, error={self.error}"
        return f"Measured({self.source}, {counted(self.episodes, 'episode')}, {figures})"

    @property
    def expert(self) -> Vector:
        """With several experts, the best of them on each feature."""
        best: Vector = self.experts.max(axis=0)
        return best

    @property
    def advantage(self) -> Vector:
        return self.apprentice - self.expert

    @property
    def error(self) -> Vector:
        """Half the width of each advantage's approximate 95% interval."""
        best = self.experts.argmax(axis=0)
        errors: Vector = self.half_widths(0.025)[best, np.arange(len(best))]
        return errors

    def half_widths(self, risk: float) -> Matrix:
        """For each expert and feature, with `risk` in one tail."""
        widths: Matrix = max(student(self.degrees, risk), 1e-9) * self.standard_errors
        return widths

    def lower_bounds(self, risk: float) -> Matrix:
        """Advantages that all hold at once, except with a chance of about `risk`."""
        # Held-out counts are the rougher evidence, so even a single bound takes only half the risk.
        shares = max(self.experts.size, 2 if self.source == HELD_OUT else 1)
        return self.apprentice - self.experts - self.half_widths(risk / shares)
