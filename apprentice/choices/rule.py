"""A decision rule: a mixture of weightings, each of which takes its best option."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from apprentice import archive
from apprentice.arrays import Matrix, Seed, Vector
from apprentice.choices.objectives import Objectives
from apprentice.choices.performance import Performance
from apprentice.choices.sample import Sample, as_options, as_sample
from apprentice.choices.table import recommendations
from apprentice.named import Named
from apprentice.wording import parameter

KIND = "rule"
QUICK_WORK = 5e9
"""Multiplications that a report on a rule may take: a few seconds' worth."""
MAX_WORK = 1e12


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """`rule(matrix)` is a probability for each row. `fit` makes one."""

    method: str
    weights: Matrix
    """A row for each member of the mixture, to multiply the objectives in their own units."""
    shares: Vector
    """Each member's probability."""
    fitted: Performance
    """Its performance on the training data."""
    upper_bound: float
    """No rule has a margin above this on the training data. For "exact" it is Perf* there."""
    notes: tuple[str, ...]
    _situation: str | None
    _regret: Vector | None
    """The adversary's regret to each objective, over m, in the margin's units."""
    _bound: float
    """Theorem 1's b, in the margin's units."""
    _training: tuple[Sample, Callable[[Sample], tuple[Matrix, Vector]]] | None = None
    """The sample, and the method that makes weights and shares of any part of it."""

    @property
    def objectives(self) -> tuple[str, ...]:
        return self.fitted.objectives

    @property
    def advantage(self) -> Vector:
        return self.fitted.advantage

    @property
    def margin(self) -> float:
        return self.fitted.margin

    def __call__(self, matrix: ArrayLike) -> Vector:
        from apprentice.choices.kernels import mixture

        options = as_options(matrix, self.fitted._objectives)
        return mixture(options, np.array([0, len(options)]), self.weights, self.shares)

    def __repr__(self) -> str:
        bound = f"no rule's margin on them is above {self.upper_bound:.6g}"
        return "\n".join([repr(self.fitted), bound, *self.notes])

    def shortfall(self, delta: float = 0.05) -> Vector:
        """Theorem 1: with probability 1 − δ, the true advantage ≥ Perf* · units − shortfall.

        In the margin's units it is regret/m + b(1/m + 2C), where C = 2√(2 ln(2n/δ)/m).
        """
        if self._regret is None:
            raise ValueError(
                "Theorem 1 covers method='hedge' alone. For this rule, use cross_validate()."
            )
        if not 0 < delta < 1:
            raise ValueError(f"`delta` is the chance of failure, between 0 and 1, not {delta}.")
        m, n = self.fitted.situations, len(self.objectives)
        azuma = 2 * math.sqrt(2 * math.log(2 * n / delta) / m)
        return (self._regret + self._bound * (1 / m + 2 * azuma)) * self.fitted._objectives.units

    def cross_validate(self, folds: int = 5, *, seed: Seed = None) -> Performance:
        """What carries over to new cases: each fold is met by a rule fitted to the other folds."""
        if self._training is None:
            raise ValueError(
                "A saved rule holds no training data. Fit it again, or try it on new data "
                "with ap.performance."
            )
        sample, method = self._training
        if not isinstance(folds, int | np.integer) or not 2 <= folds <= len(sample):
            raise ValueError(
                f"`folds` must be a whole number from 2 to the number of situations "
                f"({len(sample):,}), not {folds!r}."
            )
        parts = np.array_split(np.random.default_rng(seed).permutation(len(sample)), folds)
        achieved, scores = [], []
        for part in parts:
            # In the sample's own order, on which Algorithm 2 depends.
            weights, shares = method(sample.take(np.delete(np.arange(len(sample)), part)))
            if self.method == "hedge":  # a member for each situation, so meeting all is quadratic
                each = weights.size * len(sample.options) / len(sample)
                part = part[: max(int(QUICK_WORK / each), 200)]
            test = sample.take(part)
            achieved.append(test.expected(decide(test, weights, shares)))
            scores.append(test.scores)
        return Performance.of(sample.objectives, np.vstack(achieved), np.vstack(scores))

    def recommend(self, table: Any, *, situation: str | None = None, seed: Seed = None) -> Any:
        """A long table as a DataFrame, with each option's `probability`, and one `recommended`.

        The columns are found by the names that the rule was fitted with.
        """
        if (situation := situation or self._situation) is None:
            raise ValueError("This rule was not fitted to a table, so name the situation column.")
        return recommendations(
            table, situation, self.fitted._objectives,
            lambda sample: decide(sample, self.weights, self.shares), np.random.default_rng(seed),
        )  # fmt: skip

    def save(self, path: archive.File) -> None:
        """`ap.load` reads it back. The training data are left out."""
        fitted = self.fitted
        data = {
            **fitted._objectives.data, "method": self.method, "situations": fitted.situations,
            "upper_bound": self.upper_bound, "notes": self.notes, "situation": self._situation,
            "bound": self._bound,
        }  # fmt: skip
        arrays = {
            "weights": self.weights, "shares": self.shares, "mentor": fitted.mentor,
            "advantage": fitted.advantage, "standard_error": fitted.standard_error,
        }  # fmt: skip
        regret = {} if self._regret is None else {"regret": self._regret}
        archive.write(path, KIND, data, arrays | regret)


