"""All that a log says of one expert, and how surely, as plain data."""

from dataclasses import dataclass

import numpy as np

from apprentice.arrays import Vector
from apprentice.estimation.bounds import (
    approximate_means,
    half_widths,
    proven_means,
    samples_needed,
)
from apprentice.estimation.estimate import Estimate
from apprentice.estimation.regrets import Regrets, regrets
from apprentice.estimation.steps import Steps
from apprentice.wording import counted, parameter, percent


@dataclass(frozen=True, eq=False)
class Expert:
    estimate: Estimate
    regrets: Regrets

    @classmethod
    def of(cls, steps: Steps, estimate: Estimate) -> "Expert":
        """This plans once for each feature."""
        return cls(estimate, regrets(steps))

    @property
    def episodes(self) -> int:
        return len(self.estimate.scores)

    @property
    def mean(self) -> Vector:
        return self.estimate.mean

    @property
    def error(self) -> Vector:
        """Half the width of each feature's approximate 95% interval, or ∞ if it is unknown."""
        return half_widths(self.estimate.scores, 0.025)

    def upper(self, risk: float, approximate: bool = False) -> Vector:
        """Bounds that the true expert stays under on all features, except with chance `risk`.

        They are never below the estimate, since raising an upper bound is safe.
        """
        least = proven_means(self.regrets.regrets, risk)
        if approximate:
            least = np.maximum(least, approximate_means(self.regrets.regrets, risk))
        return np.maximum(self.regrets.ceilings - least, self.mean)

    @property
    def limit(self) -> Vector:
        """Where the proven `upper` would settle with endless episodes like these."""
        settled: Vector = self.mean - self.estimate.tail + self.regrets.best_tail
        return np.where(np.isfinite(self.regrets.ceilings), settled, np.inf)

    def episodes_needed(self, goal: Vector, risk: float) -> float:
        """How many episodes like these, in all, would bring `upper` under `goal`. It may be ∞."""
        found, ceilings = self.regrets.regrets, self.regrets.ceilings
        # Expect the regrets to keep their shape, around the mean that the estimate implies.
        mean = found.mean(axis=0)
        shape = np.where(mean > 0, found / np.where(mean > 0, mean, 1), 1)
        return samples_needed(shape * (ceilings - self.limit), ceilings - goal, risk)

    def notes(self, names: tuple[str, ...]) -> list[str]:
        """What the reader should know of the log, most important first."""
        estimate, notes = self.estimate, []
        cut = f"{estimate.cut:,} of {counted(self.episodes, 'episode')} stopped before the end"
        if estimate.cut and estimate.estimator == "mean":
            notes.append(
                f"Warning: {cut}, and the plain mean leaves out the rest, so the advantages are "
                f"biased. The guarantee allows for that; {parameter('estimator', 'model')} "
                "completes the tails."
            )
        elif estimate.cut:
            whole = abs(estimate.tail) + abs(estimate.mean - estimate.tail)
            shares = abs(estimate.tail) / np.where(whole > 0, whole, 1)
            notes.append(
                f"{cut}. Their tails, completed from the model, make up {percent(shares.max())} "
                f"of the estimate of {names[shares.argmax()]}."
            )
        if estimate.assumed:
            notes.append(
                f"The estimate presumes an ending in {counted(estimate.assumed, 'episode')} with "
                "no `terminated` flag. The guarantee treats those as possibly cut."
            )
        return notes
