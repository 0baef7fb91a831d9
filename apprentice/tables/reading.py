"""From a path or a DataFrame to a table."""

import importlib.util
import json
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from apprentice.tables.cells import heading
from apprentice.tables.columns import EMPTY, Column, fold
from apprentice.tables.delimited import read_delimited
from apprentice.tables.table import Table, check_bytes, check_cells, require

PARQUET, JSON_LINES = (".parquet", ".pq"), (".jsonl", ".ndjson")


def is_table(source: object) -> bool:
    """Whether `read_table` takes it. With pandas not yet loaded, nothing is a DataFrame."""
    frame = getattr(sys.modules.get("pandas"), "DataFrame", ())
    return isinstance(source, (str, os.PathLike, frame))


def read_table(
    source: Any, required: Sequence[str] = (), wanted: Callable[[str], bool] = lambda name: True
) -> Table:
    """A CSV, TSV, Parquet or JSON Lines file, or a DataFrame, that has the `required` columns.

    Columns that are not `wanted` are left out, which saves the time to read them.
    """
    if not is_table(source):
        raise TypeError(f"A table is a file's path or a DataFrame, not {type(source).__name__}.")
    if not isinstance(source, str | os.PathLike):
        return _frame(source, "the DataFrame", required, wanted)
    path = Path(source).expanduser()
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the path of one file.")
    check_bytes(path, path.stat().st_size)
    if path.suffix.lower() in PARQUET:
        return _frame(_parquet(path), str(path), required, wanted)
    read = _json_lines if path.suffix.lower() in (*JSON_LINES, ".json") else read_delimited
    return read(_text(path), str(path), required, wanted)


def need_pyarrow(path: Path) -> None:
    if importlib.util.find_spec("pyarrow") is None:
        raise ValueError(f"{path} is Parquet, which needs pyarrow. Install it, or use CSV.")


def _text(path: Path) -> str:
    remedy = 'Save it as UTF-8 text; in a spreadsheet, choose "CSV UTF-8".'
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path} is not UTF-8 text (see line {line}). {remedy}") from None
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text: it holds NUL bytes. {remedy}")
    if not text or text.isspace():
        raise ValueError(f"{path} is empty.")
    return text


def _parquet(path: Path) -> Any:
    need_pyarrow(path)
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            check_cells(path, file.metadata.num_rows, file.metadata.num_columns)
            return file.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is damaged, or is not Parquet ({error}).") from None


def _frame(
    frame: Any, source: str, required: Sequence[str], wanted: Callable[[str], bool]
) -> Table:
    """Rows go by the index if that numbers them, and else by position."""
    index = frame.index
    found = [(heading(name), cells) for name, cells in frame.items()]
    taken = {fold(name) for name, _ in found}
    levels = [name for name in index.names if name is not None and fold(name) not in taken]
    found += [(heading(name), index.get_level_values(name).to_series()) for name in levels]
    require(source, required, [name for name, _ in found])
    numbered = index.dtype.kind in "iu" and index.is_unique
    rows = index.to_numpy() if numbered else np.arange(len(frame))
    columns = [(name, Column.of(cells)) for name, cells in found if wanted(name)]
    filled = np.zeros(len(frame), dtype=bool)
    for _, column in columns:
        filled |= column.codes != EMPTY
    if not filled.all():
        filled |= frame.notna().any(axis=1).to_numpy()
    kept = [Column(column.codes[filled], column.values) for _, column in columns]
    return Table(source, [name for name, _ in columns], kept, rows[filled])


def _json_lines(
    text: str, source: str, required: Sequence[str], wanted: Callable[[str], bool]
) -> Table:
    """An object on each line, whose keys are the columns. Rows go by line number."""
    decode, folded = json.JSONDecoder(object_pairs_hook=_object).decode, cache(fold)
    header: dict[str, str] = {}
    records, rows = [], []
    for row, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = decode(line)
            if not isinstance(record, dict):
                raise ValueError(f"it holds a {type(record).__name__}")
            records.append(_object([(folded(name), cell) for name, cell in record.items()]))
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"{source}, row {row}: this line is not one JSON object "
                f"({getattr(error, 'msg', error)}). Write each row as an object on its own line."
            ) from None
        rows.append(row)
        if not records[-1].keys() <= header.keys():
            for name in record:
                header.setdefault(folded(name), heading(name))
    require(source, required, list(header.values()))
    header = {key: name for key, name in header.items() if wanted(name)}
    check_cells(source, len(rows), len(header))
    columns = [Column.of([record.get(key) for record in records]) for key in header]
    return Table(source, list(header.values()), columns, np.array(rows))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for name, value in pairs:
            if found[name] != value:
                raise ValueError(f"the key {name!r} has two values")
    return found
