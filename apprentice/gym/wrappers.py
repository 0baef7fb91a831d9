"""Whether an environment's wrappers leave its table true."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from apprentice.gym.checker import Trial
from apprentice.gym.old import OldEnv, original
from apprentice.gym.stepping import Env, frozen, layers
from apprentice.labels import key
from apprentice.mdp.features import Step
from apprentice.mdp.model import MDP
from apprentice.wording import parameter

DRAWING = wrappers.HumanRendering, wrappers.RecordVideo, wrappers.RenderCollection
HARMLESS = (
    *DRAWING,
    wrappers.Autoreset,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeLimit,
)
SHARED = (
    "P",
    "features",
    "initial_state_dist",
    "observation_matrix",
    "observation_space",
    "reward_matrix",
    "spec",
    "transition_matrix",
)
"""Large, and only read, so a copy of the env shares them."""
ROUND, MAX_ROUNDS = 2_000, 25
FALSE_ALARM = 1e-9


def check_wrappers(env: Env, mdp: MDP, own_start: bool) -> None:
    """Try unknown wrappers on a copy of the env, and refuse the model if they change anything."""
    if isinstance(env.unwrapped, OldEnv) and (unknown := env.unwrapped.unknown_wrappers):
        raise ValueError(
            f"The old gym wrapper {unknown[0]} may make the env's table false. Estimate the "
            f"wrapped env with {parameter('explore')} or, if it is harmless, pass env.unwrapped."
        )
    suspects = ", ".join(type(layer).__name__ for layer in layers(env)[:-1] if _suspect(layer))
    if not suspects:
        return
    twin = twin_of(env)
    trial, spy = Trial(twin, mdp, seed=0, own_start=own_start), _Spy(twin)
    trial.run(spy.watch(trial.explorer.walk(ROUND, steer=False)))
    for _ in range(MAX_ROUNDS):
        if spy.problem or trial.problem or _covered(trial):
            break
        trial.run(spy.watch(trial.explorer.walk(ROUND)))
    verdict = trial.verdict(FALSE_ALARM)
    if problem := spy.problem or verdict.problem:
        raise ValueError(
            f"The env's table does not describe it under the wrapper {suspects}. {problem} "
            f"Estimate the wrapped env with {parameter('explore')}, or leave the wrapper off, "
            "as env.unwrapped does."
        )
    if verdict.pairs_tried < verdict.pairs:
        warnings.warn(
            f"The wrapper {suspects} changed nothing in {verdict.steps:,} steps, but they tried "
            f"only {verdict.pairs_tried:,} of {verdict.pairs:,} pairs. If you know it to be "
            "harmless, pass env.unwrapped.",
            stacklevel=3,
        )


def _suspect(layer: Env) -> bool:
    """Whether it has a `step` or `reset` that is not known to pass everything through."""
    return any(
        getattr(getattr(layer, name), "__func__", None)
        not in [getattr(kind, name) for kind in (gym.Wrapper, *HARMLESS)]
        for name in ("step", "reset")
    )


def _covered(trial: Trial) -> bool:
    """Whether the steps have tried each pair, entered each state and been paid each reward."""
    outcomes, counts = trial.mdp.outcomes, trial.explorer.counts
    if (trial.pairs & ~trial.tried).any():
        return False
    if outcomes is None:
        return True
    live = trial.pairs.ravel()[outcomes.pair]
    entered = set(map(trial.mdp.states.find, counts.states))
    paid = {key(step.reward) for step in counts.steps.values()}
    rewards = np.unique(outcomes.reward[live], axis=0)
    return entered >= set(outcomes.next_state[live].tolist()) and len(paid) >= len(rewards)


class _Spy:
    """Compares each step outside the wrappers with what happened inside them."""

    def __init__(self, env: Env) -> None:
        self.problem: str | None = None
        self._inside: list[tuple[Any, ...]] = []
        base: Any = env.unwrapped
        step = base.step
        # A seals wrapper shows the state in place of its observation, and the model follows suit.
        self._exposed = hasattr(base, "observation_matrix")

        def recorded(action: Any) -> Any:
            result = step(action)
            self._inside.append(frozen((action, result[1], result[0])))
            return result

        base.step = recorded

    def watch(self, walk: Iterator[Step]) -> Iterator[Step]:
        for step in walk:
            self.problem = self.problem or self._difference(step)
            self._inside.clear()
            if self.problem:
                return
            yield step

    def _difference(self, step: Step) -> str | None:
        if len(self._inside) != 1:
            return f"It made {len(self._inside)} steps of one."
        action, reward, observation = self._inside[0]
        for what, given, passed in (
            ("action", step.action, action),
            ("reward", reward, step.reward),
            ("observation", step.next_state if self._exposed else observation, step.next_state),
        ):
            if key(given) != key(passed):
                return f"It turned the {what} {key(given)!r} into {key(passed)!r}."
        return None


def twin_of(env: Env) -> Env:
    """A copy to step, which leaves the user's episode, seed and logs as they are.

    It is made attribute by attribute, since `deepcopy` rebuilds some envs from their arguments,
    and fails on others for the sake of one open file.
    """
    base = original(env)
    memo: dict[int, Any] = {
        id(value): value for name, value in vars(base).items() if name in SHARED
    }
    for layer in reversed(layers(env)):
        if isinstance(layer, DRAWING):
            memo[id(layer)] = memo[id(layer.env)]
            continue
        twin = memo[id(layer)] = object.__new__(type(layer))
        for name, value in vars(layer).items():
            vars(twin)[name] = _copied(value, memo)
    outermost: Env = memo[id(env)]
    if getattr(base, "render_mode", None) == "human":
        original(outermost).render_mode = None
    return outermost


def _copied(value: Any, memo: dict[int, Any]) -> Any:
    """A deep copy if there can be one, and else the value itself."""
    known = len(memo)
    try:
        return copy.deepcopy(value, memo)
    except Exception:  # whatever the value's own pickling raises
        for unfinished in list(memo)[known:]:
            del memo[unfinished]
        return value
