"""A test of the Markov property: does the past help to predict what a pair leads to?"""

import numpy as np

from apprentice.arrays import Indices, Vector
from apprentice.demos.episodes import UNKNOWN
from apprentice.estimation.experience import Experience, averaged
from apprentice.tables import joint

MOST_STEPS = 50_000
MOST_FEATURES = 4
SHUFFLES = 16
THRESHOLD = 8
"""In standard deviations of the shuffled statistic, which is skewed, and is known only roughly."""


def contradiction(steps: Experience) -> str | None:
    """A warning, if the log shows that the state is not Markov.

    This is a permutation test. If the state is Markov, the outcomes of a pair's visits can be
    shuffled among those visits, and no pattern is lost.
    """
    steps = steps[:MOST_STEPS]
    first = steps.time == 0
    pasts = {
        "the state before it": np.where(first, -1, np.roll(steps.state, 1)),
        "the action before it": np.where(first, -1, np.roll(steps.action, 1)),
        "how long the episode has lasted": np.log2(steps.time + 1).astype(np.int64),
    }
    known = steps.ended | (steps.next_state != UNKNOWN)
    (kept,) = np.nonzero(known & (steps.visits.ravel()[steps.pair] > 2))
    if not len(kept):
        return None
    kept = kept[steps.pair[kept].argsort(kind="stable")]
    pair, features = joint([steps.pair[kept]])[0], steps.features[kept, :MOST_FEATURES]
    high = features > averaged(pair, features, len(pair))[pair]
    outcome = joint([steps.next_state[kept], steps.ended[kept], *high.T])[0]

    rng, weight = np.random.default_rng(0), 1 / np.bincount(pair)[pair]
    shuffles = [outcome[(pair + rng.random(len(pair))).argsort()] for _ in range(SHUFFLES)]
    scores = {}
    for name, past in pasts.items():
        context = joint([pair, past[kept]])[0]
        null = np.array([_agreement(context, shuffled, weight) for shuffled in shuffles])
        excess = _agreement(context, outcome, weight) - null.mean()
        scores[name] = excess / np.sqrt(null.var(ddof=1) + 1)
    cause = max(scores, key=scores.__getitem__)
    if scores[cause] < THRESHOLD:
        return None
    return (
        "The log shows that the state is not Markov: what a step leads to also depends on "
        f"{cause}. Add what is missing to the state, or use finer bins."
    )


def _agreement(context: Indices, outcome: Indices, weight: Vector) -> float:
    """How often two steps with one context have one outcome, with an equal say for each pair."""
    cell = joint([context, outcome])[0]
    return float((np.bincount(cell)[cell] * weight).sum())
