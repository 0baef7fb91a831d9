"""Text with a separator between its columns, as programs, spreadsheets and people save it."""

import contextlib
import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from apprentice.arrays import Mask
from apprentice.tables.cells import heading
from apprentice.tables.columns import EMPTY, Column, fold
from apprentice.tables.table import Table, check_cells, require

SEPARATORS = ",\t;|"
HEADER_WITHIN = 100
"""The header is sought in this many lines."""
SAMPLE = 2**16
"""This many characters show which columns repeat their cells."""


def read_delimited(
    text: str, source: str, required: Sequence[str], wanted: Callable[[str], bool]
) -> Table:
    """Rows are numbered as a spreadsheet shows them, from 1, with the header and empty rows."""
    lines = text.split("\n", HEADER_WITHIN)
    line, separator, header = _header(lines[:HEADER_WITHIN], required)
    require(source, required, header)
    used = [i for i, name in enumerate(header) if name and wanted(name)]
    body = "\n".join(lines[line:])
    del lines
    columns = _columns(body, source, line, separator, len(header), used)

    blank = np.all([column.codes == EMPTY for column in columns], axis=0)
    repeated = _repeats_header([(header[i], columns[i]) for i in used], len(blank))
    (kept,) = np.nonzero(~(blank | repeated))
    if len(kept) < len(blank):
        columns = [Column(column.codes[kept], column.values).merged() for column in columns]
    # Spreadsheets that write decimal commas put semicolons between the columns.
    table = Table(
        source, [header[i] for i in used], [columns[i] for i in used], kept + line + 1,
        decimal=None if separator == ";" else ".",
    )  # fmt: skip
    if len(columns) > len(header):
        table.refuse(
            np.any([column.codes != EMPTY for column in columns[len(header) :]], axis=0),
            lambda _: (
                f"this row has more cells than the header's {len(header)}. "
                f"Put double quotes around any cell that holds {separator!r}."
            ),
        )
    return table


def _header(lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line, with its separator, that names the most of the required columns."""
    declared = re.fullmatch(r'"?sep=([ -~\t])"?\W*', lines[0], re.IGNORECASE)
    names = set(map(fold, required))
    best: tuple[int, str, list[str]] = 1, ",", []
    score = (0, False, -len(lines) - 1, 0)
    for number, line in enumerate(lines, 1):
        for separator in declared[1] if declared else SEPARATORS:
            if (number == 1 and declared) or (separator not in line and best[2]):
                continue
            with contextlib.suppress(csv.Error):
                header = list(map(heading, next(_records(line + "\n", separator))))
                found, filled = len(names.intersection(map(fold, header))), sum(map(bool, header))
                if filled and (rank := (found, filled > 1, -number, filled)) > score:
                    best, score = (number, separator, header), rank
        if score[:2] == (len(names), True):
            break
    return best


def _columns(
    body: str, source: str, line: int, separator: str, width: int, used: Sequence[int]
) -> list[Column]:
    """At least `width` columns. Of those not `used`, only which cells are empty is kept."""
    import pandas as pd

    n_lines = body.count("\n") + (not body.endswith("\n"))
    # Categories are the fastest way to read cells that repeat, and the slowest for those that don't.
    sample = [row for row in _records(body[:SAMPLE], separator) if len(row) >= width]
    types = {
        i: object if 2 * len({r[i] for r in sample}) > len(sample) else "category" for i in used
    }

    def parse(width: int) -> Any:
        check_cells(source, n_lines, width)
        first = separator * (width - 1) + "\n"  # it fixes the width, whatever the first row holds
        return pd.read_csv(
            io.BytesIO((first + body).encode()), sep=separator, header=None, na_filter=False,
            dtype={i: types.get(i, "S1") for i in range(width)}, skip_blank_lines=False,
            skipinitialspace=True, low_memory=False,
        ).iloc[1:]  # fmt: skip

    try:
        frame = parse(max(width, 2))
    except pd.errors.ParserError:
        frame = parse(max(width, 2, _widest(body, source, line, separator)))
    if len(frame) < n_lines:  # a cell spans lines, or a stray quote has swallowed some
        _widest(body, source, line, separator)
    return [_column(cells, i in types) for i, cells in frame.items()]


def _column(cells: Any, used: bool) -> Column:
    if not used:
        return Column((cells.to_numpy().astype("S1") != b"").astype(np.int8) - 1, ["…"])
    if cells.dtype == "category":
        column = Column(cells.cat.codes.to_numpy(), cells.cat.categories.tolist())
    else:
        column = Column.of(cells)
    filled = np.fromiter(map(bool, map(str.strip, column.values)), bool, len(column.values))
    codes = column.spread(np.where(filled, filled.cumsum() - 1, EMPTY), EMPTY)
    return Column(codes, list(filter(str.strip, column.values)))


def _repeats_header(named: list[tuple[str, Column]], n_rows: int) -> Mask:
    """Files that were joined end to end have a header each."""
    repeated = np.full(n_rows, bool(named))
    for name, column in sorted(named, key=lambda pair: len(pair[1].values)):
        if repeated.any():
            folded = fold(name)
            repeated &= column.spread([fold(heading(c)) == folded for c in column.values], False)
    return repeated


def _widest(body: str, source: str, line: int, separator: str) -> int:
    """The most cells in a row, by a slow reader that is strict about quotes."""
    widths = [0]
    unpadded = re.sub(f'" +(?=[{re.escape(separator)}\n])', '"', body)
    try:
        for row in _records(unpadded, separator, strict=True):
            widths.append(len(row))
    except csv.Error as error:
        raise ValueError(
            f"{source}, row {line + len(widths)}: a cell opens a double quote and does not end by "
            f'closing it ({error}). Close the quote, and write "" for one inside a cell.'
        ) from None
    return max(widths)


def _records(text: str, separator: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
