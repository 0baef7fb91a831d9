"""A user's table: columns found by name, and cells read as labels, numbers or flags."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from apprentice.arrays import Indices, Mask, Vector
from apprentice.tables import cells, numerals
from apprentice.tables.columns import EMPTY, Column, fold
from apprentice.tables.faults import Faults

MAX_CELLS = 100_000_000
MAX_BYTES = 2**30
FILL = "Fill the cell in, or delete the row if it is a total or a comment."


class MissingColumns(ValueError):
    """The caller, who knows what the columns are for, may add a remedy."""

    def __init__(self, source: str, missing: Sequence[str], header: Sequence[str]) -> None:
        super().__init__(source, missing, header)
        self.source, self.missing, self.header = source, missing, header

    def __str__(self) -> str:
        found = [repr(name[:40]) for name in self.header[:20]] + ["…"] * (len(self.header) > 20)
        return (
            f"{self.source} has no column {' or '.join(map(repr, self.missing))}. "
            f"Its header has {', '.join(found) or 'no names'}."
        )


class Table:
    """Names match in any letter case. Each reader refuses an empty cell unless it is `optional`.

    `decimal` is the mark that the source's numbers are presumed to use, or None if either may be.
    """

    def __init__(
        self,
        source: str,
        header: Sequence[str],
        columns: Sequence[Column],
        rows: Indices,
        *,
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
        self._columns, self._decimal = columns, decimal
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            self._positions.setdefault(fold(name), []).append(position)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: object) -> bool:
        return fold(name) in self._positions

    def place(self, row: int) -> str:
        where = f"{self.source}, row {self.rows[row]}"
        if self.group is None or (name := cells.name(self.column(self.group).cell(row))) is None:
            return where
        return f"{where} ({self.group} {name!r})"

    def refuse(self, wrong: Mask, why: Callable[[int], str]) -> None:
        self.faults.add(wrong, why)

    def column(self, name: str) -> Column:
        """The cells as they stand in the source."""
        found = [self._columns[position] for position in self._positions.get(fold(name), ())]
        if not found:
            require(self.source, [name], self.header)
        contents = ((c.codes.tobytes(), repr(c.values)) for c in map(Column.merged, found))
        if len(found) > 1 and len(set(contents)) > 1:
            raise ValueError(
                f"{self.source} has {len(found)} columns named {name!r}, which differ. "
                "Rename or remove all but one."
            )
        return found[0]

    def labels(self, name: str, *, optional: bool = False) -> Column:
        """Text, numbers, tuples, arrays or dicts. Two codes may stand for equal values."""
        return self._integers(name, optional) or self.parsed(name, cells.label, optional=optional)

    def names(self, name: str, *, optional: bool = False) -> Column:
        """Identifiers, with one code for each, in order of first appearance."""
        found = self._integers(name, optional) or self.parsed(name, cells.name, optional=optional)
        return found.merged()

    def flags(self, name: str, *, optional: bool = False) -> Indices:
        """1, 0 or EMPTY for each row."""
        column = self.parsed(name, cells.flag, optional=optional)
        flags: Indices = column.spread([value or 0 for value in column.values], EMPTY)
        return flags

    def numbers(self, name: str, *, optional: bool = False) -> Vector:
        """A finite number for each row, or NaN for an empty cell."""
        column = self.column(name)
        values = numerals.plain_numbers(column.values) if self._decimal == "." else None
        if values is None:
            mark = numerals.decimal_mark(column.values) or self._mark(column)
            column = self.parsed(name, lambda cell: numerals.number(cell, mark), optional=optional)
        elif not optional:
            self._refuse_empty(name, column.codes)
        numbers: Vector = column.spread(column.values if values is None else values, np.nan)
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

    def _integers(self, name: str, optional: bool) -> Column | None:
        column = self.column(name)
        if (values := cells.whole_numbers(column.values)) is None:
            return None
        if not optional:
            self._refuse_empty(name, column.codes)
        return Column(column.codes, values)

    def _refuse_empty(self, name: str, codes: Indices) -> None:
        self.refuse(codes == EMPTY, lambda _: f"column {name!r} has no value. {FILL}")

    def _mark(self, column: Column) -> str | None:
        """The decimal mark for a column that does not show its own."""
        if self._decimal and not any("," in str(cell) for cell in column.values):
            return self._decimal
        return self._common_mark

    @cached_property
    def _common_mark(self) -> str | None:
        marks = {numerals.decimal_mark(column.values) for column in self._columns} - {None}
        return marks.pop() if len(marks) == 1 else None


def require(source: str, required: Sequence[str], header: Sequence[str]) -> None:
    if missing := [name for name in required if fold(name) not in map(fold, header)]:
        raise MissingColumns(source, missing, header)


def check_cells(source: object, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"{source} has {rows:,} rows of {columns:,} columns, past the limit of {MAX_CELLS:,} "
            "cells. Keep fewer rows or columns."
        )


def check_bytes(source: object, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{source} has {size:,} bytes, past the limit of {MAX_BYTES:,}. "
            "Keep fewer rows or columns, or use Parquet, which is smaller."
        )
