"""The best deterministic policy for one weighting of the features."""

import math
import warnings
from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from apprentice.arrays import Matrix, Vector
from apprentice.mdp import kernels
from apprentice.mdp.linear import LinearSolver
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic

MAX_BACKUPS = 100_000
ROUNDING = 8 * float(np.finfo(np.float64).eps)
"""The error of one backup, relative to the values."""


class Plan(NamedTuple):
    policy: Deterministic
    ceiling: float
    """No policy's value from the start is above this."""
    error: float
    """In no state is the policy further than this from the best."""


def plan(
    mdp: MDP, weights: ArrayLike | Mapping[str, float], *, tol: float | None = None
) -> Deterministic:
    """A policy whose value for the reward `weights`·φ is within `tol` of the best, in every state.

    By default, `tol` is as small as rounding allows.
    """
    check_tolerance(tol)
    found = Planner(mdp).solve(mdp.reward(mdp.per_feature(weights, "weights")), tol or 0.0)
    if tol is not None and found.error > tol:
        warnings.warn(
            f"Rounding stopped the planner within {found.error:.3g} of the best value, short of "
            f"tol = {tol:.3g}. Loosen tol, or scale the weights down.",
            RuntimeWarning,
            stacklevel=2,
        )
    return found.policy


def check_tolerance(tol: float | None) -> None:
    if tol is not None and not 0 < tol < math.inf:
        raise ValueError(f"`tol` must be a positive number, not {tol!r}.")


class Planner:
    """Modified policy iteration. Each solve starts from the values of the last."""

    def __init__(self, mdp: MDP, solver: LinearSolver | None = None) -> None:
        self.mdp = mdp
        self.rows = kernels.rows_of(mdp.transitions)
        self.solver = solver or LinearSolver(mdp.n_states, mdp.discount)
        self.values = np.zeros(mdp.n_states)
        self.residual = np.empty(mdp.n_states)
        self.pairs = np.zeros(mdp.n_states, np.uint32)

    def solve(self, reward: Matrix, tol: float) -> Plan:
        """Plan to within `tol`, or as near as rounding allows.

        With d = Tv − v, the best values and the greedy policy's both lie between
        Tv + k·min d and Tv + k·max d, where k counts the discounted steps after the first.
        """
        mdp = self.mdp
        if mdp.horizon is not None:
            return self._backward_induction(reward, mdp.horizon)
        later = duration(mdp) - 1
        low, high, noise = self._iterate(reward, tol / later if later else math.inf)
        ceiling = _dot(mdp.start, self.values) + _dot(mdp.start, self.residual) + later * high
        return Plan(self._policy(self.pairs), ceiling + (later + 1) * noise, later * (high - low))

    def _iterate(self, reward: Matrix, width: float) -> tuple[float, float, float]:
        """Improve the values until the residual's range is `width`. Returns it, and its noise."""
        narrowest, stalls, care = math.inf, 0, 1.0
        for _ in range(MAX_BACKUPS):
            low, high, size, changed = self._backup(reward)
            if self.mdp.ends:  # an ended episode has residual 0
                low, high = min(low, 0.0), max(high, 0.0)
            noise = ROUNDING * size
            stalls += narrowest / 2 < high - low < 1000 * noise
            # Rough evaluation can cycle, and policy iteration cannot: setbacks lead toward it.
            care = 1.0 if high - low < 0.99 * narrowest else care / 2
            narrowest = min(narrowest, high - low)
            if high - low <= max(width, noise) or stalls > 5:
                return low, high, noise
            # A policy that is still changing is not worth evaluating closely.
            needed = max(width, noise) / (high - low) / 4
            reduction = max(care * max(needed, min(0.2, changed / len(self.pairs)), 1e-6), 1e-12)
            self.solver.load(self.rows, self.pairs)
            self.values += self.solver.solve(self.residual, reduction)
        raise RuntimeError(f"The planner did not converge in {MAX_BACKUPS:,} backups.")

    def _backward_induction(self, reward: Matrix, horizon: int) -> Plan:
        mdp = self.mdp
        choices = np.empty((horizon, mdp.n_states), np.min_scalar_type(mdp.n_actions))
        self.values[:], noise = 0, 0.0
        for time in reversed(range(horizon)):
            noise += ROUNDING * self._backup(reward)[2]
            self.values += self.residual
            choices[time] = self.pairs % mdp.n_actions
        policy = Deterministic(choices, mdp.states, mdp.actions)
        return Plan(policy, _dot(mdp.start, self.values) + noise, 0.0)

    def _backup(self, reward: Matrix) -> tuple[float, float, float, int]:
        mdp = self.mdp
        parts = kernels.bellman.over(
            self.solver.blocks, self.rows, mdp.n_actions, reward, mdp.discount,
            self.values, self.residual, self.pairs,
        )  # fmt: skip
        lows, highs, sizes, changes = zip(*parts, strict=True)
        if not math.isfinite(max(sizes)):
            raise ValueError("The values overflow. Scale the features or the weights down.")
        return min(lows), max(highs), max(sizes), sum(changes)

    def _policy(self, pairs: np.ndarray) -> Deterministic:
        return Deterministic(pairs % self.mdp.n_actions, self.mdp.states, self.mdp.actions)


_durations: "WeakKeyDictionary[MDP, float]" = WeakKeyDictionary()


def duration(mdp: MDP) -> float:
    """A bound on the expected sum of γᵗ over an episode, for any policy from any state."""
    if mdp.horizon is not None:
        return float(np.sum(mdp.discount ** np.arange(mdp.horizon)))
    if mdp.discount < 1:
        return 1 / (1 - mdp.discount)
    if mdp not in _durations:
        # If 1 + Pv − v ≤ d < 1 for every action, no policy outlasts v/(1 − d).
        planner = Planner(mdp)
        _, high, _ = planner._iterate(np.where(mdp.allowed, 1.0, -np.inf), 0.01)
        if high > 0.5:
            raise ValueError("Episodes can last too long to sum. Give a horizon or a discount.")
        _durations[mdp] = max(1.0, float(planner.values.max()) / (1 - high))
    return _durations[mdp]


def _dot(a: Vector, b: Vector) -> float:
    return float(np.einsum("i,i", a, b))  # not BLAS, whose rounding depends on the threads
