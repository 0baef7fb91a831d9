"""Text with a separator between its columns, as programs, spreadsheets and people save it."""

import contextlib
import csv
import io
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from apprentice.arrays import Indices, Mask
from apprentice.tables.cells import heading
from apprentice.tables.columns import EMPTY, Column, fold
from apprentice.tables.files import check_cells
from apprentice.tables.numerals import readings
from apprentice.tables.request import Request
from apprentice.tables.table import Table

SEPARATORS = ",\t;|"
HEADER_WITHIN = 100
"""The header is sought in this many lines."""
SAMPLE = 2**14
"""This many characters suggest which columns repeat their cells."""
PIECE = 2**23
"""pandas parses this many bytes at a time, on several threads."""
MOST_THREADS = 4
BLANK = "\x1f"
"""Text to pandas, and white space to Python."""
ONLY_EMPTINESS = "S1"
"""The dtype that keeps a cell's first byte."""


def read_delimited(text: str, source: str, request: Request) -> Table:
    """Rows are numbered as a spreadsheet shows them, from 1, with the header and empty rows."""
    lines = [found[0] for found in itertools.islice(re.finditer("(?m)^.*", text), HEADER_WITHIN)]
    line, separator, header = _positions(lines) if request.by_position else _header(lines, request)
    request.check(source, header)
    body = text[sum(map(len, lines[:line])) + line :]
    named = [i for i, name in enumerate(header) if name]
    wanted = [i for i in named if request.wanted(header[i])]
    sample = [row for row in _records(body[:SAMPLE], separator) if len(row) >= len(header)]
    # Categories are the quickest, unless there are so many that sorting them takes the time.
    dtypes = {
        i: "category" if 2 * len({row[i] for row in sample}) <= len(sample) else "object"
        for i in named
    }
    parser, columns = _parse(
        body, source, line, separator, len(header), {i: dtypes[i] for i in wanted}
    )

    blank = np.all([column.codes == EMPTY for column in columns], axis=0)
    if not request.by_position:
        blank |= _repeats_header([(header[i], columns[i]) for i in wanted], len(blank))
    (kept,) = np.nonzero(~blank)
    if len(kept) < len(blank):
        columns = [column.take(kept) for column in columns]
    table = Table(
        source,
        [header[i] for i in named],
        [columns[i] if i in wanted else None for i in named],
        kept + line + 1,
        fetch=partial(_fetch, parser, dtypes, kept) if wanted != named else None,
        # Spreadsheets that write decimal commas put semicolons between the columns.
        decimal=None if separator == ";" else ".",
    )
    if len(columns) > len(header):
        table.refuse(
            np.any([column.codes != EMPTY for column in columns[len(header) :]], axis=0),
            lambda _: (
                f"this row has more cells than the header's {len(header)}. "
                f"Put double quotes around any cell that holds {separator!r}."
            ),
        )
    return table


def _header(lines: list[str], request: Request) -> tuple[int, str, list[str]]:
    """The header's line, the separator, and the names."""
    declared = re.fullmatch(r'"?sep=([ -~\t])"?\W*', lines[0], re.IGNORECASE)
    if declared:
        return _best_line(["", *lines[1:]], declared[1], request)
    best = _best_line(lines, SEPARATORS, request)
    if request.missing(best[2]):
        # numpy.savetxt puts spaces between the columns, and "# " before the header.
        for separators in (SEPARATORS, " "):
            other = _best_line([line.removeprefix("# ") for line in lines], separators, request)
            if not request.missing(other[2]):
                return other
    return best


def _best_line(lines: list[str], separators: str, request: Request) -> tuple[int, str, list[str]]:
    """The first line, with its separator, that names the most of the required columns."""
    best: tuple[int, str, list[str]] = 1, ",", []
    score = (-len(request.required), False, -len(lines) - 1, 0)
    for number, line in enumerate(lines, 1):
        for separator in separators:
            if separator not in line and best[2]:
                continue
            header = _cells(line, separator)
            filled = sum(map(bool, header))
            rank = -len(request.missing(header)), filled > 1, -number, filled
            if filled and rank > score:
                best, score = (number, separator, header), rank
        if score[:2] == (0, True):
            break
    return best


