"""The model of an environment that has a table."""

from typing import Any

from apprentice.gym.old import as_env
from apprentice.gym.starts import check_start
from apprentice.gym.stepping import Env
from apprentice.gym.tables import table_model
from apprentice.gym.wrappers import check_wrappers
from apprentice.mdp.model import MDP
from apprentice.wording import parameter


def from_gym(
    env: Env,
    features: Any = None,
    *,
    discount: float,
    horizon: int | None = None,
    start: Any = None,
) -> MDP:
    """The model of an env with a table: `P`, or seals-style arrays.

    A wrapper or a `reset` that makes the table false raises ValueError. They are tried on a copy,
    so the env itself is never stepped.

    Args:
        env: a Gymnasium env, or one written for the old `gym`.
        features: a function of a `Step`, or an (S, n) or (S, A, n) array. By default, the env's
            own `features`, or else its reward.
        discount: from 0 to 1.
        horizon: the number of steps, if it is limited.
        start: in place of the env's own: one state, a {state: probability} dict, or a probability
            for each state.
    """
    env = as_env(env)
    base: Any = env.unwrapped
    if getattr(base, "fickle_passenger", False) and getattr(base, "fickle_probability", 1):
        raise ValueError(
            "Taxi's table leaves out the fickle passenger, who changes destination on the way. "
            f"Make the env with {parameter('fickle_passenger', False)}, or estimate it with "
            f"{parameter('explore')}."
        )
    mdp = table_model(env, features, discount, horizon, start)
    check_wrappers(env, mdp, own_start=start is None)
    if start is None:
        check_start(env, mdp)
    return mdp
