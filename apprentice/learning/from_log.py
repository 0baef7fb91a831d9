"""Learning from a log alone: with caution on some of its episodes, and judged on the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix, Seed, Vector
from apprentice.demos.episodes import UNKNOWN, Demonstrations
from apprentice.estimation.caution import cautious
from apprentice.estimation.estimate import Estimate, estimate
from apprentice.estimation.experience import Experience
from apprentice.estimation.held_out import Judge, own_features
from apprentice.estimation.model import LogModel, counted_model
from apprentice.estimation.scoring import Scored
from apprentice.estimation.split import Part, whole
from apprentice.estimation.steps import Steps
from apprentice.game.criterion import Criterion
from apprentice.game.exact import Progress
from apprentice.learning.assembly import origin_of
from apprentice.learning.change_curve import change_curve
from apprentice.learning.details import details
from apprentice.learning.evidence import Sample, gather
from apprentice.learning.methods import Exact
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
from apprentice.results.run import Run
from apprentice.solvers.evaluation import stationary
from apprentice.wording import counted, parameter

CAUTIONS = (0, 5, 15, 40)
USUAL = 15
"""The caution for a log that is too short to choose one."""
FOLDS = 3
LONG = 30_000
"""With more steps than this, one fold is enough to choose."""
TRIAL = Exact(max_rounds=25)
RESOLUTION = 0.01
"""The default tolerance is at most this share of any feature's expectation."""
WARINESS = 1.0
"""A caution is scored by its margin on the other fold, less this many standard errors."""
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
    held = log.places(rng) < held_out_share(log.size)
    if not log.only(held).can_judge or not log.only(~held).can_judge:
        held[:] = False
    lesson = Lesson(log.only(~held), criterion, restrictions, settings["estimator"] == "mean")

    changed: MDP | Options
    if recipe.min_visits is not None:
        caution, model = None, counted_model(lesson.part.steps, recipe.min_visits)
        solved = changed = model
        policy, run = lesson.solve(model, method, tol, progress)
    else:
        caution = lesson.best_caution(rng) if recipe.caution is None else float(recipe.caution)
        options = lesson.options(caution)
        model, solved, changed = options.mdp, options.model, options
        policy, run = lesson.solve(options, method, tol, progress)

    measured = None
    if held.any():
        judge = Judge(log.only(held), own_features(log.steps))
        measured = judge.measure(policy.members[0].probabilities, criterion.targets, not mdp.doubt)
        doubts = [f"Warning: {mdp.doubt}"] if mdp.doubt else []
        measured = replace(measured, notes=(*doubts, UNKNOWABLE))
    run = replace(
        run,
        settings={**run.settings, **settings, "caution": caution, "min_visits": recipe.min_visits},
        notes=(*run.notes, _how_learned(log, lesson.part, caution)),
    )
    # The evidence is of the whole log, and the pictures are of the part that was solved.
    evidence = Lazy(_evidence, mdp, policy, recordings, steps, shown, settings["estimator"])
    comparison = Comparison(mdp.feature_names, lesson.criterion, run, evidence, measured)
    practice = _as_steps(lesson.practice, model) if any(log.experts) else None
    curve = Lazy(
        change_curve, changed, lesson.samples(model, lesson.practice.action), lesson.criterion
    )
    pictures = replace(
        details(model, policy, comparison, practice, curve),
        frontier=details(solved, policy, comparison, None, curve).frontier,
        features=mdp.outcomes.function if mdp.outcomes else None,
    )
    return Result(policy, comparison, pictures, origin_of(mdp))


def _evidence(
    mdp: LogModel,
    policy: Mixture,
    recordings: Sequence[Demonstrations | None],
    log: Experience,
    experts: Sequence[Experience | None],
    estimator: str,
) -> Evidence:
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
        steps = _as_steps(shown, model)
        samples.append(Sample(demos, steps, estimate(steps, estimator)))
    return gather(model, policy, samples, np.zeros(mdp.n_features))


def held_out_share(episodes: int) -> float:
    """A short log can show little, so it keeps more to learn from: a quarter, rising to a half."""
    return float(np.interp(np.log10(episodes), [2, 3], [0.25, 0.5]))


