"""What the expert would have collected where the log is silent, going by its clone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.demos.episodes import UNKNOWN
from apprentice.estimation.clone import SMALL, Clone, default_actions
from apprentice.estimation.starts import Starts
from apprentice.estimation.steps import Steps
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Randomised
from apprentice.solvers import kernels
from apprentice.solvers.evaluation import Evaluator

TOL = 1e-7
"""A tail's error on a large model, relative to a feature's greatest size on a step."""


class Stops(NamedTuple):
    """Where the clone takes over, in order of time. With no horizon, every time is 0."""

    time: Indices
    state: Indices
    mass: Vector
    """The discounted probability of each."""

    @classmethod
    def at_start(cls, start: Vector) -> "Stops":
        (states,) = np.nonzero(start)
        return cls(np.zeros_like(states), states, start[states])

    @classmethod
    def of(cls, steps: Steps, starts: Starts) -> "Stops":
        """The starts that the log lacks, and the states in which its cut episodes stand."""
        mdp = steps.mdp
        weights = tail_weights(steps) * starts.weights / len(steps.last)
        (known,) = np.nonzero((weights > 0) & (steps.stop != UNKNOWN))
        (unknown,) = np.nonzero((weights > 0) & (steps.stop == UNKNOWN))
        # The episode is known to go on, so its next state is drawn given that.
        onward = mdp.transitions[steps.pair[steps.last[unknown]]].tocoo()
        chances = onward.data / np.bincount(onward.row, onward.data)[onward.row]
        episode = np.append(known, unknown[onward.row])
        time = (steps.time[steps.last[episode]] + 1) * (mdp.horizon is not None)
        state = np.append(steps.stop[known], onward.col)
        mass = weights[episode] * np.append(np.ones(len(known)), chances)
        order = time.argsort(kind="stable")
        first = cls.at_start(starts.missing)
        time, state = np.append(first.time, time[order]), np.append(first.state, state[order])
        return cls(time, state, np.append(first.mass, mass[order]))


def tail_weights(steps: Steps) -> Vector:
    """γᵀ for an episode cut after T steps, and 0 for a whole one."""
    return np.where(steps.ended, 0.0, steps.mdp.discount**steps.lengths)


class Tails:
    """Follows clones from some stops. One occupancy gives the tail of every feature."""

    def __init__(self, clone: Clone, stops: Stops) -> None:
        self.clone, self.stops, self.mass = clone, stops, float(stops.mass.sum())
        self.defaults = default_actions(clone.mdp, max(self.mass, TOL))
        start = np.bincount(stops.state, stops.mass, clone.mdp.n_states) / self.mass
        self.mdp = replace(_generous(clone.mdp), start=start)
        self.evaluator = Evaluator(self.mdp)

    def value(self, counts: Indices, habit: Vector | None = None) -> Vector:
        """The features' expectations under `occupancy`."""
        return self.mdp.expectations(self.occupancy(counts, habit))

    def occupancy(self, counts: Indices, habit: Vector | None = None) -> Matrix:
        """Discounted visits to each pair, by the clone of these counts.

        In states with no counts it has a `habit`, as `Clone.habit` gives.
        """
        mdp, clone = self.mdp, self.clone
        recorded, default = clone.chances(counts, clone.escapes(counts, self.defaults[0]))
        table, unseen = np.zeros(mdp.allowed.shape), default == 1
        table.ravel()[clone.pairs] = recorded
        habit = clone.habit(counts, self.defaults[0]) if habit is None else habit
        table[unseen] = mdp.allowed[unseen] * habit
        default[unseen] = 1 - table[unseen].sum(axis=1)
        if mdp.horizon is not None:
            return self._forward(table, default, mdp.horizon)
        table[np.arange(mdp.n_states), self.defaults[0]] += default
        tol = 0.0 if mdp.n_states <= SMALL else TOL / max(self.mass, TOL)
        visits = self.evaluator.visits(Randomised(table, mdp.states, mdp.actions), tol)
        return self.mass * visits[:, None] * table

    def _forward(self, table: Matrix, default: Vector, horizon: int) -> Matrix:
        mdp, (time, state, mass) = self.mdp, self.stops
        rows, visits = kernels.rows_of(mdp.transitions), np.zeros(mdp.n_states)
        flows = np.zeros(mdp.allowed.shape)
        for now in range(time[0], horizon):
            arriving = slice(*time.searchsorted([now, now + 1]))
            np.add.at(visits, state[arriving], mass[arriving])
            flow = visits[:, None] * table
            flow[np.arange(mdp.n_states), self.defaults[now]] += visits * default
            flows += flow
            taken, visits[:] = np.flatnonzero(flow).astype(np.uint32), 0
            kernels.push(rows, taken, mdp.discount * flow.ravel()[taken], visits)
        return flows


def _generous(mdp: MDP) -> MDP:
    """An estimated model expects the worst where it has no data, which would slight the expert."""
    if mdp.counts is None:
        return mdp
    return replace(mdp, counts=replace(mdp.counts, worst=mdp.counts.best))
