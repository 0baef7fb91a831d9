"""Lower confidence bounds on the mean of a variable Y that is never negative, by betting.

If E[Y] ≤ y, the wealth Π (1 − λ + λYⱼ/y) has mean at most 1 for any stake λ in [0, 1], and so has
an average over stakes. By Markov's inequality it reaches 1/δ with probability at most δ. Large
stakes win when Y varies little and small ones when it varies much, so the bound adapts.
"""

import math

import numpy as np

from apprentice.arrays import Matrix, Vector

STAKES = 1 / (1 + 3.0 ** np.arange(-2, 10))
SHARES = 1 / np.arange(1, 13) / (1 / np.arange(1, 13)).sum()
"""How the first unit of wealth is split among the stakes."""
MAX_STEPS = 100
MAX_GROWTH = 1e6
"""No forecast goes beyond this many times the present number of episodes."""


def proven_means(samples: Matrix, risk: float) -> Vector:
    """Bounds that all the columns' true means exceed, except with probability `risk`."""
    goal = math.log(samples.shape[1] / risk)
    return np.array([_proven_mean(np.ascontiguousarray(column), goal) for column in samples.T])


def approximate_means(samples: Matrix, risk: float) -> Vector:
    """The same by Student's t, which can fail on few or skewed samples."""
    means: Vector = samples.mean(axis=0)
    return means - half_widths(samples, risk / samples.shape[1])


def half_widths(samples: Matrix, risk: float) -> Vector:
    """t·s/√m, with `risk` in one tail of t. It is ∞ for one sample."""
    from scipy.special import stdtrit

    m, n = samples.shape
    if m == 1:
        return np.full(n, np.inf)
    widths: Vector = -stdtrit(m - 1, risk) * samples.std(axis=0, ddof=1) / math.sqrt(m)
    return widths


def samples_needed(samples: Matrix, means: Vector, risk: float) -> float:
    """How many samples like these would prove the columns' true means above `means`, or ∞."""
    goal, copies = math.log(samples.shape[1] / risk), 1.0
    for column, mean in zip(samples.T, means, strict=True):
        if mean > 0:
            growth = np.log1p(np.outer(STAKES, column / mean - 1)).sum(axis=1)
            while _log_wealth(copies * growth) < goal:
                if (copies := 1.05 * copies) > MAX_GROWTH:
                    return math.inf
    return copies * len(samples)


def _proven_mean(sample: Vector, goal: float) -> float:
    """The y at which the log of the wealth is `goal`, by Newton's method in u = log(mean/y).

    The log of the wealth is convex and rising in u, so each step ends on the safe side.
    """
    if not (mean := float(sample.mean())) > 0:
        return 0.0
    u, staked = 0.0, np.outer(STAKES, sample / mean)
    for _ in range(MAX_STEPS):
        won = staked * math.exp(u)
        factors = won + (1 - STAKES[:, None])
        logs = np.log(factors).sum(axis=1)
        wealth = _log_wealth(logs)
        slope = float((SHARES * np.exp(logs - wealth)) @ (won / factors).sum(axis=1))
        step = (goal - wealth) / slope
        u = min(u + step, 500.0)
        if abs(step) < 1e-7:
            break
    return mean * math.exp(-u)


def _log_wealth(logs: Vector) -> float:
    return float(np.logaddexp.reduce(logs + np.log(SHARES)))
