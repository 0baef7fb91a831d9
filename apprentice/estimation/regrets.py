"""Each feature's expectation as a ceiling, less the mean of a regret that is never negative.

For any V, with Q = φ + γPV, any expert has μ = V(d₀) − E Σ γᵗ (V(sₜ) − Q(sₜ, aₜ)). If V is the best
value for that feature alone, no term is negative. So leaving out a cut episode's later terms is
the worst case for its tail, and it does not matter whether an episode really ended.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.estimation.clone import reach
from apprentice.estimation.steps import Steps
from apprentice.estimation.tails import best_case, step_limits
from apprentice.mdp.features import dense
from apprentice.mdp.model import MDP
from apprentice.solvers.planning import duration, planner_for
from apprentice.stored import Stored

TOL = 1e-8
"""How far a ceiling may stand above the best value, relative to the feature's reach."""


@dataclass(frozen=True, eq=False)
class Regrets:
    ceilings: Annotated[Vector, Stored("features", most=math.inf)]
    """The true expert's μ is at most its ceiling, less its expected regret."""
    regrets: Annotated[Matrix, Stored("episodes", "features", least=0)]
    """A row for each episode."""
    best_tail: Annotated[Vector, Stored("features")]
    """About how much of that bound is credit for steps after the recordings stop."""


def regrets(steps: Steps) -> Regrets:
    """This plans once for each feature."""
    mdp = steps.mdp
    (doubtful,) = np.nonzero(~steps.ended | steps.assumed)
    if mdp.untried is not None:
        return _from_ranges(steps, doubtful)
    planner, discounting, pair = planner_for(mdp), steps.discounting(), steps.pair
    last = steps.last[doubtful]
    going = np.where(steps.assumed[doubtful], 1, 1 - mdp.ending[pair[last]])
    weights = discounting.data[last] / going / len(steps.last)
    ceilings, tails = np.empty((2, mdp.n_features))
    found = np.empty((len(steps.last), mdp.n_features))
    for i, size in enumerate(reach(mdp)):
        reward = mdp.reward(np.eye(1, mdp.n_features, i)[0])
        if mdp.horizon is None:
            planner.solve(reward, TOL * (size or 1))
            ceilings[i], v, q = _stationary(steps, reward, planner.values)
        else:
            ceilings[i], v, q = _timed(steps, reward, mdp.horizon)
        found[:, i] = discounting @ np.maximum(v - q, 0)
        paid = np.broadcast_to(reward, mdp.allowed.shape)[steps.state[last], steps.action[last]]
        tails[i] = weights @ (q[last] - paid)
    return Regrets(ceilings, found, tails)


def _backup(mdp: MDP, reward: Matrix, values: Vector) -> Matrix:
    """Q = φ + γPV."""
    future: Matrix = (mdp.transitions @ values).reshape(mdp.allowed.shape)
    return reward + mdp.discount * future


def _stationary(steps: Steps, reward: Matrix, values: Vector) -> tuple[float, Vector, Vector]:
    """The ceiling, and each step's V and Q. The slack makes up for the planner's error in V."""
    mdp, q = steps.mdp, _backup(steps.mdp, reward, values)
    slack = float((q - values[:, None]).max())
    slack = max(slack, 0) if mdp.ends else slack
    ceiling = float((mdp.start * values).sum()) + slack * duration(mdp)
    return ceiling, values[steps.state] + slack, q[steps.state, steps.action]


def _timed(steps: Steps, reward: Matrix, horizon: int) -> tuple[float, Vector, Vector]:
    """The ceiling, and each step's V and Q, by backward induction."""
    mdp, order = steps.mdp, steps.time.argsort(kind="stable")
    edges = steps.time[order].searchsorted(np.arange(horizon + 1))
    values, (v, q) = np.zeros(mdp.n_states), np.empty((2, len(order)))
    for time in reversed(range(horizon)):
        table, now = _backup(mdp, reward, values), order[edges[time] : edges[time + 1]]
        values = table.max(axis=1)
        v[now], q[now] = values[steps.state[now]], table[steps.state[now], steps.action[now]]
    return float((mdp.start * values).sum()), v, q


def _from_ranges(steps: Steps, doubtful: Indices) -> Regrets:
    """Regret against the best case that the features' ranges allow.

    An estimated model's Q is too low on untried pairs, which would pass for the expert's regret.
    """
    mdp, sums, last = steps.mdp, steps.sums(), steps.last[doubtful]
    # The outcome of a doubtful episode's last step may be unrecorded, so that step is replaced too.
    paid = dense(steps.scored.chances[steps.scored.kind[last]] @ steps.scored.features)
    tails = best_case(steps, steps.time[last]) - paid
    tails *= mdp.discount ** steps.time[last, None]
    sums[doubtful] += tails
    ceilings = best_case(steps, np.zeros(1, dtype=int))[0]
    unbounded = (step_limits(steps)[0] > 0) & (mdp.discount == 1 and mdp.horizon is None)
    found = np.maximum(ceilings - sums, 0)
    return Regrets(np.where(unbounded, np.inf, ceilings), found, tails.sum(axis=0) / len(sums))
