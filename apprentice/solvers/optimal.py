"""The best policy for one weighting of the features."""

import warnings

from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic
from apprentice.named import Named
from apprentice.solvers.planning import SLACK, check_tolerance, planner_for
from apprentice.wording import parameter


def plan(mdp: MDP, weights: Named, *, tol: float | None = None) -> Deterministic:
    """A policy whose value for the reward `weights`·φ is within `tol` of the best, in every state.

    By default, `tol` is as small as rounding allows.
    """
    check_tolerance(tol)
    vector = mdp.per_feature(weights, "weights")
    reward = mdp.reward(vector)
    if mdp.untried is not None and vector.min() < 0:  # which would make the worst look best
        reward[mdp.untried] = mdp.reward(abs(vector) * 2 / SLACK)[mdp.untried]
    found = planner_for(mdp).solve(reward, tol or 0.0)
    if tol is not None and found.error > tol:
        warnings.warn(
            f"Rounding stopped the planner within {found.error:.3g} of the best value, short of "
            f"tol = {tol:.3g}. Loosen {parameter('tol')}, or scale the weights down.",
            RuntimeWarning,
            stacklevel=2,
        )
    return found.policy
