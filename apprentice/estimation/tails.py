"""What cut episodes would have gone on to collect."""

from dataclasses import replace

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.demos.episodes import UNKNOWN
from apprentice.estimation.clone import SMALL, Clone, default_actions
from apprentice.estimation.steps import Steps
from apprentice.mdp.features import dense
from apprentice.mdp.policies import Randomised
from apprentice.solvers import kernels
from apprentice.solvers.evaluation import Evaluator
from apprentice.solvers.planning import duration

TOL = 1e-7
"""The mean tail's error on a large model, relative to a feature's greatest size on a step."""


def tail_weights(steps: Steps) -> Vector:
    """γᵀ for an episode cut after T steps, and 0 for a whole one."""
    return np.where(steps.ended, 0.0, steps.mdp.discount ** (steps.time[steps.last] + 1.0))


def mean_tail(clone: Clone) -> Vector:
    """The mean over episodes of γᵀ V(s_T), for the values V of the clone of all the episodes.

    One occupancy, started where the episodes stop, gives it for every feature. An estimated model
    expects the worst of an untried pair, which would flatter the apprentice, so there the expert
    is credited with the best case instead.
    """
    steps, mdp = clone.steps, clone.mdp
    time, state, mass, lost = _stops(steps)
    recorded, default = clone.chances(np.bincount(clone.position).astype(np.float64))
    shown = np.zeros(mdp.allowed.shape)
    shown.ravel()[clone.pairs] = recorded
    untried = np.zeros_like(mdp.allowed) if mdp.untried is None else mdp.untried.copy()
    if mdp.untried is not None and mdp.states.default is not None:
        untried[mdp.states.default] = True
    total = float(mass.sum())
    actions = default_actions(mdp, max(total, TOL))

    def policy(now: int) -> Matrix:
        table = shown.copy()
        table[np.arange(mdp.n_states), actions[now]] += default
        return table

    flows = np.zeros(mdp.allowed.shape)
    if mdp.horizon is not None:
        rows, visits = kernels.rows_of(mdp.transitions), np.zeros(mdp.n_states)
        for now in range(time.min(initial=mdp.horizon), mdp.horizon):
            arriving = slice(*time.searchsorted([now, now + 1]))
            np.add.at(visits, state[arriving], mass[arriving])
            flow = visits[:, None] * policy(now)
            flows += flow
            lost[now] += flow[untried].sum()
            flow[untried] = visits[:] = 0
            taken = np.flatnonzero(flow).astype(np.uint32)
            kernels.push(rows, taken, mdp.discount * flow.ravel()[taken], visits)
    elif total > 0:
        onward = replace(mdp, start=np.bincount(state, mass, mdp.n_states) / total)
        table = policy(0)
        tried = Randomised(table * ~untried, mdp.states, mdp.actions)
        tol = 0.0 if mdp.n_states <= SMALL else TOL / max(total, TOL)
        flows = total * Evaluator(onward).visits(tried, tol)[:, None] * table
        lost += flows[untried].sum()
    tail = mdp.expectations(flows * ~untried)
    (times,) = np.nonzero(lost)
    return tail + lost[times] @ best_case(steps, times) if len(times) else tail


def best_case(steps: Steps, times: Indices) -> Matrix:
    """The most that each feature can sum to from each of `times` on, whatever the transitions.

    If steps that go on pay at most c, and an ending pays at most e, the best is to end at once, to
    end on the last step, or never to end. With no discount and no horizon there is no last step,
    and the model's greatest expected length stands in.
    """
    mdp = steps.mdp
    going, ending = step_limits(steps)
    if mdp.horizon is None and mdp.discount == 1:
        best = np.maximum(going, 0) * duration(mdp) + ending
    elif mdp.horizon is None:
        best = np.maximum(going * duration(mdp), ending)
    else:
        powers = mdp.discount ** np.arange(mdp.horizon)
        left = mdp.horizon - 1 - times[:, None]
        late = going * (powers.cumsum() - powers)[left] + powers[left] * np.maximum(going, ending)
        best = np.maximum(late, ending)
    return np.broadcast_to(best, (len(times), mdp.n_features))


def step_limits(steps: Steps) -> tuple[Vector, Vector]:
    """Each feature's greatest known value on a step that goes on, and on any step."""
    mdp, outcomes = steps.mdp, steps.mdp.outcomes
    if outcomes is None:
        return mdp.feature_range[1], mdp.feature_range[1]
    table = dense(steps.scored.features)  # the model's outcomes, then the episodes' own
    went_on = np.ones(len(steps.time))
    went_on[steps.last[steps.ended]] = 0
    going = (
        np.bincount(steps.scored.kind, went_on, steps.scored.chances.shape[0])
        @ steps.scored.chances
        > 0
    )
    going[: len(outcomes.terminated)] |= ~outcomes.terminated
    return table[going].max(axis=0) if going.any() else table.min(axis=0), table.max(axis=0)


def _stops(steps: Steps) -> tuple[Indices, Indices, Vector, Vector]:
    """(time, state, discounted mass) of where the cut episodes stand, in order of time.

    Last comes the mass, by time, of those whose next state neither they nor the model can give.
    """
    mdp = steps.mdp
    weights = tail_weights(steps) / len(steps.last)
    time = (steps.time[steps.last] + 1) * (mdp.horizon is not None)
    (known,) = np.nonzero((weights > 0) & (steps.stop != UNKNOWN))
    (unknown,) = np.nonzero((weights > 0) & (steps.stop == UNKNOWN))
    pairs = steps.pair[steps.last[unknown]]
    onward = mdp.transitions[pairs].tocoo()
    going = np.bincount(onward.row, onward.data, len(pairs))
    if mdp.untried is not None:
        going = going * ~mdp.untried.ravel()[pairs]
    # The episode is known to go on, so its next state is drawn given that.
    chances = onward.data / np.where(going > 0, going, np.inf)[onward.row]
    episode = np.append(known, unknown[onward.row])
    mass = weights[episode] * np.append(np.ones(len(known)), chances)
    order = time[episode].argsort(kind="stable")
    blind = unknown[going == 0]
    lost = np.bincount(time[blind], weights[blind], mdp.horizon or 1).astype(np.float64)
    return time[episode][order], np.append(steps.stop[known], onward.col)[order], mass[order], lost
