"""A learned policy, with all that is known of it, as a result."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

from apprentice.arrays import Matrix
from apprentice.estimation.steps import Steps, locate
from apprentice.game.criterion import Criterion
from apprentice.learning.change_curve import change_curve
from apprentice.learning.details import details
from apprentice.learning.evidence import Sample, gather
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Mixture
from apprentice.results.comparison import Comparison
from apprentice.results.lazy import Lazy
from apprentice.results.result import Result
from apprentice.results.run import Run
from apprentice.results.source import Source


def assemble(
    mdp: MDP,
    policy: Mixture,
    criterion: Criterion,
    run: Run,
    samples: Sequence[Sample | None],
    counts: Matrix | None,
) -> Result:
    """`samples` has an entry for each of the criterion's targets. Nothing slow is done yet."""
    evidence = Lazy(gather, mdp, policy, samples, run.apprentice - criterion.target)
    comparison = Comparison(mdp.feature_names, criterion, run, evidence)
    steps = pooled(samples)
    curve = Lazy(change_curve, mdp, counts, criterion)
    pictures = details(mdp, policy, comparison, steps, curve, Source.if_smaller(mdp, steps))
    return Result(policy, comparison, pictures, origin_of(mdp))


def origin_of(mdp: MDP) -> dict[str, Any]:
    origin = {"env": None, "kwargs": {}, "max_episode_steps": None, **mdp.origin}
    return origin | {"discount": mdp.discount, "horizon": mdp.horizon}


def pooled(samples: Sequence[Sample | None]) -> Steps | None:
    """All the recorded steps, as the practice that a policy departs from."""
    logs = [sample for sample in samples if sample]
    if len(logs) > 1:
        return locate(logs[0].steps.mdp, reduce(operator.add, (log.demos for log in logs)))
    return logs[0].steps if logs else None
