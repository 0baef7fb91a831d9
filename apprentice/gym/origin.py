"""A record of the environment that a model came from."""

import json
from typing import Any

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

from apprentice.gym.stepping import Env, time_limit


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
                found.setdefault("unsaved_kwargs", []).append(name)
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


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(value)