def read_rule(data: dict[str, Any], arrays: archive.Arrays) -> Rule:
    objectives, method, situation = Objectives.read(data), data["method"], data["situation"]
    weights, shares, error = (
        np.ascontiguousarray(arrays[name], dtype=np.float64)
        for name in ("weights", "shares", "standard_error")
    )
    if shares.ndim != 1 or weights.shape != (len(shares), len(objectives)):
        raise ValueError(f"{weights.shape} weights do not fit {shares.shape} shares")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any(axis=1).all()):
        raise ValueError("a member's weights are negative, not finite or all 0")
    if not (shares.min() >= 0 and abs(shares.sum() - 1) < 1e-9):
        raise ValueError("the members' shares are not probabilities")
    situations, upper, bound = int(data["situations"]), data["upper_bound"], data["bound"]
    if not (situations > 0 and math.isfinite(upper) and 0 <= bound < math.inf):
        raise ValueError("its number of situations or one of its bounds is out of range")
    if method not in ("exact", "hedge") or not isinstance(situation, str | None):
        raise ValueError("its method or its situation column is unknown")
    mentor, advantage = (objectives.vector(arrays[name], name) for name in ("mentor", "advantage"))
    fitted = Performance(objectives, situations, mentor, advantage, error.reshape(len(objectives)))
    regret = objectives.vector(arrays["regret"], "regret") if method == "hedge" else None
    notes = tuple(map(str, data["notes"]))
    return Rule(method, weights, shares, fitted, upper, notes, situation, regret, bound)


def decide(sample: Sample, weights: Matrix, shares: Vector) -> Vector:
    """The mixture's probability for each option of the sample."""
    from apprentice.choices.kernels import mixture

    if (work := len(weights) * sample.options.size) > MAX_WORK:
        raise ValueError(
            f"This rule mixes {len(weights):,} weightings, so {len(sample):,} situations take "
            f"{work:.1g} multiplications, past the limit of {MAX_WORK:g}. Give it fewer "
            f"situations, or fit with {parameter('method', 'exact')}, which mixes a few."
        )
    return mixture(sample.options, sample.offsets, weights, shares)


def performance(
    rule: Callable[[Matrix], Any],
    matrices: Any,
    scores: ArrayLike | None = None,
    *,
    choices: Any = None,
    units: Named | None = None,
) -> Performance:
    """Perf of any rule on any data, given as for `fit`.

    `rule` is a fitted rule, or any function from a matrix to an index or a distribution.
    """
    if not callable(rule):
        raise TypeError(f"A rule is a function of a matrix, not a {type(rule).__name__}.")
    if isinstance(rule, Rule):
        sample = as_sample(matrices, scores, choices, rule.fitted._objectives)
        chosen = decide(sample, rule.weights, rule.shares)
    else:
        sample = as_sample(matrices, scores, choices)
        answers = [rule(options * sample.objectives.signs) for options in sample.matrices()]
        chosen = sample.probabilities(answers, "the rule's answer")
    objectives = sample.objectives.measured_in(units)
    return Performance.of(objectives, sample.expected(chosen), sample.scores)
