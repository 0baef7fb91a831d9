"""What "better" means: the units, the target, and the weights that the adversary may play."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.stored import Stored


@dataclass(frozen=True, eq=False)
class Criterion:
    """Everything here is in the objectives' own units. Only the margin is divided by `units`."""

    units: Annotated[Vector, Stored("features", least=math.ulp(0))]
    targets: Annotated[Matrix, Stored("experts", "features")]
    """A row for each expert to beat."""

    @property
    def target(self) -> Vector:
        """The best that any of the experts has, objective by objective."""
        best: Vector = self.targets.max(axis=0)
        return best

    def margin(self, row: Vector) -> float:
        """The worst advantage of this row, over all the experts."""
        return self.worst(row - self.targets)

    def worst(self, advantages: Matrix) -> float:
        """The least w·advantage, over the weights that the adversary may play, with w·units = 1.

        `advantages` is one vector, or has a row for each expert.
        """
        return float(np.min(advantages / self.units))
