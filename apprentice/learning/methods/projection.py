"""The projection method (Abbeel and Ng 2004)."""

from dataclasses import dataclass

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.learning.methods.limits import check_limits
from apprentice.learning.methods.matching import match
from apprentice.learning.problem import Problem, Solution


@dataclass(frozen=True)
class Projection:
    """Each round moves b to the point nearest μ_E on the segment from b to the new policy's μ.

    Args:
        max_rounds: a round is one plan.
        time_limit: in seconds. It is checked after each round.
    """

    max_rounds: int = 1000
    time_limit: float | None = None

    name = "projection"

    def __post_init__(self) -> None:
        check_limits(self, self.max_rounds, self.time_limit)

    def solve(self, problem: Problem) -> Solution:
        return match(problem, _project, self.max_rounds, self.time_limit)


def _project(point: Vector, rows: Matrix) -> Vector:
    line: Vector = rows[-1] - point
    return point + float(np.clip(-(point @ line) / (line @ line or 1), 0, 1)) * line
