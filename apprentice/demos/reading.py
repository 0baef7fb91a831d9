"""Demonstrations from any source."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from apprentice.demos.episodes import UNKNOWN, Demonstrations
from apprentice.tables import is_table, read_table


def read_demos(
    source: Any, *, columns: Mapping[str, str | Sequence[str]] | None = None
) -> Demonstrations:
    """Demonstrations from a file, a DataFrame or lists of steps."""
    if isinstance(source, Demonstrations):
        return source
    if not is_table(source):
        return Demonstrations.from_steps([(*s, None, None, None)[:5] for s in e] for e in source)
    t = read_table(source, ["episode", "state", "action"])
    t.group, n = "episode", len(t)
    episode, state, action = t.names("episode"), t.labels("state"), t.labels("action")
    states, following = list(state.values), np.full(n, UNKNOWN)
    if "next_state" in t:
        after = t.labels("next_state", optional=True)
        following = np.where(after.codes < 0, UNKNOWN, after.codes + len(states))
        states += after.values
    from apprentice.tables import Column

    both = Column(np.append(state.codes, following), states).merged()
    reward = t.numbers("reward", optional=True) if "reward" in t else np.full(n, np.nan)
    flags = t.flags("terminated", optional=True) if "terminated" in t else np.full(n, UNKNOWN)
    o = episode.codes.argsort(kind="stable")
    return Demonstrations(
        np.append(0, np.bincount(episode.codes).cumsum()),
        both.codes[:n][o],
        action.codes[o],
        both.codes[n:][o],
        reward[o, None],
        flags[o],
        both.values,
        action.values,
        episode.values,
        t.source,
        t.rows[o],
    )
