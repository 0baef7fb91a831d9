"""A policy's feature sums, measured in the real environment."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.labels import key
from apprentice.mdp.features import FeatureFunction, Step, tabulate

NEGLIGIBLE = 1e-6
"""An episode is whole once the steps to come hold this share of the discount's weight."""
REMEMBERED = 100_000
"""The most distinct steps whose features are kept."""


class Rollouts(NamedTuple):
    sums: Matrix
    """Each episode's Σ γᵗ φₜ."""
    lengths: Indices
    ended: Mask
    """Whether each episode terminated, or ran until nothing more would count."""
    starts: list[Any]
    """Each one's first observation."""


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
    progress: Callable[[int], object],
) -> Rollouts:
    """Score the episodes as they run. `progress` is told how many are done."""
    enough, sums, lengths, ended = steps_that_count(discount, horizon), [], [], []
    starts: list[Any] = []
    known: dict[Hashable, Vector] = {}
    for episode in episodes:
        weights: dict[Hashable, float] = defaultdict(float)
        for time, step in enumerate(itertools.islice(episode, enough)):
            if not time:
                starts.append(step.state)
            if (kind := key(step)) not in known:
                known[kind] = tabulate(features, [step], names)[1][0]
            weights[kind] += discount**time
        sums.append(sum(weight * known[kind] for kind, weight in weights.items()))
        lengths.append(time + 1)
        ended.append(step.terminated or time + 1 == enough)
        if len(known) > REMEMBERED:
            known.clear()
        progress(len(sums))
    return Rollouts(np.array(sums), np.array(lengths), np.array(ended), starts)
