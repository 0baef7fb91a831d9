"""The apprentice against the expert, in numbers alone: no model, episodes or policy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from apprentice.arrays import Mask, Vector
from apprentice.estimation.bounds import (
    approximate_means,
    half_widths,
    proven_means,
    samples_needed,
)
from apprentice.estimation.estimate import Estimate
from apprentice.game.exact import default_tolerances
from apprentice.results.evidence import Evidence

CONFIDENCE = 0.95
"""That of the printed result."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every figure that the verdict rests on."""

    expert: Vector
    apprentice: Vector
    units: Vector
    tol: float
    estimate: Estimate | None
    evidence: Evidence

    @property
    def advantage(self) -> Vector:
        return self.apprentice - self.expert

    def lower_bounds(self, confidence: float, approximate: bool = False) -> Vector:
        """Advantages that all hold over the true expert, with this confidence.

        They are never above the estimated advantages, since lowering a lower bound is safe.
        """
        if self.estimate is None:
            return self.advantage
        regrets, risk = self.evidence.regrets, 1 - confidence
        least = proven_means(regrets, risk)
        if approximate:
            least = np.maximum(least, approximate_means(regrets, risk))
        return self.apprentice - np.maximum(self.evidence.ceilings - least, self.expert)

    @cached_property
    def proven(self) -> Vector:
        return self.lower_bounds(CONFIDENCE)

    @cached_property
    def error(self) -> Vector:
        """Half the width of each estimate's approximate interval, for sampling error alone."""
        if self.estimate is None:
            return np.zeros_like(self.expert)
        return half_widths(self.estimate.scores, (1 - CONFIDENCE) / 2)

    @cached_property
    def step_size(self) -> Vector:
        return np.maximum(abs(self.evidence.low), abs(self.evidence.high))

    @cached_property
    def rounding(self) -> Vector:
        """An advantage within this of 0 is a tie, at the solvers' default tolerance."""
        size = np.maximum(abs(self.expert), abs(self.apprentice))
        return 2 * default_tolerances(size, self.spread, self.step_size)

    @cached_property
    def spread(self) -> Vector:
        """The scale of each feature's sum, less any offset that every policy collects alike."""
        low, high, reach = self.evidence.low, self.evidence.high, self.evidence.reach
        if self.evidence.ends:
            return reach
        spread: Vector = reach * np.minimum((high - low) / np.maximum(self.step_size, 1e-300), 1)
        return spread

    @cached_property
    def limiting(self) -> Mask:
        """The features whose advantage is the margin."""
        scaled = self.advantage / self.units
        margin = float(scaled.min())
        return scaled <= margin + 1e-3 * abs(margin) + self.rounding / self.units

    def provable(self, estimate: Estimate) -> Vector:
        """The advantages that endless episodes like these would prove, if the estimate holds."""
        return self.advantage + estimate.tail - self.evidence.best_tail

    def episodes_needed(self, estimate: Estimate) -> float:
        """How many episodes like these would prove every advantage positive, or ∞."""
        regrets, needed = self.evidence.regrets, self.evidence.ceilings - self.apprentice
        # Expect the regrets to keep their shape, around the mean that the estimate implies.
        mean = regrets.mean(axis=0)
        shape = np.where(mean > 0, regrets / np.where(mean > 0, mean, 1), 1)
        return samples_needed(shape * (needed + self.provable(estimate)), needed, 1 - CONFIDENCE)
