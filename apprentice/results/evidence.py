"""All that the guarantee and the verdict need of the model and the episodes, as plain data."""

from dataclasses import dataclass

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.estimation.clone import reach
from apprentice.estimation.regrets import Regrets, regrets
from apprentice.estimation.steps import Steps
from apprentice.mdp.features import weigh
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Mixture
from apprentice.solvers.evaluation import occupancy

SAME = 1e-9


@dataclass(frozen=True, eq=False)
class Evidence:
    ceilings: Vector
    """The true expert's μ is at most its ceiling, less its expected regret."""
    regrets: Matrix
    """A row for each episode, so none without demonstrations. No entry is negative."""
    best_tail: Vector
    """About how much of that bound is credit for steps after the recordings stop."""
    reach: Vector
    """The scale of each feature's sum over an episode."""
    low: Vector
    """Each feature's least value on one step."""
    high: Vector
    twins: Indices
    """For each feature, the first that is a positive multiple of it, which may be itself."""
    ends: bool
    """Whether an episode can end before any horizon."""
    fixed_sum: bool
    """Whether the features' expectations have the same sum under every policy."""
    untried_pairs: float | None
    """The share of an estimated model's allowed pairs that are untried. None for an exact model."""
    untried_share: float
    """The share of the policy's occupancy on those pairs."""


def gather(mdp: MDP, steps: Steps | None, policy: Mixture) -> Evidence:
    """With demonstrations, this plans once for each feature."""
    n = mdp.n_features
    found = regrets(steps) if steps else Regrets(np.zeros(n), np.empty((0, n)), np.zeros(n))
    pairs, share = None, 0.0
    if mdp.untried is not None:
        visits = occupancy(mdp, policy)
        pairs = float(mdp.untried[mdp.allowed].mean())
        share = float(visits[mdp.untried].sum() / visits.sum())
    low, high = mdp.feature_range
    if mdp.outcomes is not None:  # without an estimated model's penalties
        low, high = mdp.outcomes.features.min(axis=0), mdp.outcomes.features.max(axis=0)
    sums = weigh(mdp.features, np.ones(n))[mdp.feature_rows(np.flatnonzero(mdp.allowed))]
    fixed_sum = bool(np.ptp(sums) <= SAME * (high - low).max()) and not mdp.ends
    return Evidence(*found, reach(mdp), low, high, _twins(mdp), mdp.ends, fixed_sum, pairs, share)


def _twins(mdp: MDP) -> Indices:
    """Columns that point the same way keep doing so under a random projection, and no others do."""
    rng, n = np.random.default_rng(0), mdp.n_features
    probes = (rng.standard_normal(mdp.allowed.shape) * mdp.allowed for _ in range(4))
    sketch = np.column_stack([mdp.expectations(probe) for probe in probes])
    lengths = np.linalg.norm(sketch, axis=1, keepdims=True)
    sketch /= np.where(lengths > 0, lengths, 1)
    order = sketch[:, 0].argsort()
    differs = abs(np.diff(sketch[order], axis=0, prepend=np.inf)).max(axis=1) > SAME
    twins = np.empty(n, dtype=np.int64)
    twins[order] = np.minimum.reduceat(order, np.flatnonzero(differs))[differs.cumsum() - 1]
    return twins
