"""A model from a log alone."""

import contextlib
import dataclasses
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from apprentice.arrays import Indices
from apprentice.demos.episodes import UNKNOWN, Demonstrations
from apprentice.demos.joins import join
from apprentice.demos.layout import field_of
from apprentice.demos.reading import read_demos
from apprentice.estimation.counts import Frame, from_counts, in_order, with_unseen
from apprentice.estimation.logs.endings import endings
from apprentice.estimation.logs.experience import Experience, averaged
from apprentice.estimation.logs.features import LogFeatures
from apprentice.estimation.logs.markov import contradiction
from apprentice.labels import Labels, key
from apprentice.mdp.features import FeatureFunction, Step
from apprentice.mdp.model import MDP, Outcomes
from apprentice.mdp.validation import LEAST_ENDING, check_size, check_timing
from apprentice.tables import Faults, joint
from apprentice.wording import parameter


@dataclass(frozen=True)
class _Cells:
    """Names a state by its columns, as in "ward a, pulse under 60"."""

    columns: tuple[str, ...]

    @classmethod
    def of(cls, columns: tuple[str, ...]) -> "_Cells | None":
        """None where the columns' names, such as obs_0 or 3, would say nothing."""
        stems = [str(name).rstrip("0123456789") for name in columns]
        telling = stems and all(stem and field_of(stem) != "state" for stem in stems)
        return cls(columns) if telling else None

    def __call__(self, value: Any, state: Any) -> str:
        cells = value if len(self.columns) > 1 and isinstance(value, tuple) else [value]
        pairs = zip(self.columns, cells, strict=False)
        return ", ".join(f"{column} {key(cell)}" for column, cell in pairs)


@dataclass(frozen=True, eq=False)
class Recipe:
    """How recordings become steps with features, and how far to trust the rare ones."""

    features: LogFeatures
    state: Callable[[Any], Any] | None
    discount: float
    horizon: int | None
    min_visits: int | None
    caution: float | None

    def read(self, recordings: Sequence[Demonstrations]) -> list[Experience]:
        """In one numbering. One that records less than the first has NaN for its features."""
        observe = self._observe(recordings[0])
        observed = [list(map(observe, d.states)) if observe else d.states for d in recordings]
        used = (
            states[i]
            for states, d in zip(observed, recordings, strict=True)
            for i in _used(d.state, d.next_state)
        )
        taken = (d.actions[i] for d in recordings for i in _used(d.action))
        states = with_unseen({key(state): state for state in used}.values(), observe)
        if self.state is None:
            states = replace(states, namer=_Cells.of(recordings[0].state_columns))
        actions = Labels(in_order({key(action): action for action in taken}.values()), "action")
        check_size(len(states), len(actions))
        frame, found = Frame(states, actions, (), self.discount, self.horizon), []
        for demos, values in zip(recordings, observed, strict=True):
            codes = np.array([*map(states.find, values), UNKNOWN])
            scored = demos is recordings[0] or self.features.can_score(demos, recordings[0])
            found.append(self._steps(demos, frame, codes, scored))
            frame = found[0].frame
        return found

    def _observe(self, demos: Demonstrations) -> Callable[[Any], Any] | None:
        if self.state is not None and demos.observe is not None:
            raise ValueError(f"Give {parameter('bins')} or {parameter('state')}, not both.")
        return self.state or demos.observe

    def _steps(
        self, demos: Demonstrations, frame: Frame, codes: Indices, scored: bool
    ) -> Experience:
        with Faults(demos.place, demos.rows) as faults:
            joined = join(demos, codes, faults)
        lengths = np.diff(demos.offsets)
        episode = np.repeat(np.arange(len(demos)), lengths)
        time = np.arange(len(episode)) - demos.offsets[episode]
        action = np.array([*map(frame.actions.find, demos.actions)])[demos.action]
        unknown = np.broadcast_to(np.nan, (len(time), len(frame.feature_names)))
        steps = Experience(
            frame, episode, time, joined.state, action, joined.next_state, joined.terminated == 1,
            unknown,
        )  # fmt: skip
        if not scored:
            return steps
        columns = self.features.of_columns(demos)
        paid = np.hstack([columns, demos.reward])
        steps = replace(steps, ended=endings(demos, frame, joined, steps.pair, paid))
        names, computed = self.features.of_function(demos, steps)
        frame = frame._replace(feature_names=(*self.features.columns, *names))
        return replace(steps, frame=frame, features=np.hstack([columns, computed]))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LogModel(MDP):
    """A model that keeps its log, so that `learn` can hold some of the episodes out."""

    demos: Demonstrations
    recipe: Recipe
    experience: Experience
    doubt: str | None
    """How the log contradicts the Markov property, if it does."""

    def beside(
        self, recordings: Sequence[Demonstrations | None]
    ) -> tuple[Experience, list[Experience | None]]:
        """The log's steps and each recording's, in one numbering."""
        others = [d for d in recordings if d is not None and not _same(d, self.demos)]
        log, *read = self.recipe.read([self.demos, *others]) if others else [self.experience]
        found = dict(zip(map(id, others), read, strict=True))
        return log, [None if d is None else found.get(id(d), log) for d in recordings]


