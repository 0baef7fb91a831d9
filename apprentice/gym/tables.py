"""The model that an environment's own table describes, whatever its wrappers do."""

import dataclasses
import inspect
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from scipy import sparse

from apprentice.arrays import Indices, Mask, Vector
from apprentice.gym.spaces import listed, member
from apprentice.gym.stepping import Env, check_env, own_horizon, time_limit
from apprentice.mdp.build import Outcome, from_arrays, from_outcomes
from apprentice.mdp.features import (
    FeatureFunction,
    Step,
    default_names,
    dense,
    reward_features,
)
from apprentice.mdp.labels import Labels
from apprentice.mdp.model import MDP
from apprentice.mdp.validation import check_size, check_timing

MAX_OUTCOMES = 5_000_000
"""The most outcomes that are read one at a time, from `P` or for a feature function."""


def read_table(env: Env, features: Any, discount: float, horizon: int | None, start: Any) -> MDP:
    check_env(env)
    check_timing(discount, horizon)
    base: Any = env.unwrapped
    if (own := own_horizon(env)) and horizon and horizon > own:
        raise ValueError(f"The env stops after {own} steps, so `horizon` cannot be {horizon}.")
    names = None
    if features is None:
        features, names = getattr(base, "features", None), getattr(base, "feature_names", None)
    if hasattr(base, "P") and not hasattr(base.P, "shape"):
        read = _from_lists
    elif hasattr(base, "transition_matrix"):
        read = _from_matrix
    else:
        raise ValueError(
            f"{type(base).__name__} has no table: neither `P`, as dicts or lists, nor "
            "`transition_matrix`. Estimate a model with explore(env, discount=..., steps=...)."
        )
    mdp = read(env, features, names, start, discount=discount, horizon=horizon or own)
    return dataclasses.replace(mdp, origin=origin(env))


def origin(env: Env) -> dict[str, Any]:
    """What it takes to make the env again and to draw its states, as JSON data."""
    base: Any = env.unwrapped
    found: dict[str, Any] = {"env": None, "kwargs": {}, "max_episode_steps": time_limit(env)}
    if base.spec is not None:
        found["env"] = base.spec.id
        for name, value in base.spec.kwargs.items():
            try:
                found["kwargs"][name] = json.loads(
                    json.dumps(value, allow_nan=False, default=_plain)
                )
            except (TypeError, ValueError):
                continue
    shape, moves = getattr(base, "grid_shape", None), getattr(base, "moves", None)
    if isinstance(base, FrozenLakeEnv):
        shape, moves = (base.nrow, base.ncol), ((0, -1), (1, 0), (0, 1), (-1, 0))
    elif isinstance(base, CliffWalkingEnv):
        shape, moves = base.shape, ((-1, 0), (0, 1), (1, 0), (0, -1))
    if shape is not None:
        found["grid_shape"] = np.asarray(shape).tolist()
        if np.ndim(moves) == 2:
            found["moves"] = np.asarray(moves).tolist()
    return found


def masks_bind(env: Env) -> bool:
    """Taxi's mask is only advice: its illegal moves are part of the task, and have a price."""
    return not isinstance(env.unwrapped, TaxiEnv)


def matrix_rewards(base: Any, state: Indices, action: Indices, next_state: Indices) -> Vector:
    """Entries of `reward_matrix`, whose axes are the first one, two or three of (s, a, s′)."""
    table = np.asarray(getattr(base, "reward_matrix", np.zeros(np.max(state) + 1)), dtype=float)
    rewards: Vector = table[(state, action, next_state)[: table.ndim]]
    return rewards


