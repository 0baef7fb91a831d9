"""A base class that turns one function of (state, action) into an environment with a table."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from apprentice.gym.spaces import is_run, space_of
from apprentice.gym.tables import MAX_OUTCOMES
from apprentice.labels import Labels
from apprentice.mdp.validation import SUM_TOL

Entry = tuple[float, Any, Any, bool]

BYTES_PER_STATE = 2_000
"""With `max_states`, a budget that stops states which grow, such as a whole history."""


class TabularEnv(gym.Env[Any, Any], ABC):
    """Set `actions` and `start`, and write `outcomes`. The rest follows.

    States are any hashable values but None, and are the observations. A method `features(step)`,
    if there is one, is the default for `from_gym`. The table `P` is built when first needed.
    """

    actions: Sequence[Any]
    start: Any
    """One state, or a {state: probability} dict."""
    max_states = 200_000
    state: Any = None

    @abstractmethod
    def outcomes(self, state: Any, action: Any) -> Iterable[Entry] | None:
        """Each (probability, next_state, reward, terminated). None at all forbids the action."""

    def action_mask(self, state: Any) -> NDArray[np.int8]:
        """1 for each of `actions` that is allowed in `state`, as in `info["action_mask"]`."""
        return np.array([action in self.P[state] for action in self._actions], dtype=np.int8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        states, cumulative = self._starts
        self.state = states[self._draw(cumulative)]
        return self.state, {"action_mask": self.action_mask(self.state)}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self.state is None:
            raise gym.error.ResetNeeded("Call env.reset() before env.step().")
        action = self._actions[self._actions.index(action)]
        if (entries := self.P[self.state].get(action)) is None:
            # Gymnasium's own tools sample actions with no mask, so this cannot be an error.
            message = f"Action {action!r} is forbidden in state {self.state!r}, and does nothing."
            warnings.warn(message, stacklevel=2)
            entries = [(1.0, self.state, 0.0, False)]
        _, self.state, reward, terminated = entries[self._draw(np.cumsum([e[0] for e in entries]))]
        return self.state, reward, terminated, False, {"action_mask": self.action_mask(self.state)}

    @cached_property
    def P(self) -> dict[Hashable, dict[Hashable, list[Entry]]]:
        """The outcomes of each allowed action, in each state that can be reached."""
        queue = list(self._starts[0])
        table: dict[Hashable, dict[Hashable, list[Entry]]] = {state: {} for state in queue}
        queued, size, count = set(queue), 0, 0
        for state in queue:
            for action in self._actions:
                for entry in self._entries(state, action):
                    table[state].setdefault(action, []).append(entry)
                    _, successor, _, terminated = entry
                    table.setdefault(successor, {})
                    size = size + sys.getsizeof(successor) * (successor not in queued)
                    count = count + 1
                    if not terminated and successor not in queued:
                        queued.add(successor)
                        queue.append(successor)
            self._check_size(len(table), size, count)
        return table

    @cached_property
    def initial_state_distrib(self) -> Mapping[Hashable, float]:
        start = self._setting("start")
        chances = dict(start) if isinstance(start, Mapping) else {_checked(start, "`start`"): 1.0}
        _check_distribution(list(chances.values()), "`start`")
        return {state: chance for state, chance in chances.items() if chance}

    @cached_property
    def observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        return space_of(list(self.P))

    @cached_property
    def action_space(self) -> gym.Space[Any]:  # type: ignore[override]
        return space_of(list(self._actions))

    @cached_property
    def _actions(self) -> Labels:
        actions = [_checked(action, "`actions`") for action in self._setting("actions")]
        if not actions:
            raise ValueError(f"{type(self).__name__}.actions is empty. List at least one action.")
        # Numbered actions take the order of their Discrete space, as masks must.
        return Labels(sorted(actions) if is_run(actions) else actions, "action")

    @cached_property
    def _starts(self) -> tuple[list[Hashable], NDArray[np.float64]]:
        chances = self.initial_state_distrib
        return list(chances), np.cumsum(list(chances.values()))

    def _setting(self, name: str) -> Any:
        if not hasattr(self, name):
            raise ValueError(f"{type(self).__name__} has no `{name}`. Set it on the class or self.")
        return getattr(self, name)

    def _entries(self, state: Hashable, action: Hashable) -> list[Entry]:
        entries: list[Entry] = []
        try:
            for probability, successor, reward, terminated in self.outcomes(state, action) or ():
                if probability:
                    _checked(successor, "The next state")
                    entries.append((probability, successor, reward, bool(terminated)))
                if len(entries) > self.max_states:
                    raise ValueError(f"It has over {self.max_states:,} outcomes.")
            if entries:
                _check_distribution([entry[0] for entry in entries], "It")
        except Exception as error:
            raise ValueError(
                f"{type(self).__name__}.outcomes({state!r}, {action!r}) must yield tuples of "
                f"(probability, next_state, reward, terminated). {type(error).__name__}: {error}"
            ) from error
        return entries

    def _check_size(self, states: int, size: int, outcomes: int) -> None:
        budget = self.max_states * BYTES_PER_STATE
        if states > self.max_states or size > budget or outcomes > MAX_OUTCOMES:
            raise ValueError(
                f"{type(self).__name__} is too large, or has endless states: it has passed the "
                f"limit of {self.max_states:,} states, {budget // 10**6:,} MB of them, or "
                f"{MAX_OUTCOMES:,} outcomes. Cap any count or history in the state; if the states "
                "really are finite, raise `max_states` on the class."
            )

    def _draw(self, cumulative: NDArray[np.float64]) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], side="right"))


def _checked(value: Any, what: str) -> Any:
    if value is None or not isinstance(value, Hashable):
        raise ValueError(f"{what} holds {value!r}. Use a hashable value but None, such as a tuple.")
    return value


def _check_distribution(chances: list[float], what: str) -> None:
    if not (abs(sum(chances) - 1) <= SUM_TOL and min(chances) >= 0):
        raise ValueError(
            f"{what} has probabilities {chances[:8]}, with sum {sum(chances):.6g}. "
            "They must be at least 0, and sum to 1."
        )
