"""Maximum causal entropy inverse reinforcement learning."""

import contextlib
import math
import time
from dataclasses import dataclass

import numpy as np

from apprentice.arrays import Vector
from apprentice.learning.methods.limits import check_limits, deadline_after
from apprentice.learning.problem import Problem, Solution
from apprentice.mdp.policies import Mixture
from apprentice.solvers.planning import duration
from apprentice.solvers.soft import SoftPlanner
from apprentice.wording import parameter

RELATIVE_TOL = 1e-6
"""A feature's default tolerance, as a share of the greatest size that its expectation can have."""
MEMORY = 100
"""The steps that L-BFGS remembers. Its own work is slight beside planning."""
GRADIENT_ERROR = 0.003
"""A gradient may be wrong by about this share of the least miss so far."""
MAX_RESTARTS = 30


@dataclass(frozen=True)
class MaxEnt:
    """The policy of greatest discounted causal entropy with μ = μ_E, to within `tol` on each.

    It is the soft-optimal policy for the weights that minimise L(w) = V_w − w·μ_E. If no policy
    matches, the result says so, and holds a policy near the target.
    """

    max_rounds: int = 2000
    """A round is one evaluation of L and its gradient."""
    time_limit: float | None = None
    """In seconds. It is checked after each round."""

    name = "maxent"

    def __post_init__(self) -> None:
        check_limits(self, self.max_rounds, self.time_limit)

    def solve(self, problem: Problem) -> Solution:
        search = _Search(problem, self.max_rounds, deadline_after(self.time_limit))
        with contextlib.suppress(_Finished):
            search.run()
        worst = (abs(search.miss) / search.tol).argmax()
        name, miss = problem.matrix.mdp.feature_names[worst], search.miss[worst]
        state = f"After {len(search.history):,} rounds, {name!r} is off by {miss:+.3g}."
        notes: tuple[str, ...] = ()
        if not search.matched and search.out_of_reach():
            notes = (
                f"No policy can match the target, so this one only comes near. {state} "
                "An estimate from few episodes is often out of reach; record more.",
            )
        elif not search.matched:
            remedy = f"Raise its limits, or loosen {parameter('tol')}."
            notes = (f"The search stopped unfinished. {state} {remedy}",)
        policy, history = Mixture([search.policy], np.ones(1)), np.array(search.history)
        row = search.miss + problem.target if search.matched else None
        return Solution(policy, search.weights, row, None, history, search.matched, notes)


class _Finished(Exception):
    """The target is matched, or a limit is reached."""


class _Settled(Exception):
    """One run of L-BFGS has done its part."""


class _Search:
    """L-BFGS on L(w) + λ‖w‖²/2. It keeps the policy that has come nearest the target.

    By duality L is at least the entropy of any policy that matches, so L < 0 proves that none
    does. L then has no minimum, and only then is λ > 0. The minimiser maximises
    H − ‖μ − μ_E‖²/2λ, so its squared distance is within 2λ·max H of the least.
    """

    def __init__(self, problem: Problem, max_rounds: int, deadline: float) -> None:
        self.problem, self.max_rounds, self.deadline = problem, max_rounds, deadline
        matrix, self.planner = problem.matrix, SoftPlanner(problem.matrix.mdp)
        self.scale = np.where(matrix.scale > 0, matrix.scale, matrix.scale.max() or 1)
        self.steps = duration(matrix.mdp)
        self.tol = problem.tol or RELATIVE_TOL * self.scale * self.steps
        self.history: list[tuple[float, float]] = []
        self.weights = self.miss = np.zeros(len(self.scale))
        self.distance, self.ridge, self.matched, self.refuted = math.inf, 0.0, False, False

    def run(self) -> None:
        mdp = self.problem.matrix.mdp
        most_entropy = self.steps * math.log(max(mdp.n_actions, 2))
        for _ in range(MAX_RESTARTS):
            before, ridged = self.distance, self.refuted
            self.ridge = self.distance**2 / (8 * most_entropy) if ridged else 0.0
            self._descend()
            if self.distance > before / 2 and ridged == self.refuted:
                return

    def dual(self, weights: Vector) -> tuple[float, Vector]:
        """L(w) and its gradient, μ_w − μ_E."""
        problem, mdp, units = self.problem, self.problem.matrix.mdp, self.problem.matrix.units
        rough = GRADIENT_ERROR * min(1, float(abs(self.miss / self.scale).max())) / self.steps
        for precision in (rough, 0.0):  # a match counts only in full precision
            policy, value, occupancy = self.planner.solve(mdp.reward(weights / units), precision)
            miss = mdp.expectations(occupancy) / units - problem.target
            self.matched = bool((abs(miss) <= self.tol).all())
            if not self.matched:
                break
        if (distance := float(np.linalg.norm(miss))) < self.distance or self.matched:
            self.policy, self.weights, self.miss, self.distance = policy, weights, miss, distance
        return value - float(weights @ problem.target), miss

    def out_of_reach(self) -> bool:
        """Whether the target is above every policy under some weights that the search found."""
        matrix, target = self.problem.matrix, self.problem.target
        return self.refuted or any(
            self._beyond(matrix.best_response(w)[1] - float(w @ target), w)
            for w in (self.weights, -self.miss)
        )

    def _beyond(self, excess: float, weights: Vector) -> bool:
        """Whether max w·μ − w·μ_E ≤ `excess` rules out a match to within the tolerance."""
        return bool(excess < -(abs(weights) * self.tol).sum())

    def _descend(self) -> None:
        from scipy.optimize import minimize

        # L's curvature along a feature grows with the feature's size and with its expectation.
        usual = np.maximum(
            abs(self.problem.target), self.scale * self.steps / len(self.scale) / 100
        )
        stretch = np.sqrt(self.scale * usual * self.steps)

        def objective(point: Vector) -> tuple[float, Vector]:
            weights = point / stretch
            value, miss = self.dual(weights)
            self._end_round()
            gradient = miss + self.ridge * weights
            self.refuted |= self._beyond(value, weights)
            if np.linalg.norm(gradient) <= self.distance / 100 if self.ridge else self.refuted:
                raise _Settled
            return value + self.ridge * float(weights @ weights) / 2, gradient / stretch

        options = {"maxcor": MEMORY, "ftol": 0, "gtol": 0, "maxls": 50}
        options |= dict.fromkeys(("maxiter", "maxfun"), self.max_rounds)
        with contextlib.suppress(_Settled):
            minimize(
                objective, self.weights * stretch, jac=True, method="L-BFGS-B", options=options
            )

    def _end_round(self) -> None:
        self.history.append((float(self.miss.min()), math.inf))
        self.problem.progress(len(self.history), *self.history[-1])
        if self.matched or len(self.history) >= self.max_rounds or time.monotonic() > self.deadline:
            raise _Finished
