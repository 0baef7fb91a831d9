"""Demonstrations from any source. Other libraries' objects are known by their attributes."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from apprentice.demos import lists
from apprentice.demos.binning import Cuts
from apprentice.demos.episodes import Demonstrations, joined
from apprentice.demos.layout import Names
from apprentice.demos.rows import from_rows
from apprentice.demos.trajectories import from_trajectories, is_trajectory
from apprentice.tables import files, is_table
from apprentice.tables.records import json_values
from apprentice.wording import parameter


def read_demos(
    source: Any, *, columns: Mapping[str, Names] | None = None, bins: Cuts | None = None
) -> Demonstrations:
    """Demonstrations from a recording.

    Args:
        source: One of these.

            - A table with a row for each step, or for each episode: a CSV, Excel, JSON, Parquet or
              NumPy file, a DataFrame, a dict of arrays, or records that name their fields. It
              needs a state and an action, and may have episode, step, reward, next_state,
              terminated, truncated, done and first, under these names or the usual others.
            - A Minari dataset, or trajectories with `obs`, `acts` and `terminal`.
            - A list of episodes, each a list of (state, action) or of
              (state, action, reward, next_state, terminated); or one list of such steps.
        columns: Your own names for a table's columns, as in
            `{"episode": "run", "state": ["row", "col"], "reward": None}`. None leaves one out. In
            a file with no header, give positions from 0.
        bins: How to cut numeric columns of the state: the edges, or a number of equally full
            bins, as in `{"pulse": [60, 100], "age": 4}`.
    """
    if isinstance(source, str | os.PathLike) and (nested := _nested_json(Path(source))):
        return _from_items(nested, columns, bins, str(source))
    if isinstance(source, Demonstrations) and not (columns or bins):
        return source
    if is_table(source):
        return from_rows(source, columns or {}, bins)
    if isinstance(source, np.ndarray) and source.ndim == 2 and columns:
        return from_rows(dict(enumerate(source.T)), columns, bins)
    if hasattr(source, "next_obs") and hasattr(source, "acts"):  # imitation's Transitions
        return from_rows(vars(source), columns or {}, bins)
    if hasattr(source, "iterate_episodes"):
        source = source.iterate_episodes()
    elif is_trajectory(source):
        source = [source]
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise TypeError(
            f"Cannot read demonstrations from a {type(source).__name__}. Give a file's path, a "
            "DataFrame, a Minari dataset, trajectories, or lists of (state, action)."
        )
    return _from_items(list(source), columns, bins, Demonstrations.source)


def _from_items(
    items: list[Any], columns: Mapping[str, Names] | None, bins: Cuts | None, source: str
) -> Demonstrations:
    if items and all(isinstance(item, Demonstrations) for item in items):
        return read_demos(joined(items), columns=columns, bins=bins)
    trajectories = bool(items) and all(map(is_trajectory, items))
    if not trajectories:
        items = lists.episodes_of(items)
        if table := lists.as_columns(items, always=bool(columns or bins)):
            return from_rows(table, columns or {}, bins, source)
    if columns or bins:
        raise ValueError(
            f"{parameter('columns')} and {parameter('bins')} are for tables, and records that "
            "name their fields."
        )
    demos = from_trajectories(items) if trajectories else lists.from_lists(items)
    return replace(demos, source=source)


def _nested_json(path: Path) -> list[Any] | None:
    """The episodes of a JSON file that lists the steps of each. None for any other file."""
    if files.suffix_of(path) not in files.JSON:
        return None
    values = (value for _, value in json_values(files.text_of(files.checked(path)), str(path)))
    first = next(values)
    if not isinstance(lists.steps_of(first), list):
        return None
    found = [first, *values]
    if len(found) > 1 or not isinstance(first, list):
        return found
    # The file is one list: of episodes, of steps, or of a table's rows.
    return None if first and isinstance(lists.steps_of(first[0]), Mapping) else first
