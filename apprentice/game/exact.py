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

RELATIVE_TOL = 1e-6
"""The default tolerance, as a share of the size of the objectives that decide the margin."""
MAX_ROUNDS = 10_000
LEVEL = 0.5
"""Where the level stands, from the lower bound (0) to the upper (1)."""
RESPONSE_ERROR = 0.15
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


def solve(
    context: Context[Choice],
    score: Vector,
    *,
    tol: float | None = None,
    max_rounds: int = MAX_ROUNDS,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> Equilibrium[Choice]:
    """The mixture p that maximises min(pᵀR − score) to within `tol`, with ties broken leximin."""
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    search = _Search(context, score, tol)
    history: list[tuple[float, float]] = []
    for number in range(1, max_rounds + 1):
        if number > 1:
            search.advance()
        history.append((float(search.advantage.min()), search.upper))
        if progress:
            progress(number, *history[-1])
        if search.done or time.monotonic() > deadline:
            break
    (used,) = np.nonzero(search.mixture)
    return Equilibrium(
        [search.choices[i] for i in used], search.mixture[used], search.advantage,
        search.upper, search.proof, np.array(history), search.done and not search.stalled,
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
        self.upper, self.done, self.stalled = math.inf, False, False
        self.advantage = np.zeros(len(score))
        self.weights = self.proof = _normalised(1 / scale)
        self.gap = float(self.weights @ scale)
        self._ask(self.weights)

    def advance(self) -> None:
        """One round. The LP's own weights end a search, but zigzag if they lead it."""
        self._ask(self.dual if self.repeated or not self.asked else self._level_step())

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
        row = self.context.row(choice, ROW_ERROR * self._tolerance(None)) - self.score
        self.repeated = bool((abs(master.rows - row) <= 1e-11 * master.scale).all(axis=1).any())
        if not self.repeated:
            self.choices.append(choice)
            master.add(row)
            if len(self.choices) == 1:  # an answer to fall back on, should the LP ever fail
                self.mixture, self.dual, self.advantage = np.ones(1), self.proof, row
            self._mix()
        at_rounding = self.repeated and weights is self.dual
        if (
            not self.done
            and not self._stage_is_over()
            and at_rounding
            and self.gap > gap_before / 2
        ):
            self.stalled |= bool(master.free.all())
            self._hold(weights > 0)

    def _mix(self) -> None:
        if (solution := self.master.solve()) is None:
            self.done, self.stalled = True, self.stalled or bool(self.master.free.all())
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
        gaps = np.array([ceiling - weights @ target for weights, ceiling in self.asked])
        weights, self.gap = self.asked[gaps.argmin()][0], max(float(gaps.min()), 0.0)
        share = self.gap / self._tolerance(weights)
        if share > 1:
            return False
        scaled = weights * self.master.scale
        firm = weights >= share * weights[free].sum() / (10 * free.sum())
        self._hold(firm & (scaled > 1e-9 * scaled[free].max()))
        return True

    def _hold(self, objectives: Mask) -> None:
        master = self.master
        objectives = objectives & master.free
        self.done = not objectives.any() or not (master.free & ~objectives).any()
        if not self.done:
            master.hold(objectives, self.advantage)
            self._mix()
            self.asked, self.gap = [], self._tolerance(self.dual) / RESPONSE_ERROR / 4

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

    def _tolerance(self, weights: Vector | None) -> float:
        """The tolerance under these weights, or the least under any."""
        if self.tol is not None:
            return self.tol
        size = np.maximum(abs(self.score), abs(self.score + self.advantage))
        size = np.maximum(size, 1e-3 * self.master.scale)
        return RELATIVE_TOL * float(size.min() if weights is None else weights @ size)


def _normalised(weights: Vector) -> Vector:
    return weights / float(weights.sum())
