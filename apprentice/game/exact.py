"""The game's leximin solution, with a certificate, by the level method.

The best mixture of the rows seen so far is a lower bound on the game's value. Each best response
gives an upper bound. The next weights are the nearest to the last under which every known row
stays below a level between the two. When the bounds meet, the objectives that cannot rise are held,
and the same search raises the worst of the rest.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

import numpy as np

from apprentice.arrays import Mask, Matrix, Vector
from apprentice.game.context import Choice, Context
from apprentice.game.master import Master
from apprentice.game.projection import project
from apprentice.wording import parameter

RELATIVE_TOL = 1e-6
"""The default tolerance, as a share of the size of the objectives that decide the margin."""
MAX_ROUNDS = 10_000
TIE_ROUNDS = 400
"""By default, the rounds spent on ties once the margin is proven. A few objectives need dozens."""
TIE_SLACK = 10
"""Later stages close to this many tolerances. Any closer, they only spend the first one's gap."""
LEVEL = 0.6
"""Where the level stands, from the lower bound (0) to the upper (1)."""
RESPONSE_ERROR = 0.2
"""A best response may be wrong by this share of the current gap."""
ROW_ERROR = 0.01
"""A row may be wrong by this share of the tolerance."""

Progress = Callable[[int, float, float], None]
"""Called after each round with its number, the lower bound and the upper bound."""


@dataclass(frozen=True, eq=False)
class Equilibrium(Generic[Choice]):
    choices: list[Choice]
    probabilities: Vector
    advantage: Vector
    """The mixture's row, less the score."""
    upper: float
    """No mixture has a worst advantage above this."""
    weights: Vector
    """The weights that prove it."""
    history: Matrix
    """The lower and the upper bound after each round."""
    converged: bool
    """Whether the worst advantage is within the tolerance of `upper`."""
    tied: int
    """How many objectives might still rise at no cost to worse ones, if the search was cut."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left undone, for the user."""
        rounds, gap = f"{len(self.history):,} rounds", self.upper - self.advantage.min()
        if not self.converged:
            return (
                f"The search stopped unfinished after {rounds}, with the margin within {gap:.3g} "
                "of the best. It met a round or time limit, or rounding: raise it, or loosen "
                f"{parameter('tol')}.",
            )
        if self.tied:
            return (
                f"The margin is proven, but tie-breaking stopped after {rounds}, so {self.tied:,} "
                "of the larger advantages might still rise. Raise max_rounds, or loosen "
                f"{parameter('tol')}.",
            )
        return ()


