"""A policy's feature expectations, measured in the real environment."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from apprentice.arrays import Vector
from apprentice.labels import key
from apprentice.mdp.features import FeatureFunction, Step, tabulate

NEGLIGIBLE = 1e-6
"""An episode is whole once the steps to come hold this share of the discount's weight."""
REMEMBERED = 100_000
"""The most distinct steps whose features are kept."""


class Measurement(NamedTuple):
    mean: Vector
    standard_error: Vector
    """NaN with one episode."""
    cut: int
    """How many episodes stopped with steps to come that would have counted."""
    shortest_cut: int | None


def steps_that_count(discount: float, horizon: int | None) -> int | None:
    """The horizon, or the least t with γᵗ ≤ `NEGLIGIBLE`. None if there is neither."""
    if discount == 1:
        return horizon
    fading = math.ceil(math.log(NEGLIGIBLE, discount)) if discount else 1
    return min(fading, horizon or fading)


def measure(
    episodes: Iterable[Iterator[Step]],
    features: FeatureFunction,
    names: Sequence[str],
    discount: float,
    horizon: int | None,
    progress: Callable[[int], None],
) -> Measurement:
    """The mean of s = Σ γᵗ φₜ over the episodes, and its standard error."""
    length, sums, cuts = steps_that_count(discount, horizon), [], []
    known: dict[Hashable, Vector] = {}
    for episode in episodes:
        weights: dict[Hashable, float] = defaultdict(float)
        for time, step in enumerate(itertools.islice(episode, length)):
            if (kind := key(step)) not in known:
                known[kind] = tabulate(features, [step], names)[1][0]
            weights[kind] += discount**time
        sums.append(sum(weight * known[kind] for kind, weight in weights.items()))
        if not step.terminated and time + 1 != length:
            cuts.append(time + 1)
        if len(known) > REMEMBERED:
            known.clear()
        progress(len(sums))
    table, m = np.array(sums), len(sums)
    # The shift makes the spread of equal sums exactly 0.
    spread = (table - table[0]).std(axis=0, ddof=1) if m > 1 else np.full(len(names), np.nan)
    return Measurement(
        table.mean(axis=0), spread / math.sqrt(m), len(cuts), min(cuts, default=None)
    )
