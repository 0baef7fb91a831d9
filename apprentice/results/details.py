"""What a result's pictures need of the model: found on demand, or read from a file."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.learning.frontier import Frontier, frontier
from apprentice.learning.matrix import PolicyMatrix
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Randomised
from apprentice.results.maps import Maps, maps
from apprentice.solvers.evaluation import Evaluator, stationary

if TYPE_CHECKING:
    from apprentice.results.result import Result

MOST_MEMBERS = 8
MOST_DEPARTURES = 8
PLANS = 40
"""The most that one trade-off curve takes."""
LARGE, FEW_PLANS = 200_000, 8
"""With more transitions than this, over all times, a result keeps one curve, of fewer plans."""

Pair = tuple[int, int]


class Members(NamedTuple):
    """The likeliest members of a mixture. Those that tie for the last places are sampled evenly."""

    numbers: Indices
    expectations: Matrix


class Departures(NamedTuple):
    """The states with the most recorded steps that the apprentice would take differently."""

    states: Indices
    expert: Matrix
    """How often each action was recorded in each of those states."""
    apprentice: Matrix
    """How often the apprentice would take it, on the same visits."""

    @property
    def changed(self) -> Vector:
        """Visits times the total variation distance between the two choices of action."""
        changed: Vector = abs(self.expert - self.apprentice).sum(axis=1) / 2
        return changed


@dataclass(frozen=True, eq=False)
class Saved:
    stationary: Randomised
    members: Members
    departures: Departures | None
    maps: Maps | None
    frontiers: dict[Pair, Frontier]

    @property
    def pairs(self) -> list[Pair]:
        return list(self.frontiers)

    def frontier(self, pair: Pair) -> Frontier:
        return self.frontiers[pair]


class Live:
    def __init__(self, result: "Result", mdp: MDP) -> None:
        self.result, self.mdp, self.steps = result, mdp, result.steps
        self.large = mdp.transitions.nnz * (mdp.horizon or 1) > LARGE
        self.frontiers: dict[Pair, Frontier] = {}

    @cached_property
    def stationary(self) -> Randomised:
        first, *others = self.result.policy.members
        if not others:
            return Randomised(first.probabilities, first.states, first.actions)
        return stationary(self.mdp, self.result.policy)

    @cached_property
    def members(self) -> Members:
        members, weights = self.result.policy.members, self.result.policy.weights
        order = (-weights).argsort(kind="stable")[:MOST_MEMBERS]
        if len(members) == 1:
            return Members(order, self.result.apprentice[None])
        ties = weights == weights[order[-1]]
        tied, last = np.flatnonzero(ties), ties[order]
        order[last] = tied[np.linspace(0, len(tied) - 1, last.sum()).round().astype(int)]
        evaluator, tol = Evaluator(self.mdp), 1e-6 * self.large
        return Members(order, np.array([evaluator.expectations(members[i], tol) for i in order]))

    @cached_property
    def departures(self) -> Departures | None:
        if (steps := self.steps) is None:
            return None
        table, size = self.stationary.probabilities, self.mdp.allowed.size
        expert = np.bincount(steps.pair, minlength=size).astype(float).reshape(-1, table.shape[-1])
        table = table.reshape(-1, *expert.shape)
        place = steps.time % len(table) * len(expert) + steps.state
        visits = np.bincount(place, minlength=len(table) * len(expert)).reshape(len(table), -1)
        apprentice = np.einsum("ts,tsa->sa", visits, table)
        changed = Departures(np.arange(len(expert)), expert, apprentice).changed
        most = (-changed).argsort(kind="stable")[:MOST_DEPARTURES]
        most = most[changed[most] > 1e-6]
        return Departures(most, expert[most], apprentice[most])

    @cached_property
    def maps(self) -> Maps | None:
        return maps(self.mdp, self.stationary, self.steps)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Those of the three features that press hardest on the margin, for a file or a report."""
        evidence, result = self.result.evidence, self.result
        idle = (evidence.low == evidence.high) | (evidence.twins != np.arange(len(result.units)))
        order = np.lexsort((result.advantage / result.units, -abs(result.weights), idle))
        return list(combinations(sorted(order[: 2 if self.large else 3].tolist()), 2))

    def frontier(self, pair: Pair) -> Frontier:
        """Each curve has its own planner, so it does not depend on those drawn before."""
        if pair not in self.frontiers:
            result, matrix = self.result, PolicyMatrix(self.mdp, np.ones(self.mdp.n_features))
            size = np.max([abs(result.expert), abs(result.apprentice), matrix.scale / 100], axis=0)
            size = np.where(size > 0, size, 1)[list(pair)]
            self.frontiers[pair] = frontier(matrix, pair, size, FEW_PLANS if self.large else PLANS)
        return self.frontiers[pair]
