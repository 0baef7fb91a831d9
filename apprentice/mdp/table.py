"""A model from a table with a row for each transition."""

import contextlib
import dataclasses
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.labels import Labels, key
from apprentice.mdp.build import assembled
from apprentice.mdp.features import FeatureFunction, Step, tabulate
from apprentice.mdp.model import MDP, Outcomes
from apprentice.mdp.start import start_vector
from apprentice.mdp.validation import SUM_TOL, check_size
from apprentice.tables import EMPTY, Column, MissingColumns, Table, cells, fold, read_table
from apprentice.wording import listed, parameter

OTHER_NAMES = {
    "state": "s from from_state",
    "action": "a",
    "next_state": "sp s' s_prime s_next next_s new_state to to_state",
    "probability": "p prob proba",
    "terminated": "terminal done",
}
REQUIRED = ("state", "action", "next_state", "probability")
_FIELD_OF = {
    fold(name): field for field, others in OTHER_NAMES.items() for name in (field, *others.split())
}


def from_table(
    source: Any,
    features: FeatureFunction | None = None,
    *,
    discount: float,
    start: Any,
    horizon: int | None = None,
    more: Sequence[str] = (),
    less: Sequence[str] = (),
) -> MDP:
    """A model from rows of `state, action, next_state, probability`.

    An action is allowed where it has rows. A true cell in the optional column `terminated` ends
    the episode. Without that column, entering a state that has no rows does.

    Args:
        source: a file, a DataFrame or a dict of arrays.
        features: a function of a `Step`. By default, each further column is a feature of the
            transition, of which more is better.
        discount: from 0 to 1.
        start: one state, or a {state: probability} dict.
        horizon: the number of steps, if it is limited.
        more: with `less`, the only columns that are features.
        less: columns of which less is better. They are negated.
    """
    table, layout = _opened(source)
    signs = _signs(table, layout, features, more, less)
    with table.faults:
        here, action = table.labels(layout["state"]), table.labels(layout["action"])
        there = table.labels(layout["next_state"], optional="terminated" in layout)
        probability = table.numbers(layout["probability"])
        table.refuse(
            (probability < 0) | (probability > 1 + SUM_TOL),
            lambda i: f"the probability is {probability[i]:g}, but must be from 0 to 1.",
        )
        flags = table.flags(layout["terminated"]) == 1 if "terminated" in layout else None
        columns = [0.0 + sign * table.numbers(name) for name, sign in signs.items()]
        reward = np.full(len(table), np.nan)
        if "reward" in table:
            reward = table.numbers("reward", optional=True)
    states, (state, next_state) = _numbered("state", here, there)
    actions, (choice,) = _numbered("action", action)
    check_size(len(states), len(actions))
    pair = state * len(actions) + choice
    allowed = np.zeros((len(states), len(actions)), dtype=bool)
    allowed[state, choice] = True
    possible = probability > 0
    terminated = _endings(table, states, allowed.any(axis=1), next_state, possible, flags)
    _check_sums(table, states, actions, pair, probability)

    rows = np.flatnonzero(possible)
    rows = rows[np.lexsort((next_state[rows], pair[rows]))]
    transitions = _Transitions(
        states, actions, pair[rows], probability[rows], next_state[rows], terminated[rows]
    )
    if features is None:
        names, values = tuple(signs), np.column_stack(columns)[rows]
        features = _Cells(transitions, names, values)
    else:
        names, values = tabulate(features, map(transitions.step, range(len(rows)), reward[rows]))
    outcomes = Outcomes(
        pair[rows], probability[rows], next_state[rows], reward[rows, None], terminated[rows],
        values, features,
    )  # fmt: skip
    if isinstance(start, list | np.ndarray) and not isinstance(states.values, range):
        raise TypeError(
            f"The table's states have no order, so {parameter('start')} must be one state, or a "
            "{state: probability} dict."
        )
    first = start_vector(start, states, lambda state: _find(states, state))
    return assembled(outcomes, names, first, states, actions, discount, horizon, allowed)


def field_of(name: str) -> str:
    """The part of a transition that a column of this name holds, or else the name itself."""
    return _FIELD_OF.get(fold(name), name)


def _opened(source: Any) -> tuple[Table, dict[str, str]]:
    """The table, and the name of each field's column."""
    try:
        table = read_table(source, REQUIRED, meaning=field_of)
    except MissingColumns as error:
        raise ValueError(f"{error} A model has the columns {listed(REQUIRED)}.") from None
    if not len(table):
        raise ValueError(f"{table.source} has no rows. Give one for each transition.")
    layout = {}
    for field in OTHER_NAMES:
        found = [field] if field in table else [n for n in table.header if field_of(n) == field]
        if len(found) > 1:
            raise ValueError(
                f"In {table.source}, either {found[0]!r} or {found[1]!r} could hold the {field}. "
                f"Name the right one {field!r}."
            )
        if found:
            layout[field] = found[0]
    return table, layout


