"""From counted steps to a model that assumes the worst of whatever was not seen."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from apprentice.arrays import Mask, Matrix, Vector
from apprentice.labels import Labels, key
from apprentice.mdp.build import from_arrays
from apprentice.mdp.features import FeatureFunction, Step, tabulate
from apprentice.mdp.model import MDP, Outcomes
from apprentice.mdp.validation import check_size, validated
from apprentice.solvers.planning import SLACK, planner_for

UNSEEN = "(unseen)"
"""The state that stands for every state not seen. Untried pairs lead there, and none leaves."""


class Counts:
    """How often each start and each distinct step was seen. Everything is indexed by its key."""

    def __init__(self) -> None:
        self.starts: Counter[Hashable] = Counter()
        self.states: dict[Hashable, Any] = {}
        self.steps: dict[Hashable, Step] = {}
        self.times: Counter[Hashable] = Counter()

    def start(self, state: Any) -> None:
        self.starts[name := key(state)] += 1
        self.states.setdefault(name, state)

    def add(self, step: Step, times: int = 1) -> None:
        """A next state of None is unknown."""
        if (name := key(step)) not in self.steps:
            self.steps[name] = step
            for state in (step.state, step.next_state):
                if state is not None:
                    self.states.setdefault(key(state), state)
        self.times[name] += times


def in_order(values: Iterable[Any]) -> list[Any]:
    """Sorted if they can be, so that the numbering does not depend on the luck of the draw."""
    listed = list(values)
    try:
        return sorted(listed, key=key)  # type: ignore[arg-type]
    except TypeError:
        return listed


def pessimistic(
    counts: Counts,
    features: FeatureFunction,
    actions: Labels,
    *,
    discount: float,
    horizon: int | None,
    observe: Callable[[Any], Any] | None = None,
    masks: Mapping[Hashable, Mask] | None = None,
    min_visits: int = 1,
) -> MDP:
    """Pairs seen `min_visits` times keep their frequencies. The rest are as bad as can be.

    They lead to `UNSEEN`, where each step has every feature below its worst value and below 0,
    which is what an ending pays. So no weights ≥ 0 prefer an untried pair to a tried one.
    """
    unseen, width = len(counts.states), len(actions)
    check_size(unseen + 1, width)
    states = Labels([*in_order(counts.states.values()), UNSEEN], "state", unseen, observe)
    outcomes, names, visits = _outcomes(counts, features, states, actions)
    allowed = np.ones((len(states), width), dtype=bool)
    for state, mask in (masks or {}).items():
        allowed[states.find(state)] = mask
    lacking = allowed.ravel() & (visits < min_visits)
    start = np.zeros(len(states))
    start[list(map(states.find, counts.starts))] = list(counts.starts.values())

    chance = outcomes.probability * ~lacking[outcomes.pair]
    by_pair = sparse.csr_array(
        (chance, (outcomes.pair, np.arange(len(chance)))), shape=(allowed.size, len(chance))
    )
    (onward,) = np.nonzero(~outcomes.terminated)
    known = by_pair @ _ones(onward, outcomes.next_state[onward], (len(chance), len(states)))
    endless = discount < 1 or horizon is not None
    (pairs,) = np.nonzero(lacking & endless)
    transitions = known + _ones(pairs, np.full(len(pairs), unseen), known.shape)

    # A state seen only as an ending has nothing to try, nor has UNSEEN if nothing leads there.
    entered = start > 0
    entered[outcomes.next_state[onward]] = entered[outcomes.pair // width] = True
    untried = lacking.reshape(allowed.shape) & entered[:, None]
    untried[unseen] |= untried.any()

    table = by_pair @ outcomes.features
    draft = from_arrays(
        transitions, table, start / start.sum(), discount=0, allowed=allowed, substochastic=True,
        feature_names=names,
    )  # fmt: skip
    mdp = validated(draft, states=states, actions=actions, discount=discount, horizon=horizon)
    steps = np.ones(len(states)) if endless else _outlasting(mdp)
    table[lacking] = np.outer(np.repeat(steps, width)[lacking], _worst(outcomes.features))
    return dataclasses.replace(mdp, features=table, outcomes=outcomes, untried=untried)


def _outcomes(
    counts: Counts, features: FeatureFunction, states: Labels, actions: Labels
) -> tuple[Outcomes, tuple[str, ...], Vector]:
    """The distinct steps with their frequencies, the features' names, and each pair's visits."""
    steps = list(counts.steps.values())
    pair = np.array([states.find(s.state) * len(actions) + actions.index(s.action) for s in steps])
    there = np.array([states.find(s.next_state) for s in steps])
    terminated = np.array([s.terminated for s in steps], dtype=bool)
    there[(there < 0) & ~terminated] = states.default
    names, values = tabulate(features, steps)
    reward = np.full((len(steps), max(np.size(s.reward) for s in steps)), np.nan)
    for row, step in zip(reward, steps, strict=True):
        row[:] = np.nan if step.reward is None else np.ravel(step.reward)
    times = np.array([counts.times[name] for name in counts.steps])
    visits = np.bincount(pair, times, len(states) * len(actions)).astype(np.float64)
    order = np.lexsort((there, pair))
    pair, chance = pair[order], (times / visits[pair])[order]
    rest = there[order], reward[order], terminated[order], values[order]
    return Outcomes(pair, chance, *rest, features), names, visits


def _worst(features: Matrix) -> Vector:
    size = abs(features).max(axis=0)
    worst: Vector = features.min(axis=0, initial=0) - SLACK * np.where(size > 0, size, 1)
    return worst


def _outlasting(mdp: MDP) -> Vector:
    """With nothing to discount or stop it, an untried pair ends, and pays for c(s) worst steps.

    c = v + max v, where v is the longest that any policy lasts from each state. Then
    c(s) ≥ 1 + Σ P(s′ | s, a) c(s′), so no tried action does worse, nor does any whole episode.
    """
    planner = planner_for(mdp)
    planner.solve(np.where(mdp.allowed, 1.0, -np.inf), SLACK / 10)
    steps: Vector = planner.values + planner.values.max()
    return steps


def _ones(rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
