"""Standard errors, and the quantiles of Student's t that turn them into intervals."""

import math

import numpy as np

from apprentice.arrays import Matrix, Vector


def student(degrees: float, risk: float) -> float:
    """The quantile of Student's t with `risk` above it. It is ∞ with no degrees of freedom."""
    from scipy.special import stdtrit

    return -float(stdtrit(min(degrees, 1e9), risk)) if degrees else math.inf


def standard_errors(samples: Matrix) -> Vector:
    """s/√m for each column, or ∞ for one sample."""
    if len(samples) == 1:
        return np.full(samples.shape[1], np.inf)
    # The shift makes the spread of equal samples exactly 0.
    errors: Vector = (samples - samples[0]).std(axis=0, ddof=1) / math.sqrt(len(samples))
    return errors


def half_widths(samples: Matrix, risk: float) -> Vector:
    """t·s/√m, with `risk` in one tail of t."""
    return student(len(samples) - 1, risk) * standard_errors(samples)
