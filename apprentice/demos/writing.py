"""Demonstrations to a file."""

import numpy as np

from apprentice.archive import File
from apprentice.demos.episodes import Demonstrations
from apprentice.tables import Column, write_table


def write_demos(demos: Demonstrations, path: File) -> None:
    """Save a row for each step."""
    episode = np.repeat(np.arange(len(demos)), np.diff(demos.offsets))
    write_table(
        path,
        {
            "episode": Column(episode, demos.names),
            "state": Column(demos.state, demos.states),
            "action": Column(demos.action, demos.actions),
            "reward": demos.reward[:, 0] if demos.reward.shape[1] == 1 else demos.reward,
            "next_state": Column(demos.next_state, demos.states),
            "terminated": Column(demos.terminated, [False, True]),
        },
    )