def from_demos(
    demos: Any,
    features: FeatureFunction | None = None,
    *,
    discount: float,
    horizon: int | None = None,
    min_visits: int | None = None,
    state: Callable[[Any], Any] | None = None,
    more: str | Sequence[str] = (),
    less: str | Sequence[str] = (),
    caution: float | None = None,
) -> MDP:
    """A model from a log alone. `learn` is cautious in it, and judges on held-out episodes.

    Args:
        demos: the log, in any form that `read_demos` takes.
        features: a function of a step, whose `row` holds all the log's columns. With none, and no
            columns named, the feature is the reward.
        discount: from 0 to 1. It can be 1 if the episodes end.
        horizon: the number of steps to plan for.
        min_visits: in place of caution, assume the worst of each pair seen fewer times than this
            (Syed and Schapire 2007).
        state: a function from an observation to its state.
        more: the columns of which a greater sum is better.
        less: those of which a smaller sum is better. They are negated.
        caution: the visits from which a pair is fully trusted. Below that, the policy keeps to
            the expert in proportion. 0 trusts every pair seen. By default the log decides.
    """
    check_timing(discount, horizon)
    _check_trust(min_visits, caution)
    recorded = read_demos(demos)
    if not len(recorded):
        raise ValueError(f"There are no episodes in {recorded.source}. Record at least one.")
    chosen = LogFeatures.of(features, more, less)
    recipe = Recipe(chosen, state, float(discount), horizon, min_visits, caution)
    (steps,) = recipe.read([recorded])
    if steps.frame.undiscounted and not steps.ended.any() and _comes_back(steps):
        raise ValueError(
            f"A discount of 1 needs episodes that end, but all in {recorded.source} are cut, and "
            f"could go on forever. Record `terminated`, or give {parameter('horizon')} or a "
            f"{parameter('discount')} below 1."
        )
    mdp = counted_model(
        steps, min_visits or 1, recorded.reward, None if chosen.columns else chosen.function
    )
    if doubt := contradiction(steps):
        warnings.warn(doubt, stacklevel=2)
    parts = {field.name: getattr(mdp, field.name) for field in dataclasses.fields(mdp)}
    return LogModel(**parts, demos=recorded, recipe=recipe, experience=steps, doubt=doubt)


def counted_model(
    steps: Experience, min_visits: int, reward: Any = None, function: FeatureFunction | None = None
) -> MDP:
    """The frequencies of these steps, with the worst assumed of pairs seen too seldom."""
    steps = steps.completed()
    reward = np.full((len(steps), 1), np.nan) if reward is None else reward
    kind, examples = joint([steps.pair, steps.next_state, steps.ended, *reward.T])
    order = np.lexsort((steps.next_state[examples], steps.pair[examples]))
    features = averaged(kind, steps.features, len(examples))[order]
    times, first = np.bincount(kind)[order], examples[order]
    pair, visits = steps.pair[first], steps.visits.ravel()
    outcomes = Outcomes(
        pair, times / visits[pair], steps.next_state[first], reward[first], steps.ended[first],
        features, function or _needs_a_row,
    )  # fmt: skip
    starts = np.bincount(steps.state[steps.time == 0], minlength=steps.shape[0]).astype(np.float64)
    allowed = np.ones(steps.shape, dtype=bool)
    with contextlib.suppress(ValueError):
        mdp = from_counts(steps.frame, outcomes, visits, starts, allowed, min_visits)
        if mdp.allowed.all():
            return mdp
    # With no discount, rare pairs form false cycles. So each pair gets a slight chance of ending.
    leak = np.maximum(1 / (visits[pair] * (steps.time.max() + 1) + 1), 10 * LEAST_ENDING)
    leaky = replace(outcomes, probability=outcomes.probability * (1 - leak * ~outcomes.terminated))
    return from_counts(steps.frame, leaky, visits, starts, allowed, min_visits)


def _same(one: Demonstrations, other: Demonstrations) -> bool:
    """Whether two recordings are one log, read twice."""
    arrays = "offsets", "state", "action", "next_state", "terminated", "reward"
    return one is other or (
        all(np.array_equal(getattr(one, a), getattr(other, a), equal_nan=True) for a in arrays)
        and key(list(one.states)) == key(list(other.states))
        and key(list(one.actions)) == key(list(other.actions))
    )


def _comes_back(steps: Experience) -> bool:
    """Whether some episode returns to a state that it has been in."""
    states = np.append(steps.state, steps.next_state[steps.last])
    episodes = np.append(steps.episode, steps.episode[steps.last])
    return len(joint([episodes, states])[1]) < len(states)


def _needs_a_row(step: Step) -> Any:
    raise ValueError("The features are columns of the log, which a step from elsewhere lacks.")


def _used(*codes: Indices) -> list[int]:
    """The values that some step has. A slice of a recording lists the others too."""
    counts = np.bincount(np.concatenate(codes) - UNKNOWN)
    return np.flatnonzero(counts[1:]).tolist()


def _check_trust(min_visits: int | None, caution: float | None) -> None:
    if min_visits is not None and (not isinstance(min_visits, Integral) or min_visits < 1):
        raise ValueError(
            f"{parameter('min_visits')} must be a whole number from 1 up, not {min_visits!r}."
        )
    if caution is not None and not (isinstance(caution, Real) and 0 <= caution < math.inf):
        raise ValueError(
            f"{parameter('caution')} must be a number of visits from 0 up, such as 20, "
            f"not {caution!r}."
        )
    if min_visits is not None and caution is not None:
        raise ValueError(
            f"Give {parameter('caution')} or {parameter('min_visits')}, not both: one keeps to the "
            "expert on rare pairs, and the other assumes the worst of them."
        )
