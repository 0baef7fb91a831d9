"""The policy that stands in for the expert: its recorded choices, and good play elsewhere."""

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Vector
from apprentice.estimation.steps import Steps
from apprentice.mdp.features import dense
from apprentice.mdp.model import MDP
from apprentice.solvers.planning import duration, planner_for

PRIOR = 0.5
"""The default action counts as seen this often, so that one slip is not repeated for ever."""
SMALL = 5_000
"""Up to this many states, solving to full precision costs next to nothing."""
ROUGH = 1e-3
"""Past that, the default actions may cost the estimate this share of a feature's reach."""


class Clone:
    """π(a | s) ∝ N(s, a) + prior·[a is the default], for counts N over any of the episodes."""

    def __init__(self, steps: Steps) -> None:
        self.steps, self.mdp = steps, steps.mdp
        seen = np.zeros(self.mdp.allowed.size, dtype=bool)
        seen[steps.pair] = True
        self.pairs: Indices = np.flatnonzero(seen)
        """The distinct recorded pairs."""
        self.position: Indices = (seen.cumsum() - 1)[steps.pair]
        """Each step's place in `pairs`."""

    def chances(self, counts: Vector, prior: float = PRIOR) -> tuple[Vector, Vector]:
        """The probability that counts give each of `pairs`, and each state's default action."""
        state = self.pairs // self.mdp.n_actions
        totals = np.bincount(state, counts, self.mdp.n_states) + prior
        totals[totals == 0] = 1
        return counts / totals[state], prior / totals


def default_actions(mdp: MDP, weight: float = 1.0) -> Indices:
    """The best actions for equal weights on features of equal reach, as (horizon or 1, S).

    No policy beats this one on every feature, so no win comes from states that no episode shows.
    The less `weight` its values have in the estimate, the more loosely it is planned.
    """
    size = reach(mdp)
    reward = mdp.reward(1 / np.where(size > 0, size, 1) / mdp.n_features)
    tol = 0.0 if mdp.n_states <= SMALL else ROUGH / weight
    return np.atleast_2d(planner_for(mdp).solve(reward, tol).policy.choices)


def reach(mdp: MDP) -> Vector:
    """The greatest size of each feature's sum, were one pair repeated until the episode ends."""
    if not mdp.ends:
        size: Vector = np.abs(mdp.feature_range).max(axis=0)
        return size * duration(mdp)
    leaving = np.maximum(1 - mdp.discount * (1 - mdp.ending), 1 / duration(mdp))
    real = mdp.allowed.ravel()
    if mdp.untried is not None and mdp.outcomes is not None:  # other pairs hold a penalty
        real = (np.bincount(mdp.outcomes.pair, minlength=len(real)) > 0) & ~mdp.untried.ravel()
    repeats = (real / leaving).reshape(mdp.features.shape[0], -1).max(axis=1)
    return dense(abs(sparse.diags_array(repeats) @ mdp.features).max(axis=0)).ravel()
