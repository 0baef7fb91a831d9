"""The long table: a row for each option, with a column that names its situation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from apprentice.arrays import Indices, Vector
from apprentice.choices.objectives import Objectives
from apprentice.choices.sample import Sample
from apprentice.named import LARGEST
from apprentice.tables import MissingColumns, Table, fold, is_table, read_table

ADDED = "probability", "recommended"


def read_choices(
    source: Any,
    *,
    more: str | Sequence[str] = (),
    less: str | Sequence[str] = (),
    situation: str = "situation",
    chosen: str | None = "chosen",
) -> Sample:
    """Situations for `fit` and `performance`, from a file or a DataFrame.

    `more` and `less` name the objectives' columns, by which way is better. In each situation,
    `chosen` is true on one row and false or empty on the rest; None means that there is no mentor.
    """
    more, less = ([names] if isinstance(names, str) else list(names) for names in (more, less))
    if not more + less:
        raise ValueError("Name at least one objective's column, as `more` or `less` is better.")
    used = [situation, *([] if chosen is None else [chosen]), *more, *less]
    if twice := [name for name in used if list(map(fold, used)).count(fold(name)) > 1]:
        raise ValueError(f"Column {twice[-1]!r} is named twice. Give each column one role.")
    table = _read(source, used)
    sample, order = _situations(table, situation, Objectives.of(more + less, less))
    if chosen is None:
        return sample
    return replace(sample, scores=sample.options[_picks(table, chosen, order, sample.offsets)])


def recommendations(
    source: Any,
    situation: str,
    objectives: Objectives,
    decide: Callable[[Sample], Vector],
    rng: np.random.Generator,
) -> Any:
    """The table as it came, with each row's probability and one draw in each situation."""
    import pandas as pd

    table = _read(source, [situation, *objectives.names])
    if taken := [name for name in ADDED if name in table]:
        raise ValueError(
            f"{table.source} already has a column {taken[0]!r}, which the recommendations "
            "would overwrite. Rename or remove it."
        )
    sample, order = _situations(table, situation, objectives)
    probabilities, starts = decide(sample), sample.offsets[:-1]
    # Of exponential clocks with rates p, clock i rings first with probability pᵢ.
    speeds = probabilities / rng.exponential(size=len(order))
    fastest = np.repeat(np.maximum.reduceat(speeds, starts), np.diff(sample.offsets))
    back = order.argsort()
    added = probabilities[back], (speeds == fastest)[back]
    frame = source if isinstance(source, pd.DataFrame) else _frame(table, objectives)
    return frame.assign(**dict(zip(ADDED, added, strict=True)))


def _read(source: Any, columns: Sequence[str]) -> Table:
    if not is_table(source):
        raise TypeError(f"A table is a path or a DataFrame, not a {type(source).__name__}.")
    try:
        table = read_table(source, columns)
    except MissingColumns as error:
        roles = [f"`{role}`" for role in ("situation", "chosen") if role in error.missing]
        remedy = f" Give your own name with {' and '.join(roles)}." * bool(roles)
        raise ValueError(f"{error}{remedy}") from None
    if not len(table):
        raise ValueError(f"{table.source} has no rows. Give a row for each option.")
    return table


def _situations(table: Table, situation: str, objectives: Objectives) -> tuple[Sample, Indices]:
    """The situations in order of first appearance, with no mentor, and each option's row."""
    table.group = situation
    options = np.empty((len(table), len(objectives)))
    with table.faults:
        codes = table.names(situation).codes
        for i, name in enumerate(objectives.names):
            options[:, i] = table.numbers(name)
            why = f"column {name!r} holds a number beyond ±{LARGEST:g}. Use a larger unit."
            table.refuse(abs(options[:, i]) > LARGEST, lambda _, why=why: why)  # type: ignore[misc]
    order, offsets = codes.argsort(kind="stable"), np.append(0, np.bincount(codes).cumsum())
    no_mentor = np.zeros((len(offsets) - 1, len(objectives)))
    options = objectives.signed(options[order])
    return Sample(objectives, options, offsets, no_mentor, situation), order


def _picks(table: Table, chosen: str, order: Indices, offsets: Indices) -> Indices:
    """The place among the options of each situation's one choice."""
    picks = np.flatnonzero(table.flags(chosen, optional=True)[order] == 1)
    counts = np.diff(picks.searchsorted(offsets))
    if (counts != 1).any():
        t = (counts != 1).argmax()
        rows = order[picks[(offsets[t] <= picks) & (picks < offsets[t + 1])]]
        found = "no option of this situation is chosen"
        if len(rows):
            listed = ", ".join(map(str, table.rows[rows[:8]])) + ", …" * (len(rows) > 8)
            found = f"{len(rows)} options of this situation are chosen, in rows {listed}"
        place = table.place(int(rows[1] if len(rows) else order[offsets[t]]))
        raise ValueError(f"{place}: {found}. Mark exactly one in column {chosen!r}.")
    return picks


def _frame(table: Table, objectives: Objectives) -> Any:
    """Every column of a file, under the user's own headings."""
    import pandas as pd

    measured = set(map(fold, objectives.names))
    return pd.DataFrame(
        {h: (_measured if fold(h) in measured else _kept)(table, h) for h in table.header}
    )


def _measured(table: Table, name: str) -> Any:
    """An objective's numbers. A price of 90 does not come back as 90.0."""
    values = table.numbers(name)
    return values.astype(np.int64) if ((values % 1 == 0) & (abs(values) < 2**53)).all() else values


def _kept(table: Table, name: str) -> Any:
    """A column of numbers as numbers, unless that would merge two, like 1.1 and 1.10; else text."""
    column, read = table.column(name), table.labels(name, optional=True).values
    numeric = [isinstance(value, int | float) for value in read]
    lossless = all(numeric) and len(set(read)) == len(read)
    values = [
        value if number and (lossless or str(value) == cell) else cell
        for cell, value, number in zip(column.values, read, numeric, strict=True)
    ]
    return np.fromiter([*values, None], dtype=object)[column.codes]
