"""Options as the game's matrices. A choice is a weight on each objective, in its own units."""

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.choices.sample import Sample

NOISE = 1e-14


class Situation:
    """One matrix R, for a round of Algorithms 1–3."""

    def __init__(self, options: Matrix, units: Vector) -> None:
        self.options, self.units = options, units

    @property
    def scale(self) -> Vector:
        return np.asarray(abs(self.options).max(axis=0) / self.units)

    def best_response(self, weights: Vector, tol: float = 0.0) -> tuple[Vector, float]:
        choice = weights / self.units
        return choice, float(weights @ self.row(choice))

    def row(self, choice: Vector, tol: float = 0.0) -> Vector:
        from apprentice.choices.kernels import best_option

        best = best_option(self.options, 0, len(self.options), choice)
        return np.asarray(self.options[best] / self.units)


class WholeSample:
    """A row for each rule f_q of Eq. 5: its mean advantage over the mentor, on the sample."""

    def __init__(self, sample: Sample) -> None:
        from apprentice.choices.kernels import reach

        self.sample, self.units = sample, sample.objectives.units
        sizes = reach(sample.options, sample.offsets, sample.scores)
        self.bound: Vector = sizes.max(axis=0)
        """The greatest |option − score| on each objective, in its own units."""
        # Where all options agree, a mixed choice's score differs from them by rounding alone.
        # The solver measures each objective in its own scale, so it would chase that noise.
        self._varies = sizes.mean(axis=0) > NOISE * abs(sample.scores).mean(axis=0)
        self.scale: Vector = self._varies * sizes.mean(axis=0) / self.units
        self._last: tuple[Vector, Vector] | None = None

    def best_response(self, weights: Vector, tol: float = 0.0) -> tuple[Vector, float]:
        choice = weights / self.units
        return choice, float(weights @ self.row(choice))

    def row(self, choice: Vector, tol: float = 0.0) -> Vector:
        from apprentice.choices.kernels import mean_advantage

        # The solver asks for the row of the choice just made, and one pass serves both.
        if self._last is None or self._last[0] is not choice:
            sample = self.sample
            row = mean_advantage(sample.options, sample.offsets, sample.scores, choice)
            self._last = choice, self._varies * row / self.units
        return self._last[1]
