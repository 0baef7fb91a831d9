"""A model from recordings alone: Syed and Schapire's case of unknown transitions."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from apprentice.arrays import Mask
from apprentice.demos.episodes import UNKNOWN, Demonstrations
from apprentice.demos.reading import read_demos
from apprentice.estimation.counts import Counts, in_order, pessimistic
from apprentice.labels import Labels, key
from apprentice.mdp.features import FeatureFunction, Step, reward_features
from apprentice.mdp.model import MDP
from apprentice.mdp.validation import check_timing
from apprentice.wording import parameter


def from_demos(
    demos: Any,
    features: FeatureFunction | None = None,
    *,
    discount: float,
    horizon: int | None = None,
    min_visits: int = 1,
    state: Callable[[Any], Any] | None = None,
) -> MDP:
    """A pessimistic model of the environment in which `demos` were recorded.

    A pair recorded fewer than `min_visits` times is untried, and as bad as can be on every feature.
    `state` maps an observation to its state. Without `features`, the reward is used.
    """
    check_timing(discount, horizon)
    if not isinstance(min_visits, Integral) or min_visits < 1:
        raise ValueError(f"`min_visits` must be a whole number from 1 up, not {min_visits!r}.")
    recorded = read_demos(demos)
    if not len(recorded):
        raise ValueError(f"There are no episodes in {recorded.source}. Record at least one.")
    if features is None and np.isnan(recorded.reward).any():
        place = recorded.place(np.isnan(recorded.reward).any(axis=1).argmax())
        raise ValueError(
            f"{place}: there is no reward. Record it, or pass {parameter('features')}."
        )
    actions = {key(recorded.actions[i]): recorded.actions[i] for i in np.unique(recorded.action)}
    return pessimistic(
        _count(recorded, list(map(state, recorded.states) if state else recorded.states)),
        reward_features if features is None else features,
        Labels(in_order(actions.values()), "action"),
        discount=discount,
        horizon=horizon,
        observe=state,
        min_visits=min_visits,
    )


def _count(demos: Demonstrations, states: list[Any]) -> Counts:
    """A last step whose outcome is not fully recorded counts only if nothing better is known."""
    last, following = demos.offsets[1:] - 1, np.roll(demos.state, -1)
    inner = np.ones(len(following), dtype=bool)
    inner[last] = False
    _refuse(
        demos,
        inner & (demos.terminated == 1),
        "this step comes after the episode's ending. Give each episode its own name.",
    )
    number = {key(state): i for i, state in enumerate(states)}
    code = np.array([*(number[key(state)] for state in states), UNKNOWN])
    _refuse(
        demos,
        inner & (demos.next_state != UNKNOWN) & (code[demos.next_state] != code[following]),
        "this step does not start where the one before it led. Is a step missing, or was a reset "
        "recorded as a step?",
    )
    here, there = code[demos.state], code[np.where(inner, following, demos.next_state)]
    flag = np.where(inner, 0, demos.terminated)
    pair = here.astype(np.int64) * len(demos.actions) + demos.action
    whole = (flag == 1) | ((flag == 0) & (there != UNKNOWN))
    # An unflagged stop in a state that others pass through was cut. Elsewhere it may be an ending.
    whole |= (flag == UNKNOWN) & np.isin(there, here)
    counted = whole | (there != UNKNOWN) | ~np.isin(pair, pair[whole])
    assumed = counted & ~whole & (flag == UNKNOWN)
    if assumed.any():
        warnings.warn(
            f"{assumed.sum():,} episodes of {demos.source} stop with no `terminated` flag where "
            "none goes on, and are taken to end there. If any was cut, record the flag.",
            stacklevel=3,
        )
    ended = (flag == 1) | assumed

    counts = Counts()
    for first in here[demos.offsets[:-1]]:
        counts.start(states[first])
    (kept,) = np.nonzero(counted)
    rows = np.column_stack([pair, there, ended, np.nan_to_num(demos.reward, nan=np.inf)])[kept]
    _, firsts, repeats = np.unique(rows, axis=0, return_index=True, return_counts=True)
    for i, times in zip(kept[firsts], repeats, strict=True):
        step, next_state = demos.step(i), None if there[i] == UNKNOWN else states[there[i]]
        counts.add(
            Step(states[here[i]], step.action, step.reward, next_state, bool(ended[i])), times
        )
    return counts


def _refuse(demos: Demonstrations, before: Mask, why: str) -> None:
    if before.any():
        raise ValueError(f"{demos.place(before.argmax() + 1)}: {why}")
