"""A policy that keeps to the expert's practice wherever that costs nothing."""

import numpy as np

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.game.criterion import Criterion
from apprentice.mdp import graph
from apprentice.mdp.loops import is_undiscounted
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import NEGLIGIBLE, Deterministic, Member, Mixture
from apprentice.solvers.evaluation import Evaluator
from apprentice.solvers.planning import planner_for
from apprentice.solvers.values import policy_values

TIE = 1e-12
"""Actions whose values differ by under this share of the largest value are equally good."""


def worth(mdp: MDP, criterion: Criterion, weights: Vector, row: Vector) -> tuple[Vector, Vector]:
    """A method's `weights` in the features' own units, none of them 0; and each feature's size."""
    size = np.maximum(abs(row), abs(criterion.target))
    size = np.where(size > 0, size, np.abs(mdp.feature_range).max(axis=0))
    size = np.where(size > 0, size, 1.0)
    weights = np.maximum(weights, 0) / criterion.units
    return weights / (weights @ size or 1) + 1e-3 / len(size) / size, size


def reached(mdp: MDP, policy: Mixture) -> Mask:
    """The states that the policy can be in, at any time."""
    each = [np.atleast_2d(_visited(mdp, member)).any(axis=0) for member in policy.members]
    return np.asarray(np.any(each, axis=0))


def tidied(mdp: MDP, policy: Mixture, counts: Matrix, weights: Vector, size: Vector) -> Mixture:
    """The same feature expectations, with no needless change and no stray action.

    A solver chooses arbitrarily among ties, and roughly in states that it never reaches. There each
    member now plays its best for `weights`, and among equally good actions it takes the one with
    the most `counts`, which are (S, A). `size` is that of each feature's expectation.
    """
    members = [member for member in policy.members if isinstance(member, Deterministic)]
    if len(members) < len(policy.members):
        return policy
    best = planner_for(mdp).solve(mdp.reward(weights), 0.0).policy.choices
    # Actions that tie under a random weighting tie on every feature.
    probe = mdp.reward(np.random.default_rng(0).uniform(1, 2, mdp.n_features) / size)
    filled = (np.where(_visited(mdp, member), member.choices, best) for member in members)
    return Mixture.of([_usual(mdp, choices, probe, counts) for choices in filled], policy.weights)


def _visited(mdp: MDP, policy: Member) -> Mask:
    """By state, or with a horizon, by time and state."""
    if mdp.horizon is not None:
        return Evaluator(mdp).visits(policy) > 0
    return graph.visited(mdp, policy.probabilities > NEGLIGIBLE)


def _usual(mdp: MDP, choices: Indices, reward: Matrix, counts: Matrix) -> Deterministic:
    """The choices, with the most recorded of the actions that tie with each."""
    policy = Deterministic(choices, mdp.states, mdp.actions)
    values = np.atleast_2d(policy_values(mdp, policy, reward))
    now, then = (values[:-1], values[1:]) if mdp.horizon else (values, values)
    noise = TIE * max(abs(row[np.isfinite(row)]).max() for row in values)
    usual = np.atleast_2d(choices).copy()
    for action in range(mdp.n_actions):
        (states,) = np.nonzero(counts[:, action])
        moves = mdp.transitions[states * mdp.n_actions + action]
        paid = np.broadcast_to(reward, counts.shape)[states, action]
        for chosen, here, onward in zip(usual, now, then, strict=True):
            tied = states[abs(paid + mdp.discount * (moves @ onward) - here[states]) <= noise]
            chosen[tied[counts[tied, action] > counts[tied, chosen[tied]]]] = action
    switched = Deterministic(usual.reshape(choices.shape), mdp.states, mdp.actions)
    if is_undiscounted(mdp):  # a loop that pays nothing ties with its exit
        ends = np.isfinite(policy_values(mdp, switched, reward))
        return switched if (ends >= np.isfinite(values[0])).all() else policy
    return switched
