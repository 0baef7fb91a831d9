"""The best deterministic policy for one weighting of the features."""

import math
import warnings
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic
from apprentice.named import Named
from apprentice.solvers import kernels
from apprentice.solvers.linear import LinearSolver
from apprentice.solvers.mixing import Mixer
from apprentice.wording import parameter

MAX_BACKUPS = 100_000
ROUGH = 0.2
"""The share of the residual that a rough evaluation leaves."""
PATIENCE = 30
"""After this many backups with no progress, evaluation is by factorisation."""
ROUNDING = 8 * float(np.finfo(np.float64).eps)
"""The error of one backup, relative to the values."""
SLACK = 0.01
"""Untried pairs are worse than the worst by this share of a feature's size, so they lose ties."""


class Plan(NamedTuple):
    policy: Deterministic
    ceiling: float
    """No policy's value from the start is above this."""
    error: float
    """In no state is the policy further than this from the best."""


def plan(mdp: MDP, weights: Named, *, tol: float | None = None) -> Deterministic:
    """A policy whose value for the reward `weights`·φ is within `tol` of the best, in every state.

    By default, `tol` is as small as rounding allows.
    """
    check_tolerance(tol)
    vector = mdp.per_feature(weights, "weights")
    reward = mdp.reward(vector)
    if mdp.untried is not None and vector.min() < 0:  # which would make the worst look best
        reward[mdp.untried] = mdp.reward(abs(vector) * 2 / SLACK)[mdp.untried]
    found = Planner(mdp).solve(reward, tol or 0.0)
    if tol is not None and found.error > tol:
        warnings.warn(
            f"Rounding stopped the planner within {found.error:.3g} of the best value, short of "
            f"tol = {tol:.3g}. Loosen {parameter('tol')}, or scale the weights down.",
            RuntimeWarning,
            stacklevel=2,
        )
    return found.policy


def check_tolerance(tol: float | None) -> None:
    if tol is not None and not 0 < tol < math.inf:
        raise ValueError(f"{parameter('tol')} must be a positive number, not {tol!r}.")


class Planner:
    """Modified policy iteration. Each solve starts from the values of the last."""

    def __init__(self, mdp: MDP, solver: LinearSolver | None = None) -> None:
        self.mdp = mdp
        self.rows = kernels.rows_of(mdp.transitions)
        self.solver = solver or LinearSolver(mdp.n_states, mdp.discount)
        self.mixer = Mixer.suited_to(mdp, self.solver.blocks)
        self.lasting: Vector | None = None
        self.largest = 0.0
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
        if not (self.mixer or mdp.ends) and reward.shape[1] == 1:
            # Where chains move slowly, a change in a state's reward lasts.
            before, self.lasting = self.lasting, reward[:, 0] * (later + 1)
            self.values += self.lasting if before is None else self.lasting - before
        low, high, noise = self._iterate(reward, tol / later if later else math.inf)
        ceiling = _dot(mdp.start, self.values) + _dot(mdp.start, self.residual) + later * high
        return Plan(self._policy(self.pairs), ceiling + (later + 1) * noise, later * (high - low))

    def _iterate(self, reward: Matrix, width: float) -> tuple[float, float, float]:
        """Improve the values until the residual's range is `width`. Returns it, and its noise."""
        narrowest, highest, attained, setbacks = math.inf, -math.inf, -math.inf, 0
        for _ in range(MAX_BACKUPS):
            low, high, size, changed = self._backup(reward)
            if self.mdp.ends:  # an ended episode has residual 0
                low, high = min(low, 0.0), max(high, 0.0)
            # Values that tend to 0 never reach their own rounding, so earlier ones set a floor.
            self.largest = max(self.largest, size)
            noise = ROUNDING * max(size, 1e-9 * self.largest)
            goal, spread = max(width, noise), high - low
            if spread <= goal or (setbacks > 3 and spread < 1000 * noise):
                return low, high, noise
            # Progress is a narrower residual, or higher values while good news spreads.
            total, setbacks = float(self.values.sum()), setbacks + 1
            if spread < 0.9 * narrowest:
                narrowest, highest, setbacks = spread, total, 0
            elif setbacks > PATIENCE + 1 and total > attained + spread / 2:
                # These values are exact, while a rough record may have been an overshoot.
                attained, highest, setbacks = total, total, 0
            elif total > highest + spread / 2 and spread > 1000 * noise:
                highest, setbacks = total, 0
            self._evaluate(goal / spread / 2, changed / len(self.pairs), setbacks)
        raise RuntimeError(f"The planner did not converge in {MAX_BACKUPS:,} backups.")

    def _evaluate(self, needed: float, changed: float, setbacks: int) -> None:
        """Move the values toward the greedy policy's: roughly, while that is still changing."""
        if self.mixer and setbacks < 3:
            reduction = max(needed, min(ROUGH, 2 * changed))
            if self.mixer.improve(self.values, self.residual, self.pairs, reduction):
                return
            self.mixer = None
        # Rough evaluation can cycle, and policy iteration cannot, so setbacks lead toward it.
        reduction = max(needed, ROUGH if changed else 0) * 0.5 ** max(setbacks - 3, 0)
        self.solver.load(self.rows, self.pairs)
        self.values += self.solver.solve(self.residual, reduction if setbacks < PATIENCE else 0)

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
