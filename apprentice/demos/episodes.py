"""Demonstrations: episodes of any lengths, stored end to end in arrays."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from apprentice.arrays import Indices, Matrix
from apprentice.labels import key
from apprentice.mdp.features import Step
from apprentice.tables import EMPTY

UNKNOWN = EMPTY


@dataclass(frozen=True, eq=False, repr=False)
class Demonstrations:
    """Episodes, independent of any model. `demos[i]` lists one's steps; a slice picks several."""

    offsets: Indices
    """Episode i is steps offsets[i] to offsets[i + 1]. None is empty."""
    state: Indices
    """For each step, a position in `states`."""
    action: Indices
    """For each step, a position in `actions`."""
    next_state: Indices
    """For each step, a position in `states`, or UNKNOWN."""
    reward: Matrix
    """(steps, k) for a reward of k numbers. It is NaN where unknown."""
    terminated: Indices
    """For each step 1, 0 or UNKNOWN. An episode whose last step has 0 was cut."""
    states: Sequence[Any]
    actions: Sequence[Any]
    names: Sequence[Any]
    """What the source calls each episode."""
    source: str = "the demonstrations"
    rows: Indices | None = None
    """Each step's row in the source, where it has rows."""

    @classmethod
    def from_steps(cls, episodes: Iterable[Iterable[Sequence[Any]]]) -> "Demonstrations":
        """From (state, action) pairs, or from whole steps with None for what is unknown."""
        states, actions = _Codes(), _Codes()
        offsets, codes, rewards = [0], [], []
        width = None
        for number, episode in enumerate(episodes):
            if not isinstance(episode, Iterable) or isinstance(episode, str | Mapping):
                raise TypeError(
                    f"Episode {number} is a {type(episode).__name__}, but must be a list of steps. "
                    "If these are the rows of a table, pass them as a DataFrame."
                )
            for time, step in enumerate(episode):
                try:
                    state, action, reward, next_state, flag = _checked(step)
                    here = states.code(state)
                    there = UNKNOWN if next_state is None else states.code(next_state)
                    codes.append((here, actions.code(action), there, flag))
                    width = width or len(reward)
                    if reward and len(reward) != width:
                        raise ValueError(f"its reward has {len(reward)} numbers, not {width}.")
                except (ValueError, TypeError) as error:
                    place = f"{cls.source}, step {time} (episode {number})"
                    raise ValueError(f"{place}: {error}") from None
                rewards.append(reward)
            if len(codes) == offsets[-1]:
                raise ValueError(f"Episode {number} has no steps. Leave it out.")
            offsets.append(len(codes))
        unknown = (np.nan,) * (width or 1)
        table = np.array([reward or unknown for reward in rewards]).reshape(-1, len(unknown))
        state, action, next_state, flags = np.array(codes, dtype=np.int64).reshape(-1, 4).T.copy()
        return cls(
            np.array(offsets), state, action, next_state, table, flags,
            states.values, actions.values, range(len(offsets) - 1),
        )  # fmt: skip

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        cut = np.count_nonzero(self.terminated[self.offsets[1:] - 1] == 0)
        return f"Demonstrations({len(self):,} episodes, {len(self.state):,} steps, {cut:,} cut)"

    def __iter__(self) -> Iterator[list[Step]]:
        return (self[episode] for episode in range(len(self)))

    @overload
    def __getitem__(self, which: int) -> list[Step]: ...
    @overload
    def __getitem__(self, which: slice) -> "Demonstrations": ...
    def __getitem__(self, which: int | slice) -> "list[Step] | Demonstrations":
        if not isinstance(which, slice):
            if not -len(self) <= which < len(self):
                raise IndexError(f"There is no episode {which}: there are {len(self):,}.")
            episode = which % len(self)
            return [self.step(i) for i in range(self.offsets[episode], self.offsets[episode + 1])]
        episodes = np.arange(len(self))[which]
        return self._take(
            self.offsets[episodes], np.diff(self.offsets)[episodes], self.names[which]
        )

    def _take(self, starts: Indices, lengths: Indices, names: Sequence[Any]) -> "Demonstrations":
        """The episodes made of these runs of steps."""
        steps = ranges(starts, lengths)
        return replace(
            self,
            offsets=np.append(0, lengths.cumsum()),
            state=self.state[steps],
            action=self.action[steps],
            next_state=self.next_state[steps],
            reward=self.reward[steps],
            terminated=self.terminated[steps],
            names=names,
            rows=None if self.rows is None else self.rows[steps],
        )

    def first(self, steps: int) -> "Demonstrations":
        """Each episode's first `steps` steps."""
        return self._take(self.offsets[:-1], np.minimum(np.diff(self.offsets), steps), self.names)

    def step(self, i: int) -> Step:
        """Step i of all the episodes' steps, with None for what is unknown."""
        reward: Any = self.reward[i].copy() if self.reward.shape[1] > 1 else self.reward.item(i, 0)
        flag: Any = None if self.terminated[i] == UNKNOWN else bool(self.terminated[i])
        return Step(
            self.states[self.state[i]],
            self.actions[self.action[i]],
            None if np.isnan(reward).any() else reward,
            None if self.next_state[i] == UNKNOWN else self.states[self.next_state[i]],
            flag,
        )

    def place(self, step: int | np.integer) -> str:
        """Where a step stands, for a message: "demos.csv, row 41 (episode 3)"."""
        episode = int(self.offsets.searchsorted(step, side="right")) - 1
        where = f"step {step - self.offsets[episode]}"
        if self.rows is not None:
            where = f"row {self.rows[step]}"
        return f"{self.source}, {where} (episode {key(self.names[episode])!r})"


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The ranges [start, start + length), end to end."""
    ends = lengths.cumsum()
    found: Indices = np.repeat(starts - (ends - lengths), lengths) + np.arange(lengths.sum())
    return found


def _checked(step: Any) -> tuple[Any, Any, tuple[float, ...], Any, int]:
    """A step's five parts, with an empty tuple for an unknown reward."""
    if not isinstance(step, tuple | list | np.ndarray) or len(step) not in (2, 5):
        raise ValueError(
            f"{step!r:.80} is neither (state, action) nor "
            "(state, action, reward, next_state, terminated)."
        )
    state, action, reward, next_state, flag = (*step, None, None, None)[:5]
    if state is None or action is None:
        raise ValueError("its state or action is None. Give both.")
    if flag is not None and (getattr(flag, "ndim", 0) > 0 or flag not in (0, 1)):
        raise ValueError(f"`terminated` is {flag!r:.80}, but must be True, False or None.")
    if isinstance(reward, int | float):
        paid: tuple[float, ...] = (float(reward),)
    else:
        paid = () if reward is None else tuple(np.asarray(reward, dtype=float).ravel().tolist())
    return state, action, paid, next_state, UNKNOWN if flag is None else int(flag)


class _Codes:
    """Numbers values in the order first seen."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.codes: dict[Hashable, int] = {}

    def code(self, value: Any) -> int:
        code = self.codes.setdefault(key(value), len(self.values))
        if code == len(self.values):
            # An environment may go on to change its observation in place.
            mutable = isinstance(value, np.ndarray | list | dict | set)
            self.values.append(copy.deepcopy(value) if mutable else value)
        return code
