"""A test of the Markov property: does the past help to predict what a pair leads to?"""

import numpy as np

from apprentice.arrays import Indices, Mask
from apprentice.estimation.logs.experience import Experience, averaged
from apprentice.tables import joint

MOST_STEPS = 50_000
MOST_FEATURES = 4
FREQUENT = 30
SHUFFLES = 16
THRESHOLD = 8
"""In standard deviations of the shuffled statistic, which is skewed, and is known only roughly."""


def contradiction(steps: Experience) -> str | None:
    """A warning, if the log shows that the state is not Markov.

    This is a likelihood-ratio test (Anderson and Goodman 1957), by permutation.
    If the state is Markov, the outcomes of a pair's visits can be
    shuffled among those visits, and no pattern is lost.
    """
    steps = steps[:MOST_STEPS].completed()
    first = steps.time == 0
    index = np.arange(len(steps))
    entered = np.maximum.accumulate(index * (first | (steps.state != np.roll(steps.state, 1))))
    pasts = {
        "the state before it": np.where(first, -1, np.roll(steps.state, 1)),
        "the action before it": np.where(first, -1, np.roll(steps.action, 1)),
        "how long the state has lasted": np.log2(index - entered + 1).astype(np.int64),
        "how long the episode has lasted": np.log2(steps.time + 1).astype(np.int64),
    }
    (kept,) = np.nonzero(_shuffleable(steps)[steps.pair])
    if not len(kept):
        return None
    kept = kept[steps.pair[kept].argsort(kind="stable")]
    pair, features = joint([steps.pair[kept]])[0], steps.features[kept, :MOST_FEATURES]
    high = features > averaged(pair, features, len(pair))[pair]
    outcome = joint([steps.next_state[kept], steps.ended[kept], *high.T])[0]

    rng = np.random.default_rng(0)
    shuffles = [outcome[(pair + rng.random(len(pair))).argsort()] for _ in range(SHUFFLES)]
    scores = {}
    for name, past in pasts.items():
        context = joint([pair, past[kept]])[0]
        null = np.array([_likelihood(context, shuffled) for shuffled in shuffles])
        excess = _likelihood(context, outcome) - null.mean()
        scores[name] = excess / np.sqrt(null.var(ddof=1) + 1)
    cause = max(scores, key=scores.__getitem__)
    if scores[cause] < THRESHOLD:
        return None
    return (
        "The log shows that the state is not Markov: what a step leads to also depends on "
        f"{cause}. Add what is missing to the state, use finer bins, or check the rows' order."
    )


def _shuffleable(steps: Experience) -> Mask:
    """The pairs to test. A few visits in one episode have an order, as an ending comes last."""
    visits = steps.visits.ravel()
    episodes = np.bincount(steps.pair[joint([steps.pair, steps.episode])[1]], minlength=len(visits))
    return np.asarray((visits >= FREQUENT) | (episodes >= np.maximum(3, 0.75 * visits)))


def _likelihood(context: Indices, outcome: Indices) -> float:
    """The log-likelihood of the outcomes given the context, up to what no shuffle changes."""
    counts = np.bincount(joint([context, outcome])[0])
    return float((counts * np.log(counts)).sum())
