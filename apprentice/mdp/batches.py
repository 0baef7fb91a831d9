"""Batches of observations and actions, in the forms that vector environments use."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apprentice.arrays import Indices
from apprentice.labels import Bins, Labels, key


def batch_of(states: Labels, observation: Any) -> Indices | None:
    """The states' numbers, if this is a batch."""
    if (items := items_of(states, observation)) is None:
        return None
    if isinstance(items, np.ndarray) and items.ndim == 1 and items.dtype.kind in "iu":
        items, inverse = np.unique(items, return_inverse=True)  # each is then looked up once
    else:
        inverse = np.arange(len(items))
    return np.array([states.index(item) for item in items], dtype=np.intp)[inverse]


def items_of(states: Labels, observation: Any) -> Any:
    """The observations, if this is a batch. Whatever can be read as one state is one state."""
    if hasattr(observation, "iloc"):
        return _from_pandas(states, observation)
    items = _unstacked(observation)
    if items is None or _is_state(states, observation):
        return None
    return items if _holds_states(states, items) else None


def stacked(actions: Labels, numbers: Indices) -> NDArray[Any]:
    """The actions' own values, with a row for each number."""
    if all(isinstance(action, int | float | np.number | np.ndarray) for action in actions):
        return np.array(actions.values)[numbers]
    return np.fromiter(actions, object, len(actions))[numbers]


def _from_pandas(states: Labels, value: Any) -> list[Any] | None:
    """A DataFrame's rows, by name where the states have names, or the cells of one column."""
    names = states.observe.names if isinstance(states.observe, Bins) else ()
    if value.ndim == 1 and states.observe and _is_state(states, value):
        return None  # a row, which the function reads by name
    table = value.to_frame() if value.ndim == 1 else value
    if names and (len(names) > 1 or len(table.columns) > 1):
        table = table[[name for name in names if name in table]]
    rows = list(table.itertuples(index=False, name=None))
    items = [row[0] for row in rows] if len(table.columns) == 1 else rows
    if len(items) != len(value) or not _holds_states(states, items):
        raise ValueError(
            f"No row of this {type(value).__name__} is a state, such as {states.show(0)}. Give a "
            "column for each part of the state, in order, or one state as a tuple."
        )
    return items


def _holds_states(states: Labels, items: Any) -> bool:
    return not len(items) or any(_is_state(states, item) for item in items)


def _unstacked(value: Any) -> Any:
    """The items, if the value could be a batch. A batch of tuples is a tuple of arrays."""
    if isinstance(value, list) or _is_array(value):
        return value
    if isinstance(value, tuple) and value and all(map(_is_array, value)):
        return list(zip(*value, strict=False))
    if isinstance(value, Mapping) and value and all(map(_is_array, value.values())):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=False)]
    return None


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def _is_state(states: Labels, observation: Any) -> bool:
    """Whether it is listed or, in a model that takes unlisted states, shaped like those listed."""
    try:
        state = states.observe(observation) if states.observe else observation
    except (TypeError, ValueError, LookupError):  # the user's function, given the wrong shape
        return False
    if states.find(state) >= 0:
        return True
    return states.default is not None and _shape(key(state)) == _shape(key(states[0]))


def _shape(value: Any) -> Any:
    return tuple(map(_shape, value)) if isinstance(value, tuple) else None
