"""A user's table: columns found by name, and cells read as labels, numbers or flags."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from apprentice.arrays import Indices, Mask, Vector
from apprentice.tables import cells, numerals
from apprentice.tables.columns import EMPTY, Column, fold
from apprentice.tables.faults import Faults


class Table:
    """Names match in any letter case. Each reader refuses an empty cell unless it is `optional`."""

    def __init__(
        self,
        source: str,
        header: Sequence[str],
        columns: Sequence[Column],
        rows: Indices,
        *,
        text: bool = True,
        decimal: str | None = ".",
    ) -> None:
        self.source = source
        self.header = list(header)
        """The columns' names, as the user spelt them."""
        self.rows = rows
        """Each row's number, as the user sees it."""
        self.faults = Faults(self.place)
        self.group: str | None = None
        """A column whose cell is quoted beside the row in messages, as in "row 4 (episode 1)"."""
        self._columns, self._text, self._decimal = columns, text, decimal

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: object) -> bool:
        return fold(name) in map(fold, self.header)

    def place(self, row: int) -> str:
        where = f"{self.source}, row {self.rows[row]}"
        if self.group is None or (name := cells.name(self.column(self.group).cell(row))) is None:
            return where
        return f"{where} ({self.group} {name!r})"

    def refuse(self, wrong: Mask, why: Callable[[int], str]) -> None:
        self.faults.add(wrong, why)

    def column(self, name: str) -> Column:
        """The cells as they stand in the source."""
        found = [
            c for h, c in zip(self.header, self._columns, strict=True) if fold(h) == fold(name)
        ]
        if not found:
            raise ValueError(lacking(self.source, [name], self.header))
        if len(found) > 1:
            first, *others = (column.merged() for column in found)
            if any((c.codes != first.codes).any() or c.values != first.values for c in others):
                raise ValueError(
                    f"{self.source} has {len(found)} columns named {name!r}, which differ. "
                    "Rename or remove all but one."
                )
        return found[0]

    def labels(self, name: str, *, optional: bool = False) -> Column:
        """Text, numbers, tuples, arrays or dicts. Two codes may stand for equal values."""
        return self.parsed(name, cells.label, optional=optional)

    def names(self, name: str, *, optional: bool = False) -> Column:
        """Identifiers, with one code for each, in order of first appearance."""
        return self.parsed(name, cells.name, optional=optional).merged()

    def flags(self, name: str, *, optional: bool = False) -> Indices:
        """1, 0 or EMPTY for each row."""
        column = self.parsed(name, cells.flag, optional=optional)
        flags: Indices = column.spread([value or 0 for value in column.values], EMPTY)
        return flags

    def numbers(self, name: str, *, optional: bool = False) -> Vector:
        """A finite number for each row, or NaN for an empty cell."""
        column, values = self.column(name), None
        if self._decimal == ".":
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                values = np.fromiter(map(float, column.values), np.float64, len(column.values))
        if values is None or not np.isfinite(values).all():
            mark = numerals.decimal_mark(column.values) or self._mark(column)
            column = self.parsed(name, lambda c: numerals.number(c, mark), optional=optional)
            values = np.array(column.values, dtype=np.float64)
        elif not optional:
            self._refuse_empty(name, column.codes)
        numbers: Vector = column.spread(values, np.nan)
        return numbers

    def parsed(self, name: str, parse: Callable[[Any], Any], *, optional: bool = False) -> Column:
        """`parse` gives a cell's value, or None if it is empty, or raises what is wrong with it."""
        column, values, errors = self.column(name), [], {}
        for code, cell in enumerate(column.values):
            try:
                values.append(parse(cell))
            except ValueError as error:
                values.append(None)
                errors[code] = f"{str(cell)[:60]!r} in column {name!r} {error}"
        if errors:
            self.refuse(np.isin(column.codes, list(errors)), lambda i: errors[column.codes[i]])
        codes = column.codes
        if any(value is None for value in values):
            codes = column.spread([EMPTY if v is None else i for i, v in enumerate(values)], EMPTY)
        if not optional:
            self._refuse_empty(name, codes)
        return Column(codes, values)

    def _refuse_empty(self, name: str, codes: Indices) -> None:
        self.refuse(codes == EMPTY, lambda _: f"column {name!r} has no value. Fill the cell in.")

    def _mark(self, column: Column) -> str | None:
        """The decimal mark for a column that does not show its own."""
        if self._decimal is None:
            return numerals.decimal_mark(cell for c in self._columns for cell in c.values)
        return None if any("," in str(cell) for cell in column.values) else self._decimal


def lacking(source: str, missing: Sequence[str], header: Sequence[str]) -> str:
    found = ", ".join(repr(name[:40]) for name in header[:20]) + ", …" * (len(header) > 20)
    return (
        f"{source} has no column {' or '.join(map(repr, missing))}. Its columns are {found}. "
        "Name the columns in a header row, or say which is which."
    )
