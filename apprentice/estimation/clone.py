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
BENEFIT = 2
"""A habit starts from this many steps that take the default action."""
SMALL = 5_000
"""Up to this many states, solving to full precision costs next to nothing."""
ROUGH = 1e-3
"""Past that, the default actions may cost the estimate this share of a feature's magnitude."""


class Clone:
    """π(a | s) ∝ N(s, a) + prior(s)·[a is the default], for counts N over any of the steps."""

    def __init__(self, steps: Steps) -> None:
        self.steps, self.mdp = steps, steps.mdp
        seen = np.zeros(self.mdp.allowed.size, dtype=bool)
        seen[steps.pair] = True
        self.pairs: Indices = np.flatnonzero(seen)
        """The distinct recorded pairs."""
        self.position: Indices = (seen.cumsum() - 1)[steps.pair]
        """Each step's place in `pairs`."""

    def counts(self, group: Indices) -> Indices:
        """How often the steps of each group take each of `pairs`, as (groups, pairs)."""
        shape = (group.max() + 1, len(self.pairs))
        cell = group.astype(np.int64) * shape[1] + self.position
        return np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)

    def chances(self, counts: Indices, prior: float | Vector) -> tuple[Vector, Vector]:
        """The probability that counts give each of `pairs`, and each state's default action."""
        state = self.pairs // self.mdp.n_actions
        totals = np.bincount(state, counts, self.mdp.n_states) + prior
        totals = np.where(totals > 0, totals, 1)
        return counts / totals[state], prior / totals

    def escapes(self, counts: Indices, defaults: Indices) -> Vector:
        """The least prior, by state, that keeps the clone from being trapped by chance.

        A prior in every state would add up, and swamp a rare action such as a repair. So the
        whole log shares one, and so does each set of states that its steps hardly leave.
        """
        from scipy.sparse.csgraph import connected_components

        mdp, pairs, taken = self.mdp, self.pairs[counts > 0], counts[counts > 0]
        # A step into an unseen state is no way out, if the default action there leads back.
        arrivals = taken @ mdp.transitions[pairs]
        arrivals[pairs // mdp.n_actions] = 0
        (unseen,) = np.nonzero(arrivals)
        pairs = np.append(pairs, unseen * mdp.n_actions + defaults[unseen])
        taken = np.append(taken, arrivals[unseen])

        states, state = np.unique(pairs // mdp.n_actions, return_inverse=True)
        moves = mdp.transitions[pairs][:, states].tocoo()
        flows = moves.data * taken[moves.row]
        here, there = state[moves.row].astype(np.int32), moves.col.astype(np.int32)
        graph = sparse.csr_array((flows, (here, there)), shape=(len(states), len(states)))
        count, part = connected_components(graph, connection="strong")
        totals = np.bincount(part[state], taken, count)
        exits = totals - np.bincount(part[here], flows * (part[here] == part[there]), count)
        rates = np.maximum((PRIOR - exits) / totals, PRIOR / counts.sum())
        prior = np.ones(mdp.n_states)  # where there are no counts, any prior is all there is
        prior[states] = np.bincount(state, taken) * rates[part]
        return prior

    def habit(self, counts: Indices, defaults: Indices) -> Vector:
        """Each action's chance in a state that the log never shows. The default has the rest.

        Such states are most like those that it hardly shows (Good 1953), so this counts the
        departures from the default in the rarest states, up to √N of the N steps.
        """
        state, action = np.divmod(self.pairs, self.mdp.n_actions)
        visits = np.bincount(state, counts)[state]
        order = visits.argsort()
        most = visits[order][counts[order].cumsum().searchsorted(np.sqrt(counts.sum()))]
        rare = counts * (visits <= most)
        departures = np.bincount(action, rare * (action != defaults[state]), self.mdp.n_actions)
        chances: Vector = departures / (rare.sum() + BENEFIT)
        return chances


def default_actions(mdp: MDP, weight: float = 1.0) -> Indices:
    """The best actions for equal weights on features of equal magnitude, as (horizon or 1, S).

    No policy beats this one on every feature, so no win comes from states that no episode shows.
    The less `weight` its values have in the estimate, the more loosely it is planned.
    """
    size = magnitudes(mdp)
    reward = mdp.reward(1 / np.where(size > 0, size, 1) / mdp.n_features)
    tol = 0.0 if mdp.n_states <= SMALL else ROUGH / weight
    return np.atleast_2d(planner_for(mdp).solve(reward, tol).policy.choices)


def magnitudes(mdp: MDP) -> Vector:
    """The greatest size of each feature's sum, were one pair repeated until the episode ends."""
    if not mdp.ends:
        size: Vector = np.abs(mdp.feature_range).max(axis=0)
        return size * duration(mdp)
    leaving = np.maximum(1 - mdp.discount * (1 - mdp.ending), 1 / duration(mdp))
    repeats = (mdp.allowed.ravel() / leaving).reshape(mdp.features.shape[0], -1).max(axis=1)
    return dense(abs(sparse.diags_array(repeats) @ mdp.features).max(axis=0)).ravel()
