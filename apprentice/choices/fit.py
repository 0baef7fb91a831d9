"""From situations and a mentor to a decision rule."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from apprentice.arrays import Matrix, Seed, Vector
from apprentice.choices.contexts import Situation, WholeSample
from apprentice.choices.objectives import Objectives
from apprentice.choices.performance import Performance
from apprentice.choices.rule import QUICK_WORK, Rule, decide
from apprentice.choices.sample import Sample, as_sample
from apprentice.game import exact
from apprentice.game.adversaries import Name, Opponent
from apprentice.game.loop import play
from apprentice.named import Named


def fit(
    matrices: Any,
    scores: ArrayLike | None = None,
    *,
    method: str = "exact",
    choices: Any = None,
    objectives: Sequence[str] | None = None,
    units: Named | None = None,
    prior: Named | None = None,
    adversary: Name = "adahedge",
    bound: Named | None = None,
    seed: Seed = None,
) -> Rule:
    """A rule that beats the mentor on its worst objective by as much as the method can find.

    Each matrix has a row for each option and a column for each objective; or `matrices` is what
    `read_choices` gives. The mentor is its `scores`, or its `choices` (for each matrix an index or
    a distribution); with neither, it is 0. The margin is min(advantage / units).

    "exact" gives the best rule on the sample. "hedge" is Algorithm 2, and alone takes a `prior`,
    an `adversary`, a `bound` on |option − score|, and a `seed` to shuffle the situations with.
    """
    if method not in ("exact", "hedge"):
        raise ValueError(f"There is no method {method!r}. Give 'exact' or 'hedge'.")
    named = None if objectives is None else Objectives.of(objectives)
    if named and isinstance(matrices, Sample):
        raise ValueError("A table names its own objectives. Drop `objectives`.")
    sample = as_sample(matrices, scores, choices, named)
    sample = replace(sample, objectives=sample.objectives.measured_in(units))
    if method == "hedge":
        return _by_hedge(sample, adversary, prior, bound, seed)
    if prior is not None or bound is not None or adversary != "adahedge":
        raise ValueError(
            "A prior, an adversary or a bound needs the method 'hedge'. The method 'exact' falls "
            "short of the best margin on no objective; to weigh them differently, give units."
        )
    return _exactly(sample)


def _exactly(sample: Sample) -> Rule:
    def search(part: Sample) -> exact.Equilibrium[Vector]:
        return exact.solve(WholeSample(part), np.zeros(len(part.objectives)))

    def mixture(found: exact.Equilibrium[Vector]) -> tuple[Matrix, Vector]:
        return np.array(found.choices), found.probabilities

    found = search(sample)
    weights, shares = mixture(found)
    achieved = sample.expected(decide(sample, weights, shares))
    fitted = Performance.of(sample.objectives, achieved, sample.scores)
    upper, notes = max(found.upper, fitted.margin), found.notes
    if not found.converged:
        warnings.warn(notes[0], RuntimeWarning, stacklevel=3)
    training = sample, lambda part: mixture(search(part))
    return Rule(
        "exact", weights, shares, fitted, upper, notes, sample.situation, None, 0.0, training
    )


def _by_hedge(
    sample: Sample,
    adversary: Name,
    prior: Named | None,
    bound: Named | None,
    seed: Seed,
) -> Rule:
    objectives, units, whole = sample.objectives, sample.objectives.units, WholeSample(sample)
    masses = None if prior is None else objectives.vector(prior, "prior")
    limits = whole.bound if bound is None else objectives.bound(bound)
    objectives.check_within(limits, whole.bound)
    b = float((limits / units).max())

    def algorithm_2(part: Sample) -> tuple[Matrix, Matrix, Opponent]:
        """Each round's weights, the option that they chose, and the adversary at the end."""
        opponent = Opponent.of(adversary, masses, len(objectives), len(part), -b, b)
        examples = zip(
            (Situation(options, units) for options in part.matrices()), part.scores / units,
            strict=True,
        )  # fmt: skip
        weights, rows = np.empty_like(part.scores), np.empty_like(part.scores)
        for t, move in enumerate(play(opponent, examples)):
            weights[t], rows[t] = move.choice, move.row
        return weights, rows * units, opponent

    def uniform(weights: Matrix) -> tuple[Matrix, Vector]:
        return weights, np.full(len(weights), 1 / len(weights))

    if seed is not None:
        sample = sample.take(np.random.default_rng(seed).permutation(len(sample)))
    weights, achieved, opponent = algorithm_2(sample)
    (weights, shares), notes = uniform(weights), []
    if len(weights) * sample.options.size <= QUICK_WORK:
        achieved = sample.expected(decide(sample, weights, shares))
    else:
        notes.append(
            "The advantage is the mean over Algorithm 2's rounds, each on its own situation: "
            "to try every member on every situation would take quadratic time."
        )
    fitted = Performance.of(objectives, achieved, sample.scores)
    # Any weights prove a bound, and the adversary's mean weights are near the best.
    upper = max(whole.best_response(weights.mean(axis=0) * units)[1], fitted.margin)
    return Rule(
        "hedge", weights, shares, fitted, upper, tuple(notes), sample.situation,
        opponent.regret / len(sample), b, (sample, lambda part: uniform(algorithm_2(part)[0])),
    )  # fmt: skip