def _positions(lines: list[str]) -> tuple[int, str, list[str]]:
    """As `_header`, for columns that go by their positions. A line of names is passed over."""
    anything = Request((), bool, str, by_position=True)
    number, separator, first = _best_line(lines, SEPARATORS, anything)
    if len(first) < 2:
        number, separator, first = _best_line(lines, " ", anything)
    rows = [first, *(_cells(line, separator) for line in lines[number:] if line.strip())]
    numeric = [any(map(readings, row)) for row in rows]
    if len(rows) > 1 and not numeric[0] and numeric[1]:
        return number, separator, list(map(str, range(len(rows[1]))))
    return number - 1, separator, list(map(str, range(len(first))))


def _cells(line: str, separator: str) -> list[str]:
    with contextlib.suppress(csv.Error):
        return list(map(heading, next(_records(line + "\n", separator))))
    return []


@dataclass(frozen=True)
class _Parser:
    """The rows below the header, for pandas to split into `width` columns of text."""

    data: bytes
    separator: str
    width: int

    def columns(self, dtypes: Mapping[int, str]) -> list[Column]:
        """The columns at these positions, in the file's order."""
        with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as pool:
            frames = list(pool.map(partial(self._frame, dtypes), self._pieces()))
        return [_column([f[i].iloc[1:] for f in frames], dtypes[i]) for i in sorted(dtypes)]

    def _pieces(self) -> Iterator[memoryview]:
        """Runs of whole rows. A quoted cell may span lines, so a file with quotes stays whole."""
        size = len(self.data) if b'"' in self.data else PIECE
        start, data = 0, memoryview(self.data)
        while 0 < (end := self.data.find(b"\n", start + size) + 1) < len(data):
            yield data[start:end]
            start = end
        yield data[start:]

    def _frame(self, dtypes: Mapping[int, str], piece: memoryview) -> Any:
        import pandas as pd

        # This row fixes the width, and keeps pandas from reading "007" and "7" as one number.
        first = self.separator.join([BLANK] * self.width) + "\n"
        content = first.encode() + piece
        return pd.read_csv(
            io.BytesIO(content),
            sep=self.separator,
            header=None,
            usecols=None if len(dtypes) == self.width else list(dtypes),
            dtype=dict(dtypes),
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=b" " in content,  # it slows pandas by half, even with no spaces
            low_memory=False,
        )


def _parse(
    body: str, source: str, line: int, separator: str, width: int, dtypes: Mapping[int, str]
) -> tuple[_Parser, list[Column]]:
    """At least `width` columns. Of those with no dtype, only which cells are empty is kept."""
    import pandas as pd

    data = body.encode()
    n_lines = data.count(b"\n") + (body[-1:] != "\n")

    def attempt(width: int) -> tuple[_Parser, list[Column]]:
        check_cells(source, n_lines, width)
        parser = _Parser(data, separator, width)
        return parser, parser.columns({i: dtypes.get(i, ONLY_EMPTINESS) for i in range(width)})

    try:
        parser, columns = attempt(max(width, 1))
    except pd.errors.ParserError:
        parser, columns = attempt(max(width, _widest(body, source, line, separator)))
    if len(columns[0].codes) < n_lines:  # a cell spans lines, or a stray quote has swallowed some
        _widest(body, source, line, separator)
    return parser, columns


def _fetch(
    parser: _Parser, dtypes: Mapping[int, str], rows: Indices, positions: Sequence[int]
) -> list[Column]:
    """The table's columns at these positions, which count only the columns that have a name."""
    named = list(dtypes)
    columns = parser.columns({named[i]: dtypes[named[i]] for i in positions})
    return [column.take(rows) for column in columns]


def _column(pieces: list[Any], dtype: str) -> Column:
    from pandas.api.types import union_categoricals

    if dtype == "category":
        whole = union_categoricals(pieces, sort_categories=True)
        column = Column(whole.codes, whole.categories.tolist())
    elif dtype == ONLY_EMPTINESS:
        filled = np.concatenate([np.asarray(piece, dtype) != b"" for piece in pieces])
        return Column(filled.astype(np.int8) - 1, ["…"])
    else:
        column = Column.of(np.concatenate(pieces))
    return column.keep(np.fromiter(map(bool, map(str.strip, column.values)), dtype=bool))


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
