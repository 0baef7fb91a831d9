"""The matrix R, with a row for each deterministic policy. It is never built."""

import numpy as np

from apprentice.arrays import Vector
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic
from apprentice.solvers.bellman import Planner
from apprentice.solvers.evaluation import Evaluator
from apprentice.solvers.planning import duration, planner_for

SMALL = 2_000
"""Up to this many states, evaluating to full precision costs next to nothing."""


class PolicyMatrix:
    """The planner finds the best row, and the evaluator reads it. Column i is in `units[i]`."""

    def __init__(self, mdp: MDP, units: Vector, planner: Planner | None = None) -> None:
        self.mdp, self.units = mdp, units
        self.evaluator = Evaluator(mdp)
        self.planner = planner or planner_for(mdp, self.evaluator.solver)
        low, high = mdp.feature_range
        self.scale: Vector = np.maximum(abs(low), abs(high)) / units

    def best_response(self, weights: Vector, tol: float = 0.0) -> tuple[Deterministic, float]:
        policy, ceiling, _ = self.planner.solve(self.mdp.reward(weights / self.units), tol)
        return policy, ceiling

    def row(self, choice: Deterministic, tol: float = 0.0) -> Vector:
        tol = 0.0 if self.mdp.n_states <= SMALL else tol / (float(self.scale.max()) or 1)
        return self.evaluator.expectations(choice, tol) / self.units

    def bounds(self) -> tuple[Vector, Vector]:
        """The least and the greatest that an entry of each column can be."""
        low, high = self.mdp.feature_range
        if self.mdp.ends:
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        return low * duration(self.mdp) / self.units, high * duration(self.mdp) / self.units
