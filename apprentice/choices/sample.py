"""The paper's examples (Rₜ, sₜ), checked, with the matrices stacked into one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.choices.objectives import Objectives, column_names, in_range, numbers
from apprentice.named import LARGEST

ROUNDING = 1e-6
"""How far from 1 a distribution may sum."""


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """Situation t offers `options[offsets[t]:offsets[t + 1]]`, where more is always better."""

    objectives: Objectives
    options: Matrix
    offsets: Indices
    scores: Matrix
    situation: str | None = None
    """The name of the column that told the situations apart, if they came from a table."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<{len(self):,} situations with objectives {', '.join(self.objectives.names)}>"

    def matrices(self) -> Iterator[Matrix]:
        return (self.options[first:last] for first, last in pairwise(self.offsets))

    def expected(self, probabilities: Vector) -> Matrix:
        """pₜᵀRₜ for each situation, from a probability for each option."""
        entries = probabilities, np.arange(len(probabilities)), self.offsets
        return np.asarray(sparse.csr_array(entries) @ self.options)

    def take(self, situations: Indices) -> "Sample":
        sizes = np.diff(self.offsets)[situations]
        offsets = np.append(0, sizes.cumsum())
        rows = np.repeat(self.offsets[situations] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return replace(
            self, options=self.options[rows], offsets=offsets, scores=self.scores[situations]
        )

    def probabilities(self, choices: Any, what: str) -> Vector:
        """A probability for each option, from an index or a distribution for each situation."""
        sizes = np.diff(self.offsets)
        if not np.iterable(choices):
            raise TypeError(f"Give {what} for each situation, in a list; got {choices!r}.")
        choices = np.asarray(choices) if hasattr(choices, "__array__") else list(choices)
        if len(choices) != len(self):
            raise ValueError(
                f"There are {len(self):,} situations, but {len(choices):,} choices. Give one each."
            )
        # Whole arrays pass at once. The loop below takes the rest, and names any fault.
        whole: Any = choices if isinstance(choices, np.ndarray) else np.empty(0)
        if whole.shape == sizes.shape and whole.dtype.kind in "iu":
            if ((whole >= 0) & (whole < sizes)).all():
                picked = self.offsets[:-1] + whole.astype(np.int64)
                return np.bincount(picked, minlength=len(self.options)).astype(np.float64)
        elif whole.ndim == 2 and whole.dtype.kind in "biuf" and (sizes == whole.shape[1]).all():
            sums = whole.sum(axis=1, keepdims=True, dtype=np.float64)
            if whole.min() >= 0 and abs(sums - 1).max() <= ROUNDING:
                return np.ravel(whole / sums)
        pairs = enumerate(zip(choices, sizes.tolist(), strict=True))
        return np.concatenate([distribution(*pair, f"Situation {t}: {what}") for t, pair in pairs])


def distribution(choice: Any, size: int, what: str) -> Vector:
    """An index among `size` options, or a distribution over them, as a distribution."""
    given = numbers(choice, what)
    if given.ndim == 0:
        if isinstance(choice, bool | np.bool_) or not (0 <= given < size and given % 1 == 0):
            raise ValueError(
                f"{what} is {choice}, but must be an option's index, from 0 to {size - 1}, "
                "or a probability for each option."
            )
        return np.eye(1, size, int(given)).ravel()
    if given.shape != (size,) or not (given.min() >= 0 and abs(given.sum() - 1) <= ROUNDING):
        raise ValueError(
            f"{what} is {np.array2string(given, threshold=8)}, but must be {size} probabilities "
            "that sum to 1, or the index of one option."
        )
    return given / float(given.sum())


def as_sample(
    matrices: Any, scores: Any = None, choices: Any = None, objectives: Objectives | None = None
) -> Sample:
    """Checks what a user gives. With no `objectives`, a DataFrame's columns name them."""
    if sum([scores is not None, choices is not None, isinstance(matrices, Sample)]) > 1:
        raise ValueError("Give the mentor once: as scores, as choices or in the table.")
    if isinstance(matrices, Sample):
        return matrices if objectives is None else _aligned(matrices, objectives)
    objectives, options, offsets = _stacked(matrices, objectives)
    _check_range(options, offsets, objectives, "an option")
    no_mentor = np.zeros((len(offsets) - 1, len(objectives)))
    sample = Sample(objectives, objectives.signed(options), offsets, no_mentor)
    if choices is not None:
        chosen = sample.probabilities(choices, "the mentor's choice")
        return replace(sample, scores=sample.expected(chosen))
    if scores is None:
        return sample
    scores = objectives.columns(scores, "`scores`")
    if len(scores) != len(sample):
        raise ValueError(
            f"There are {len(sample):,} situations, but {len(scores):,} scores. Give one each."
        )
    _check_range(scores, np.arange(len(scores)), objectives, "the mentor's score")
    return replace(sample, scores=objectives.signed(scores))


def as_options(matrix: Any, objectives: Objectives) -> Matrix:
    """One situation's matrix, checked."""
    options = objectives.columns(matrix, "The matrix")
    _check_range(options, None, objectives, "An option")
    return objectives.signed(options)


def _stacked(matrices: Any, objectives: Objectives | None) -> tuple[Objectives, Matrix, Indices]:
    if isinstance(matrices, str) or hasattr(matrices, "columns") or not np.iterable(matrices):
        raise TypeError(
            f"Expected a matrix for each situation, not a {type(matrices).__name__}. "
            "Read a long table with ap.read_choices."
        )
    block = isinstance(matrices, np.ndarray) and matrices.ndim == 3
    each: Any = matrices if block else list(matrices)
    if not len(each):
        raise ValueError("There are no situations. Give at least one matrix.")
    if objectives is None:
        shape = numbers(each[0], "The matrix of situation 0").shape
        if len(shape) != 2 or not shape[1]:
            raise ValueError(
                f"The matrix of situation 0 has shape {shape}. Give a list of matrices, each "
                "with a row for each option and a column for each objective."
            )
        objectives = Objectives.of(column_names(each[0]) or shape[1])
    if block:
        rows = len(objectives.columns(each[0], "Each matrix"))
        options = numbers(each, "`matrices`").reshape(-1, len(objectives))
        return objectives, options, rows * np.arange(len(each) + 1)
    parts = [objectives.columns(m, f"The matrix of situation {t}") for t, m in enumerate(each)]
    return objectives, np.concatenate(parts), np.cumsum([0, *map(len, parts)])


def _check_range(
    values: Matrix, offsets: Indices | None, objectives: Objectives, what: str
) -> None:
    if not in_range(values):
        row, column = np.argwhere(~(abs(values) <= LARGEST))[0]
        place = "" if offsets is None else f"Situation {offsets.searchsorted(row, 'right') - 1}: "
        raise ValueError(
            f"{place}{what} has {values[row, column]} for {objectives.names[column]!r}. "
            f"Every value must be a finite number, within ±{LARGEST:g}."
        )


def _aligned(sample: Sample, wanted: Objectives) -> Sample:
    """A table's sample, with its objectives in the wanted order."""
    own = sample.objectives
    if set(own.names) != set(wanted.names) or set(own.less) != set(wanted.less):
        raise ValueError(
            f"The table was read with the objectives {list(own.names)}, of which less is better "
            f"for {own.less}. Read it with {list(wanted.names)} and less={wanted.less}."
        )
    order = [own.names.index(name) for name in wanted.names]
    options, scores = sample.options.take(order, axis=1), sample.scores.take(order, axis=1)
    return replace(sample, objectives=wanted, options=options, scores=scores)
