"""Demonstrations to a file."""

from typing import Any

import numpy as np

from apprentice.archive import File
from apprentice.demos.reading import read_demos
from apprentice.labels import key
from apprentice.tables import EMPTY, Column, cells, write_table


def write_demos(demos: Any, path: File) -> None:
    """Save a row for each step, as .csv, .tsv, .jsonl or .parquet. What is unknown is left empty.

    The columns are episode, state, action, reward, next_state and terminated. `demos` is anything
    that `read_demos` takes.
    """
    demos = read_demos(demos)
    if not len(demos):
        raise ValueError(f"There are no episodes to write to {path}.")
    episode = np.repeat(np.arange(len(demos)), np.diff(demos.offsets))
    states = list(map(writable, demos.states))
    reward = Column.of(demos.reward if demos.reward.shape[1] > 1 else demos.reward[:, 0])
    known = ~np.isnan(demos.reward).any(axis=1)
    columns = {
        "episode": Column(episode, list(map(writable, demos.names))),
        "state": Column(demos.state, states),
        "action": Column(demos.action, list(map(writable, demos.actions))),
        "reward": Column(np.where(known, reward.codes, EMPTY), reward.values),
        "next_state": Column(demos.next_state, states),
        "terminated": Column(demos.terminated, [False, True]),
    }
    write_table(path, columns)


def writable(value: Any) -> Any:
    """An enum, a set or a dataclass is written as the key by which a model knows it."""
    try:
        return cells.plain(value)
    except TypeError:
        return cells.plain(key(value))
