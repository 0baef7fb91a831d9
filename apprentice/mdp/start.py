"""Where episodes start, as a user gives it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from apprentice.labels import Labels


def start_vector(start: Any, states: Labels, find: Callable[[Any], int] | None = None) -> Any:
    """A distribution from a vector, a {state: probability} dict, or one state.

    `find` gives a state's number, or −1, where a state has spellings other than its own.
    """
    if isinstance(start, list | np.ndarray) and np.shape(start) == (len(states),):
        return start
    find = find or states.find
    vector = np.zeros(len(states))
    for state, chance in start.items() if isinstance(start, Mapping) else [(start, 1)]:
        if (number := find(state)) < 0:
            raise ValueError(
                f"Cannot start there: {states.unknown(state)} Give one state, a "
                f"{{state: probability}} dict, or {len(states):,} probabilities."
            )
        vector[number] += chance
    return vector
