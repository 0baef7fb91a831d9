"""LPAL (Syed, Bowling and Schapire 2008): the whole game as one linear program."""

import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from apprentice.arrays import Vector
from apprentice.game.exact import leximin
from apprentice.game.precision import default_tolerances
from apprentice.game.rates import obeying
from apprentice.learning.methods.limits import check_limits, deadline_after
from apprentice.learning.problem import Problem, Solution
from apprentice.mdp.graph import never_ending, reachable
from apprentice.mdp.loops import is_undiscounted
from apprentice.mdp.policies import Randomised
from apprentice.solvers.lp import Flows, minimise
from apprentice.solvers.planning import duration
from apprentice.wording import parameter


@dataclass(frozen=True)
class LPAL:
    """Maximise B over occupancies x, with B ≤ Φx − μ_E. The policy is x(s, a) / Σ x(s, ·).

    The weights are the LP's multipliers. The margin and its bound are measured apart from the LP.

    Args:
        time_limit: in seconds, for the LP. Past it, the policy is merely a first guess that meets
            any floors.
    """

    time_limit: float | None = None

    name = "lpal"
    honours = ("floors", "rates", "experts")

    def __post_init__(self) -> None:
        check_limits(self, time_limit=self.time_limit)

    def solve(self, problem: Problem) -> Solution:
        guess = _first_guess(problem)  # it names any floors in conflict, which the LP cannot
        found = _max_min(problem, guess.history[-1, 0], deadline_after(self.time_limit))
        if found is None:
            note = (
                f"The LP was not solved in {self.time_limit:g} s, so this is only a first guess. "
                f"Raise the time limit, or use {parameter('method', 'exact')}."
            )
            solution = replace(guess, converged=False, notes=(note,))
        else:
            solution = _measured(problem, *found)
        problem.progress(1, *solution.history[-1])
        return solution


def _first_guess(problem: Problem) -> Solution:
    found = leximin(problem.matrix, problem.criterion, max_rounds=1)
    policy = problem.mix(found.choices, found.probabilities)
    return Solution(policy, found.weights, found.row, found.upper, found.history, error=found.error)


def _measured(problem: Problem, occupancy: NDArray[np.float64], multipliers: Vector) -> Solution:
    mdp, constraints = problem.mdp, problem.criterion.constraints()
    multipliers = obeying(constraints.rates, multipliers)
    multipliers /= multipliers.sum()
    weights = constraints.total(multipliers, mdp.n_features)
    best, ceiling = problem.best_response(weights)
    # The best response acts where the occupancy is nothing, or only circles in a loop.
    unused = never_ending(mdp, occupancy > 0) if is_undiscounted(mdp) else ~occupancy.any(axis=-1)
    flows = np.where(np.asarray(unused)[..., None], best.probabilities, occupancy)
    policy = Randomised(flows / flows.sum(axis=-1, keepdims=True), mdp.states, mdp.actions)
    row, pull = problem.row(policy), float(multipliers @ constraints.slopes)
    margin = problem.criterion.margin(row)
    upper = (ceiling - float(multipliers @ constraints.levels)) / pull

    size = np.maximum(abs(row), abs(problem.target))
    usual = default_tolerances(size, size, problem.matrix.positive_scale)
    lacking = problem.target + problem.criterion.floors - row
    faults = []
    if upper - margin > (problem.tol or float(weights @ usual) / pull):
        faults.append(f"the margin within {upper - margin:.3g} of the best")
    if (lacking > usual).any():
        faults.append(f"{mdp.feature_names[(lacking / usual).argmax()]!r} below its floor")
    remedy = f"Loosen {parameter('tol')}, or use {parameter('method', 'exact')}."
    notes = tuple(f"Rounding in the LP left {fault}. {remedy}" for fault in faults)
    prices = None
    if constraints.is_floor.any():
        prices = constraints.total(multipliers * constraints.is_floor, mdp.n_features) / pull
    # A floor that is missed by rounding can leave the margin above its bound by as much.
    history = np.array([[margin, upper := max(upper, margin)]])
    return Solution(policy, weights, row, upper, history, not notes, notes, prices=prices)


def _max_min(
    problem: Problem, attained: float, deadline: float
) -> tuple[NDArray[np.float64], Vector] | None:
    """The occupancy, up to a factor, and each constraint's multiplier. None if time runs out."""
    mdp, matrix, constraints = problem.mdp, problem.matrix, problem.criterion.constraints()
    flows = Flows(mdp)
    # HiGHS's tolerances are absolute, and its interior point strays if the multipliers are large.
    # So the likeliest start, and the greatest size of each feature's expectation, are scaled to 1.
    scale = matrix.positive_scale * duration(mdp)
    mass = float(flows.source.max())
    visited = np.tile(reachable(mdp)[flows.pairs // mdp.n_actions], flows.times)
    features = sparse.diags_array(1 / (scale * matrix.units)) @ flows.features()
    features = (features @ sparse.diags_array(visited * 1.0)).tocsr()[constraints.objectives]
    scale = scale[constraints.objectives]
    unit = scale[~constraints.is_floor].min()
    trades = constraints.rates / scale
    trades /= abs(trades).max(axis=1, keepdims=True)
    extra = np.column_stack([trades.T, constraints.slopes * unit / scale])
    # The interior point is steadier with no free variable. An attained margin puts a floor under B.
    least = (attained / unit - 1) / mass
    lows = np.append(np.zeros(features.shape[1] + len(trades)), least)
    found = minimise(
        np.append(np.zeros(len(lows) - 1), -1),
        deadline - time.monotonic(),
        A_ub=sparse.hstack([-features, sparse.csr_array(extra)]),
        b_ub=-constraints.levels / scale / mass,
        A_eq=sparse.hstack([flows.balance, sparse.csr_array((len(flows.source), len(trades) + 1))]),
        b_eq=flows.source / mass,
        bounds=np.column_stack([lows, np.full(len(lows), np.inf)]),
    )
    if found is None:
        return None
    return flows.table(found.x[: len(visited)]), np.maximum(-found.ineqlin.marginals, 0) / scale
