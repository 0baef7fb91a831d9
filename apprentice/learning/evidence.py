"""What the guarantee and the verdict need, gathered from the model and the logs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from apprentice.arrays import Indices, Vector
from apprentice.demos.episodes import Demonstrations
from apprentice.estimation.clone import magnitudes
from apprentice.estimation.estimate import Estimate, estimate
from apprentice.estimation.expert import Expert
from apprentice.estimation.steps import Steps, locate
from apprentice.mdp.alignment import first_steps
from apprentice.mdp.features import weigh
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Mixture
from apprentice.results.evidence import Evidence, FeatureFacts, Log, ModelFacts, TimeLimit
from apprentice.solvers.evaluation import occupancy

SAME = 1e-9
FADED = 1e-3
"""Steps at which the discount has fallen this low matter only to a very small win."""
MATERIAL = 0.05
"""A time limit is material if it could move an advantage by this share of it."""


class Sample(NamedTuple):
    """One expert's recording, placed in a model, and the estimate made from it."""

    demos: Demonstrations
    steps: Steps
    estimate: Estimate

    @classmethod
    def of(cls, mdp: MDP, demos: Demonstrations, estimator: str) -> "Sample":
        steps = locate(mdp, demos)
        return cls(demos, steps, estimate(steps, estimator))


def gather(
    mdp: MDP, policy: Mixture, samples: Sequence[Sample | None], advantage: Vector
) -> Evidence:
    """`samples` has an entry for each expert. With any, this plans once for each feature."""
    features = _feature_facts(mdp)
    limit = _time_limit(mdp, policy, samples, features, advantage)
    scored, rival = samples, policy
    if limit and limit.material:
        within, rival = replace(mdp, horizon=limit.steps), first_steps(policy, limit.steps)
        scored = [s and Sample.of(within, s.demos, s.estimate.estimator) for s in samples]
    logs = tuple(
        _log(sample, recorded.steps, rival) if sample and recorded else None
        for sample, recorded in zip(scored, samples, strict=True)
    )
    return Evidence(features, _model_facts(mdp, policy, features), logs, limit)


def _log(sample: Sample, recorded: Steps, rival: Mixture) -> Log:
    expert = Expert.of(sample.steps, sample.estimate, rival)
    starts = recorded.state[recorded.first]
    return Log(expert, recorded.sums(), recorded.lengths, recorded.ended, starts)


def _time_limit(
    mdp: MDP,
    policy: Mixture,
    samples: Sequence[Sample | None],
    features: FeatureFacts,
    advantage: Vector,
) -> TimeLimit | None:
    """None unless the env stops episodes that the model lets go on."""
    steps = mdp.origin.get("max_episode_steps")
    if not steps or steps >= (mdp.horizon or np.inf) or mdp.estimated:
        return None
    weight = mdp.discount**steps
    at_stake = (advantage > 0).all() and (weight * features.reach > FADED * advantage).any()
    if weight < FADED and not at_stake:
        return None
    whole = occupancy(mdp, policy)
    within = occupancy(replace(mdp, horizon=steps), first_steps(policy, steps))
    lost = mdp.expectations(whole - within)
    # The expert loses no more than a whole sum, in the episodes that may have lasted so long.
    lasting = max((_lasting(sample.steps, steps) for sample in samples if sample), default=0)
    doubt = lasting * weight * features.reach
    noticed = MATERIAL * abs(advantage) + SAME * features.reach
    material = bool((np.maximum(abs(lost), doubt) > noticed).any())
    allowance = np.maximum(lost, 0) + np.where(features.low < 0, doubt, 0)
    share = float(np.clip(1 - within.sum() / whole.sum(), 0, 1))
    return TimeLimit(steps, share, material, mdp.expectations(within), allowance * (not material))


def _lasting(steps: Steps, limit: int) -> float:
    """The share of the episodes that were not seen to end within the limit."""
    return float(np.mean(~steps.ended | (steps.time[steps.last] >= limit)))


def _feature_facts(mdp: MDP) -> FeatureFacts:
    low, high = mdp.feature_range
    if mdp.outcomes is not None:  # without an estimated model's penalties
        low, high = mdp.outcomes.features.min(axis=0), mdp.outcomes.features.max(axis=0)
    return FeatureFacts(low, high, magnitudes(mdp), _twins(mdp))


def _model_facts(mdp: MDP, policy: Mixture, features: FeatureFacts) -> ModelFacts:
    pairs, share = None, 0.0
    if mdp.untried is not None:
        visits = occupancy(mdp, policy)
        pairs = float(mdp.untried[mdp.allowed].mean())
        share = float(visits[mdp.untried].sum() / visits.sum())
    rows = mdp.feature_rows(np.flatnonzero(mdp.allowed))
    sums = weigh(mdp.features, np.ones(mdp.n_features))[rows]
    fixed_sum = bool(np.ptp(sums) <= SAME * (features.high - features.low).min()) and not mdp.ends
    return ModelFacts(mdp.ends, fixed_sum, pairs, share)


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
