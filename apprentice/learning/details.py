"""What a result's pictures show, worked out from the model."""

from functools import partial

import numpy as np

from apprentice.arrays import Mask, Vector
from apprentice.estimation.steps import Steps
from apprentice.learning.changes import changes, choices_on_recorded_visits
from apprentice.learning.frontier import Frontiers, is_large, pairs
from apprentice.learning.maps import maps
from apprentice.learning.practice import reached, worth
from apprentice.mdp.features import Step, dense
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Mixture, Randomised
from apprentice.results.changes import Changes
from apprentice.results.comparison import Comparison
from apprentice.results.details import ChangeCurve, Departures, Details, Members
from apprentice.results.lazy import Lazy
from apprentice.results.source import Source
from apprentice.solvers.evaluation import Evaluator, stationary

MOST_MEMBERS = 8
MOST_DEPARTURES = 8


def details(
    mdp: MDP,
    policy: Mixture,
    comparison: Comparison,
    steps: Steps | None,
    curve: Lazy[ChangeCurve | None],
    source: Source | None = None,
) -> Details:
    """`steps` are the recorded steps that the pictures set beside the policy, if there are any."""
    table = Lazy(_stationary, mdp, policy)
    visited = Lazy(reached, mdp, policy)
    return Details(
        table,
        visited,
        Lazy(_changes, steps, table, visited, comparison),
        curve,
        Lazy(members, mdp, policy, comparison.run.apprentice),
        Lazy(_departures, steps, table),
        Lazy(maps, mdp, policy, table, steps),
        Lazy(pairs, mdp, comparison),
        Frontiers(mdp, comparison),
        mdp.outcomes.function if mdp.outcomes else partial(_looked_up, mdp),
        source,
    )


def members(mdp: MDP, policy: Mixture, apprentice: Vector) -> Members:
    order = (-policy.weights).argsort(kind="stable")[:MOST_MEMBERS]
    if len(policy.members) == 1:
        return Members(order, apprentice[None])
    ties = policy.weights == policy.weights[order[-1]]
    tied, last = np.flatnonzero(ties), ties[order]
    order[last] = tied[np.linspace(0, len(tied) - 1, last.sum()).round().astype(int)]
    evaluator, tol = Evaluator(mdp), 1e-6 if is_large(mdp) else 0.0
    return Members(order, np.array([evaluator.expectations(policy.members[i], tol) for i in order]))


def _looked_up(mdp: MDP, step: Step) -> dict[str, float]:
    """The features of a real step, in a model that holds them as a table."""
    pair = mdp.states.index(step.state) * mdp.n_actions + mdp.actions.index(step.action)
    (row,) = dense(mdp.features[mdp.feature_rows(np.array([pair]))])
    return dict(zip(mdp.feature_names, row, strict=True))


def _stationary(mdp: MDP, policy: Mixture) -> Randomised:
    first, *others = policy.members
    if not others:
        return Randomised(first.probabilities, first.states, first.actions)
    return stationary(mdp, policy)


def _changes(
    steps: Steps | None, policy: Lazy[Randomised], visited: Lazy[Mask], comparison: Comparison
) -> Changes | None:
    if steps is None:
        return None
    run = comparison.run
    weights, size = worth(steps.mdp, comparison.criterion, run.weights, run.apprentice)
    return changes(steps, policy(), visited(), weights, size)


def _departures(steps: Steps | None, policy: Lazy[Randomised]) -> Departures | None:
    if steps is None:
        return None
    expert, apprentice = choices_on_recorded_visits(steps, policy())
    changed = Departures(np.arange(len(expert)), expert, apprentice).changed
    most = (-changed).argsort(kind="stable")[:MOST_DEPARTURES]
    most = most[changed[most] > 1e-6]
    return Departures(most, expert[most], apprentice[most])
