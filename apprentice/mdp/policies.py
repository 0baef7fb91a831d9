"""Policies: they take an environment's own observations and return its own actions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from apprentice.arrays import Indices, Seed, Vector
from apprentice.labels import Labels

if TYPE_CHECKING:
    import pandas as pd

NEGLIGIBLE = 1e-12
"""An action less likely than this has no row in a policy's table."""
MAX_ROWS = 20_000_000


class Policy(ABC):
    """Call `reset` at the start of each episode, then `policy(observation)` at each step."""

    def __init__(self, states: Labels, actions: Labels, horizon: int | None) -> None:
        self.states, self.actions, self.horizon = states, actions, horizon
        self._time = 0

    @cached_property
    def _rng(self) -> np.random.Generator:
        """Made on first use, since most policies are a solver's, and never act."""
        return np.random.default_rng()

    def reset(self, seed: Seed = None) -> None:
        """Begin an episode. As in Gymnasium, seed only the first."""
        self._time = 0
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def __call__(self, observation: Any) -> Any:
        state = self.states.index(observation)
        if self._time == self.horizon:
            raise ValueError(
                f"The policy has used up its horizon of {self.horizon} steps. "
                "Call policy.reset() at the start of each episode."
            )
        action = self._choose((state,) if self.horizon is None else (self._time, state), self._rng)
        self._time += 1
        return self.actions[action]

    def __repr__(self) -> str:
        horizon = "" if self.horizon is None else f", horizon {self.horizon}"
        size = f"{len(self.states):,} states, {len(self.actions):,} actions"
        return f"{type(self).__name__}({size}{horizon})"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each `state`, with its `action`, in the environment's own values.

        A randomised policy has a row for each action that it may take, with its `probability`. One
        that depends on the step has `time`. A mixture has each `member`'s rows, with its `weight`.
        """
        import pandas as pd

        columns = self._columns()
        for name, labels in (("state", self.states), ("action", self.actions)):
            columns[name] = np.fromiter(labels, object, len(labels))[columns[name]]
        return pd.DataFrame(columns).infer_objects()

    @abstractmethod
    def _columns(self) -> dict[str, Any]:
        """The table, with states and actions by their numbers."""

    @abstractmethod
    def _choose(self, place: tuple[int, ...], rng: np.random.Generator) -> int:
        """The action's number at (state,) or at (time, state)."""


class Deterministic(Policy):
    """`choices` holds an action's number for each state: (S,), or (H, S) with a horizon."""

    def __init__(self, choices: Indices, states: Labels, actions: Labels) -> None:
        super().__init__(states, actions, len(choices) if choices.ndim == 2 else None)
        self.choices: Indices = choices.astype(np.min_scalar_type(len(actions)))

    @property
    def probabilities(self) -> NDArray[np.float64]:
        return np.equal.outer(self.choices, np.arange(len(self.actions))).astype(np.float64)

    def _columns(self) -> dict[str, Any]:
        places = _places(np.ones(self.choices.shape, dtype=bool), ("time", "state"))
        return {**places, "action": self.choices.ravel().astype(np.int64)}

    def _choose(self, place: tuple[int, ...], rng: np.random.Generator) -> int:
        return int(self.choices[place])


class Randomised(Policy):
    """`probabilities` is (S, A), or (H, S, A) with a horizon. It draws an action at each step."""

    def __init__(self, probabilities: NDArray[np.float64], states: Labels, actions: Labels) -> None:
        super().__init__(states, actions, len(probabilities) if probabilities.ndim == 3 else None)
        self.probabilities = probabilities

    def _columns(self) -> dict[str, Any]:
        taken = self.probabilities > NEGLIGIBLE
        places = _places(taken, ("time", "state", "action"))
        return {**places, "probability": self.probabilities[taken]}

    def _choose(self, place: tuple[int, ...], rng: np.random.Generator) -> int:
        return _draw(self.probabilities[place], rng)


Member = Deterministic | Randomised


class Mixture(Policy):
    """Follows `members[i]` for a whole episode, with probability `weights[i]`."""

    def __init__(self, members: Sequence[Member], weights: Vector) -> None:
        super().__init__(members[0].states, members[0].actions, members[0].horizon)
        self.members, self.weights = tuple(members), weights
        self._member = members[0] if len(members) == 1 else None

    @classmethod
    def of(cls, policies: Sequence[Deterministic], weights: Vector) -> "Mixture":
        """The mixture with equal policies merged and unused ones dropped, the likeliest first."""
        merged: dict[bytes, tuple[Deterministic, float]] = {}
        for policy, weight in zip(policies, weights, strict=True):
            if weight > 0:
                table = policy.choices.tobytes()
                merged[table] = policy, weight + merged.get(table, (policy, 0.0))[1]
        members, shares = zip(*sorted(merged.values(), key=lambda pair: -pair[1]), strict=True)
        return cls(members, np.array(shares) / sum(shares))

    def reset(self, seed: Seed = None) -> None:
        super().reset(seed)
        self._member = self.members[_draw(self.weights, self._rng)]

    def __repr__(self) -> str:
        return f"Mixture({len(self.members):,} of {self.members[0]!r})"

    def _columns(self) -> dict[str, Any]:
        _check_rows(len(self.members) * (self.horizon or 1) * len(self.states))
        tables = [member._columns() for member in self.members]
        member = np.repeat(np.arange(len(tables)), [len(table["state"]) for table in tables])
        joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        return {"member": member, "weight": self.weights[member], **joined}

    def _choose(self, place: tuple[int, ...], rng: np.random.Generator) -> int:
        if self._member is None:
            raise ValueError(
                "A mixed policy draws one member for each episode. Call policy.reset() at the "
                "start of every episode, or use result.stationary, which needs no reset."
            )
        return self._member._choose(place, rng)


def _places(listed: NDArray[np.bool_], axes: tuple[str, ...]) -> dict[str, Any]:
    """The coordinates of the listed entries. The first of the `axes` may be absent."""
    _check_rows(int(listed.sum()))
    return dict(zip(axes[-listed.ndim :], listed.nonzero(), strict=True))


def _check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(
            f"The policy's table would have {rows:,} rows, past the limit of {MAX_ROWS:,}. "
            "Use result.stationary in place of a mixture, or keep the policy with result.save."
        )


def _draw(probabilities: Vector, rng: np.random.Generator) -> int:
    """Inverse-CDF sampling, several times quicker than `rng.choice` on a short vector."""
    cumulative = probabilities.cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))