def _signs(
    table: Table, layout: dict[str, str], features: Any, more: Sequence[str], less: Sequence[str]
) -> dict[str, int]:
    """The columns that are features, each with 1 if more is better, and −1 if less is."""
    more, less = ([names] if isinstance(names, str) else list(names) for names in (more, less))
    flags = f"{parameter('more')} and {parameter('less')}"
    if features is not None:
        if more or less:
            raise ValueError(f"Give either {parameter('features')}, or {flags}.")
        return {}
    if len({*map(fold, more + less)}) < len(more + less):
        raise ValueError(f"{flags} name a column twice. Give each one direction.")
    if more or less:
        return dict.fromkeys(more, 1) | dict.fromkeys(less, -1)
    taken = set(map(fold, layout.values()))
    # A saved DataFrame's index is a column with no name.
    named = [name for name in table.header if not re.fullmatch(r"\s*|Unnamed: \d+", name)]
    if further := [name for name in named if fold(name) not in taken]:
        return dict.fromkeys(further, 1)
    raise ValueError(
        f"{table.source} has no column for a feature. Add one, such as 'reward', or pass "
        f"{parameter('features')}."
    )


def _numbered(kind: str, *columns: Column) -> tuple[Labels, list[Indices]]:
    """The distinct labels, and each cell's number. Whole numbers keep their own order."""
    merged = Column.chained(columns)
    values, codes = list(merged.values), merged.codes.astype(np.int64)
    labels = Labels(values, kind)
    if all(type(value) is int for value in values):
        codes = merged.spread(np.argsort(np.argsort(values)), EMPTY).astype(np.int64)
        values.sort()
        unbroken = values[-1] - values[0] + 1 == len(values)
        labels = Labels(range(values[0], values[-1] + 1) if unbroken else values, kind)
    return labels, np.split(codes, len(columns))


def _find(states: Labels, state: Any) -> int:
    """A state's number. Text is also tried as a cell would be read."""
    if (number := states.find(state)) < 0 and isinstance(state, str):
        with contextlib.suppress(ValueError):
            return states.find(cells.label(state))
    return number


def _endings(
    table: Table,
    states: Labels,
    has_rows: Mask,
    next_state: Indices,
    possible: Mask,
    flags: Mask | None,
) -> Mask:
    """The rows that end an episode."""
    nowhere: Mask = (next_state == EMPTY) | ~has_rows[next_state]
    if flags is not None:
        table.refuse(
            possible & ~flags & (next_state == EMPTY),
            lambda _: "the episode goes on, but has no next state. Give one, or end it here.",
        )
        table.refuse(
            possible & ~flags & nowhere,
            lambda i: (
                f"the episode goes on to state {states.show(next_state[i])}, which has no rows. "
                "Add them, or end the episode here."
            ),
        )
        return flags
    if not (possible & nowhere).any():
        return nowhere
    ends = np.unique(next_state[possible & nowhere])
    spelling = {fold(states[s]): s for s in np.flatnonzero(has_rows) if isinstance(states[s], str)}
    table.refuse(
        np.isin(next_state, [s for s in ends if fold(states[s]) in spelling]),
        lambda i: (
            f"state {states.show(next_state[i])} has no rows, but "
            f"{states.show(spelling[fold(states[next_state[i]])])} has. Spell them alike or, if "
            "it is an ending, say so in a column 'terminated'."
        ),
    )
    warnings.warn(
        f"In {table.source}, a state with no rows ends the episode: "
        f"{listed([states.show(s) for s in ends])}. To confirm that, add a column 'terminated'.",
        stacklevel=3,
    )
    return nowhere


def _check_sums(
    table: Table, states: Labels, actions: Labels, pair: Indices, probability: Vector
) -> None:
    sums = np.bincount(pair, probability)[pair]

    def why(row: int) -> str:
        state, action = divmod(int(pair[row]), len(actions))
        remedy = "Is a row there twice?" if sums[row] > 1 else "Is a row missing?"
        if abs(sums[row] - 1) <= 0.011:
            remedy = "If they were rounded, give six digits or more."
        return (
            f"the probabilities of state {states.show(state)}, action {actions.show(action)} sum "
            f"to {sums[row]:.6g}, not 1. {remedy}"
        )

    table.refuse(abs(sums - 1) > SUM_TOL, why)


@dataclasses.dataclass(frozen=True)
class _Transitions:
    """The rows that can happen, sorted by pair."""

    states: Labels
    actions: Labels
    pair: Indices
    probability: Vector
    next_state: Indices
    terminated: Mask

    def step(self, row: int, reward: float) -> Step:
        state, action = divmod(int(self.pair[row]), len(self.actions))
        there = None if self.next_state[row] == EMPTY else self.states[self.next_state[row]]
        paid = None if np.isnan(reward) else float(reward)
        ended = bool(self.terminated[row])
        return Step(self.states[state], self.actions[action], paid, there, ended)

    def matching(self, step: Step) -> Indices:
        pair = self.states.index(step.state) * len(self.actions) + self.actions.index(step.action)
        rows: Indices = np.arange(*self.pair.searchsorted([pair, pair + 1]))
        there = self.next_state[rows]
        agrees = (there == self.states.find(step.next_state)) | (there == EMPTY)
        return rows[agrees & (self.terminated[rows] == step.terminated)]


@dataclasses.dataclass(frozen=True)
class _Cells:
    """The table's features as a function of a step: their mean over the rows that agree with it."""

    transitions: _Transitions
    names: tuple[str, ...]
    values: Matrix

    def __call__(self, step: Step) -> dict[str, float]:
        if not len(rows := self.transitions.matching(step)):
            raise ValueError(f"The table has no such row, to {key(step.next_state)!r}.")
        mean = np.average(self.values[rows], axis=0, weights=self.transitions.probability[rows])
        return dict(zip(self.names, mean.tolist(), strict=True))
