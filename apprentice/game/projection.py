"""The level method's step: the nearest weights that the known rows do not rule out."""

import numpy as np

from apprentice.arrays import Matrix, Vector

MAX_NEWTON_STEPS = 30


def project(point: Vector, cuts: Matrix) -> Vector:
    """The point of the cone {q ≥ 0 : cuts·q ≤ 0} nearest to `point`.

    It is q(λ) = (point − cutsᵀλ)₊ for the λ ≥ 0 that minimises ‖q(λ)‖². On a fixed support that is
    non-negative least squares, which serves as a Newton step. Any q ≥ 0 is a valid question to ask
    of the matrix, so an inexact answer costs only rounds.
    """
    from scipy.optimize import nnls

    raw = point
    for _ in range(MAX_NEWTON_STEPS):
        support = raw >= 0
        if not (raw > 0).any():
            break
        try:
            wanted, _ = nnls(cuts[:, support].T, point[support], maxiter=10 * len(cuts) + 50)
        except RuntimeError:  # its iteration limit
            break
        full: Vector = point - np.einsum("j,ji->i", wanted, cuts)
        if np.array_equal(full >= 0, support):
            return np.maximum(full, 0)
        steps = 0.7 ** np.arange(40)
        trials = np.maximum(raw + np.outer(steps, full - raw), 0)
        step = steps[np.einsum("ki,ki->k", trials, trials).argmin()]
        raw = raw + step * (full - raw)
    return np.maximum(raw, 0)
