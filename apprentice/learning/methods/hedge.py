"""Algorithm 2 on the policy matrix."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from apprentice import regret
from apprentice.game.loop import Round, play
from apprentice.learning.problem import Problem, Solution
from apprentice.mdp.policies import Deterministic, Mixture

ROUNDS_WITHOUT_DEMOS = 500


@dataclass(frozen=True)
class Hedge:
    """A round for each trajectory, and the uniform mixture of the rounds' policies."""

    passes: int | None = None
    """Passes over the trajectories: 1 by default. A target counts as one, with 500 passes."""
    adversary: Literal["adahedge", "hedge"] = "adahedge"

    name = "hedge"

    def __post_init__(self) -> None:
        if self.adversary not in ("adahedge", "hedge"):
            raise ValueError(
                f"The adversary must be 'adahedge' or 'hedge', not {self.adversary!r}."
            )
        if self.passes is not None and self.passes < 1:
            raise ValueError(f"`passes` must be at least 1, not {self.passes}.")

    def solve(self, problem: Problem) -> Solution:
        matrix, n = problem.matrix, len(problem.target)
        if problem.steps is None:
            scores, passes = problem.target[None], self.passes or ROUNDS_WITHOUT_DEMOS
        else:
            scores, passes = problem.steps.sums() / matrix.units, self.passes or 1
        adversary: regret.Hedge | regret.AdaHedge = regret.AdaHedge(n)
        if self.adversary == "hedge":
            low, high = matrix.bounds()
            bound = float(max((high - scores).max(), (scores - low).max()))
            adversary = regret.Hedge.tuned(n, passes * len(scores), bound or 1)
        examples = ((matrix, score) for _ in range(passes) for score in scores)
        return uniform_mixture(problem, play(adversary, examples, problem.tol or 0.0))


def uniform_mixture(problem: Problem, rounds: Iterable[Round[Deterministic]]) -> Solution:
    """The output of Algorithms 1 and 2, with the best upper bound that their rounds prove."""
    distinct: dict[bytes, Deterministic] = {}
    policies, history, total, upper = [], [], np.zeros(len(problem.target)), np.inf
    for number, move in enumerate(rounds, 1):
        policies.append(distinct.setdefault(move.choice.choices.tobytes(), move.choice))
        total += move.row
        upper = min(upper, move.ceiling - float(move.weights @ problem.target))
        history.append((float((total / number - problem.target).min()), upper))
        problem.progress(number, *history[-1])
    policy = Mixture.of(policies, np.ones(len(policies)))
    return Solution(policy, move.weights, total / len(policies), upper, np.array(history))
