"""The default method: the game's leximin solution, with a certificate."""

from dataclasses import dataclass

from apprentice.game import exact
from apprentice.game.precision import Numerics
from apprentice.learning.direct import DirectLP
from apprentice.learning.matrix import SMALL
from apprentice.learning.methods.limits import check_limits, deadline_after
from apprentice.learning.problem import Problem, Solution
from apprentice.mdp.policies import Mixture
from apprentice.solvers.planning import duration


@dataclass(frozen=True)
class Exact:
    """The best margin, by the level method (Lemaréchal, Nemirovskii and Nesterov 1995).

    At either limit it returns the best policy so far, with its true gap.

    Args:
        max_rounds: by default 10,000, of which at most 400 go to breaking ties.
        time_limit: in seconds. It is checked after each round.
    """

    max_rounds: int | None = None
    time_limit: float | None = None

    name = "exact"
    honours = ("floors", "rates", "experts")

    def __post_init__(self) -> None:
        check_limits(self, 1 if self.max_rounds is None else self.max_rounds, self.time_limit)

    def solve(self, problem: Problem) -> Solution:
        mdp = problem.mdp
        found = exact.leximin(
            problem.matrix,
            problem.criterion,
            tol=problem.tol,
            max_rounds=self.max_rounds,
            time_limit=self.time_limit,
            progress=problem.progress,
            numerics=Numerics(mdp.n_states > SMALL and mdp.horizon is None, duration(mdp)),
            shortcut=DirectLP(problem.matrix, deadline_after(self.time_limit)),
        )
        return Solution(
            policy=Mixture.of(found.choices, found.probabilities),
            weights=found.weights,
            row=found.row,
            upper=found.upper,
            history=found.history,
            converged=found.converged,
            notes=found.notes,
            prices=found.prices if problem.criterion.floored.any() else None,
            error=found.error,
        )
