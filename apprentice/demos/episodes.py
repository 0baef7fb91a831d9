"""Demonstrations: episodes of any lengths, stored end to end in arrays."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from apprentice.arrays import Indices, Matrix
from apprentice.mdp.features import Step
from apprentice.mdp.labels import key

UNKNOWN = -1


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
    def from_steps(cls, episodes: Iterable[Iterable[Step]]) -> "Demonstrations":
        """From steps whose reward, next state and flag may each be None, for unknown."""
        states, actions = _Codes(), _Codes()
        offsets, codes, rewards = [0], [], []
        for episode in episodes:
            for state, action, reward, next_state, terminated in episode:
                rewards.append(reward)
                here, choice = states.code(state), actions.code(action)
                there = UNKNOWN if next_state is None else states.code(next_state)
                codes.append((here, choice, there, UNKNOWN if terminated is None else terminated))
            if len(codes) == offsets[-1]:
                raise ValueError(f"Episode {len(offsets) - 1} has no steps. Leave it out.")
            offsets.append(len(codes))
        known = [i for i, reward in enumerate(rewards) if reward is not None]
        table = np.full((len(codes), np.size(rewards[known[0]]) if known else 1), np.nan)
        table[known] = np.reshape([rewards[i] for i in known], (len(known), table.shape[1]))
        state, action, next_state, terminated = np.array(codes, dtype=np.int64).reshape(-1, 4).T
        return cls(
            np.array(offsets), state, action, next_state, table, terminated,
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
            episode = range(len(self))[which]
            return [self.step(i) for i in range(self.offsets[episode], self.offsets[episode + 1])]
        episodes = np.arange(len(self))[which]
        lengths = np.diff(self.offsets)[episodes]
        steps = ranges(self.offsets[episodes], lengths)
        return replace(
            self,
            offsets=np.append(0, lengths.cumsum()),
            state=self.state[steps],
            action=self.action[steps],
            next_state=self.next_state[steps],
            reward=self.reward[steps],
            terminated=self.terminated[steps],
            names=self.names[which],
            rows=None if self.rows is None else self.rows[steps],
        )

    def step(self, i: int) -> Step:
        """Step i of all the episodes' steps, with None for what is unknown."""
        reward: Any = self.reward[i] if self.reward.shape[1] > 1 else float(self.reward[i, 0])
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


class _Codes:
    """Numbers values in the order first seen."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.codes: dict[Hashable, int] = {}

    def code(self, value: Any) -> int:
        code = self.codes.setdefault(key(value), len(self.values))
        if code == len(self.values):
            self.values.append(value)
        return code