def _from_lists(env: Env, features: Any, names: Any, start: Any, **timing: Any) -> MDP:
    base: Any = env.unwrapped
    space, actions = base.observation_space, listed(base.action_space, "action")
    if isinstance(space, spaces.Discrete) or not isinstance(base.P, Mapping):
        states = listed(space, "state")
    else:  # A space can be far larger than its table.
        states = Labels([_member(space, state, "state") for state in base.P], "state")
    check_size(len(states), len(actions))
    state_number, action_number = _Numbers(states, space), _Numbers(actions, base.action_space)
    outcomes, allowed = [], np.zeros((len(states), len(actions)), dtype=bool)
    for s, row in state_number.entries(base.P, "P"):
        place = f"P[{states.show(s)}]"
        for a, entries in action_number.entries(row or {}, place):
            for entry in entries or ():
                try:
                    probability, successor, reward, terminated = entry
                    probability, t = float(probability), state_number[successor]
                except (TypeError, ValueError) as error:
                    raise ValueError(
                        f"{place}[{actions.show(a)}] holds {entry!r}, but must be a list of "
                        "(probability, next_state, reward, terminated)."
                    ) from error
                if t < 0 and probability and not terminated:
                    raise ValueError(
                        f"{place}[{actions.show(a)}] goes on, but {states.unknown(successor)} "
                        "Add that state to P, or end the episode there."
                    )
                there = states[t] if t >= 0 else _member(space, successor, "state")
                step = Step(states[s], actions[a], reward, there, bool(terminated))
                outcomes.append(Outcome(s, a, probability, t, step))
                allowed[s, a] = True
        _check_outcomes(len(outcomes))
    return from_outcomes(
        outcomes,
        _function(features, names, states, actions),
        _start(base, start, state_number),
        states=states,
        actions=actions,
        allowed=allowed & _mask(env, states, actions),
        **timing,
    )


def _from_matrix(env: Env, features: Any, names: Any, start: Any, **timing: Any) -> MDP:
    base: Any = env.unwrapped
    actions = listed(base.action_space, "action")
    if hasattr(base, "observation_matrix") and not isinstance(
        env.observation_space, spaces.Discrete
    ):
        states = Labels(list(base.observation_matrix), "state")
    else:
        states = listed(getattr(base, "state_space", base.observation_space), "state")
    size = len(states), len(actions)
    if (shape := np.shape(base.transition_matrix)) not in (
        (*size, size[0]),
        (size[0] * size[1], size[0]),
    ):
        raise ValueError(
            f"`transition_matrix` has shape {shape}, but the env has S = {size[0]} states and "
            f"A = {size[1]} actions. Its axes must be (S, A, S), or sparse (S·A, S)."
        )
    rewards = np.shape(getattr(base, "reward_matrix", None))
    if (rewards or features is None) and (
        not rewards or rewards != (*size, size[0])[: len(rewards)]
    ):
        raise ValueError(
            f"`reward_matrix` must have shape (S,), (S, A) or (S, A, S), with (S, A) = {size}, "
            f"not {rewards or 'be missing'}. Without one, pass `features`."
        )
    if features is None and len(rewards) < 3:
        features, names = np.asarray(base.reward_matrix)[..., None], ["reward"]
    by_outcome = features is None or callable(features)
    mdp = from_arrays(
        base.transition_matrix,
        np.zeros((size[0], 1)) if by_outcome else features,
        _start(base, start, _Numbers(states, env.observation_space)),
        allowed=_mask(env, states, actions),
        feature_names=None if by_outcome else names,
        **timing,
    )
    if not by_outcome:
        return dataclasses.replace(mdp, states=states, actions=actions)
    _check_outcomes(mdp.transitions.nnz)
    entries = mdp.transitions.tocoo()
    state, action = np.divmod(entries.row, size[1])
    paid = matrix_rewards(base, state, action, entries.col)
    columns = (column.tolist() for column in (state, action, entries.data, entries.col, paid))
    return from_outcomes(
        (
            Outcome(s, a, p, t, Step(states[s], actions[a], r, states[t], False))
            for s, a, p, t, r in zip(*columns, strict=True)
        ),
        _function(features, names, states, actions),
        mdp.start,
        states=states,
        actions=actions,
        allowed=mdp.allowed & (mdp.ending == 0).reshape(size),
        **timing,
    )


