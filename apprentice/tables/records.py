"""Tables whose cells are already values: DataFrames, arrays and JSON."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from apprentice.arrays import Indices
from apprentice.tables.cells import heading
from apprentice.tables.columns import EMPTY, Column, fold
from apprentice.tables.files import check_cells
from apprentice.tables.request import Request
from apprentice.tables.table import Table

_NOT_SPACE = re.compile(r"\S")


def from_frame(frame: Any, source: str, request: Request) -> Table:
    """Rows go by the index if that numbers them, and else by position."""
    index = frame.index
    numbered = index.dtype.kind in "iu" and index.is_unique
    rows = index.to_numpy() if numbered else np.arange(len(frame))
    filled = frame.notna().any(axis=1).to_numpy()
    found = [(heading(name), cells) for name, cells in frame.items()]
    taken = {fold(name) for name, _ in found}
    for name in index.names:
        if name is not None and fold(name) not in taken:
            found.append((heading(name), index.get_level_values(name).to_series()))
            filled = filled | (request.wanted(found[-1][0]) & found[-1][1].notna().to_numpy())
    header = [name for name, _ in found]
    request.check(source, header)
    # Indexing copies, so the table does not change if the user's frame does.
    return _table(source, header, [cells[filled] for _, cells in found], rows[filled], request)


def from_arrays(given: Any, source: str, request: Request) -> Table:
    """An array with a row for each row of the table, under each name. Rows count from 0."""
    if isinstance(given, np.ndarray):
        if given.dtype.names is None and given.ndim != 2:
            raise ValueError(
                f"{source} holds one array of shape {given.shape}, but a table has rows and "
                "columns. Save an array for each column, by name, with numpy.savez."
            )
        check_cells(source, given.size, 1)
        names = given.dtype.names
        given = {name: given[name] for name in names} if names else dict(enumerate(given.T))
    arrays = {heading(name): _array(cells) for name, cells in given.items()}
    arrays = {name: cells for name, cells in arrays.items() if cells is not None}
    request.check(source, list(arrays))
    lengths = {name: len(cells) for name, cells in arrays.items() if request.wanted(name)}
    n = max(lengths.values(), default=0)
    check_cells(source, n, len(arrays))
    # One array may go on for a last row of its own, as observations do after the last action.
    if sorted(lengths.values())[:-1] not in (
        [n] * (len(lengths) - 1),
        [n - 1] * (len(lengths) - 1),
    ):
        sizes = ", ".join(f"{name!r} has {length:,}" for name, length in lengths.items())
        raise ValueError(f"In {source}, the arrays differ in length: {sizes}. Make them equal.")
    # An array of any other length, such as each episode's return, is no column.
    arrays = {name: cells for name, cells in arrays.items() if len(cells) in lengths.values()}
    return _table(source, list(arrays), list(arrays.values()), np.arange(n), request)


def _array(cells: Any) -> Any:
    """A copy of a column's cells, or None for a single value."""
    if isinstance(cells, list | tuple | range):
        return list(cells)
    if not getattr(cells, "shape", None):
        return None
    array = np.array(cells)
    if array.size == len(array):  # many libraries keep numbers in arrays of shape (N, 1)
        array = array.ravel()
    return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array


def from_json(text: str, source: str, request: Request) -> Table:
    """An object for each row, whose keys are the columns. Rows go by line number."""
    folded = cache(fold)
    header: dict[str, str] = {}
    records, rows = [], []
    for row, record in _objects(text, source):
        try:
            records.append(_object([(folded(name), cell) for name, cell in record.items()]))
        except ValueError as error:
            raise _not_json(source, row, error) from None
        rows.append(row)
        if not records[-1].keys() <= header.keys():
            for name in record:
                header.setdefault(folded(name), heading(name))
    request.check(source, list(header.values()))
    check_cells(source, len(rows), len(header))
    columns = [[record.get(name) for record in records] for name in header]
    return _table(source, list(header.values()), columns, np.array(rows), request)


def json_values(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Each value, with the line on which it starts. There may be one, or one on each line."""
    decode = json.JSONDecoder(object_pairs_hook=_object).raw_decode
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _not_json(source, line, error) from None
        yield line, value


def _objects(text: str, source: str) -> Iterator[tuple[int, Mapping[str, Any]]]:
    """The rows of JSON Lines. Those of a file that is one list of objects count from 0."""
    values = list(json_values(text, source))
    if len(values) == 1 and isinstance(values[0][1], list):
        values = list(enumerate(values[0][1]))
    for row, value in values:
        if not isinstance(value, dict):
            raise _not_json(source, row, f"it holds a {type(value).__name__}")
        yield row, value


def _not_json(source: str, row: int, cause: object) -> ValueError:
    return ValueError(
        f"{source}, row {row}: this line is not one JSON object ({cause}). "
        "Write each row as an object on its own line."
    )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for name, value in pairs:
            if found[name] != value:
                raise ValueError(f"the key {name!r} has two values")
    return found


def _table(
    source: str, header: Sequence[str], cells: Sequence[Any], rows: Indices, request: Request
) -> Table:
    fetch = partial(_coded, cells, len(rows))
    columns = [fetch([i])[0] if request.wanted(name) else None for i, name in enumerate(header)]
    return Table(source, header, columns, rows, fetch=fetch)


def _coded(cells: Sequence[Any], n_rows: int, positions: Sequence[int]) -> list[Column]:
    """The columns at these positions. One that stops short has empty cells below."""
    return [
        Column(np.pad(codes, (0, n_rows - len(codes)), constant_values=EMPTY), values)
        for codes, values in (Column.of(cells[i]) for i in positions)
    ]
