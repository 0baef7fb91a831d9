"""A model of an environment that has no table."""

from collections.abc import Callable
from typing import Any

from gymnasium import spaces

from apprentice.arrays import Seed
from apprentice.estimation.counts import pessimistic
from apprentice.gym.attributes import feature_function
from apprentice.gym.explorer import MAX_STEPS, Explorer
from apprentice.gym.old import as_env
from apprentice.gym.origin import described
from apprentice.gym.spaces import labels_of
from apprentice.gym.stepping import Env, Options, check_count, model_horizon
from apprentice.mdp.model import MDP
from apprentice.wording import parameter

MAX_STATES = 200_000
MAX_PAIRS = 20_000_000
TRIAL = 2_000
"""Steps after which float observations must have begun to repeat."""


def explore(
    env: Env,
    features: Any = None,
    *,
    discount: float,
    horizon: int | None = None,
    steps: int,
    seed: Seed = None,
    state: Callable[[Any], Any] | None = None,
    options: Options = None,
) -> MDP:
    """A model estimated from steps in the env, which go to the pairs tried least.

    A pair never tried is as bad as can be on every feature, and is marked in `mdp.untried`.

    Args:
        env: any env with finitely many actions.
        features: a function of a `Step`. By default the env's own, or else its reward.
        discount: from 0 to 1.
        horizon: the number of steps to plan for, if it is limited.
        steps: how many to take.
        seed: for the env and the choice of actions.
        state: maps an observation to one of finitely many states, which `features` then sees.
            Policies take raw observations all the same.
        options: passed to every `env.reset`.
    """
    env = as_env(env)
    check_count("steps", steps, MAX_STEPS)
    horizon = model_horizon(env, discount, horizon)
    if state is not None and not callable(state):
        raise TypeError(f"`state` must be a function of an observation, not {state!r}.")
    actions, function = labels_of(env.action_space, "action"), feature_function(env, features)
    explorer = Explorer(env, actions, seed, horizon=horizon, options=options, observe=state)
    seen, limit = explorer.counts.states, min(MAX_STATES, MAX_PAIRS // len(actions))
    floats = _has_floats(env.observation_space)
    for taken, step in enumerate(explorer.walk(steps), 1):
        if len(seen) > limit:
            raise ValueError(
                f"The env has more than the limit of {limit:,} states for exploring, such as "
                f"{step.next_state!r}. If they are endless, pass {parameter('state')}, a function "
                "that keeps only what matters of an observation."
            )
        if floats and taken == min(steps, TRIAL) and len(seen) > max(0.95 * taken, 50):
            raise ValueError(
                f"The env's states look continuous: {taken:,} steps met {len(seen):,}, such as "
                f"{step.next_state!r}. Pass {parameter('state')}, a function that puts an "
                "observation in one of a few bins."
            )
    space = env.observation_space
    if state is None and isinstance(space, spaces.Discrete) and space.n <= limit:
        seen.update((number, number) for number in labels_of(space, "state"))  # keep its numbering
    mdp = pessimistic(
        explorer.counts, function, actions, discount=discount, horizon=horizon, observe=state,
        masks=explorer.masks,
    )  # fmt: skip
    return described(mdp, env, features, options)


def _has_floats(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Tuple):
        return any(map(_has_floats, space.spaces))
    if isinstance(space, spaces.Dict):
        return any(map(_has_floats, space.values()))
    return space.dtype is not None and space.dtype.kind == "f"