class _Numbers:
    """The number of each state or action, or −1, by a table's spelling of it."""

    def __init__(self, labels: Labels, space: spaces.Space[Any]) -> None:
        self.labels, self.space = labels, space

    def __getitem__(self, spelling: Any) -> int:
        if isinstance(self.space, spaces.Discrete):
            return self.labels.find(spelling)
        return self.labels.find(_member(self.space, spelling, self.labels.kind))

    def entries(self, table: Any, place: str) -> Iterator[tuple[int, Any]]:
        """A dict is keyed by the env's own values, and a list is in the order of the space."""
        if not isinstance(table, Mapping):
            if len(table) > len(self.labels):
                raise ValueError(
                    f"{place} lists {len(table)} {self.labels.kind}s, but {self.space} has "
                    f"{len(self.labels)}. Give one entry for each, in order."
                )
            yield from enumerate(table)
            return
        for spelling, entry in table.items():
            if (number := self[spelling]) < 0:
                raise ValueError(
                    f"{place} has the key {spelling!r}, but {self.labels.unknown(spelling)} "
                    f"Key it by the values of {self.space}."
                )
            yield number, entry


def _member(space: spaces.Space[Any], spelling: Any, kind: str) -> Any:
    try:
        return member(space, spelling)
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise ValueError(
            f"{spelling!r} is no {kind} of {space}. Write each {kind} as the env's own value, "
            "with a tuple in place of an array or a dict."
        ) from error


def _start(base: Any, start: Any, number: _Numbers) -> Any:
    """A distribution from a vector, a {state: probability} dict, or one state."""
    for name in ("initial_state_distrib", "initial_state_dist", "isd"):
        start = getattr(base, name, None) if start is None else start
    if start is None:
        raise ValueError(
            f"{type(base).__name__} does not say where episodes start: it has no "
            "`initial_state_distrib`. Pass start=, as one state, a {state: probability} dict, "
            "or a probability for each state."
        )
    states = number.labels
    if isinstance(start, list | np.ndarray) and np.shape(start) == (len(states),):
        return start
    one = not isinstance(start, Mapping) or set(start) == set(getattr(number.space, "spaces", ()))
    chances: Iterable[tuple[Any, float]] = [(start, 1)] if one else start.items()
    vector = np.zeros(len(states))
    for state, chance in chances:
        if (s := number[state]) < 0:
            raise ValueError(
                f"Cannot start there: {states.unknown(state)} Give one state, a "
                f"{{state: probability}} dict, or {len(states):,} probabilities."
            )
        vector[s] += chance
    return vector


def _mask(env: Env, states: Labels, actions: Labels) -> Mask:
    """From the env's `action_mask`: an (S, A) array, or a function of the state."""
    mask: Any = getattr(env.unwrapped, "action_mask", None) if masks_bind(env) else None
    if callable(mask) and inspect.signature(mask).parameters:
        return np.array([mask(state) for state in states], dtype=bool)
    if np.ndim(mask) == 2:
        return np.asarray(mask, dtype=bool)
    return np.ones((len(states), len(actions)), dtype=bool)


def _function(features: Any, names: Any, states: Labels, actions: Labels) -> FeatureFunction:
    """The features as a function of a step, where they are (S, n), (S, A, n), or the reward."""
    if features is None or callable(features):
        function: FeatureFunction = features or reward_features
        return function
    table = np.asarray(dense(features) if sparse.issparse(features) else features)
    if table.shape[:-1] not in ((len(states),), (len(states), len(actions))):
        raise ValueError(
            "`features` must be a function of a step, or an (S, n) or (S, A, n) array with "
            f"(S, A) = ({len(states)}, {len(actions)}), but has shape {table.shape}."
        )
    names = default_names(table.shape[-1]) if names is None else names

    def look_up(step: Step) -> dict[str, float]:
        place = states.index(step.state), actions.index(step.action)
        return dict(zip(names, table[place[: table.ndim - 1]], strict=True))

    return look_up


def _check_outcomes(count: int) -> None:
    if count > MAX_OUTCOMES:
        raise ValueError(
            f"The table has more outcomes than the limit of {MAX_OUTCOMES:,} for reading them one "
            "at a time. Give the env a sparse `transition_matrix`, and the features as an array."
        )


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(value)