@dataclass(frozen=True, eq=False)
class Lesson:
    """What can be learned from one part of a log. Nothing here sees any other part."""

    part: Part
    given: Criterion
    restrictions: Restrictions
    plain_mean: bool

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.part, own_features(self.part.steps), shrinkage=0)

    @cached_property
    def practice(self) -> Experience:
        """The steps of all the experts, or else the log's."""
        experts = [expert for expert in self.part.experts if expert is not None]
        return Experience.chained(experts) if len(experts) > 1 else [*experts, self.part.steps][0]

    @cached_property
    def clone(self) -> Matrix:
        """The experts' practice, and the log's in the states that they never reached."""
        reached = self.practice.visits.any(axis=1, keepdims=True)
        return np.where(reached, self.practice.clone, self.part.steps.clone)

    @cached_property
    def criterion(self) -> Criterion:
        """Each expert is valued in the same counts as the policy, so that their luck cancels."""
        targets = [
            target if expert is None else self.judge.target(expert, self.plain_mean)
            for expert, target in zip(self.part.experts, self.given.targets, strict=True)
        ]
        return replace(self.given, targets=np.array(targets))

    @cached_property
    def tol(self) -> float | None:
        """Solving more finely than the data can tell would trade a real gain for a speck."""
        worth = self.judge.expert(self.part.steps)
        noise = np.sqrt((worth.influence**2).sum(axis=0))
        fine = np.minimum(noise, RESOLUTION * abs(worth.total)) / self.given.units
        fine = fine[fine > 1e-9 * abs(worth.total) / self.given.units]
        return float(fine.min()) if len(fine) else None

    def options(self, caution: float) -> Options:
        return cautious(self.judge.counts, self.clone, caution)

    def solve(
        self,
        model: MDP | Options,
        method: Method,
        tol: float | None = None,
        progress: Progress | None = None,
    ) -> tuple[Mixture, Run]:
        """One stationary policy. A mixture and its table would be alike only in these counts."""
        if isinstance(model, Options):
            real, counts = model.mdp, None
            as_expert = np.full(len(self.practice), model.model.n_actions - 1)
            samples = self.samples(model.model, as_expert)
        else:
            real, counts = model, self.practice.visits
            samples = self.samples(model, self.practice.action)
        if tol is None and isinstance(method, Exact):
            tol = self.tol
        policy, run = self.restrictions.solve(
            model, counts, self.criterion, method, samples, tol, progress
        )
        if len(policy.members) > 1:
            policy = Mixture([stationary(real, policy)], np.ones(1))
        return policy, run

    def best_caution(self, rng: np.random.Generator) -> float:
        """By cross-validation within this part."""
        fold = (self.part.places(rng) * FOLDS) // 1
        scores = np.zeros(len(CAUTIONS))
        for k in range(FOLDS if len(self.part.steps) <= LONG else 1):
            inner, other = replace(self, part=self.part.only(fold != k)), self.part.only(fold == k)
            if not other.can_judge or not inner.part.can_judge:
                return USUAL
            judge = Judge(other, self.judge.own)
            scores += [inner.score(caution, judge) for caution in CAUTIONS]
        return CAUTIONS[scores.argmax()] if np.ptp(np.nan_to_num(scores)) > 0 else USUAL

    def score(self, caution: float, judge: Judge) -> float:
        try:
            policy, _ = self.solve(self.options(caution), TRIAL)
        except ValueError:  # the floors are out of reach, or a false cycle pays without end
            return -np.inf
        measured = judge.measure(policy.members[0].probabilities, self.given.targets)
        wary = measured.apprentice - measured.experts - WARINESS * measured.standard_errors
        shortfall = np.minimum((wary - self.given.floors) / self.given.units, 0).min()
        return self.given.worst(wary) + float(shortfall)

    def samples(self, model: MDP, actions: Indices) -> list[Sample | None]:
        """For the methods that read the episodes, in the terms of the model that they solve."""
        if len(self.part.experts) > 1 or self.part.experts[0] is None:
            return [None] * len(self.part.experts)
        steps = replace(_as_steps(self.practice, model), action=actions[_within(self.practice)])
        unknown = np.full(len(steps.state), UNKNOWN)
        demos = Demonstrations(
            np.append(0, steps.last + 1), steps.state, steps.action, unknown,
            np.full((len(unknown), 1), np.nan), unknown, model.states.values, model.actions.values,
            range(len(steps.last)),
        )  # fmt: skip
        target: Vector = self.criterion.targets[0]
        scores = np.broadcast_to(target, (len(demos), len(target)))
        return [Sample(demos, steps, Estimate(scores, 0 * target, 0, 0, "model"))]


def _within(steps: Experience) -> Mask:
    return np.asarray(steps.time < (steps.frame.horizon or np.inf))


def _as_steps(steps: Experience, model: MDP) -> Steps:
    steps = steps[_within(steps)]
    last, every = steps.last, np.arange(len(steps))
    episode = last.searchsorted(every)
    ended = steps.ended[last] | (steps.time[last] + 1 == model.horizon)
    scored = Scored(every, sparse.eye_array(len(steps), format="csr"), steps.features)
    return Steps(
        model, episode, steps.time, steps.state, steps.action, last, ended, np.zeros_like(ended),
        np.where(ended, UNKNOWN, steps.next_state[last]), scored,
    )  # fmt: skip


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
