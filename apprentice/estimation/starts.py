"""Weights that put a log's episodes on the model's starts, by post-stratification.

Within a stratum, each episode gets an equal share of the model's probability. The weights depend
on the starts alone, so a bound on the weighted episodes holds however the starts were drawn.
"""

import math
from dataclasses import dataclass

import numpy as np

from apprentice.arrays import Indices, Vector
from apprentice.estimation.steps import Steps

ENOUGH = 25
"""A start that this many episodes should have is a stratum of its own. In a small log, √m do."""
FALSE_ALARM = 0.01
CONCENTRATIONS = 4.0 ** np.arange(-1, 9)


@dataclass(frozen=True, eq=False)
class Starts:
    states: Indices
    """Each episode's first state."""
    weights: Vector
    """Each episode's weight. Their mean is the model's probability of the strata that are shown."""
    missing: Vector
    """By state, the model's probability of starts that no episode stands for."""
    pooled: bool
    """Whether rare starts share a stratum, in which the log's are taken to be like the model's."""
    differ: bool
    """Whether the log's starts are not the model's, beyond chance."""

    @classmethod
    def of(cls, steps: Steps, differ: bool = False) -> "Starts":
        """Starts that `differ`, or are found to, are never pooled."""
        mdp, m = steps.mdp, len(steps.last)
        states = steps.state[steps.first]
        if mdp.estimated:  # its own starts are only another sample
            return cls(states, np.ones(m), np.zeros(mdp.n_states), False, False)
        differ = differ or _differ(mdp.start, states)
        rare = (mdp.start > 0) & (m * mdp.start < min(math.sqrt(m), ENOUGH)) & (not differ)
        stratum = np.where(rare, mdp.n_states, np.arange(mdp.n_states))
        counts = np.bincount(stratum[states], minlength=mdp.n_states + 1)
        chances = np.bincount(stratum, mdp.start)
        weights = m * chances[stratum[states]] / counts[stratum[states]]
        missing = mdp.start * (counts[stratum] == 0)
        return cls(states, weights, missing, bool(rare.sum() > 1 and counts[-1]), differ)

    @property
    def shown(self) -> Vector:
        """The distribution of the weighted starts, with the missing ones at their own chances."""
        totals = np.bincount(self.states, self.weights, len(self.missing))
        return self.missing + totals / len(self.states)


def _differ(start: Vector, states: Indices) -> bool:
    """Whether Pólya urns around `start` explain the states far better than `start` itself.

    Their likelihood ratio has mean 1 if the starts are the model's, so Markov's inequality bounds
    the chance of a false alarm, even with more possible starts than episodes.
    """
    from scipy.special import gammaln

    seen, counts = np.unique(states, return_counts=True)
    urns = np.outer(CONCENTRATIONS, start[seen])
    logs = (gammaln(urns + counts) - gammaln(urns)).sum(axis=1) - counts @ np.log(start[seen])
    logs += gammaln(CONCENTRATIONS) - gammaln(CONCENTRATIONS + len(states))
    return bool(np.logaddexp.reduce(logs) > math.log(len(logs) / FALSE_ALARM))
