"""A record of the environment that a model came from."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

from apprentice.gym.stepping import Env, Options, time_limit
from apprentice.mdp.model import MDP


def described(mdp: MDP, env: Env, features: Any, options: Options = None) -> MDP:
    """The model, with what the env says of itself. `options` are those given to `reset`."""
    found = {**mdp.origin, **origin(env)}
    if options is not None:
        found["options"], found["unsaved_options"] = _as_json(options)
    return dataclasses.replace(mdp, origin=found)


def origin(env: Env) -> dict[str, Any]:
    """What it takes to make the env again and to draw its states, as JSON data."""
    base: Any = env.unwrapped
    found: dict[str, Any] = {"env": None, "kwargs": {}, "max_episode_steps": time_limit(env)}
    if base.spec is not None:
        found["env"] = base.spec.id
        found["kwargs"], unsaved = _as_json(base.spec.kwargs)
        if unsaved:
            found["unsaved_kwargs"] = unsaved
    shape, moves = getattr(base, "grid_shape", None), getattr(base, "moves", None)
    if isinstance(base, FrozenLakeEnv):
        shape, moves = (base.nrow, base.ncol), ((0, -1), (1, 0), (0, 1), (-1, 0))
    elif isinstance(base, CliffWalkingEnv):
        shape, moves = base.shape, ((-1, 0), (0, 1), (1, 0), (0, -1))
    if shape is not None:
        found["grid_shape"] = np.asarray(shape).tolist()
        if isinstance(moves, tuple | list | np.ndarray):
            found["moves"] = np.asarray(moves).tolist()
    return found


def _as_json(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The arguments that JSON can hold, and the names of the others."""
    saved, unsaved = {}, []
    for name, value in arguments.items():
        try:
            saved[name] = json.loads(json.dumps(value, allow_nan=False, default=_plain))
        except (TypeError, ValueError):
            unsaved.append(name)
    return saved, unsaved


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(value)