def solve(
    context: Context[Choice],
    score: Vector,
    *,
    tol: float | None = None,
    max_rounds: int | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> Equilibrium[Choice]:
    """The mixture p that maximises min(pᵀR − score) to within `tol`, with ties broken leximin."""
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    search = _Search(context, score, tol)
    history: list[tuple[float, float]] = []
    tie_rounds = max_rounds or TIE_ROUNDS
    for number in range(1, (max_rounds or MAX_ROUNDS) + 1):
        if number > 1:
            tie_rounds -= search.proven
            search.advance()
        history.append((float(search.advantage.min()), search.upper))
        if progress:
            progress(number, *history[-1])
        if search.done or not tie_rounds or time.monotonic() > deadline:
            break
    search.prune()
    (used,) = np.nonzero(search.mixture)
    return Equilibrium(
        [search.choices[i] for i in used], search.mixture[used], search.advantage, search.upper,
        search.proof, np.array(history), search.proven and not search.stalled, search.tied,
    )  # fmt: skip


class _Search(Generic[Choice]):
    """The level method's state. A stage raises the worst of the objectives that are still free."""

    def __init__(self, context: Context[Choice], score: Vector, tol: float | None) -> None:
        self.context, self.score, self.tol = context, score, tol
        scale = np.maximum(context.scale, abs(score))
        scale[scale == 0] = scale.max() or 1
        self.master = Master(scale)
        self.choices: list[Choice] = []
        self.asked: list[tuple[Vector, float]] = []
        """This stage's weights, each with its ceiling on weights·advantage."""
        self.upper, self.tied = math.inf, len(score)
        self.proven = self.done = self.stalled = False
        self.mixture: Vector = np.ones(1)
        self.advantage = np.zeros(len(score))
        self.weights = self.proof = _normalised(1 / scale)
        self.gap = float(self.weights @ scale)
        self._ask(self.weights)

    def advance(self) -> None:
        """One round. The LP's own weights end a search, but zigzag if they lead it."""
        self._ask(self.dual if self.repeated or not self.asked else self._level_step())

    def prune(self) -> None:
        """Drop the rows that only the LP's rounding gave any weight."""
        mixture = _normalised(self.mixture * (self.mixture > 1e-8))
        advantage = np.einsum("j,ji->i", mixture, self.master.rows[: len(mixture)])
        if (self.advantage - advantage).max() <= ROW_ERROR * self._tolerances().min():
            self.mixture, self.advantage = mixture, advantage

    def _ask(self, weights: Vector) -> None:
        master, gap_before = self.master, self.gap
        choice, ceiling = self.context.best_response(weights, RESPONSE_ERROR * self.gap)
        ceiling -= float(weights @ self.score)
        if ceiling < self.upper:
            self.upper, self.proof = ceiling, weights
        self.weights = weights
        self.asked.append((weights, ceiling))
        if self.choices and self._stage_is_over():
            return
        row = self.context.row(choice, ROW_ERROR * float(self._tolerances().min())) - self.score
        self.repeated = bool((abs(master.rows - row) <= 1e-11 * master.scale).all(axis=1).any())
        if not self.repeated:
            self.choices.append(choice)
            master.add(row)
            if len(self.choices) == 1:  # an answer to fall back on, should the LP ever fail
                self.dual, self.advantage = self.proof, row
            self._mix()
        if self.done or self._stage_is_over():
            return
        # A known answer to the LP's own weights closes the gap, unless rounding holds it open.
        if self.repeated and weights is self.dual and self.gap > gap_before / 2:
            self.stalled |= not self.proven
            self._hold(weights > 0)

    def _mix(self) -> None:
        if (solution := self.master.solve()) is None:
            self.done = True
            return
        self.mixture, self.dual = solution
        self.advantage = np.einsum("j,ji->i", self.mixture, self.master.rows)

    def _target(self) -> Vector:
        """What this stage has reached: the floors, and the worst free advantage."""
        free = self.master.free
        return np.where(free, self.advantage[free].min(), self.master.floors)

    def _stage_is_over(self) -> bool:
        """Under weights q with a gap g, no free objective i can rise by more than g/qᵢ."""
        target, free = self._target(), self.master.free
        weights, ceilings = map(np.array, zip(*self.asked, strict=True))
        gaps = np.maximum(ceilings - np.einsum("ki,i->k", weights, target), 0)
        self.gap = float(gaps.min())
        tolerances = np.einsum("ki,i->k", weights, self._tolerances())
        tolerances *= TIE_SLACK if self.proven else 1
        if (gaps > tolerances).all():
            return False
        weights, best = weights * free, (gaps / tolerances).argmin()
        negligible = np.full(len(gaps), 10 * free.sum() * tolerances[best])
        negligible[best] /= weights[best].sum()  # so that each stage holds something
        firm, scaled = (gaps / negligible)[:, None] <= weights, weights * self.master.scale
        firm &= scaled > 1e-9 * scaled.max(axis=1, keepdims=True)
        self._hold(firm.any(axis=0))
        return True

    def _hold(self, objectives: Mask) -> None:
        master = self.master
        objectives = objectives & master.free
        self.proven, self.tied = True, int((master.free & ~objectives).sum())
        self.done = not (objectives.any() and self.tied)
        if not self.done:
            master.hold(objectives, self.advantage)
            self._mix()
            self.asked, self.gap = [], TIE_SLACK * float(self.dual @ self._tolerances())

    def _level_step(self) -> Vector:
        master, target = self.master, self._target()
        free, scale = master.free, master.scale
        room = min((top - q @ target) / q[free].sum() for q, top in self.asked)
        cuts = (master.rows - target - LEVEL * room * free) / scale
        # Each objective is measured in its own scale, so that none is lost in rounding.
        weights = project(self.weights * scale, cuts) / scale
        if weights[free].sum() <= weights.sum() * self.dual[free].sum() / 2:
            return self.dual
        return _normalised(weights)

    def _tolerances(self) -> Vector:
        """One for each objective. Under weights q, the tolerance is q times these."""
        if self.tol is not None:
            return np.full(len(self.score), self.tol)
        size = np.maximum(abs(self.score), abs(self.score + self.advantage))
        spread = np.ptp(self.master.rows, axis=0) if self.choices else size
        return default_tolerances(size, spread, self.master.scale)


def default_tolerances(size: Vector, spread: Vector, scale: Vector) -> Vector:
    """A share of each objective's size, or of its spread if a large offset makes that smaller."""
    resolvable = 1e-3 * np.maximum(size, scale)
    tolerances: Vector = RELATIVE_TOL * np.maximum(np.minimum(size, spread), resolvable)
    return tolerances


def _normalised(weights: Vector) -> Vector:
    return weights / float(weights.sum())
