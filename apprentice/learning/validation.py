"""A verdict from real episodes of the policy, whatever its model said."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from apprentice.arrays import Indices, Mask, Matrix, Seed, Vector
from apprentice.estimation.measured import ROLLOUTS, Measured
from apprentice.gym.attributes import feature_function
from apprentice.gym.measure import Rollouts, measure, steps_that_count
from apprentice.gym.old import as_env
from apprentice.gym.origin import reset_options
from apprentice.gym.stepping import MAX_RECORDED_STEPS, Env, check_count, run_episodes, time_limit
from apprentice.intervals import standard_errors, student
from apprentice.learning.evidence import FADED
from apprentice.mdp.features import FeatureFunction, Step, tabulate
from apprentice.results.evidence import Evidence, Log
from apprentice.results.phrases import named
from apprentice.results.result import Result
from apprentice.wording import counted, listed, parameter, plain

STEPS, LEAST_LENGTH = 10_000_000, 1_000
"""Where nothing else stops them, the episodes share this many steps, with this many at least."""
UNSEEN = 1.5
"""An event that m episodes all missed may have a chance of 3/m: two standard errors of 1.5/m."""
SURPRISE = 0.002
"""The chance that a right model is said to disagree with the measurement."""
OTHER_STARTS = 0.005
"""The chance that a log with the env's own starts is taken to have others."""


class Side(NamedTuple):
    """What the apprentice or one expert really gets."""

    mean: Vector
    standard_error: Vector
    degrees: float
    plain_mean: bool = False
    """Whether it is the mean of recorded episodes that this env could have given."""


def validate(
    result: Result,
    env: Env,
    *,
    episodes: int,
    seed: Seed = None,
    options: Mapping[str, Any] | None = None,
    features: FeatureFunction | None = None,
) -> Result:
    """A new result whose table, verdict and guarantee rest on real episodes of its policy.

    They are set against the expert's recorded episodes, with an approximate interval for the luck
    of both. The policy and the model's certificate stay as they were.

    Args:
        result: From `ap.learn` or `ap.load`, with any kind of model.
        env: The real environment.
        episodes: How many to play. A few hundred settle most wins.
        seed: For the env and the policy. Leave it out, or use one that the model has not seen.
        options: Passed to `env.reset`. By default, those with which the model was explored.
        features: The feature function. By default it is the model's, which a file cannot hold.
    """
    env = as_env(env)
    return judged(result, env, rolled_out(result, env, episodes, seed, options, features))


def rolled_out(
    result: Result,
    env: Env,
    episodes: int,
    seed: Seed,
    options: Mapping[str, Any] | None,
    features: FeatureFunction | None,
    progress: Callable[[int], object] = lambda done: None,
) -> Rollouts:
    if not isinstance(result, Result):
        raise TypeError(f"Expected a result of ap.learn, not {type(result).__name__}.")
    check_count("episodes", episodes, MAX_RECORDED_STEPS)
    discount, horizon = result.origin["discount"], result.origin["horizon"]
    policy, options = result.policy, reset_options(result.origin, options)
    function = on_states(result, features or result.details.features or feature_function(env, None))
    _check_names(result, function, next(next(run_episodes(env, policy, seed=0, options=options))))
    played = run_episodes(
        env, policy, seed=seed, max_steps=_longest(result, env, episodes), options=options
    )
    names = result.feature_names
    return measure(itertools.islice(played, episodes), function, names, discount, horizon, progress)


def on_states(result: Result, features: FeatureFunction) -> FeatureFunction:
    """A function of the model's states, as one of the env's observations."""
    if (observe := result.policy.states.observe) is None:
        return features
    return lambda step: features(
        step._replace(state=observe(step.state), next_state=observe(step.next_state))
    )


