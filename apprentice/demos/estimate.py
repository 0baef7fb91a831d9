"""The estimate of the expert's feature expectations."""

from dataclasses import dataclass

from apprentice.arrays import Matrix, Vector
from apprentice.demos.steps import Steps


@dataclass(frozen=True, eq=False)
class Estimate:
    scores: Matrix
    """The paper's s, with a row for each episode."""

    @property
    def mean(self) -> Vector:
        return self.scores.mean(axis=0)


def estimate(steps: Steps) -> Estimate:
    return Estimate(steps.sums())
