"""A learned policy, with all that is known of it, as a result."""

from collections.abc import Sequence

from apprentice.estimation.measured import Measured
from apprentice.game.criterion import Criterion
from apprentice.learning.details import details
from apprentice.learning.evidence import Sample, gather
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Mixture
from apprentice.results.comparison import Comparison
from apprentice.results.lazy import Lazy
from apprentice.results.result import Result
from apprentice.results.run import Run


def assemble(
    mdp: MDP,
    policy: Mixture,
    criterion: Criterion,
    run: Run,
    samples: Sequence[Sample | None],
    measured: Measured | None = None,
) -> Result:
    """`samples` has an entry for each of the criterion's targets. Nothing slow is done yet."""
    evidence = Lazy(gather, mdp, policy, samples, run.apprentice - criterion.target)
    comparison = Comparison(mdp.feature_names, criterion, run, evidence, measured)
    steps = samples[0].steps if len(samples) == 1 and samples[0] else None
    origin = {"env": None, "kwargs": {}, "max_episode_steps": None, **mdp.origin}
    origin |= {"discount": mdp.discount, "horizon": mdp.horizon}
    return Result(policy, comparison, details(mdp, policy, comparison, steps), origin)
