"""LPAL (Syed, Bowling and Schapire 2008): the whole game as one linear program."""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from apprentice.arrays import Vector
from apprentice.learning.methods.limits import check_limits, deadline_after
from apprentice.learning.problem import Problem, Solution
from apprentice.mdp.policies import Member, Mixture, Randomised
from apprentice.solvers.lp import Flows, minimise
from apprentice.solvers.planning import duration
from apprentice.wording import parameter

RELATIVE_TOL = 1e-6
"""The default tolerance, as a share of the greatest value that the final weights allow."""


@dataclass(frozen=True)
class LPAL:
    """Maximise B over occupancies x, with B ≤ Φx − μ_E. The policy is x(s, a) / Σ x(s, ·).

    The weights are the LP's multipliers. The margin and its bound are measured apart from the LP.
    """

    time_limit: float | None = None
    """In seconds, for the LP. Past it, the policy is merely the best for equal weights."""

    name = "lpal"

    def __post_init__(self) -> None:
        check_limits(self, time_limit=self.time_limit)

    def solve(self, problem: Problem) -> Solution:
        matrix, mdp, n = problem.matrix, problem.matrix.mdp, len(problem.target)
        found = _max_min(problem, deadline_after(self.time_limit))
        weights = np.full(n, 1 / n) if found is None else found[1]
        best, ceiling = matrix.best_response(weights)
        policy: Member = best
        if found is not None:
            # The best response acts in the states that the occupancy never visits.
            flows = found[0] + best.probabilities * ~found[0].any(axis=-1, keepdims=True)
            policy = Randomised(flows / flows.sum(axis=-1, keepdims=True), mdp.states, mdp.actions)
        row = matrix.evaluator.expectations(policy) / matrix.units
        margin = float((row - problem.target).min())
        upper = ceiling - float(weights @ problem.target)
        problem.progress(1, margin, upper)

        size = float(weights @ np.maximum(matrix.scale * duration(mdp), abs(problem.target)))
        size = max(size, 1e-3 * float(matrix.scale.max() or 1))  # the weights may be on a zero
        notes: tuple[str, ...] = ()
        if found is None:
            notes = (
                f"The LP was not solved in {self.time_limit:g} s, so this is only the best policy "
                f"for equal weights. Raise the time limit, or use {parameter('method', 'exact')}.",
            )
        elif upper - margin > (problem.tol or RELATIVE_TOL * size):
            notes = (
                f"Rounding in the LP left the margin within {upper - margin:.3g} of the best. "
                f"Loosen {parameter('tol')}, or use {parameter('method', 'exact')}.",
            )
        history = np.array([[margin, upper]])
        mixture = Mixture([policy], np.ones(1))
        return Solution(mixture, weights, row, upper, history, not notes, notes)


def _max_min(problem: Problem, deadline: float) -> tuple[NDArray[np.float64], Vector] | None:
    """The occupancy, up to a factor, and the multipliers. None if time runs out."""
    matrix, flows = problem.matrix, Flows(problem.matrix.mdp)
    # HiGHS's tolerances are absolute, and its interior point strays if the multipliers are large.
    # So the likeliest start, and the greatest size of each feature's expectation, are scaled to 1.
    scale = np.where(matrix.scale > 0, matrix.scale, matrix.scale.max() or 1) * duration(flows.mdp)
    mass = float(flows.source.max())
    features = sparse.diags_array(1 / (scale * matrix.units)) @ flows.features()
    states, pairs = flows.balance.shape
    # The interior point is steadier with no free variable. This floor on B never binds.
    floor = ((matrix.bounds()[0] - problem.target).min() / scale.min() - 1) / mass
    found = minimise(
        np.append(np.zeros(pairs), -1),
        deadline - time.monotonic(),
        A_ub=sparse.hstack([-features, sparse.csr_array((scale.min() / scale)[:, None])]),
        b_ub=-problem.target / scale / mass,
        A_eq=sparse.hstack([flows.balance, sparse.csr_array((states, 1))]),
        b_eq=flows.source / mass,
        bounds=np.column_stack([np.append(np.zeros(pairs), floor), np.full(pairs + 1, np.inf)]),
    )
    if found is None:
        return None
    weights = np.maximum(-found.ineqlin.marginals, 0) / scale
    return flows.table(found.x[:-1]), weights / weights.sum()
