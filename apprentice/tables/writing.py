"""From columns to a file that `read_table` reads back as the same values."""

import csv
from collections.abc import Mapping
from typing import Any

from apprentice.archive import File, replacing
from apprentice.tables.cells import spell
from apprentice.tables.columns import Column


def write_table(path: File, columns: Mapping[str, Any]) -> None:
    """Each column is a `Column` or a sequence of cells. The suffix picks the format."""
    coded = [c if isinstance(c, Column) else Column.of(c) for c in columns.values()]
    texts = [[*map(spell, c.values), ""] for c in coded]
    with replacing(path) as scratch, open(scratch, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, delimiter="\t" if scratch.suffix == ".tsv" else ",", lineterminator="\n"
        )
        writer.writerow(map(spell, columns))
        writer.writerows(zip(*([t[i] for i in c.codes.tolist()] for t, c in zip(texts, coded))))
