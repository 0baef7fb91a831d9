"""Koolen's Pareto regret frontier for two experts: which regrets ⟨r₀, r₁⟩ can be promised, and how.

Everything follows from one form of his sum: f_T(i) = 2 E(i − B_T)⁺, where B_T counts the heads of
T fair coins. The frontier is ⟨f_T(i), f_T(T − i)⟩ for real i in [0, T]. Its coordinates differ by
2i − T, so a point is named by its tilt, r₀ − r₁.
"""

import math
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, erfcx, ndtr

from apprentice.arrays import Matrix, Vector

MAX_HORIZON = 10_000_000
LEEWAY = 1e-9
# Smaller regrets are rounded up to this. Underflow to 0 would promise what no strategy can keep.
_LEAST_REGRET = 1e-300


def frontier(horizon: int) -> Matrix:
    """The T + 1 vertices ⟨f_T(i), f_T(T − i)⟩, from ⟨0, T⟩, with f_T(i) = 2 Σ_{j<i} P(B_T ≤ j).

    Args:
        horizon: T, the number of rounds.
    """
    horizon = _as_horizon(horizon)
    half = horizon // 2
    # By Hoeffding's inequality, the terms before this one are below exp(−800).
    first = max(0, half - math.ceil(20 * math.sqrt(horizon)))
    f = np.zeros(horizon + 1)
    f[first + 1 : half + 1] = 2 * np.cumsum(_at_most(np.arange(first, half, 1.0), horizon))
    f[1 : half + 1] = np.maximum(f[1 : half + 1], _LEAST_REGRET)
    upper = np.arange(half + 1, horizon + 1)
    f[upper] = f[horizon - upper] + (2 * upper - horizon)
    return np.column_stack([f, f[::-1]])


def realisable(horizon: int, tradeoff: ArrayLike) -> bool:
    """Whether some strategy keeps its regrets within ⟨r₀, r₁⟩, give or take one part in 10⁹.

    Args:
        horizon: T, the number of rounds.
        tradeoff: ⟨r₀, r₁⟩, the regrets allowed to the two experts.
    """
    return _on_or_above(frontier(horizon), _as_tradeoff(tradeoff))


def asymptotic_frontier(u: ArrayLike) -> Matrix:
    """⟨f(u), f(−u)⟩ with f(u) = u Φ(u) + φ(u): the frontier over √T, at tilt u √T, as T → ∞.

    Args:
        u: the tilt (r₀ − r₁)/√T, as a number or an array.
    """
    u = _as_finite(u)
    z = np.minimum(np.abs(u), 40)  # The tail has underflowed by here.
    # f(−z), with φ factored out, since its two terms all but cancel.
    tail = np.exp(-z * z / 2) * (1 / math.sqrt(2 * math.pi) - z / 2 * erfcx(z / math.sqrt(2)))
    return np.stack([tail + np.maximum(u, 0), tail + np.maximum(-u, 0)], axis=-1)


def asymptotic_strategy(u: ArrayLike) -> Vector:
    """p(u) = Φ(u): the limit of the optimal weight on expert 1, at tilt u √T.

    Args:
        u: the tilt (r₀ − r₁)/√T, as a number or an array.
    """
    weight: Vector = ndtr(_as_finite(u))
    return weight


def optimal_weights(tilts: Vector, rounds_left: int) -> tuple[Vector, Vector]:
    """The weights 1 − p and p at each tilt: p_T(i) = P(B_{T−1} < i), linear between vertices."""
    # The smaller weight is the one computed, so that both tails keep their precision.
    vertex, part = np.divmod((rounds_left - np.abs(tilts)) / 2, 1)
    below, above = _at_most(np.array([vertex - 1, vertex]), rounds_left - 1)
    small = below + part * (above - below)
    return np.where(tilts > 0, small, 1 - small), np.where(tilts > 0, 1 - small, small)


def tightened(horizon: int, tradeoff: ArrayLike) -> Vector:
    """The frontier's point with the trade-off's tilt. Refuses a trade-off below the frontier."""
    vertices, wanted = frontier(horizon), _as_tradeoff(tradeoff)
    if not _on_or_above(vertices, wanted):
        # Ten digits round by less than LEEWAY, so the suggestion can be pasted back in.
        r0, r1 = _nearest(vertices, wanted)
        raise ValueError(
            f"No strategy keeps its regrets within ({wanted[0]:.10g}, {wanted[1]:.10g}) over "
            f"{horizon} rounds. The nearest realisable trade-off is ({r0:.10g}, {r1:.10g})."
        )
    return _at_same_tilt(vertices, wanted)


def _at_most(heads: Vector, coins: int) -> Vector:
    """P(B_coins ≤ heads), for whole numbers of heads, in range or not."""
    inside = (heads >= 0) & (heads < coins)
    return np.where(inside, betainc(coins - heads, heads + 1, 0.5), heads >= 0)


def _at_same_tilt(vertices: Matrix, tradeoff: Vector) -> Vector:
    r0, r1 = vertices.T
    capped = np.minimum(tradeoff, r1[0])  # No regret exceeds T.
    tilt = capped[0] - capped[1]
    point: Vector = np.interp([tilt, -tilt], r0 - r1, r0)
    return point


def _on_or_above(vertices: Matrix, tradeoff: Vector) -> bool:
    generous = np.minimum(tradeoff, vertices[0, 1]) * (1 + LEEWAY)
    return bool((_at_same_tilt(vertices, generous) <= generous).all())


def _nearest(vertices: Matrix, tradeoff: Vector) -> Vector:
    """The Euclidean projection of an unrealisable trade-off onto the realisable ones."""
    capped = np.minimum(tradeoff, vertices[0, 1])
    starts, edges = vertices[:-1], np.diff(vertices, axis=0)
    along = np.vecdot(capped - starts, edges) / np.vecdot(edges, edges)
    points = starts + along.clip(0, 1)[:, None] * edges
    nearest: Vector = np.maximum(points[np.hypot(*(points - capped).T).argmin()], tradeoff)
    return nearest


def _as_horizon(horizon: int) -> int:
    if isinstance(horizon, bool) or not isinstance(horizon, Integral | int):
        raise TypeError(f"The horizon counts rounds, so it must be an int; got {horizon!r}.")
    if not 0 < horizon <= MAX_HORIZON:
        raise ValueError(
            f"The horizon must be from 1 to {MAX_HORIZON:,} rounds, but is {horizon:,}. "
            "For longer games there are asymptotic_frontier and asymptotic_strategy."
        )
    return int(horizon)


def _as_tradeoff(tradeoff: ArrayLike) -> Vector:
    pair = np.asarray(tradeoff, dtype=np.float64)
    if pair.shape != (2,) or not (pair > -math.inf).all():
        raise ValueError(
            f"A trade-off is two numbers, the regrets allowed to experts 0 and 1; got {tradeoff!r}."
        )
    return pair


def _as_finite(u: ArrayLike) -> Vector:
    array = np.asarray(u, dtype=np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"u is (r₀ − r₁)/√T, so it must be finite; got {u!r}.")
    return array
