"""The three textbook planners that Syed, Bowling and Schapire (2008) put inside MWAL.

`Planner` is quicker than each. These exist so that the comparison can be run.
"""

import math
import time
from functools import cached_property

import numpy as np

from apprentice.arrays import Matrix
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic
from apprentice.solvers import kernels
from apprentice.solvers.linear import LinearSolver
from apprentice.solvers.lp import Flows, minimise
from apprentice.solvers.planning import ROUNDING, Plan, duration

MAX_SWEEPS = 10_000_000
RELATIVE_TOL = 1e-6
"""The default tolerance, as a share of the range of values that the reward allows."""


class ValueIteration:
    """v ← Tv, from the values of the last solve, until the greedy policy is within `tol`."""

    def __init__(self, mdp: MDP, deadline: float = math.inf) -> None:
        self.mdp, self.deadline = mdp, deadline
        self.rows = kernels.rows_of(mdp.transitions)
        self.solver = LinearSolver(mdp.n_states, mdp.discount)
        self.later = duration(mdp) - 1
        self.values, self.residual = np.zeros(mdp.n_states), np.empty(mdp.n_states)
        self.pairs = np.zeros(mdp.n_states, np.uint32)

    def solve(self, reward: Matrix, tol: float) -> Plan:
        """The greedy policy. Its ceiling and error hold even if the deadline stops the search."""
        mdp, later = self.mdp, self.later
        paid = reward[np.isfinite(reward)]
        spread = float(abs(paid).max() if mdp.ends else np.ptp(paid)) or 1.0
        low, high, noise = self._search(reward, tol or RELATIVE_TOL * spread * (later + 1))
        ceiling = float((mdp.start * (self.values + self.residual)).sum()) + later * high
        policy = Deterministic(self.pairs % mdp.n_actions, mdp.states, mdp.actions)
        return Plan(policy, ceiling + (later + 1) * noise, later * (high - low))

    def _search(self, reward: Matrix, tol: float) -> tuple[float, float, float]:
        for _ in range(MAX_SWEEPS):
            low, high, noise = self._backup(reward)
            close = self.later * (high - low) <= tol or high - low <= 100 * noise
            if close or time.monotonic() > self.deadline:
                return low, high, noise
            self._improve()
        raise RuntimeError(f"The planner did not converge in {MAX_SWEEPS:,} sweeps.")

    def _improve(self) -> None:
        self.values += self.residual

    def _backup(self, reward: Matrix) -> tuple[float, float, float]:
        """Take the greedy pairs and Tv − v. Returns the range of Tv − v, and its rounding error."""
        mdp = self.mdp
        parts = kernels.bellman.over(
            self.solver.blocks, self.rows, mdp.n_actions, reward, mdp.discount,
            self.values, self.residual, self.pairs,
        )  # fmt: skip
        lows, highs, sizes, _ = zip(*parts, strict=True)
        ended = [0.0] * mdp.ends  # an ended episode has residual 0
        return min([*lows, *ended]), max([*highs, *ended]), ROUNDING * max(sizes)


class PolicyIteration(ValueIteration):
    """v ← the greedy policy's own values, v + (I − γP_π)⁻¹ (Tv − v), solved in full each time."""

    def _improve(self) -> None:
        self.solver.load(self.rows, self.pairs)
        self.values += self.solver.solve(self.residual, 1e-10)


class OccupancyLP(ValueIteration):
    """Maximise r·x over the occupancies from every state. The multipliers are the best values."""

    @cached_property
    def flows(self) -> Flows:
        return Flows(self.mdp)

    def _search(self, reward: Matrix, tol: float) -> tuple[float, float, float]:
        paid = np.broadcast_to(reward, self.mdp.allowed.shape)[self.mdp.allowed]
        size = float(abs(paid).max()) or 1.0  # HiGHS's tolerances are absolute
        seconds, everywhere = self.deadline - time.monotonic(), np.ones(self.mdp.n_states)
        found = minimise(-paid / size, seconds, A_eq=self.flows.balance, b_eq=everywhere)
        if found is not None:
            self.values[:] = -size * found.eqlin.marginals
        return self._backup(reward)
