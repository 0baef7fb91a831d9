"""One model as a situation: its choices are its policies, and a planner finds the best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.choices.objectives import Objectives
from apprentice.choices.options import as_situation
from apprentice.choices.situations import Response
from apprentice.demos.reading import read_demos
from apprentice.estimation.estimate import estimate
from apprentice.estimation.regrets import regrets
from apprentice.estimation.steps import locate
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic, Mixture, Randomised
from apprentice.solvers.evaluation import evaluate
from apprentice.solvers.planning import planner_for
from apprentice.tasks.ties import lifted, typical_sizes

FADED = 1e-9
"""A time limit where the discount has fallen this low changes nothing."""
ESTIMATED = (
    "Some models are estimated, and a policy can exploit their errors, so nothing is claimed. "
    "Play the rule's policies in the real tasks."
)
CUT = "The verdict credits the mentor's unfinished episodes with the best possible rest."
STARTS = "The verdict compares the rule with the mentor from the recorded starts."
LIMITED = "The verdict counts only the steps within the env's time limit."


@dataclass(frozen=True, eq=False)
class Mentor:
    """What is known of the mentor in one task, and the terms of a fair comparison with it."""

    score: Vector
    most: Vector
    """Its score from `starts` and within `limit`, with every doubt settled in its favour."""
    starts: Indices | None = None
    """The recorded episodes' first states, if the model has several."""
    limit: int | None = None
    """The env's time limit, if the model goes on past it."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Task:
    mdp: MDP
    places: list[int]
    """Where each objective is among the model's features."""

    def respond(self, weights: Vector) -> Response:
        raised = lifted(weights, self.typical)
        policy, ceiling = self._plan(raised)
        if (raised != weights).any():
            ceiling = self._plan(weights)[1]
        return Response(self.value(policy), ceiling)

    def decide(self, weights: Matrix, shares: Vector) -> Mixture:
        return Mixture.of([self._plan(lifted(row, self.typical))[0] for row in weights], shares)

    def score(self, choice: Any, demos: Any) -> Vector:
        return self.value(choice) if demos is None else self.recorded(demos).score

    def distance(self, score: Vector) -> Vector:
        return np.zeros(len(score))

    def value(self, policy: Any) -> Vector:
        return evaluate(self.mdp, policy)[self.places]

    @cached_property
    def typical(self) -> Vector:
        return typical_sizes(self.mdp.features)[self.places]

    def recorded(self, recording: Any) -> Mentor:
        """The mentor, from its episodes in this task."""
        mdp, demos = self.mdp, read_demos(recording)
        steps = locate(mdp, demos)
        found = estimate(steps)
        mentor = self.given(found.mean[self.places])
        if mdp.untried is not None:
            return mentor
        if np.count_nonzero(mdp.start) > 1:
            starts = steps.state[steps.time == 0]
            mentor = replace(mentor, starts=starts, notes=(STARTS,))
        if (limit := self._time_limit()) and steps.time.max() < limit:
            mentor = replace(mentor, limit=limit, notes=(*mentor.notes, LIMITED))
        if (fair := self._on_terms_of(mentor)) is not mdp:
            steps = locate(fair, demos)
            found = estimate(steps)
        most = found.mean
        if (~steps.ended | steps.assumed).any():
            most = most - found.tail + regrets(steps).best_tail
            mentor = replace(mentor, notes=(*mentor.notes, CUT))
        return replace(mentor, most=most[self.places])

    def following(self, policy: Any) -> Mentor:
        """The mentor, from its policy."""
        return self.given(self.value(policy))

    def given(self, score: Vector) -> Mentor:
        """The mentor, from its value in the model."""
        if self.mdp.untried is not None:
            return Mentor(score, np.full(len(score), np.inf), notes=(ESTIMATED,))
        return Mentor(score, score)

    def gains(self, policy_for: Callable[["Task"], Any], mentor: Mentor) -> tuple[Vector, Vector]:
        """A policy's gain in the model, and its cautious gain on the recording's own terms."""
        policy, fair = policy_for(self), self._on_terms_of(mentor)
        value = self.value(policy)
        if fair is self.mdp:
            return value - mentor.score, value - mentor.most
        fair_value = evaluate(fair, _within(policy, fair.horizon))[self.places]
        return value - mentor.score, fair_value - mentor.most

    def _plan(self, weights: Vector) -> tuple[Deterministic, float]:
        ordered = np.empty(len(weights))
        ordered[self.places] = weights
        # A new planner each time: a warm start would let the last plan decide this one's ties.
        policy, ceiling, _ = planner_for(self.mdp).solve(self.mdp.reward(ordered), 0.0)
        return policy, ceiling

    def _time_limit(self) -> int | None:
        limit: int | None = self.mdp.origin.get("max_episode_steps")
        if not limit or limit >= (self.mdp.horizon or np.inf) or self.mdp.discount**limit < FADED:
            return None
        return limit

    def _on_terms_of(self, mentor: Mentor) -> MDP:
        mdp = self.mdp
        if mentor.starts is not None:
            counts = np.bincount(mentor.starts, minlength=mdp.n_states)
            mdp = replace(mdp, start=counts / counts.sum())
        return mdp if mentor.limit is None else replace(mdp, horizon=mentor.limit)


@as_situation.register
def as_task(mdp: MDP, objectives: Objectives) -> Task:
    return Task(mdp, objectives.places_in(mdp.feature_names, "The model has the features"))


def _within(policy: Any, horizon: int | None) -> Any:
    """A policy that depends on the time, cut to a shorter horizon."""
    if getattr(policy, "horizon", None) in (None, horizon):
        return policy
    if isinstance(policy, Mixture):
        return Mixture([_within(member, horizon) for member in policy.members], policy.weights)
    return Randomised(policy.probabilities[:horizon], policy.states, policy.actions)
