"""The apprentice against the experts in the user's world, in numbers alone."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from apprentice.arrays import Mask, Matrix, Vector
from apprentice.estimation.expert import Expert
from apprentice.estimation.measured import Measured
from apprentice.game.criterion import Criterion
from apprentice.game.precision import FINEST
from apprentice.results.evidence import Evidence
from apprentice.results.lazy import Lazy
from apprentice.results.run import Run

CONFIDENCE = 0.95
"""That of the printed result."""
NOISE = 1e-9
"""Format 1 has no resolution, so there a gain under this share of a feature's size is a tie."""
SLACK = 2e-6
"""The solvers stop this share of a feature's size short of the best, so a tie can look so low."""
FEW = 5
"""Fewer episodes than this prove next to nothing, however long they are."""


class Basis(StrEnum):
    """What a verdict rests on."""

    TARGET = "target"
    PROVEN = "proven"
    APPROXIMATE = "approximate"
    HELD_OUT = "held-out"
    ROLLOUTS = "rollouts"
    UNTESTED = "untested"
    """An estimated model, with no evidence from outside it."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every figure that the verdict rests on. A matrix has a row for each expert."""

    names: tuple[str, ...]
    criterion: Criterion
    run: Run
    gather: Lazy[Evidence]
    measured: Measured | None = None

    @property
    def evidence(self) -> Evidence:
        return self.gather()

    @property
    def logged(self) -> list[Expert]:
        """The experts who are known by a log."""
        return [log.expert for log in self.evidence.logs if log]

    @cached_property
    def basis(self) -> Basis:
        if self.measured:
            return Basis(self.measured.source)
        if self.evidence.model.estimated:
            return Basis.UNTESTED
        if not self.logged:
            return Basis.TARGET
        cut = [e for e in self.logged if e.estimate.cut and e.estimate.estimator == "model"]
        hopeless = self.worst(self.provable) <= 0 or any(e.episodes < FEW for e in cut)
        if cut and hopeless and self.worst(self.proven) < 0:
            return Basis.APPROXIMATE
        return Basis.PROVEN

    @cached_property
    def apprentice(self) -> Vector:
        """The best figures that there are: measured, or else the model's within any time limit."""
        if self.measured:
            return self.measured.apprentice
        limit = self.evidence.limit
        return limit.apprentice if limit and limit.material else self.run.apprentice

    @cached_property
    def experts(self) -> Matrix:
        if self.measured:
            return self.measured.experts
        return self._by_expert(lambda expert: expert.mean)

    @property
    def advantages(self) -> Matrix:
        return self.apprentice - self.experts

    @cached_property
    def errors(self) -> Matrix:
        """Half the width of each advantage's approximate 95% interval, or ∞ if it is unknown."""
        if self.measured:
            return self.measured.half_widths((1 - CONFIDENCE) / 2)
        if self.evidence.model.estimated:
            return np.full_like(self.experts, np.inf)
        exact = np.zeros(len(self.names))
        return np.array([log.expert.error if log else exact for log in self.evidence.logs])

    def lower_bounds(self, confidence: float, approximate: bool = False) -> Matrix:
        """Advantages that all hold at once in the real world, with this confidence."""
        if self.measured:
            return self.measured.lower_bounds(1 - confidence)
        if self.evidence.model.estimated:
            return np.full_like(self.experts, -np.inf)
        risk = (1 - confidence) / max(len(self.logged), 1)
        upper = self._by_expert(lambda expert: expert.upper(risk, approximate))
        logged = np.array([[log is not None] for log in self.evidence.logs])
        upper = np.where(logged & self.constant, self.apprentice, upper)
        if limit := self.evidence.limit:
            # A slight limit mostly fits in the room that the proof leaves beyond the interval.
            likely = self._by_expert(lambda expert: expert.upper(risk, approximate=True))
            upper = np.maximum(upper, np.minimum(likely, upper) + limit.allowance)
            # A target may count the costs past the limit, so to be spared those is no gain.
            upper = upper + np.where(
                logged, 0, np.maximum(self.apprentice - self.run.apprentice, 0)
            )
        return self.apprentice - upper

    def _by_expert(self, figure: Callable[[Expert], Vector]) -> Matrix:
        """A figure from each expert's log. A target that was given as numbers stands for itself."""
        each = zip(self.evidence.logs, self.criterion.targets, strict=True)
        return np.array([figure(log.expert) if log else target for log, target in each])

    @property
    def assured(self) -> Vector:
        """The apprentice's values, less what a time limit could take from its advantage."""
        limit = self.evidence.limit
        return self.apprentice - limit.allowance if limit else self.apprentice

    @cached_property
    def proven(self) -> Matrix:
        return self.lower_bounds(CONFIDENCE)

    @cached_property
    def at_least(self) -> Matrix:
        """The bounds that the verdict states."""
        if self.basis is Basis.APPROXIMATE:
            return self.lower_bounds(CONFIDENCE, approximate=True)
        return self.proven

    @property
    def provable(self) -> Matrix:
        """The advantages that endless episodes like these would prove, if the estimates hold."""
        return self.assured - self._by_expert(lambda expert: expert.limit)

    def episodes_needed(self) -> float:
        """How many more episodes each log needs for a proven win, if the estimates hold."""
        risk = (1 - CONFIDENCE) / len(self.logged)
        each = zip(self.evidence.logs, self.provable, strict=True)
        return max(
            log.expert.episodes_needed(self._goal(lead), risk) - log.expert.episodes
            for log, lead in each
            if log
        )

    def _goal(self, lead: Vector) -> Vector:
        """Upper bounds on an expert that would prove a win, if this is the lead over it."""
        criterion = self.criterion
        # With rates, the rated features share the margin as their room for error.
        room = np.where(criterion.rated, criterion.worst(lead) * criterion.units, lead)
        return np.where(criterion.counted, self.assured - lead + room, np.inf)

    def settled(self, advantages: Matrix) -> Matrix:
        """With ties made exactly 0."""
        below, above = self.ties
        return np.where((-below <= advantages) & (advantages <= above), 0.0, advantages)

    def worst(self, advantages: Matrix) -> float:
        """The criterion's margin for these advantages, with a tie made exactly 0."""
        (below, above), worst = self.ties, self.criterion.worst
        tied = worst(advantages - above) <= 0 <= worst(advantages + below)
        return 0.0 if tied else worst(advantages)

    @cached_property
    def ties(self) -> tuple[Vector, Vector]:
        """How far below and above 0 an advantage is a tie. Each feature has its own scale."""
        size = np.maximum(abs(self.experts).max(axis=0), abs(self.apprentice))
        noise = NOISE * size if self.run.resolution is None else self.run.resolution
        return noise + SLACK * np.minimum(size, self.spread), noise

    @cached_property
    def spread(self) -> Vector:
        """The scale of each feature's sum, less any offset that every policy collects alike."""
        facts = self.evidence.features
        if self.evidence.model.ends:
            return facts.reach
        largest = np.maximum(np.maximum(abs(facts.low), abs(facts.high)), 1e-300)
        spread: Vector = facts.reach * np.minimum((facts.high - facts.low) / largest, 1)
        return spread

    @property
    def constant(self) -> Mask:
        """The features that are the same for every policy."""
        low, high = self.evidence.features.low, self.evidence.features.high
        same: Mask = (low == high) & ((low == 0) | (not self.evidence.model.ends))
        return same

    @cached_property
    def limiting(self) -> Mask:
        """The features whose advantage is the margin, or with rates, that weigh in it."""
        criterion, margin = self.criterion, self.worst(self.advantages)
        if len(criterion.rates):
            return criterion.weakest(min(self.advantages, key=criterion.worst)) > 0
        scaled = self.settled(self.advantages).min(axis=0) / criterion.units
        limiting: Mask = criterion.counted & (scaled <= margin + 1e-3 * abs(margin))
        return limiting

    @cached_property
    def certificate(self) -> tuple[float, float]:
        """The model's margin and upper bound, with ties made exactly 0."""
        predicted = self.settled(self.run.apprentice - self.criterion.targets)
        margin, upper = self.worst(predicted), self.run.upper_bound
        stuck = self.constant & self.criterion.counted & ~self.criterion.rated
        stuck &= predicted.min(axis=0) == 0
        if margin == 0 and (stuck.any() or (self.run.converged and self._gap_is_slack())):
            upper = 0.0
        return margin, max(upper, margin)

    def _gap_is_slack(self) -> bool:
        size = np.maximum(abs(self.criterion.target), abs(self.run.apprentice))
        if self.run.resolution is None:  # format 1's search stopped no nearer than this to a 0
            size = np.maximum(size, FINEST * self.spread)
        weights = abs(self.run.weights) / (abs(self.run.weights).sum() or 1)
        return bool(self.run.upper_bound <= SLACK * weights @ (size / self.criterion.units))
