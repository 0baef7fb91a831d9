"""The estimate of the expert's feature expectations.

It is doubly robust (Jiang and Li 2016), with cross-fitting (Chernozhukov et al. 2018).
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.estimation.clone import Clone
from apprentice.estimation.control_variates import ControlVariates
from apprentice.estimation.starts import Starts
from apprentice.estimation.steps import Steps
from apprentice.estimation.tails import Stops, Tails, tail_weights
from apprentice.stored import Stored

ESTIMATORS = ("model", "mean")
FOLDS = 5
MOST_TRIALS = 1_000
"""β is fitted on this many episodes at most, which fix it closely enough."""
FEW = 10
"""Fewer episodes than this are too few to average, if each of their steps can count instead."""
REVISITS = 5
"""They can when the log shows its states this often, on average."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Plain arrays and numbers, so that it can be saved."""

    scores: Annotated[Matrix, Stored("episodes", "features")]
    """A row for each episode. With "mean" it is the paper's s; with "model", s + tail − β·luck."""
    tail: Annotated[Vector, Stored("features")]
    """The part of the mean that completes cut episodes."""
    cut: Annotated[int, Stored(least=0)]
    """How many episodes were cut."""
    assumed: Annotated[int, Stored(least=0)]
    """How many were only presumed to have ended."""
    estimator: str
    restarted: bool = False
    """Whether the log's starts differ from the model's. All but the plain mean correct for that."""
    cloned: bool = False
    """Whether every score is the value of the clone, which a few long records give."""

    @property
    def mean(self) -> Vector:
        mean: Vector = self.scores.mean(axis=0)
        return mean


def estimate(steps: Steps, estimator: str = "model") -> Estimate:
    """The plain "mean" of s, or s with its luck removed and its tail completed by the "model"."""
    scores, starts = steps.sums(), Starts.of(steps)
    tail, cloned = np.zeros(scores.shape[1]), False
    if estimator == "model":
        clone = Clone(steps)
        counts, stops = np.bincount(clone.position), Stops.of(steps, starts)
        if stops.mass.any():
            tail = Tails(clone, stops).value(counts)
        if cloned := _is_few_and_long(clone):
            scores[:] = Tails(clone, Stops.at_start(steps.mdp.start)).value(counts)
        else:
            scores = _corrected(clone, scores, starts, tail)
    cut, assumed = int((~steps.ended).sum()), int(steps.assumed.sum())
    return Estimate(scores, tail, cut, assumed, estimator, starts.differ, cloned)


def _is_few_and_long(clone: Clone) -> bool:
    """The discount would hide most of such a log from a mean over its episodes."""
    steps, mdp = clone.steps, clone.mdp
    if mdp.estimated or len(steps.last) >= FEW or steps.ended.any():
        return False
    return len(steps.time) >= REVISITS * len(np.unique(clone.pairs // mdp.n_actions))


def _corrected(clone: Clone, sums: Matrix, starts: Starts, tail: Vector) -> Matrix:
    """Scores whose mean is the estimate, and whose spread is each episode's effect on it."""
    heads, tails = sums, np.zeros_like(sums)
    # Luck has mean 0 only under the true transitions, which an estimated model lacks.
    if not clone.mdp.estimated and len(sums) > 2:
        heads, tails = _without_luck(clone, sums, starts)
    weights, cut = starts.weights, tail_weights(clone.steps)
    mean = weights @ heads / len(heads) + tail
    # The folds' loose values tell the tails apart, and an exact solve has set their mean.
    if cut.any():
        total = weights @ cut + len(cut) * starts.missing.sum()
        tails += np.outer(cut / total, len(cut) * tail - weights @ tails)
    scores = heads + tails
    scores -= np.average(scores, axis=0, weights=weights)
    return mean + weights[:, None] * scores


def _without_luck(clone: Clone, sums: Matrix, starts: Starts) -> tuple[Matrix, Matrix]:
    """s − β·luck and the tail for each episode, where neither V nor β has seen its fold.

    Fold k's β is fitted on each other fold j, with a V from the folds that are neither j nor k.
    """
    folds = np.eye(min(FOLDS, len(sums)), dtype=bool)
    fold = np.arange(len(sums)) % len(folds)
    variates = ControlVariates(clone, sums, fold, clone.mdp.start - starts.missing)
    trials: list[list[tuple[Matrix, Matrix]]] = [[] for _ in folds]
    for j, k in combinations(range(len(folds)), 2):
        held = folds[j] | folds[k]
        (episodes,) = np.nonzero(held[fold[:MOST_TRIALS]])
        found, tails = variates.luck(episodes, held)
        completed, in_j = sums[episodes] + tails, fold[episodes] == j
        trials[k].append((completed[in_j], found[in_j]))
        trials[j].append((completed[~in_j], found[~in_j]))
    scores, tails = sums.copy(), np.empty_like(sums)
    for k, trial in enumerate(trials):
        found, tails[fold == k] = variates.luck(np.flatnonzero(fold == k), folds[k])
        scores[fold == k] -= _correction(found, *map(np.vstack, zip(*trial, strict=True)))
    return scores, tails


def _correction(luck: Matrix, other_sums: Matrix, other_luck: Matrix) -> Matrix:
    """β·luck, with β fitted on other episodes."""
    slope = _slope(other_sums, other_luck)
    correction, spread = slope * luck, ((slope * other_luck) ** 2).sum(axis=0)
    # Where the features sum to a constant, their luck cancels. Its correction must cancel too.
    if spread.any() and abs(other_luck.sum(axis=1)).max() < 1e-9 * abs(other_luck).max():
        correction -= np.outer(correction.sum(axis=1), spread / spread.sum())
    return correction


def _slope(sums: Matrix, luck: Matrix) -> Vector:
    """Each feature's least-squares β in [0, 1], shrunk toward 0 where it is in doubt.

    It is in doubt if it hardly stands out from its error, or if a few episodes decide it.
    """
    m, sums = len(sums), sums - sums.mean(axis=0)
    size = (luck**2).sum(axis=0)
    size[size == 0] = np.inf
    slope = (sums * luck).sum(axis=0) / size * m / (m - 1)
    noise = ((sums - slope * luck) ** 2).sum(axis=0) / (m - 1) / size
    shrunk = (slope - noise / np.where(slope > 0, slope, np.inf)).clip(0, 1)
    leverage = ((luck**2 / size) ** 2).sum(axis=0)  # 1/k if k episodes have equal say
    guarded: Vector = shrunk * (1 - leverage)
    return guarded
