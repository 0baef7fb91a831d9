"""Running a policy in the real environment."""

import copy
import itertools
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np

from apprentice.arrays import Seed
from apprentice.demos.episodes import Demonstrations
from apprentice.gym.old import as_env
from apprentice.gym.spaces import labels_of
from apprentice.mdp.features import Step
from apprentice.mdp.forms import PolicyLike, as_function, table_policy
from apprentice.mdp.policies import Policy
from apprentice.mdp.validation import check_timing
from apprentice.wording import parameter

Env = gym.Env[Any, Any]
Options = Mapping[str, Any] | None

DEFAULT_MAX_STEPS = 1_000
"""Where an episode is cut if nothing else limits it."""
MAX_RECORDED_STEPS = 50_000_000


def rollout(
    env: Env,
    policy: PolicyLike,
    *,
    episodes: int,
    seed: Seed = None,
    max_steps: int | None = None,
    options: Options = None,
) -> Demonstrations:
    """Record a policy in the real env. Ctrl-C returns the finished episodes, with a warning.

    Args:
        env: a Gymnasium env, or one written for the old `gym`.
        policy: in any form that `as_policy` takes. A function may be random.
        episodes: how many to record.
        seed: for the env, and for one of our policies.
        max_steps: an episode is cut here, at the env's time limit or at the policy's horizon,
            whichever comes first. With none of them, it is cut after 1,000 steps.
        options: passed to every `env.reset`.
    """
    check_count("episodes", episodes, MAX_RECORDED_STEPS)
    running = run_episodes(env, policy, seed=seed, max_steps=max_steps, options=options)
    finished: list[list[Step]] = []
    try:
        collect(itertools.islice(running, episodes), finished)
    except KeyboardInterrupt:
        if not finished:
            raise
        warnings.warn(
            f"Interrupted, so the recording has only {len(finished):,} of {episodes:,} episodes.",
            RuntimeWarning,
            stacklevel=2,
        )
    return Demonstrations.from_steps(finished)


def collect(episodes: Iterable[Iterator[Step]], finished: list[list[Step]]) -> None:
    """Add each episode to `finished` as it ends, so that the caller has it whatever follows."""
    room = MAX_RECORDED_STEPS
    for episode in episodes:
        steps = list(itertools.islice(episode, room + 1))
        room -= len(steps)
        if room < 0:
            raise ValueError(
                f"The recording has passed the limit of {MAX_RECORDED_STEPS:,} steps. "
                f"Ask for fewer {parameter('episodes')}, or set {parameter('max_steps')}."
            )
        finished.append(steps)


def run_episodes(
    env: Env,
    policy: PolicyLike,
    *,
    seed: Seed = None,
    max_steps: int | None = None,
    options: Options = None,
    watch: Callable[[Any, dict[str, Any]], object] = lambda observation, info: None,
) -> Iterator[Iterator[Step]]:
    """As many episodes as the caller takes. Each runs as it is read, and may be left unfinished.

    `watch` is called after every reset and step, so it can grab `env.render()`.
    """
    env = as_env(env)
    if not isinstance(options, Mapping | None):
        raise TypeError(f"{parameter('options')} must be a dict for env.reset, not {options!r}.")
    act = as_function(policy) or _on_spaces(env, policy)
    space = getattr(env, "action_space", None)
    if isinstance(act, Policy) and isinstance(space, gym.spaces.Discrete):
        for action in act.actions:
            if action not in space:
                raise ValueError(
                    f"The policy has the action {action!r}, which is not in the env's {space}. "
                    "Was it learned in another environment?"
                )
    if max_steps is not None:
        check_count("max_steps", max_steps, sys.maxsize)
    horizon = own_horizon(env)
    limits = max_steps, time_limit(env), horizon, getattr(act, "horizon", None)
    length = min((limit for limit in limits if limit), default=DEFAULT_MAX_STEPS)

    def episode(state: Any) -> Iterator[Step]:
        for time in range(1, length + 1):
            action = act(frozen(state))
            if isinstance(action, np.ndarray) and not action.ndim:  # as trained models return
                action = action.item()
            observation, reward, terminated, truncated, info = env.step(frozen(action))
            watch(observation, info)
            next_state, ended = frozen(observation), bool(terminated) and time != horizon
            yield Step(state, frozen(action), frozen(reward), next_state, ended)
            if terminated or truncated:
                return
            state = next_state

    # The env makes default_rng(seed) too, so the policy draws from a child stream.
    rng = np.random.default_rng(seed)
    policy_seed: Seed = None if seed is None else rng.spawn(1)[0]
    env_seed = int(rng.integers(2**63)) if isinstance(seed, np.random.Generator) else seed
    while True:
        # Not every env's `reset` takes options, and some use them up.
        keywords = {} if options is None else {"options": copy.deepcopy(dict(options))}
        observation, info = env.reset(seed=None if env_seed is None else int(env_seed), **keywords)
        if isinstance(act, Policy):
            act.reset(policy_seed)
        env_seed = policy_seed = None
        watch(observation, info)
        yield episode(frozen(observation))


def _on_spaces(env: Env, table: Any) -> Policy:
    """A table as a policy, where the env's observations are its rows' numbers."""
    space = getattr(env, "observation_space", None)
    if not isinstance(space, gym.spaces.Discrete):
        raise TypeError(
            "`policy` must be a function from observation to action, since the env does not "
            "number its observations. For a table, pass ap.as_policy(mdp, table)."
        )
    horizon = len(table) if np.ndim(table) == 3 else None
    return table_policy(
        table, labels_of(space, "state"), labels_of(env.action_space, "action"), horizon
    )


def layers(env: Env) -> list[Env]:
    """The env's wrappers from the outside in, and then the env itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def time_limit(env: Env) -> int | None:
    limited = (layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit))
    return min((int(layer._max_episode_steps) for layer in limited), default=None)


def own_horizon(env: Env) -> int | None:
    """The horizon of a seals-style env, which reports it as `terminated`."""
    horizon = getattr(env.unwrapped, "horizon", None)
    if horizon is None or not hasattr(env.unwrapped, "transition_matrix") or horizon == np.inf:
        return None
    return int(horizon)


def model_horizon(env: Env, discount: float, horizon: int | None) -> int | None:
    """The horizon asked for, or else the env's own."""
    check_timing(discount, horizon)
    if (own := own_horizon(env)) and horizon and horizon > own:
        raise ValueError(
            f"The env stops after {own} steps, so {parameter('horizon')} cannot be {horizon}."
        )
    return horizon or own


def check_count(name: str, count: object, limit: int) -> None:
    if not isinstance(count, Integral):
        raise TypeError(f"{parameter(name)} must be a whole number, not {count!r}.")
    if not 1 <= int(count) <= limit:
        raise ValueError(
            f"{parameter(name)} must be from 1 to the limit of {limit:,}, not {count:,}."
        )


def frozen(value: Any) -> Any:
    """A copy, since an env may go on to change in place what it has handed out."""
    if isinstance(value, int | float | str | np.generic):
        return value
    if isinstance(value, np.ndarray):
        return value.copy()
    try:
        hash(value)
    except TypeError:
        return copy.deepcopy(value)
    return value
