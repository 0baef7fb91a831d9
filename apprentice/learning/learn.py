"""From a model and an expert to a result, by any method."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from apprentice.arrays import Seed, Vector
from apprentice.demos.reading import read_demos
from apprentice.estimation.estimate import ESTIMATORS
from apprentice.game.criterion import Criterion
from apprentice.game.exact import Progress
from apprentice.learning.assembly import assemble
from apprentice.learning.evidence import Sample
from apprentice.learning.matrix import PolicyMatrix
from apprentice.learning.methods import BY_NAME
from apprentice.learning.problem import Method, Problem
from apprentice.mdp.model import MDP
from apprentice.named import Named, units_of
from apprentice.results.result import Result
from apprentice.results.run import Run
from apprentice.solvers.evaluation import evaluate
from apprentice.solvers.planning import check_tolerance


def learn(
    mdp: MDP,
    demos: Any = None,
    *,
    target: Named | None = None,
    method: str | Method = "exact",
    estimator: str = "model",
    units: Named | None = None,
    tol: float | None = None,
    seed: Seed = None,
    progress: Progress | None = None,
) -> Result:
    """A policy that beats the expert on its worst feature by as much as the method can find.

    The expert is `demos`, or its feature expectations `target`; with neither, it is 0. The margin
    is min(advantage / units), and `tol` is in the same units. `progress(round, margin, bound)` is
    called after each round. The "model" `estimator` removes the episodes' luck and completes those
    that were cut; "mean" is the papers' plain mean. No method draws random numbers, so `seed` is
    only recorded.
    """
    if not isinstance(mdp, MDP):
        raise TypeError(
            f"`learn` needs a model, not {type(mdp).__name__}. Make one with ap.from_gym(env, …)."
        )
    if demos is not None and target is not None:
        raise ValueError("Give the expert once: as demonstrations or as a target, not both.")
    if (estimator := str(estimator).lower()) not in ESTIMATORS:
        raise ValueError(f"There is no estimator {estimator!r}. Give {' or '.join(ESTIMATORS)}.")
    check_tolerance(tol)
    solver, scale = _method(method), units_of(units, mdp.feature_names, "feature")
    sample = None if demos is None else Sample.of(mdp, read_demos(demos), estimator)
    expert = np.zeros(mdp.n_features) if target is None else mdp.per_feature(target, "target")
    expert = expert if sample is None else sample.estimate.mean
    criterion, steps = Criterion(scale, expert[None]), sample.steps if sample else None

    matrix, scores = PolicyMatrix(mdp, scale), sample.estimate.scores / scale if sample else None
    problem = Problem(matrix, expert / scale, steps, scores, tol, progress or (lambda *_: None))
    solution = solver.solve(problem)
    if not solution.converged:
        warnings.warn(" ".join(solution.notes), RuntimeWarning, stacklevel=2)
    apprentice = evaluate(mdp, solution.policy) if solution.row is None else solution.row * scale
    upper = _any_bound(problem, apprentice / scale) if solution.upper is None else solution.upper
    run = Run(
        method=solver.name,
        settings={
            **(vars(solver) if dataclasses.is_dataclass(solver) else {}),
            "expert": "demonstrations" if sample else "none" if target is None else "target",
            "estimator": estimator if sample else None,
            "tol": tol,
            "seed": int(seed) if isinstance(seed, int | np.integer) else None,
        },
        apprentice=apprentice,
        # The margin is attained, so a bound below it can only be rounding.
        upper_bound=max(upper, criterion.margin(apprentice)),
        weights=solution.weights,
        history=solution.history,
        converged=solution.converged,
        notes=solution.notes,
        shortfall=solution.shortfall,
    )
    return assemble(mdp, solution.policy, criterion, run, [sample])


def _method(method: str | Method) -> Method:
    if isinstance(method, str) and method.lower() in BY_NAME:
        return BY_NAME[method.lower()]()
    if isinstance(method, str | type) or not hasattr(method, "solve"):
        raise ValueError(
            f"There is no method {method!r}. Give one of {', '.join(BY_NAME)}, "
            "or an object such as ap.methods.Exact(time_limit=60)."
        )
    return method


def _any_bound(problem: Problem, row: Vector) -> float:
    """Any weights on the simplex prove a bound. Try equal ones, and the worst feature alone."""
    n = len(row)
    trials = np.full(n, 1 / n), np.eye(1, n, int((row - problem.target).argmin()))[0]
    return min(
        problem.matrix.best_response(q, problem.tol or 0.0)[1] - float(q @ problem.target)
        for q in trials
    )
