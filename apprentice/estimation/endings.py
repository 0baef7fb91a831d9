"""Whether an episode that stops with no `terminated` flag ended there, or was cut."""

import math

import numpy as np

from apprentice.arrays import Indices, Mask
from apprentice.demos.episodes import UNKNOWN
from apprentice.demos.joins import Joined

IMPLAUSIBLE = 0.01
"""A count of endings with less chance than this is not believed."""


def presumed_endings(
    terminated: Indices, last: Indices, can_end: Mask, can_go_on: Mask, expected: float
) -> Mask:
    """The unflagged steps that are taken to end their episodes.

    An episode that stops where it can end has ended, unless that makes far more endings than are
    `expected`. The excess is then put on the longest episodes that could go on, as a time limit
    would. `last` lists each episode's last step, and the other arrays have an entry for each step.
    With no model, `can_end` is `dead_ends`, and `can_go_on` is its opposite.
    """
    from scipy.special import pdtrc  # P(Poisson > k)

    presumed: Mask = (terminated == UNKNOWN) & can_end
    doubtful = (presumed & can_go_on)[last]
    endings = int(presumed.sum() + (terminated == 1).sum())
    if doubtful.any() and pdtrc(endings - 1, expected) < IMPLAUSIBLE:
        lengths = np.diff(last, prepend=-1)
        shortest = np.sort(lengths[doubtful])[::-1][: math.ceil(endings - expected)][-1]
        presumed[last[doubtful & (lengths >= shortest)]] = False
    return presumed


def dead_ends(steps: Joined, pair: Indices) -> Mask:
    """The steps that can end an episode, by the log alone: those after which nobody goes on."""
    left = np.isin(steps.next_state, steps.state)
    went_on = np.isin(pair, pair[left & (steps.terminated != 1)])
    return np.where(steps.next_state == UNKNOWN, ~went_on, ~left)
