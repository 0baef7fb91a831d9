"""Text with a separator between its columns, as programs, spreadsheets and people save it."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from apprentice.tables import cells
from apprentice.tables.columns import EMPTY, Column, fold
from apprentice.tables.table import Table

SEPARATORS = ",\t;|"
HEADER_WITHIN = 100
"""The header is sought in this many lines."""


def read_delimited(path: Path, found: Callable[[Sequence[str]], int]) -> Table:
    """`found(header)` counts the wanted columns in a line; the first best line is the header."""
    import pandas as pd

    text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise UnicodeError("it holds NUL bytes")
    line, separator, header = _header(text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN], found)
    body = "".join(text.split("\n", line)[line:])
    # A first row of our own fixes the width, with one column to catch what overflows the header.
    first = separator * len(header) + "\n"
    try:
        frame = pd.read_csv(
            io.BytesIO((first + body).encode()), sep=separator, header=None, dtype="category",
            na_filter=False, skip_blank_lines=False, skipinitialspace=True, low_memory=False,
        )  # fmt: skip
    except pd.errors.ParserError as error:
        raise ValueError(f"{path}: {error}") from None
    columns = [
        _column(frame[c].cat.codes.to_numpy()[1:], frame[c].cat.categories.tolist()) for c in frame
    ]
    blank, repeated = np.ones((2, len(frame) - 1), dtype=bool)
    for name, column in zip([*header, ""], columns, strict=True):
        blank &= column.codes == EMPTY
        repeated &= column.spread([fold(cell) == fold(name) for cell in column.values], not name)
    (kept,) = np.nonzero(~(blank | repeated))
    columns = [Column(c.codes[kept], c.values).compact() for c in columns]
    named = [i for i, name in enumerate(header) if name]
    table = Table(
        str(path), [header[i] for i in named], [columns[i] for i in named], kept + line + 1,
        decimal=None if separator == ";" else ".",
    )  # fmt: skip
    table.refuse(columns[-1].codes != EMPTY, lambda _: "it has more cells than the header.")
    return table


def _column(codes: np.ndarray, values: list[str]) -> Column:
    column = Column(codes, values)
    return Column(
        column.spread([i if v.strip() else EMPTY for i, v in enumerate(values)], EMPTY), values
    )


def _header(lines: list[str], found: Callable[[Sequence[str]], int]) -> tuple[int, str, list[str]]:
    declared = re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.IGNORECASE)
    candidates = []
    for (number, line), separator in itertools.product(
        enumerate(lines, 1), declared[1] if declared else SEPARATORS
    ):
        header = [
            str(cells.name(c) or "")
            for c in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
        ]
        candidates.append((number, separator, header))
    return max(candidates, key=lambda c: (found(c[2]), sum(map(bool, c[2])) > 1, -c[0], len(c[2])))
