"""From a path or a DataFrame to a table."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from apprentice.tables.columns import Column, fold
from apprentice.tables.delimited import read_delimited
from apprentice.tables.table import Table, lacking


def is_table(source: object) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(source, str | os.PathLike) or bool(
        pandas and isinstance(source, pandas.DataFrame)
    )


def read_table(source: Any, required: Sequence[str] = ()) -> Table:
    """A CSV, TSV, Parquet or JSON Lines file, or a DataFrame, that has the `required` columns."""
    import pandas as pd

    def found(header: Sequence[str]) -> int:
        return len(set(map(fold, required)) & set(map(fold, header)))

    if isinstance(source, pd.DataFrame):
        table = _frame(source, "the DataFrame")
    elif (path := Path(source)).suffix.lower() == ".parquet":
        table = _frame(pd.read_parquet(path), str(path))
    elif path.suffix.lower() in (".jsonl", ".ndjson"):
        table = _frame(
            pd.DataFrame([json.loads(x) for x in path.read_text("utf-8-sig").split("\n") if x]),
            str(path),
        )
    else:
        table = read_delimited(path, found)
    if missing := [name for name in required if name not in table]:
        raise ValueError(lacking(table.source, missing, table.header))
    return table


def _frame(frame: Any, source: str) -> Table:
    columns = [Column.of(cells) for _, cells in frame.items()]
    return Table(source, list(map(str, frame.columns)), columns, np.arange(len(frame)))
