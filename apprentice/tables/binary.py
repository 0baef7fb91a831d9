"""Parquet, NumPy and Excel files. Each is checked against the limits before it is unpacked."""

import csv
import io
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from apprentice.tables import files
from apprentice.tables.delimited import read_delimited
from apprentice.tables.request import MissingColumns, Request
from apprentice.tables.table import Table
from apprentice.wording import quoted


def parquet(path: Path) -> Any:
    """The file as a DataFrame."""
    files.need_pyarrow(path)
    import pyarrow as pa
    import pyarrow.parquet as pq

    with files.blaming(path, "Parquet", pa.ArrowException):
        metadata = pq.read_metadata(path)
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        files.check_bytes(f"{path}, unpacked,", sum(group.total_byte_size for group in groups))
        for i in range(metadata.num_columns):  # a column of lists has more values than rows
            values = sum(group.column(i).num_values for group in groups)
            files.check_cells(path, values, metadata.num_columns)
        # As a dictionary, text that is repeated takes its room once.
        with pq.ParquetFile(path, read_dictionary=metadata.schema.names) as file:
            return file.read().to_pandas(integer_object_nulls=True)


def arrays(path: Path) -> Any:
    """The array of a .npy file, or a dict of those in a .npz."""
    if path.suffix.lower() == ".npz":
        files.members(path)
    try:
        with files.blaming(path, "NumPy's arrays", MemoryError), open(path, "rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError as error:
        if "pickle" not in str(error):
            raise ValueError(f"{path} cannot be read: {error}") from None
        raise ValueError(
            f"{path} is no NumPy file, or holds pickled objects, which are never opened since they "
            "can run code. Save plain arrays of numbers or text, each with a row for each step."
        ) from None


def workbook(path: Path, request: Request) -> Table:
    """The one sheet that has the required columns."""
    found: dict[str, Table] = {}
    lacking: list[MissingColumns] = []
    for title, text in _sheets(path).items():
        try:
            found[title] = read_delimited(text, f"{path}, sheet {title!r}", request)
        except MissingColumns as error:
            lacking.append(error)
    if len(found) > 1:
        raise ValueError(
            f"In {path}, the table may be any of the sheets {quoted(found)}. "
            "Save the right one in a file of its own."
        )
    if found:
        return found.popitem()[1]
    if lacking:
        raise min(lacking, key=lambda error: len(error.missing))
    raise ValueError(f"{path} is empty.")


def _sheets(path: Path) -> dict[str, str]:
    """Each sheet that holds something, as CSV, so that it is read as its export would be."""
    import openpyxl

    files.members(path)
    texts, size = {}, 0
    damage = LookupError, SyntaxError, TypeError, ValueError
    with files.blaming(path, "an Excel workbook", *damage), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are about styles
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # the stated size may be wrong either way
                writer = csv.writer(text := io.StringIO(), lineterminator="\n")
                for row in sheet.iter_rows(values_only=True):
                    # Shared strings and gaps make a sheet larger than its XML.
                    size += 1 + sum(1 if cell is None else len(str(cell)) for cell in row)
                    if size > files.MAX_BYTES:
                        break
                    writer.writerow(row)
                texts[sheet.title] = text.getvalue()
    files.check_bytes(f"{path}, unpacked,", size)
    return {title: text for title, text in texts.items() if text.strip(',"\n ')}
