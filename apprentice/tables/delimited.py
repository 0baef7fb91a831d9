"""Text with a separator between its columns, as programs, spreadsheets and people save it."""

import contextlib
import csv
import io
import itertools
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
SAMPLE = 2**13
"""This many characters suggest which columns have short cells."""


def read_delimited(
    text: str, source: str, required: Sequence[str], wanted: Callable[[str], bool]
) -> Table:
    """Rows are numbered as a spreadsheet shows them, from 1, with the header and empty rows."""
    lines = [found[0] for found in itertools.islice(re.finditer("(?m)^.*", text), HEADER_WITHIN)]
    line, separator, header = _header(lines, required)
    require(source, required, header)
    used = [i for i, name in enumerate(header) if name and wanted(name)]
    body = text[sum(map(len, lines[:line])) + line :]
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

    data = body.encode()
    n_lines = _count(data, "\n") + (body[-1:] != "\n")
    n_separators = _count(data, separator)

    def parse(width: int, types: dict[int, str], only: list[int] | None = None) -> Any:
        check_cells(source, n_lines, width)
        first = separator * (width - 1) + "\n"  # it fixes the width, whatever the first row holds
        # Reading in chunks is faster, but pandas may not check the width of a chunk's first row.
        regular = n_separators == n_lines * (width - 1) and '"' not in body
        spaced = " " in body  # skipping spaces slows pandas by half, even where there are none
        return pd.read_csv(
            io.BytesIO(first.encode() + data), sep=separator, header=None, usecols=only,
            dtype={i: types.get(i, "S1") for i in range(width)}, na_filter=False,
            skip_blank_lines=False, skipinitialspace=spaced, low_memory=regular,
        ).iloc[1:]  # fmt: skip

    # A cell of under 8 bytes is hashed as one integer, several times faster than as text.
    sample = [row for row in _records(body[:SAMPLE], separator) if len(row) >= width]
    types = {i: "S8" if all(len(row[i].encode()) < 8 for row in sample) else "O" for i in used}
    width = max(width, 2)
    try:
        frame = parse(width, types)
    except pd.errors.ParserError:
        width = max(width, _widest(body, source, line, separator))
        frame = parse(width, types)
    if len(frame) < n_lines:  # a cell spans lines, or a stray quote has swallowed some
        _widest(body, source, line, separator)
    columns = {i: _column(cells, types.get(i)) for i, cells in frame.items()}
    if clipped := [i for i, column in columns.items() if column is None]:
        frame = parse(width, dict.fromkeys(clipped, "O"), clipped)
        columns |= {i: _column(cells, "O") for i, cells in frame.items()}
    return [column for column in columns.values() if column is not None]


def _count(data: bytes, mark: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(mark)))


def _column(cells: Any, dtype: str | None) -> Column | None:
    """None if some cell was too long for `dtype`."""
    import pandas as pd

    if dtype is None:
        return Column((np.asarray(cells, "S1") != b"").astype(np.int8) - 1, ["…"])
    if dtype == "O":
        column = Column.of(cells)
    else:
        words = np.ascontiguousarray(cells, dtype).view(np.uint64)
        codes, packed = pd.factorize(words, size_hint=1024)
        if packed.view(np.uint8)[7::8].any():
            return None
        values = list(map(bytes.decode, packed.view(dtype).tolist()))
        column = Column(codes.astype(np.int32), values)
    if all(map(str.strip, column.values)):
        return column
    filled = np.array([bool(cell.strip()) for cell in column.values])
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
