"""The two questions that the algorithms ask of a matrix R."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from apprentice.arrays import Matrix, Vector

Choice = TypeVar("Choice")


class Context(Protocol[Choice]):
    """A matrix with a row for each choice and a column for each objective. It need not be built."""

    @property
    def scale(self) -> Vector:
        """The rough size of each column's entries."""

    def best_response(self, weights: Vector, tol: float = 0.0) -> tuple[Choice, float]:
        """A choice within `tol` of the best for `weights`, and a ceiling on `weights`·row."""

    def row(self, choice: Choice, tol: float = 0.0) -> Vector:
        """The choice's row, with each entry right to within `tol`."""


@dataclass(frozen=True, eq=False)
class ExplicitMatrix:
    """An array answers by argmax and indexing."""

    entries: Matrix

    @property
    def scale(self) -> Vector:
        return np.asarray(abs(self.entries).max(axis=0))

    def best_response(self, weights: Vector, tol: float = 0.0) -> tuple[int, float]:
        values = self.entries @ weights
        return int(values.argmax()), float(values.max())

    def row(self, choice: int, tol: float = 0.0) -> Vector:
        return np.asarray(self.entries[choice])
