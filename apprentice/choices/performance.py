"""Perf (Eq. 1) on a sample, objective by objective."""

from dataclasses import dataclass

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.choices.objectives import Objectives


@dataclass(frozen=True, eq=False, repr=False)
class Performance:
    """How a rule compares with the mentor. Each array is in the objectives' own units."""

    _objectives: Objectives
    situations: int
    mentor: Vector
    """The mentor's mean, as the data state it."""
    advantage: Vector
    """The rule's mean gain over the mentor. Positive is better, even where less is."""
    standard_error: Vector
    """Of the advantage. It is NaN with one situation."""

    @classmethod
    def of(cls, objectives: Objectives, achieved: Matrix, scores: Matrix) -> "Performance":
        gains, m = achieved - scores, len(scores)
        error = (
            gains.std(axis=0, ddof=1) / np.sqrt(m) if m > 1 else np.full(len(objectives), np.nan)
        )
        mentor = objectives.signs * scores.mean(axis=0)
        return cls(objectives, m, mentor, gains.mean(axis=0), error)

    @property
    def objectives(self) -> tuple[str, ...]:
        return self._objectives.names

    @property
    def margin(self) -> float:
        """Perf: the worst advantage, with each objective in its unit."""
        return float((self.advantage / self._objectives.units).min())

    def __repr__(self) -> str:
        signs = self._objectives.signs
        names = [name if name.isprintable() else repr(name) for name in self.objectives]
        width = max(map(len, ["objective", *names]))
        headings = "mentor", "rule", "advantage", "std. error"
        columns = self.mentor, self.mentor + signs * self.advantage, self.advantage
        lines = [f"{'objective':{width}}  better" + "".join(f"  {h:>10}" for h in headings)]
        for name, sign, *row in zip(names, signs, *columns, self.standard_error, strict=True):
            better = "more" if sign > 0 else "less"
            lines.append(f"{name:{width}}  {better:6}" + "".join(f"  {x:10.4g}" for x in row))
        return "\n".join([*lines, f"margin {self.margin:.6g} over {self.situations:,} situations"])
