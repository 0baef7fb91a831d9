"""From a file, a DataFrame or arrays to a table."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from apprentice.tables import binary, files, records
from apprentice.tables.delimited import read_delimited
from apprentice.tables.request import Request
from apprentice.tables.table import Table


def is_table(source: object) -> bool:
    """Whether `read_table` takes it. With pandas not yet loaded, nothing is a DataFrame."""
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    frame = getattr(sys.modules.get("pandas"), "DataFrame", ())
    return isinstance(source, (str, os.PathLike, Mapping, frame))


def read_table(
    source: Any,
    required: Sequence[str] = (),
    wanted: Callable[[str], bool] = lambda name: True,
    *,
    meaning: Callable[[str], str] = str,
    by_position: bool = False,
) -> Table:
    """A table from a file, a DataFrame, a dict of arrays or a structured array.

    Args:
        source: A file's suffix gives its kind. Any that is not known is delimited text.
        required: The columns that the table must have. They tell its header from a title.
        wanted: Whether to parse a column at once. The others wait until they are asked for.
        meaning: The required name that a column's name stands for, where it has another.
        by_position: Text has no header to go by, so its columns are named "0", "1" and so on.
    """
    request = Request(required, wanted, meaning, by_position)
    if not is_table(source):
        raise TypeError(
            "A table is a file's path, a DataFrame or a dict of arrays, "
            f"not {type(source).__name__}."
        )
    if isinstance(source, Mapping | np.ndarray):
        return records.from_arrays(source, "the table of arrays", request)
    if not isinstance(source, str | os.PathLike):
        return records.from_frame(source, "the DataFrame", request)
    path = files.checked(source)
    suffix = path.suffix.lower()
    if suffix in files.PARQUET:
        return records.from_frame(binary.parquet(path), str(path), request)
    if suffix in files.NUMPY:
        return records.from_arrays(binary.arrays(path), str(path), request)
    if suffix in files.EXCEL:
        return binary.workbook(path, request)
    if files.suffix_of(path) in files.JSON:
        return records.from_json(files.text_of(path), str(path), request)
    return read_delimited(files.text_of(path), str(path), request)