def judged(result: Result, env: Env, rollouts: Rollouts) -> Result:
    """The result, with its verdict resting on these episodes of its policy."""
    comparison, discount, m = result.comparison, result.origin["discount"], len(rollouts.sums)
    evidence, longest, notes = comparison.evidence, _longest(result, env, m), []
    ours = _apprentice(result, rollouts.sums)

    cut = rollouts.lengths[~rollouts.ended]
    limit = time_limit(env) or min(cut[cut < longest].tolist(), default=None)
    if (unfinished := int((cut >= longest).sum())) and not limit and discount**longest > FADED:
        ours = ours._replace(standard_error=np.full_like(ours.mean, np.inf))
        notes.append(
            f"{unfinished:,} of {counted(m, 'episode')} had not ended after {longest:,} steps, so "
            f"their sums are unknown. Give the env a time limit, or play fewer "
            f"{parameter('episodes')}."
        )
    elif len(cut):
        notes.append(_on_cuts(rollouts, discount))
    notes += (disagreement := _on_disagreement(result, ours, limit if len(cut) else None))

    sides = []
    for log, target in zip(evidence.logs, comparison.criterion.targets, strict=True):
        side = Side(target, np.zeros_like(target), np.inf)
        if log and _is_unrepresentative(log, model_is_wrong=bool(disagreement)):
            side = _modelled(log, log.expert.mean)
            notes += log.expert.notes(comparison.names)
        elif log and _starts_differ(
            log.starts, list(map(result.policy.states.index, rollouts.starts))
        ):
            side = Side(target, np.full_like(target, np.inf), 1)
            notes.append(
                "The expert's episodes start in other states than the env's do, so the two cannot "
                f"be compared. Start the env as the log does, with {parameter('options')}."
            )
        elif log:
            side, note = _expert(log, target, evidence, discount, limit, rollouts.sums)
            notes += [note] if note and note not in notes else []
        spared = _spared(result, log, limit, len(cut) / m)
        if spared.any() and not side.plain_mean and np.isfinite(side.standard_error).any():
            side = side._replace(standard_error=np.where(spared, np.inf, side.standard_error))
            note = (
                f"This env's limit of {counted(limit or 0, 'step')} spares the policy the later "
                f"costs on {named(comparison, spared)}, which the expert's value counts, so the "
                "two cannot be compared. Validate with a longer limit, or learn with "
                f"{parameter('horizon', limit)}."
            )
            notes += [note] if note not in notes else []
        sides.append(side)
    measured = Measured(
        source=ROLLOUTS,
        episodes=m,
        apprentice=ours.mean,
        experts=np.array([side.mean for side in sides]),
        standard_errors=np.hypot([side.standard_error for side in sides], ours.standard_error),
        # The smaller sample's degrees of freedom are the safe choice.
        degrees=float(max(min(side.degrees for side in (ours, *sides)), 1)),
        notes=tuple(notes),
    )
    return replace(result, comparison=replace(comparison, measured=measured))


def _on_cuts(rollouts: Rollouts, discount: float) -> str:
    cut = rollouts.lengths[~rollouts.ended]
    steps = int(cut.min())
    weight = f", where a step still has weight {discount**steps:.2g}" if discount < 1 else ""
    return (
        f"A time limit cut {len(cut):,} of {counted(len(rollouts.ended), 'episode')}, from step "
        f"{steps:,}{weight}. The measured sums leave out the rest, which the prediction counts."
    )


def _spared(result: Result, log: Log | None, limit: int | None, share_cut: float) -> Mask:
    """The features that look better for a time limit that the expert's value leaves out."""
    evidence = result.comparison.evidence
    costs: Mask = evidence.features.low < 0
    planned = evidence.limit  # if it is material, the logs were scored within it, but no target
    known = planned and planned.steps == limit and (log or not planned.material)
    if limit is None or known or result.settings["expert"] == "none":
        return np.zeros_like(costs)
    return costs if share_cut * result.origin["discount"] ** limit > FADED else np.zeros_like(costs)


