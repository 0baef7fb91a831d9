"""Which columns of a user's table hold which part of a step."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from apprentice.tables import MissingColumns, Table, fold, read_table
from apprentice.wording import parameter

Names: TypeAlias = str | Sequence[str] | None
Layout: TypeAlias = dict[str, list[str]]

FLAGS = ("terminated", "truncated", "done")
SPREAD = ("state", "action", "reward", "next_state")
"""These may be spread over columns that are numbered: state_0, state_1, …."""
FIELDS = ("episode", "step", *SPREAD, *FLAGS)


def open_table(source: Any, columns: Mapping[str, Names]) -> tuple[Table, Layout]:
    """The table, and for each field that it has, the names of the columns that hold it."""
    given = _given(columns)
    named = [name for names in given.values() for name in names]
    taken = set(map(fold, named))
    free = [field for field in FIELDS if field not in given and fold(field) not in taken]
    needed = [field for field in ("episode", "state", "action") if field not in given]

    def wanted(name: str) -> bool:
        return fold(name) in taken or fold(name).rstrip("0123456789") in map(fold, free)

    try:
        table = read_table(source, [*named, *needed], wanted)
    except MissingColumns as error:
        table = _with_numbered_columns(source, named, needed, wanted, error)
    layout = {field: _found(table, field, taken) for field in free} | given
    for field in needed:
        if not layout.get(field):
            raise ValueError(
                f"{parameter('columns')} uses the column {field!r} elsewhere, so say which "
                "holds it."
            )
    return table, {field: names for field, names in layout.items() if names}


def _given(columns: Mapping[str, Names]) -> Layout:
    if not isinstance(columns, Mapping):
        raise TypeError("`columns` must be a dict, such as {'state': 'obs', 'episode': 'run'}.")
    given = {}
    for field, names in columns.items():
        if field not in FIELDS:
            raise ValueError(
                f"{parameter('columns')} has the key {field!r}. Its keys are among "
                f"{', '.join(FIELDS)}, and its values are your own names, as in "
                f"{parameter('columns', {'state': 'obs'})}."
            )
        several = isinstance(names, Sequence) and not isinstance(names, str)
        given[field] = [] if names is None else list(map(str, names)) if several else [str(names)]
        if field in ("state", "action") and not given[field]:
            raise ValueError(f"{parameter('columns')} must name a column for {field!r}.")
        if field in ("step", *FLAGS) and len(given[field]) > 1:
            raise ValueError(
                f"{parameter('columns')} must name one column for {field!r}, not several."
            )
    return given


def _with_numbered_columns(
    source: Any, named: list[str], needed: list[str], wanted: Any, error: MissingColumns
) -> Table:
    """The table, if the state or action that it seemed to lack is spread over several columns."""
    spread = [field for field in needed if field in SPREAD and _numbered(error.header, field)]
    missing = [name for name in error.missing if name not in spread]
    if not missing:
        firsts = [_numbered(error.header, field)[0] for field in spread]
        return read_table(source, [*named, *firsts, *set(needed) - set(spread)], wanted)
    remedy = f"Check the names in {parameter('columns')}."
    if missing[0] in needed:
        remedy = f"Rename it, or pass {parameter('columns', {missing[0]: 'NAME'})}."
        remedy += " Do so for each." * (len(missing) > 1)
    if missing == ["episode"]:
        without = parameter("columns", {"episode": None})
        remedy += f" If no column names the episodes, pass {without}."
    raise ValueError(f"{MissingColumns(error.source, missing, error.header)} {remedy}") from None


def _found(table: Table, field: str, taken: set[str]) -> list[str]:
    if field in table:
        return [field]
    names = _numbered(table.header, field) if field in SPREAD else []
    return [name for name in names if fold(name) not in taken]


def _numbered(header: Sequence[str], field: str) -> list[str]:
    matches = ((re.fullmatch(f"{fold(field)}([0-9]{{1,9}})", fold(name)), name) for name in header)
    return [name for _, name in sorted({int(m[1]): name for m, name in matches if m}.items())]
