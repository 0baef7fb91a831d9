"""Learning from a log alone: with caution on some of its episodes, and judged on the others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from apprentice.arrays import Seed
from apprentice.demos.episodes import Demonstrations
from apprentice.estimation.estimate import estimate
from apprentice.estimation.logs.endings import on_stops
from apprentice.estimation.logs.experience import Experience
from apprentice.estimation.logs.held_out import Judge, own_features
from apprentice.estimation.logs.model import LogModel, counted_model
from apprentice.estimation.logs.split import Part, whole
from apprentice.game.criterion import Criterion
from apprentice.game.exact import Progress
from apprentice.learning.assembly import origin_of
from apprentice.learning.change_curve import change_curve
from apprentice.learning.details import details
from apprentice.learning.evidence import Sample, gather
from apprentice.learning.lesson import Lesson
from apprentice.learning.problem import Method
from apprentice.learning.restrictions import Restrictions
from apprentice.mdp.features import dense
from apprentice.mdp.model import MDP
from apprentice.mdp.options import Options
from apprentice.mdp.policies import Mixture
from apprentice.results.comparison import Comparison
from apprentice.results.evidence import Evidence
from apprentice.results.lazy import Lazy
from apprentice.results.result import Result
from apprentice.wording import counted, listed, parameter

UNKNOWABLE = (
    "The interval is approximate. It assumes what no log can prove: that the state is Markov, and "
    "that nothing outside the state swayed both the expert's choices and the outcomes."
)


def learn_from_log(
    mdp: LogModel,
    recordings: Sequence[Demonstrations | None],
    criterion: Criterion,
    restrictions: Restrictions,
    method: Method,
    settings: dict[str, Any],
    tol: float | None,
    progress: Progress | None,
    seed: Seed,
) -> Result:
    """`recordings` has an entry for each of the criterion's targets: None if it stands as given."""
    steps, shown = mdp.beside(recordings)
    log, recipe = whole(steps, shown), mdp.recipe
    rng = np.random.default_rng(0 if seed is None else seed)
    taught, held_out = log.split(rng)
    lesson = Lesson(taught, criterion, restrictions, settings["estimator"] == "mean")

    changed: MDP | Options
    if recipe.min_visits is not None:
        caution, model = None, counted_model(taught.steps, recipe.min_visits)
        solved = changed = model
        policy, run = lesson.solve(model, method, tol, progress)
    else:
        caution = lesson.best_caution(rng) if recipe.caution is None else float(recipe.caution)
        options = lesson.options(caution)
        model, solved, changed = options.mdp, options.model, options
        policy, run = lesson.solve(options, method, tol, progress)

    measured = None
    if held_out:
        judge = Judge(held_out, own_features(log.steps))
        measured = judge.measure(policy.members[0].probabilities, criterion.targets, not mdp.doubt)
        doubts = [f"Warning: {mdp.doubt}"] if mdp.doubt else []
        measured = replace(measured, notes=(*doubts, *on_stops(mdp.demos, steps), UNKNOWABLE))
    run = replace(
        run,
        settings={**run.settings, **settings, "caution": caution, "min_visits": recipe.min_visits},
        notes=(*run.notes, *_on_signs(mdp), _how_learned(log, taught, caution)),
    )
    # The evidence is of the whole log, and the pictures are of the part that was solved.
    placed = Lazy(whole_samples, mdp, recordings, steps, shown, settings["estimator"])
    evidence = Lazy(_evidence, policy, placed)
    comparison = Comparison(mdp.feature_names, lesson.criterion, run, evidence, measured)
    practice = lesson.practice.placed(model) if any(shown) else None
    curve = Lazy(change_curve, changed, lesson.practice.visits, lesson.criterion)
    pictures = replace(
        details(model, policy, comparison, practice, curve),
        frontier=details(solved, policy, comparison, None, curve).frontier,
        features=mdp.outcomes.function if mdp.outcomes else None,
    )
    return Result(policy, comparison, pictures, origin_of(mdp))


def whole_samples(
    mdp: LogModel,
    recordings: Sequence[Demonstrations | None],
    log: Experience,
    experts: Sequence[Experience | None],
    estimator: str,
) -> tuple[MDP, list[Sample | None]]:
    """The model of all the steps, with none held out, and each recording placed in it."""
    model: MDP = mdp
    if log is not mdp.experience:
        scored = [e for e in experts if e and e is not log and not np.isnan(e.features).any()]
        model = counted_model(Experience.chained([log, *scored]), mdp.recipe.min_visits or 1)
    samples: list[Sample | None] = []
    for demos, shown in zip(recordings, experts, strict=True):
        if demos is None or shown is None:
            samples.append(None)
            continue
        if np.isnan(shown.features).any():  # each step then has its pair's mean
            shown = replace(shown, features=dense(model.features)[shown.pair])
        steps = shown.placed(model)
        samples.append(Sample(demos, steps, estimate(steps, estimator)))
    return model, samples


def _evidence(policy: Mixture, placed: Lazy[tuple[MDP, list[Sample | None]]]) -> Evidence:
    model, samples = placed()
    return gather(model, policy, samples, np.zeros(model.n_features))


def _on_signs(mdp: LogModel) -> list[str]:
    costs = [name for name, sign in mdp.recipe.features.columns.items() if sign < 0]
    if not costs:
        return []
    return [f"The figures for {listed(costs)} are negated, so a positive advantage is a saving."]


def _how_learned(log: Part, taught: Part, caution: float | None) -> str:
    unit = "block" if log.in_blocks else "episode"
    used, total = len(taught.steps.last), counted(len(log.steps.last), unit)
    note = f"The policy was learned from {used:,} of the log's {total}"
    if log.in_blocks:
        note += " of consecutive steps, which count as its episodes"
    if used == len(log.steps.last):
        note = f"With {counted(log.size, unit)}, the log is too short to hold any out"
    if caution:
        setting = parameter("caution", int(caution) if caution % 1 == 0 else caution)
        return (
            f"{note}. It leans on the expert for any pair seen under {caution:g} times ({setting})."
        )
    return f"{note}."