def _longest(result: Result, env: Env, episodes: int) -> int:
    enough = steps_that_count(result.origin["discount"], result.origin["horizon"])
    allowed = time_limit(env) or max(STEPS // episodes, LEAST_LENGTH)
    return min(allowed, enough or allowed)


def _check_names(result: Result, features: FeatureFunction, step: Step) -> None:
    if set(names := tabulate(features, [step])[0]) != set(result.feature_names):
        raise ValueError(
            f"The policy's features are {list(result.feature_names)}, but these are {list(names)}. "
            f"Give {parameter('features')}, the function that it was learned with."
        )


def _apprentice(result: Result, sums: Matrix) -> Side:
    """A rare loss that the episodes missed counts as far as the model expects one."""
    m, mean, facts = len(sums), sums.mean(axis=0), result.comparison.evidence.features
    possible = UNSEEN / m * (np.maximum(facts.high, 0) - np.minimum(facts.low, 0))
    expected = np.maximum(mean - result.apprentice, 0) / 2
    unseen = np.maximum(UNSEEN / m * np.ptp(sums, axis=0), np.minimum(possible, expected))
    return Side(mean, np.hypot(standard_errors(sums), unseen), m - 1)


def _expert(
    log: Log, target: Vector, evidence: Evidence, discount: float, limit: int | None, ours: Matrix
) -> tuple[Side, str]:
    """The plain mean of the recorded episodes, which needs no model, wherever they are whole."""
    expert, planned = log.expert, evidence.limit
    if log.sums is None or log.lengths is None or log.ended is None:
        return _modelled(log, target), ""
    if limit and discount**limit > FADED and (log.lengths > limit).any():
        return Side(target, np.full_like(target, np.inf), 1), (
            f"The expert's episodes run past this env's limit of {counted(limit, 'step')}, so the "
            "two cannot be compared. Validate in an env with the limit of the recording."
        )
    whole = log.ended | (log.lengths >= (limit or np.inf)) | (discount**log.lengths <= FADED)
    if not whole.all():
        mean = expert.mean if planned and planned.steps == limit else target
        note = "The expert's value still rests on the model, which completes the cut records."
        return _modelled(log, mean), note
    # Allow for an episode that the log missed, as far out as any that either side has shown.
    facts, m = evidence.features, len(log.sums)
    extent = np.ptp(np.vstack([log.sums, ours]), axis=0)
    extent = np.maximum(extent, facts.high - np.clip(0, facts.low, facts.high))
    extent = np.where(extent > 0, extent, facts.high - facts.low)
    errors = np.hypot(standard_errors(log.sums), UNSEEN / m * extent)
    return Side(log.sums.mean(axis=0), errors, m - 1, plain_mean=True), ""


def _is_unrepresentative(log: Log, model_is_wrong: bool) -> bool:
    """Whether the plain mean would mislead. Odd outcomes are no sign of that in a wrong model."""
    checks = log.expert.checks
    return checks.copies > 1 or checks.other_starts or (checks.lucky and not model_is_wrong)


def _starts_differ(recorded: Indices | None, played: Sequence[int]) -> bool:
    """By Pearson's test, with rare starts pooled in the order of their numbers."""
    from scipy.stats import chi2_contingency

    if recorded is None:
        return False
    pooled, least = np.append(recorded, played), min(len(recorded), len(played))
    groups = int(np.clip(least // 10, 2, 20))
    edges = np.unique(np.quantile(pooled, np.linspace(0, 1, groups + 1), method="lower"))
    table = np.array(
        [np.bincount(edges.searchsorted(each), minlength=len(edges)) for each in (recorded, played)]
    )
    return len(edges) > 1 and bool(chi2_contingency(table).pvalue < OTHER_STARTS)


def _modelled(log: Log, mean: Vector) -> Side:
    return Side(mean, log.expert.error / 1.96, np.inf)


def _on_disagreement(result: Result, ours: Side, limit: int | None) -> list[str]:
    predicted, names = result.apprentice, result.feature_names
    errors = student(max(ours.degrees, 1), SURPRISE / 2 / len(names)) * ours.standard_error
    # A rare event that the model knows of, and these episodes missed, is no disagreement.
    facts = result.comparison.evidence.features
    rare = 4 * UNSEEN / (ours.degrees + 1) * (facts.high - facts.low) * (ours.standard_error == 0)
    if not result.comparison.evidence.model.estimated:
        errors = errors + rare
    apart = abs(ours.mean - predicted) > errors + FADED * np.maximum(abs(predicted), abs(ours.mean))
    if not apart.any():
        return []
    each = [
        f"{names[i]} (predicted {plain(predicted[i])}, measured {plain(ours.mean[i])})"
        for i in np.flatnonzero(apart)
    ]
    timing = "a time limit that the model lacks"
    if limit:
        timing = f"the time limit, which cut episodes at {counted(limit, 'step')}"
    return [
        f"The prediction and the measurement disagree on {listed(each)}. The usual causes are "
        f"{timing}; a state that is not Markov; and a thin model, estimated from too few steps."
    ]
