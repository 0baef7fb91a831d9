"""Episodes as Minari and imitation keep them: an array of observations, and one of actions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from apprentice.demos.episodes import UNKNOWN, Demonstrations
from apprentice.tables import Column


def is_trajectory(found: Any) -> bool:
    """A record of one step may use the same names, but its action is no batch."""
    return any(
        hasattr(found, states) and hasattr(found, actions) and np.iterable(getattr(found, actions))
        for states, actions in (("observations", "actions"), ("obs", "acts"))
    )


def from_trajectories(episodes: Sequence[Any]) -> Demonstrations:
    """Each has T actions, and T + 1 observations."""
    names = [getattr(episode, "id", number) for number, episode in enumerate(episodes)]
    if len(set(names)) < len(names):  # they come from several datasets
        names = list(range(len(names)))
    seen, taken, rewards, flags = zip(*map(_arrays, episodes), strict=True)
    for name, observations, actions, paid in zip(names, seen, taken, rewards, strict=True):
        steps = _length(actions)
        if not steps or _length(observations) != steps + 1 or len(paid) != steps:
            raise ValueError(
                f"Episode {name} has {_length(observations)} observations, {steps} actions and "
                f"{len(paid)} rewards. It needs at least one action, a reward for each, and one "
                "more observation."
            )
    offsets = np.cumsum([0, *map(_length, taken)])
    state, action = _column(seen), _column(taken)
    at = np.arange(offsets[-1]) + np.repeat(np.arange(len(episodes)), np.diff(offsets))
    reward = np.concatenate(rewards, dtype=np.float64).reshape(len(at), -1)
    demos = Demonstrations(
        offsets, state.codes[at], action.codes, state.codes[at + 1], reward,
        np.concatenate(flags, dtype=np.int64), state.values, action.values, names,
    )  # fmt: skip
    if (empty := (demos.state == UNKNOWN) | (demos.action == UNKNOWN)).any():
        raise ValueError(f"{demos.place(empty.argmax())}: the state or action is missing.")
    return demos


def _arrays(episode: Any) -> tuple[Any, Any, Any, Any]:
    """Observations, actions, rewards and `terminated` flags."""
    if hasattr(episode, "observations"):
        unknown = np.full(_length(episode.actions), UNKNOWN)
        rewards = getattr(episode, "rewards", unknown * np.nan)
        flags = getattr(episode, "terminations", unknown)
        return episode.observations, episode.actions, rewards, flags
    flags = np.zeros(_length(episode.acts), dtype=np.int64)
    flags[-1:] = UNKNOWN if getattr(episode, "terminal", True) else 0  # a time-out sets it too
    rewards = getattr(episode, "rews", None)
    rewards = np.full(len(flags), np.nan) if rewards is None else rewards
    observations = episode.obs.unwrap() if hasattr(episode.obs, "unwrap") else episode.obs
    return observations, episode.acts, rewards, flags


def _length(batch: Any) -> int:
    """A batch of tuples is a tuple of batches, and likewise for dicts."""
    if isinstance(batch, Mapping):
        return _length(next(iter(batch.values())))
    return _length(batch[0]) if isinstance(batch, tuple) else len(batch)


def _column(batches: Sequence[Any]) -> Column:
    """The batches' values, end to end."""
    first = batches[0]
    if isinstance(first, Mapping):
        codes, values = _column([tuple(batch[name] for name in first) for batch in batches])
        return Column(codes, [dict(zip(first, value, strict=True)) for value in values])
    if isinstance(first, tuple):
        return Column.zipped([_column(parts) for parts in zip(*batches, strict=True)])
    if isinstance(first, np.ndarray):
        return Column.of(np.concatenate(batches))
    return Column.of([value for batch in batches for value in batch])
