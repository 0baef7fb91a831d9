"""The model of an environment that has a table."""

from typing import Any

from apprentice.gym.stepping import Env
from apprentice.gym.tables import read_table
from apprentice.mdp.model import MDP


def from_gym(
    env: Env,
    features: Any = None,
    *,
    discount: float,
    horizon: int | None = None,
    start: Any = None,
) -> MDP:
    """The model of an env with a table: `P`, or seals-style arrays."""
    return read_table(env, features, discount, horizon, start)
