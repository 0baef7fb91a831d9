"""From counted steps to a model that assumes the worst of whatever was not seen."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from apprentice.arrays import Mask, Matrix, Vector
from apprentice.labels import Labels, key
from apprentice.mdp.build import from_arrays
from apprentice.mdp.features import FeatureFunction, Step, tabulate
from apprentice.mdp.loops import is_undiscounted
from apprentice.mdp.model import MDP, Outcomes, PairCounts, Sparse
from apprentice.mdp.validation import check_size, validated
from apprentice.solvers.planning import duration, longest, planner_for

UNSEEN = "(unseen)"
"""The state that stands for every state not seen. Untried pairs lead there, and none leaves."""


class Frame(NamedTuple):
    """All of a model that does not come from the counts."""

    states: Labels
    actions: Labels
    feature_names: tuple[str, ...]
    discount: float
    horizon: int | None

    @property
    def undiscounted(self) -> bool:
        return self.discount == 1 and self.horizon is None

    def with_data(self, states: Mask) -> "Frame":
        """The frame whose policies give advice in these states alone."""
        unseen = tuple(np.flatnonzero(~states).tolist())
        return self._replace(states=dataclasses.replace(self.states, unseen=unseen))

    def model(self, transitions: Sparse, features: Matrix, starts: Vector, allowed: Mask) -> MDP:
        draft = from_arrays(
            transitions, features, starts / starts.sum(), discount=0, allowed=allowed,
            substochastic=True,
        )  # fmt: skip
        return validated(draft, **self._asdict())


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
) -> MDP:
    """The model of counted steps. `masks` gives the actions that each state allows."""
    states = with_unseen(counts.states.values(), observe)
    check_size(len(states), len(actions))
    outcomes, names, visits = _outcomes(counts, features, states, actions)
    allowed = np.ones((len(states), len(actions)), dtype=bool)
    for state, mask in (masks or {}).items():
        allowed[states.find(state)] = mask
    starts = np.zeros(len(states))
    starts[list(map(states.find, counts.starts))] = list(counts.starts.values())
    frame = Frame(states, actions, names, discount, horizon)
    return from_counts(frame, outcomes, visits, starts, allowed)


def with_unseen(states: Iterable[Any], observe: Callable[[Any], Any] | None) -> Labels:
    listed = in_order(states)
    return Labels([*listed, UNSEEN], "state", len(listed), observe)


def from_counts(
    frame: Frame,
    outcomes: Outcomes,
    visits: Vector,
    starts: Vector,
    allowed: Mask,
    min_visits: int = 1,
) -> MDP:
    """Pairs seen `min_visits` times keep their frequencies. The rest are as bad as can be.

    This is Syed and Schapire's (2007) model for unknown transitions. An untried pair leads to
    `UNSEEN`, and the two pay the least that the rest of an episode can.
    """
    size, width = allowed.shape
    unseen, lacking = size - 1, allowed.ravel() & (visits < min_visits)
    chance = outcomes.probability * ~lacking[outcomes.pair]
    by_pair = sparse.csr_array(
        (chance, (outcomes.pair, np.arange(len(chance)))), shape=(allowed.size, len(chance))
    )
    (onward,) = np.nonzero(~outcomes.terminated)
    known = by_pair @ _ones(onward, outcomes.next_state[onward], (len(chance), size))
    (pairs,) = np.nonzero(lacking & (not frame.undiscounted))
    transitions = known + _ones(pairs, np.full(len(pairs), unseen), known.shape)
    frame = frame.with_data(visits.reshape(size, width).max(axis=1) >= min_visits)
    mdp = frame.model(transitions, by_pair @ outcomes.features, starts, allowed)

    # A state seen only as an ending has nothing to try, nor has UNSEEN if nothing leads there.
    entered = starts > 0
    entered[outcomes.next_state[onward]] = entered[outcomes.pair // width] = True
    untried = lacking.reshape(allowed.shape) & entered[:, None]
    untried[unseen] |= untried.any()
    worst = _least(mdp, outcomes.features, outcomes.terminated)
    best = -_least(mdp, -outcomes.features, outcomes.terminated)
    counts = PairCounts(visits.reshape(allowed.shape), untried, worst, best)
    return dataclasses.replace(mdp, outcomes=outcomes, counts=counts)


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


def _least(mdp: MDP, features: Matrix, terminated: Mask) -> Matrix:
    """What an untried pair pays in each state, so that no tried pair can do worse.

    A feature that is paid only at an ending, such as a death, is paid only once.
    """
    going = features[~terminated].min(axis=0, initial=0)
    ending = features[terminated].min(axis=0, initial=0)
    if is_undiscounted(mdp):
        least: Matrix = np.outer(_outlasting(mdp), going) + ending
    else:
        least = np.tile(np.minimum(going, ending), (mdp.n_states, 1))
        least[-1] = going
    return least


def _outlasting(mdp: MDP) -> Vector:
    """With nothing to discount or stop it, an untried pair ends, and pays for c(s) worst steps.

    c = v + max v, where v is the longest that any policy lasts from each state. Then
    c(s) ≥ 1 + Σ P(s′ | s, a) c(s′), so no tried action does worse, nor does any whole episode.
    """
    if math.isinf(longest(mdp)):  # loops leave no bound, so the quickest policy sets the scale
        return np.full(mdp.n_states, 2 * duration(mdp))
    planner = planner_for(mdp)
    planner.solve(np.where(mdp.allowed, 1.0, -np.inf), 1e-3)
    steps: Vector = planner.values + planner.values.max()
    return steps


def _ones(rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
