"""The errors of an estimate that the spread of its episodes does not show."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from apprentice.arrays import Indices, Vector
from apprentice.estimation.clone import SMALL, Clone, magnitudes
from apprentice.estimation.estimate import Estimate
from apprentice.estimation.starts import Starts
from apprentice.estimation.steps import Steps
from apprentice.estimation.tails import Stops, Tails
from apprentice.intervals import half_widths
from apprentice.solvers.planning import duration
from apprentice.stored import Stored

GROUPS = 20
"""The jackknife's, or half as many on a large model."""
FEWEST = 5
"""With fewer episodes than this, the groups are stretches of steps."""
NEGLIGIBLE = 0.1
"""Tails whose worst case is under this share of the interval get that, and no jackknife."""


@dataclass(frozen=True, eq=False)
class Doubt:
    """A file from before these were measured has None."""

    rare: Annotated[Vector | None, Stored("features", least=0)] = None
    """How far the estimate would move if the log held one more event of the largest kind."""
    clone: Annotated[Vector | None, Stored("features", least=0)] = None
    """The standard error that the clone's counts give the tails."""
    groups: Annotated[int, Stored(least=2)] = GROUPS
    """That error is from a jackknife over this many groups."""
    unseen: Annotated[Vector | None, Stored("features", least=0, most=math.inf)] = None
    """How far the estimate could move with the expert's choices where the log is silent."""

    @classmethod
    def of(
        cls, steps: Steps, estimate: Estimate, starts: Starts, surprise: Vector, markov: bool
    ) -> "Doubt":
        """`surprise` is the most that one step can change each feature's sum.

        Unless the expert may be `markov`, its clone says nothing of the tails.
        """
        mdp, zero = steps.mdp, np.zeros_like(surprise)
        stops = Stops.at_start(mdp.start) if estimate.cloned else Stops.of(steps, starts)
        one_episode = 0.0 if estimate.cloned else starts.weights.max() / len(steps.last)
        rare, size = surprise * one_episode, magnitudes(mdp)
        worst, presumed = stops.mass.sum() * size, _perhaps_cut(steps) * size
        interval = 0 if estimate.cloned else half_widths(estimate.scores, 0.025) + rare
        if estimate.estimator == "mean" and starts.differ:
            return cls(rare, zero, unseen=zero + np.inf)
        # The plain mean leaves the tails out, and an estimated model's own errors are in them.
        trusted = markov and estimate.estimator == "model" and not mdp.estimated
        if not trusted or (worst <= NEGLIGIBLE * interval).all():
            return cls(rare, zero, unseen=worst + presumed)

        clone = Clone(steps)
        tails, by_group = Tails(clone, stops), clone.counts(_groups(steps))
        counts, groups = by_group.sum(axis=0), len(by_group)
        if groups < 2:
            return cls(rare, zero, unseen=zero + np.inf)
        visits = tails.occupancy(counts)
        without = np.array([tails.value(counts - own) for own in by_group])
        # Elsewhere the expert may play as well as the default, or go on as it does on average.
        average = np.bincount(steps.action, minlength=mdp.n_actions) / len(steps.action)
        others = [tails.value(counts, share * average) for share in (0, 1 - 1 / duration(mdp))]
        return cls(
            rare=rare + surprise * visits.sum() / len(steps.time),
            clone=without.std(axis=0) * math.sqrt(groups - 1),
            groups=groups,
            unseen=abs(others - mdp.expectations(visits)).max(axis=0) + presumed,
        )


def _perhaps_cut(steps: Steps) -> float:
    """The weight of presumed endings that share the greatest length, as at a time limit."""
    lengths = steps.lengths
    longest = lengths == lengths.max()
    if longest.sum() < 2:
        return 0.0
    return float(np.mean(longest & steps.assumed) * steps.mdp.discount ** lengths.max())


def _groups(steps: Steps) -> Indices:
    """Each step's group. If the expert chooses by the state alone, stretches are uncorrelated."""
    most = GROUPS if steps.mdp.n_states <= SMALL else GROUPS // 2
    if len(steps.last) >= FEWEST:
        return steps.episode % most
    length = len(steps.time)
    return np.arange(length) * min(most, length) // length
