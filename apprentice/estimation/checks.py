"""Tests of what the statistics assume of a log. Each seldom fails a log that is sound."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from apprentice.arrays import ranges
from apprentice.demos.episodes import UNKNOWN
from apprentice.estimation.clone import Clone, magnitudes
from apprentice.estimation.regrets import Hindsight
from apprentice.estimation.steps import Steps
from apprentice.estimation.tails import tail_weights
from apprentice.intervals import half_widths, student
from apprentice.stored import Stored

FALSE_ALARM = 1e-3
"""The chance that a test fails a sound log."""
MEMORY = 10
"""The test of memory looks back this many steps."""
ROUNDING_SHARE = 1e-6


@dataclass(frozen=True, eq=False)
class Checks:
    """What the tests found."""

    copies: Annotated[int, Stored(least=1)] = 1
    """The most times that one episode occurs, where that cannot be chance."""
    lucky: bool = False
    """Whether the outcomes fell better or worse than the model allows."""
    remembers: bool = False
    """Whether the expert's choices depend on more than the state. Only its clone assumes not."""
    other_starts: bool = False
    missing: Annotated[float, Stored(least=0)] = 0.0
    """The model's probability of starts that no episode stands for."""


def most_copies(steps: Steps) -> int:
    """Episodes are copies if they are alike, and the model would hardly ever repeat them."""
    keys = steps.pair.astype(np.uint64) + (steps.time.astype(np.uint64) << np.uint64(36))
    for _ in range(2):  # a hash of each step at its time, by shifts and odd multiples
        keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    firsts = steps.first
    _, example, times = np.unique(
        np.add.reduceat(keys ^ (keys >> np.uint64(31)), firsts), True, return_counts=True
    )
    example, times = example[times > 1], times[times > 1]
    moves = steps.last[example] - firsts[example]
    if not len(inner := ranges(firsts[example], moves)):
        return 1
    chances = steps.mdp.transitions[steps.pair[inner], steps.state[inner + 1]]
    owner = np.repeat(np.arange(len(example)), moves)
    logs = np.bincount(owner, np.log(np.where(chances > 0, chances, 1)), len(example))
    # Of m² pairs of episodes, each repeats a path with at most that path's probability.
    return int(times.max(initial=1, where=logs < math.log(FALSE_ALARM / len(firsts) ** 2)))


def is_lucky(seen: Hindsight, copies: int) -> bool:
    """Whether the luck s + regret + rest − V(s₀), whose mean is 0 in the model, is far from that.

    It is when episodes were picked by their outcomes, or recorded under other dynamics.
    """
    steps, mdp, m = seen.steps, seen.steps.mdp, len(seen.first)
    luck, risk = seen.sums + seen.regrets + seen.rest - seen.first, FALSE_ALARM / 2
    risk, size = risk / mdp.n_features, magnitudes(mdp)
    chance = half_widths(luck, risk) * math.sqrt(copies)
    chance += math.log(1 / risk) * seen.surprise * copies / m
    # Where the last outcome was not recorded, its luck is unknown.
    unrecorded = np.mean(tail_weights(steps) * (steps.stop == UNKNOWN)) * seen.surprise
    presumed = np.mean(steps.assumed * mdp.discount ** steps.time[steps.last]) * 2 * size
    allowed = chance + unrecorded + presumed + ROUNDING_SHARE * abs(seen.first).max(axis=0)
    return bool((abs(luck.mean(axis=0)) > allowed).any())


def starts_drift(seen: Hindsight) -> bool:
    """Whether pooled starts are worth more or less than the model's, by Bernstein's inequality."""
    if not seen.starts.pooled:
        return False
    risk = FALSE_ALARM / (2 * len(seen.ceilings))
    log = math.log(1 / risk) * seen.starts.weights.max() / len(seen.first)
    allowed = np.sqrt(2 * log * seen.variance) + 2 / 3 * log * seen.spread
    allowed += ROUNDING_SHARE * abs(seen.ceilings)
    return bool((abs(seen.mean(seen.first) - seen.ceilings) > allowed).any())


def remembers(steps: Steps) -> bool:
    """Whether unusual choices come in runs, as from a mix of experts, or from one who changes.

    If choices follow from the state alone, how usual each is has mean 0, whatever came before.
    """
    clone = Clone(steps)
    chances, state = clone.chances(np.bincount(clone.position), 0)[0], steps.state
    typical = np.bincount(clone.pairs // steps.mdp.n_actions, chances**2)
    usual = chances[clone.position] - typical[state]
    totals, step = np.append(0, usual.cumsum()), np.arange(len(usual))
    products = usual * (totals[step] - totals[step - np.minimum(steps.time, MEMORY)])
    spread = math.sqrt(float(np.square(products).sum()))
    return bool(products.sum() > student(len(usual), FALSE_ALARM) * spread + ROUNDING_SHARE)
