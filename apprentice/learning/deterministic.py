"""The best deterministic policy: a local search from the best mixture, then an integer program.

With several features the problem is NP-hard (Feinberg 2000), so both steps keep to a time limit.
"""

import math
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from apprentice.arrays import Indices, Vector
from apprentice.game.criterion import Criterion
from apprentice.learning.integer import IntegerProgram
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic, Mixture
from apprentice.results.run import Run
from apprentice.solvers.evaluation import Evaluator
from apprentice.wording import parameter, plain

SECONDS = 20.0
"""The time limit, unless the method has its own."""
PATIENCE, MOST_TRIALS = 300, 5_000
"""The local search stops after this many trials without progress, or this many in all."""
MOST_VARIABLES = 20_000
"""On more pairs than this, over all times, the integer program would not even start in time."""
CLOSE = 1e-6
"""A floor is met, and a bound reached, to within this share of the features' sizes."""


class Candidate(NamedTuple):
    """A deterministic policy, with the three figures that rank it."""

    unmet: float
    """How far the floors are from being met, as a number that is 0 or below."""
    margin: float
    total: float
    """The sum of the advantages, which breaks ties."""
    policy: Deterministic
    row: Vector


def purified(mdp: MDP, criterion: Criterion, mixture: Mixture, run: Run) -> tuple[Mixture, Run]:
    """From the game's solution to one policy. The new bound is over deterministic policies."""
    seconds, row, upper = run.settings["time_limit"], run.apprentice, run.upper_bound
    deadline = time.monotonic() + (SECONDS if seconds is None else seconds)
    search = _Search(mdp, criterion, run)
    variables = int(mdp.allowed.sum()) * (mdp.horizon or 1)
    best = search.climb(mixture, upper, deadline)
    if not search.reaches(best, upper) and variables <= MOST_VARIABLES:
        program = IntegerProgram(mdp, criterion)
        for choices in program.solutions(deadline):
            best = max(best, search.scored(choices), key=search.rank)
        upper = min(upper, program.upper)
    if best.unmet < 0:
        sure = "meets" if upper == -math.inf else "was found in time that meets"
        raise ValueError(
            f"No deterministic policy {sure} the limits, though a mixture does. Loosen "
            f"{parameter('floors')} or {parameter('max_changes')}, or allow coin flips."
        )
    converged, mixed = search.reaches(best, upper), criterion.margin(row)
    if search.reaches(best, mixed):
        note = "Being deterministic costs nothing: no mixture has a larger margin."
    else:
        note = (
            f"Being deterministic costs {plain(mixed - best.margin, 3)} of the margin: the best "
            f"mixture has {plain(mixed)}."
        )
    if not converged:
        note += (
            f" The best deterministic policy may have up to {plain(upper - best.margin, 3)} more: "
            "the search could not rule that out."
        )
    if not converged and time.monotonic() > deadline:
        note += f" It reached its time limit, so raise {parameter('time_limit')}."
    return Mixture([best.policy], np.ones(1)), replace(
        run,
        apprentice=best.row,
        upper_bound=max(upper, best.margin),
        converged=converged,
        notes=(*run.notes, note),
        prices=None,
    )


class _Search:
    def __init__(self, mdp: MDP, criterion: Criterion, run: Run) -> None:
        self.mdp, self.criterion, self.evaluator = mdp, criterion, Evaluator(mdp)
        size = np.maximum(abs(run.apprentice), abs(criterion.target))
        self.size = np.where(size > 0, size, 1.0)
        self.close = CLOSE * float((self.size / criterion.units)[criterion.counted].min())
        self.enough = max(10 * self.close, run.settings["tol"] or 0)

    def reaches(self, candidate: Candidate, upper: float) -> bool:
        return candidate.unmet == 0 and candidate.margin >= upper - self.enough

    def rank(self, candidate: Candidate) -> tuple[float, float, float]:
        return candidate.unmet, np.round(candidate.margin / self.close), candidate.total

    def scored(self, choices: Indices) -> Candidate:
        policy = Deterministic(choices, self.mdp.states, self.mdp.actions)
        criterion = self.criterion
        try:
            row = self.evaluator.expectations(policy)
        except ValueError:  # at a discount of 1, a blend of two policies may never end
            return Candidate(-math.inf, -math.inf, -math.inf, policy, self.size)
        lead = row - criterion.target
        unmet = float(np.minimum((lead - criterion.floors) / self.size + CLOSE, 0).sum())
        return Candidate(unmet, criterion.margin(row), float((lead / self.size).sum()), policy, row)

    def climb(self, mixture: Mixture, upper: float, deadline: float) -> Candidate:
        """Hand random sets of states over to another member, and keep each change that helps.

        The members are all best for the same weights, so a blend of them stays near the frontier.
        """
        members = [member.probabilities.argmax(axis=-1) for member in mixture.members]
        best = max(map(self.scored, members), key=self.rank)
        rng, idle = np.random.default_rng(0), 0
        for _ in range(MOST_TRIALS if len(members) > 1 else 0):
            if idle > PATIENCE or self.reaches(best, upper) or time.monotonic() > deadline:
                break
            choices, other = best.policy.choices.copy(), members[rng.integers(len(members))]
            disputed, idle = np.flatnonzero(choices != other), idle + 1
            if len(disputed):
                handed = rng.choice(disputed, round(len(disputed) ** rng.random()), replace=False)
                choices.flat[handed] = other.flat[handed]
                if self.rank(trial := self.scored(choices)) > self.rank(best):
                    best, idle = trial, 0
        return best
