"""How well the fitted reward, and cloning, predict the actions of episodes that they never saw."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from apprentice.arrays import Indices, Matrix
from apprentice.estimation.steps import Steps
from apprentice.inference.newton import Optimum, fit
from apprentice.stored import Stored

FOLDS = 5
TOLERANCE = 1e-4
"""Of each fold's fit: a hundredth of a standard error."""
SMOOTHINGS = np.array([0.01, 0.1, 0.3, 1, 3, 10, 100, 1e4])
"""Cloning adds this many steps to each state, spread as the actions are overall. The best wins."""


@dataclass(frozen=True)
class HeldOut:
    """Log-likelihoods summed over all steps, each predicted from the other folds."""

    reward: float
    cloning: float
    error: Annotated[float, Stored(least=0)]
    """The standard error of their difference."""


def held_out(optimum: Optimum, steps: Steps) -> HeldOut | None:
    """Cross-validation by episode, or by stretches of a lone one. One step leaves nothing."""
    likelihood, size = optimum.point.likelihood, len(steps.time)
    if size == 1:
        return None
    group = steps.episode if len(steps.last) > 1 else steps.time * min(FOLDS, size) // size
    fold = group % FOLDS
    reward, cloning = np.empty(size), np.empty((len(SMOOTHINGS), size))
    for k in range(int(fold.max()) + 1):
        held = fold == k
        counts = likelihood.count(likelihood.cell[~held])
        point = fit(optimum.point, counts, optimum.prior, TOLERANCE).point
        reward[held] = point.log_chances(likelihood.cell[held])
        cloning[:, held] = _cloned(steps, counts.sum(axis=0).T, np.flatnonzero(held))
    best = cloning[cloning.sum(axis=1).argmax()]
    gaps = np.bincount(group, reward - best)
    error = float(np.sqrt(len(gaps)) * gaps.std(ddof=1))
    return HeldOut(float(reward.sum()), float(best.sum()), error)


def _cloned(steps: Steps, counts: Matrix, held: Indices) -> Matrix:
    """ln π of the held steps under (S, A) counts, with a row for each smoothing."""
    state, action = steps.state[held], steps.action[held]
    overall = counts.sum(axis=0) + 0.5
    usual = overall[action] / (steps.mdp.allowed @ overall)[state]
    added = SMOOTHINGS[:, None]
    chances = (counts[state, action] + added * usual) / (counts.sum(axis=1)[state] + added)
    return np.asarray(np.log(chances))
