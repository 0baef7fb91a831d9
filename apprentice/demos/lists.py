"""Episodes as lists of steps, each a tuple or a record that names its fields."""

import copy
import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

import numpy as np

from apprentice.demos.episodes import UNKNOWN, Demonstrations
from apprentice.demos.layout import field_of
from apprentice.mdp.features import Step

HOLDERS = ("steps", "transitions", "trajectory")
"""A record of a whole episode may list its steps under one of these names."""


def from_lists(items: list[Any]) -> Demonstrations:
    """From episodes, or from steps, which are then split at each ending and break."""
    if not _are_steps(items):
        return Demonstrations.from_steps(items)
    demos = Demonstrations.from_steps([items])
    onward = demos.next_state[:-1]
    stops = (demos.terminated[:-1] == 1) | ((onward != UNKNOWN) & (onward != demos.state[1:]))
    offsets = np.concatenate([[0], stops.nonzero()[0] + 1, [len(items)]])
    return replace(demos, offsets=offsets, names=range(len(offsets) - 1))


def steps_of(item: Any) -> Any:
    """The steps of an episode, if it is a DataFrame or a record that holds them. Else the item."""
    if isinstance(item, Mapping):
        held = [item[name] for name in HOLDERS if isinstance(item.get(name), list)]
        return held[0] if len(held) == 1 else item
    if hasattr(item, "to_dict") and hasattr(item, "columns"):
        return item.to_dict("records")
    return list(item) if isinstance(item, deque) else item


def episodes_of(items: list[Any]) -> list[Any]:
    """`steps_of` each item. Iterators are run only if their steps are records.

    Others wait for `from_steps`, which copies each observation before the next step changes it.
    """
    if items and isinstance(items[0], Iterator):
        first = list(islice(items[0], 1))
        items = [chain(first, items[0]), *items[1:]]
        if first and _is_named(first[0], always=False):
            return [list(map(copy.deepcopy, episode)) for episode in items]
    return list(map(steps_of, items))


def as_columns(items: list[Any], always: bool) -> dict[str, list[Any]] | None:
    """The table of records that name their fields, or of lists of them. None for anything else.

    A named tuple goes by position if its names give no reason not to, unless `always`.
    """
    if not items:
        return None
    if _is_named(items[0], always):
        return _table(items)
    if not (_is_listed(items[0]) and len(items[0]) and _is_named(items[0][0], always)):
        return None
    acts = "action" in map(field_of, map(str, _fields(items[0][0]) or ()))
    if not (always or acts) and _could_be_a_step(items[0]):
        return None  # it is a step, whose state is a record
    for number, episode in enumerate(items):
        if not _is_listed(episode) or not len(episode):
            raise ValueError(f"Episode {number} has no steps. Leave it out.")
    table = _table([step for episode in items for step in episode])
    table = {name: cells for name, cells in table.items() if field_of(name) != "episode"}
    return table | {"episode": [number for number, steps in enumerate(items) for _ in steps]}


def _fields(record: Any) -> Mapping[str, Any] | None:
    if isinstance(record, Mapping):
        return record
    if isinstance(record, tuple) and hasattr(record, "_fields"):
        return dict(zip(record._fields, record, strict=True))
    if isinstance(record, np.void) and record.dtype.names:
        return {name: record[name] for name in record.dtype.names}
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return vars(record) if isinstance(record, SimpleNamespace) else None


def _is_named(record: Any, always: bool) -> bool:
    if (fields := _fields(record)) is None:
        return False
    if always or not isinstance(record, tuple) or len(record) not in (2, 5):
        return True
    usual = zip(map(field_of, fields), Step._fields, strict=False)
    return any(meant not in (None, expected) for meant, expected in usual)


def _table(records: list[Any]) -> dict[str, list[Any]]:
    rows = []
    for number, record in enumerate(records):
        if (fields := _fields(record)) is None:
            raise TypeError(
                f"Step {number:,} is a {type(record).__name__}, but the first is a record that "
                "names its fields. Give all the steps in one form."
            )
        rows.append(fields)
    names = dict.fromkeys(name for row in rows for name in row)
    return {str(name): [row.get(name) for row in rows] for name in names}


def _are_steps(items: list[Any]) -> bool:
    """Whether the items are steps, rather than episodes."""
    if not items or not _could_be_a_step(first := items[0]):
        return False
    if hasattr(first, "_fields") or not all(map(_is_listed, first)):
        return True
    if not all(isinstance(item, tuple) and len(item) == 2 for item in items):
        return False
    if not all(map(_could_be_a_step, first)):
        return True
    if all(isinstance(part, Step) for part in first):
        return False
    raise ValueError(
        f"{first!r:.60} may be one step, whose state and action are tuples, or an episode of two "
        "steps. If these are the steps of one episode, pass [steps]. If they are episodes, make "
        "each a list."
    )


def _could_be_a_step(found: Any) -> bool:
    return _is_listed(found) and len(found) in (2, 5)


def _is_listed(found: Any) -> bool:
    return isinstance(found, tuple | list) or (isinstance(found, np.ndarray) and found.ndim > 0)
