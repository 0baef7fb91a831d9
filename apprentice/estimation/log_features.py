"""The features of each logged step: the log's own columns, or a function that may read them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from apprentice.arrays import Mask, Matrix, Vector
from apprentice.demos.episodes import UNKNOWN, Demonstrations
from apprentice.estimation.experience import Experience
from apprentice.mdp.features import FeatureFunction, Step, reward_features, tabulate
from apprentice.tables import fold, joint
from apprentice.wording import parameter

CONVINCING = 10
"""A column that keeps its value through this many episodes does so by design."""


class LoggedStep(Step):
    """A step of a log. `step.row` is its whole row, and `step["dose"]` one cell of that."""

    read_row: Callable[[], Mapping[str, Any]]

    @property
    def row(self) -> Mapping[str, Any]:
        return self.read_row()

    def __getitem__(self, which: Any) -> Any:
        return self.row[which] if isinstance(which, str) else super().__getitem__(which)


@dataclass(frozen=True)
class LogFeatures:
    function: FeatureFunction | None
    columns: Mapping[str, int]
    """The sign of each: 1 if more is better, and −1 if less is."""

    @classmethod
    def of(
        cls, function: FeatureFunction | None, more: str | Sequence[str], less: str | Sequence[str]
    ) -> "LogFeatures":
        more, less = ([names] if isinstance(names, str) else list(names) for names in (more, less))
        if len(set(map(fold, more + less))) < len(more + less):
            raise ValueError(
                f"Name each column once, in {parameter('more')} or in {parameter('less')}, "
                f"not {more} and {less}."
            )
        columns = dict.fromkeys(more, 1) | dict.fromkeys(less, -1)
        return cls(function if columns or function is not None else reward_features, columns)

    def can_score(self, demos: Demonstrations, like: Demonstrations) -> bool:
        """Whether `demos` record as much of each step's outcome as `like` do."""
        if not set(map(fold, self.columns)) <= set(map(fold, demos.columns)):
            return False
        if self.function is None:
            return True
        return _gaps(demos) <= _gaps(like)

    def of_columns(self, demos: Demonstrations) -> Matrix:
        signed = [sign * _column(demos, name) + 0.0 for name, sign in self.columns.items()]
        return np.array(signed).reshape(len(signed), len(demos.state)).T

    def of_function(
        self, demos: Demonstrations, steps: Experience
    ) -> tuple[tuple[str, ...], Matrix]:
        """Steps that were recorded alike are scored once, unless the function reads their rows."""
        if self.function is None:
            return (), np.empty((len(steps), 0))
        if self.function is reward_features and np.isnan(demos.reward).any():
            raise ValueError(
                f"{demos.place(np.isnan(demos.reward).any(axis=1).argmax())}: there is no reward. "
                f"Name the columns that matter, with {parameter('more')} and {parameter('less')}, "
                f"or pass {parameter('features')}."
            )
        if self.function is reward_features:
            return tuple(reward_features(demos.step(0))), demos.reward
        steps = steps.completed()
        kind, examples = joint([steps.pair, steps.next_state, steps.ended, *demos.reward.T])
        rows_read = []

        def note_row() -> Mapping[str, Any]:
            rows_read.append(True)
            raise LookupError

        try:
            names, table = tabulate(
                self.function, (_step(demos, steps, i, note_row) for i in examples)
            )
        except ValueError:
            if not rows_read:
                raise
        if rows_read:
            return tabulate(self.function, _with_rows(demos, steps))
        return names, table[kind]


def _gaps(demos: Demonstrations) -> set[str]:
    lacks = {
        "reward": np.isnan(demos.reward).any(),
        "last state": (demos.next_state[demos.offsets[1:] - 1] == UNKNOWN).all(),
    }
    return {name for name, lacking in lacks.items() if lacking}


def _with_rows(demos: Demonstrations, steps: Experience) -> Iterator[Step]:
    for i, row in enumerate(demos.records()):
        yield _step(demos, steps, i, row.copy)


def _step(
    demos: Demonstrations, steps: Experience, i: int, read_row: Callable[[], Mapping[str, Any]]
) -> Step:
    states, recorded = steps.frame.states, demos.step(i)
    there = None if steps.next_state[i] in (UNKNOWN, steps.unseen) else states[steps.next_state[i]]
    step = LoggedStep(
        states[steps.state[i]], recorded.action, recorded.reward, there, bool(steps.ended[i])
    )
    step.read_row = read_row
    return step


def _column(demos: Demonstrations, name: str) -> Vector:
    """An outcome may stand on an episode's last row alone, with the cells above it empty."""
    values = demos.numbers(name, optional=True)
    inner = np.ones(len(values), dtype=bool)
    inner[demos.offsets[1:] - 1] = False
    if np.isnan(values[inner]).all():
        values = np.where(inner | (demos.terminated == 0) & np.isnan(values), 0, values)
    if np.isnan(values).any():
        raise ValueError(
            f"{demos.place(np.isnan(values).argmax())}: column {name!r} has no value. "
            "Fill it in; 0 is a value."
        )
    if _repeats_an_outcome(demos, values, inner):
        raise ValueError(
            f"Column {name!r} of {demos.source} is 0 or 1, and the same on every row of an "
            "episode. Features are summed over the rows. If it is the episode's outcome, keep it "
            f"on the last row alone. If it counts at each step, read it in "
            f"{parameter('features')}, as step.row[{name!r}]."
        )
    return values


def _repeats_an_outcome(demos: Demonstrations, values: Vector, inner: Mask) -> bool:
    if (inner & (values != np.roll(values, -1))).any():
        return False
    firsts = demos.offsets[:-1]
    lasting = values[firsts[inner[firsts]]]
    return len(lasting) >= CONVINCING and set(np.unique(lasting)) == {0, 1}
