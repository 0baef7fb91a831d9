"""The max-margin method (Abbeel and Ng 2004)."""

from dataclasses import dataclass

from apprentice.learning.methods.limits import check_limits
from apprentice.learning.methods.matching import match, nearest_mixture
from apprentice.learning.problem import Problem, Solution


@dataclass(frozen=True)
class MaxMargin:
    """Each round plans for the w that maximises min_j w·(μ_E − μ_j) over ‖w‖₂ ≤ 1.

    By duality, that w points to μ_E from the nearest mixture of the μ_j.

    Args:
        max_rounds: a round is one plan.
        time_limit: in seconds. It is checked after each round.
    """

    max_rounds: int = 1000
    time_limit: float | None = None

    name = "max-margin"

    def __post_init__(self) -> None:
        check_limits(self, self.max_rounds, self.time_limit)

    def solve(self, problem: Problem) -> Solution:
        return match(
            problem, lambda _, rows: nearest_mixture(rows) @ rows, self.max_rounds, self.time_limit
        )
