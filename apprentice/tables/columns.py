"""A column as its distinct cells, so that each is parsed once however often it occurs."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from apprentice.arrays import Indices

EMPTY = -1


class Column(NamedTuple):
    codes: Indices
    """For each row, a position in `values`, or EMPTY."""
    values: Sequence[Any]

    @classmethod
    def of(cls, cells: Any) -> "Column":
        """From a list, an array with a row for each cell, or a pandas Series."""
        import pandas as pd

        if isinstance(cells, np.ndarray) and cells.ndim > 1 and cells.dtype.kind in "biuf":
            codes, first = joint([pd.factorize(c)[0] for c in cells.reshape(len(cells), -1).T])
            return cls(codes, list(cells[first]))
        if not isinstance(cells, pd.Series) and getattr(cells, "ndim", 0) != 1:
            cells = np.fromiter(cells, dtype=object, count=len(cells))
        try:
            codes, distinct = pd.factorize(cells)
        except (TypeError, NotImplementedError):  # lists, arrays and dicts have no hash
            cells = np.fromiter(cells, dtype=object, count=len(cells))
            frozen = np.fromiter(map(_frozen, cells), dtype=object, count=len(cells))
            codes = pd.factorize(frozen)[0]
            return cls(codes, cells[_firsts(codes)].tolist())
        return cls(codes, distinct.tolist())

    def cell(self, row: int) -> Any:
        return None if self.codes[row] == EMPTY else self.values[self.codes[row]]

    def spread(self, per_value: Any, empty: Any) -> Any:
        """An array with an entry for each row, from one with an entry for each value."""
        return np.append(np.asarray(per_value, dtype=type(empty)), empty)[self.codes]

    def merged(self) -> "Column":
        """With equal values made one, None made EMPTY, and codes in order of first appearance."""
        distinct = Column.of(self.values)
        return Column(self.spread(distinct.codes, EMPTY), distinct.values).compact()

    def compact(self) -> "Column":
        """With only the values that occur, in order of first appearance."""
        import pandas as pd

        seen = pd.unique(self.codes)
        seen = seen[seen != EMPTY]
        numbers = np.full(len(self.values) + 1, EMPTY)
        numbers[seen] = np.arange(len(seen))
        return Column(numbers[self.codes], [self.values[code] for code in seen.tolist()])


def joint(parts: Sequence[Indices]) -> tuple[Indices, Indices]:
    """A code for each row's combination of codes, and each combination's first row."""
    import pandas as pd

    codes = np.zeros(len(parts[0]), dtype=np.int64)
    for part in parts:
        codes = pd.factorize(codes * (int(part.max(initial=0)) + 2) + part + 1)[0]
    return codes, _firsts(codes)


def fold(name: object) -> str:
    """One spelling for a column's name: "Next State" and "next-state" are "next_state"."""
    return re.sub(r"[\s_-]+", "_", str(name).strip()).casefold()


def _firsts(codes: Indices) -> Indices:
    """Where each code first occurs, for codes that are in order of first appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=EMPTY))


def _frozen(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    if isinstance(value, dict):
        return frozenset((name, _frozen(part)) for name, part in value.items())
    if isinstance(value, set):
        return frozenset(value)
    return value if isinstance(value, Hashable) else id(value)
