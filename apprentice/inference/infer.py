"""From a model and a log to the reward that best explains it."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from apprentice.demos.reading import read_demos
from apprentice.estimation.steps import locate
from apprentice.inference.held_out import held_out
from apprentice.inference.inference import Inference
from apprentice.inference.likelihood import Likelihood, Point
from apprentice.inference.newton import fit
from apprentice.inference.uncertainty import uncertainty
from apprentice.mdp.model import MDP
from apprentice.mdp.validation import check_model
from apprentice.named import Named, deviations_of


def infer(mdp: MDP, demos: Any, *, prior: Named | None = None) -> Inference:
    """The weights under which a soft-optimal expert makes the recorded actions likeliest.

    The expert takes each action with probability ∝ exp Q(s, a), as in Rust's (1987) dynamic logit.
    Only the choices are scored, so episodes may start anywhere and be cut anywhere.

    Args:
        mdp: the model. With a horizon, each episode's first step is at time 0.
        demos: anything that `read_demos` takes.
        prior: the standard deviation of a normal prior about 0, for all weights or for each.
    """
    check_model(mdp, "`infer`")
    deviations = None if prior is None else deviations_of(prior, mdp.feature_names)
    if not len(recording := read_demos(demos)):
        raise ValueError(f"There are no episodes in {recording.source}. Record at least one.")
    anywhere = dataclasses.replace(mdp, start=np.full(mdp.n_states, 1 / mdp.n_states))
    steps = locate(anywhere, recording)

    likelihood = Likelihood(steps)
    optimum = fit(Point(likelihood, np.zeros(mdp.n_features)), likelihood.counts, deviations)
    point, counts = optimum.point, likelihood.counts
    covariance, degrees_of_freedom = uncertainty(optimum, steps.episode)
    time, state = np.nonzero(counts.any(axis=1))
    found = Inference(
        feature_names=mdp.feature_names,
        weights=point.weights,
        covariance=covariance,
        degrees_of_freedom=degrees_of_freedom,
        log_likelihood=point.log_likelihood(counts),
        held_out=held_out(optimum, steps),
        unidentified=point.geometry.flat,
        unbounded=optimum.unbounded,
        prior=deviations,
        converged=optimum.converged,
        untried=None if mdp.untried is None else float(mdp.untried[steps.state].max(1).mean()),
        episodes=len(steps.last),
        action_names=tuple(map(mdp.actions.name, range(mdp.n_actions))),
        observed=counts[time, :, state],
        fitted=point.table[time, :, state],
    )
    if not found.converged:
        warnings.warn(found.notes[0].removeprefix("Warning: "), RuntimeWarning, stacklevel=2)
    return found
