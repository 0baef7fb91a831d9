"""The dynamics that part of a log shows, with its gaps filled neutrally."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.estimation.logs.experience import Experience, averaged, totals
from apprentice.mdp.model import MDP, Sparse
from apprentice.solvers.linear import LinearSolver
from apprentice.solvers.values import chain_values


class Flow(NamedTuple):
    """A policy's course through a model. With a horizon, it is pooled over the times."""

    total: Vector
    """The feature expectations."""
    pairs: Matrix
    """The discounted visits to each pair, as (S, A)."""
    values: Matrix
    """Each state's value on each feature."""


class Empirical:
    """Each pair that was seen has its frequencies. A state never left is an average state.

    That average state is the unseen one: each action there does what it did over all the log.
    """

    def __init__(self, steps: Experience, starts: Indices, shrinkage: float) -> None:
        self.steps, self.shrinkage = steps, shrinkage
        steps, (size, width) = steps.completed(), steps.shape
        usable = self._usable(steps)
        self.frame = steps.frame.with_data(usable)
        self.stand_in = np.where(usable, np.arange(size), steps.unseen)
        """The state whose data serve for each state."""
        self.next_state = self.stand_in[steps.next_state]
        self.starts = self.stand_in[starts]

        pairs = np.concatenate([steps.pair, steps.unseen * width + steps.action])
        visits = np.bincount(pairs, minlength=size * width)
        self.visits: Matrix = visits.reshape(size, width).astype(np.float64)
        self.features = averaged(pairs, np.tile(steps.features, (2, 1)), size * width)
        # With no discount and no ending, an average state would go on forever, so it ends instead.
        goes_on = steps.ended.any() or not steps.frame.undiscounted
        on = np.append(~steps.ended, ~steps.ended & goes_on)
        self.transitions = totals(
            pairs[on], np.tile(self.next_state, 2)[on], 1 / visits[pairs[on]], (size * width, size)
        )

    @staticmethod
    def _usable(steps: Experience) -> Mask:
        """The states that were left. With no discount, only those that lead on to an ending."""
        left = np.asarray(steps.visits.any(axis=1))
        if not steps.frame.undiscounted or steps.ended[steps.last].all():
            return left
        from scipy.sparse.csgraph import breadth_first_order

        end, ones = len(left), np.ones(len(steps))
        after = np.where(steps.ended | ~left[steps.next_state], end, steps.next_state)
        back = sparse.csr_matrix(totals(after, steps.state, ones, (end + 1, end + 1)))
        return np.isin(np.arange(end), breadth_first_order(back, end, return_predecessors=False))

    def model(self, wanted: Mask) -> MDP:
        """As an MDP. A `wanted` pair that was never seen does what the log did in its state."""
        size, width = self.visits.shape
        (missing,) = np.nonzero((self.visits == 0).ravel() & wanted.ravel())
        state = self.stand_in[missing // width]
        pooled = totals(missing, state, np.ones(len(missing)), (size * width, size))
        rows = sparse.eye_array(size * width) + pooled @ self.on_pairs(self.behaviour)
        start = np.bincount(self.starts, minlength=size) / len(self.starts)
        return MDP(
            sparse.csr_array(rows @ self.transitions), rows @ self.features,
            self.frame.feature_names, start, self.frame.discount, self.frame.horizon,
            np.ones((size, width), dtype=bool), self.frame.states, self.frame.actions,
        )  # fmt: skip

    @cached_property
    def behaviour(self) -> Matrix:
        """The actions' frequencies in each state, which are all 0 in one that was never left."""
        shares: Matrix = self.visits / np.maximum(self.visits.sum(axis=1, keepdims=True), 1)
        return shares

    @staticmethod
    def on_pairs(policy: Matrix) -> Sparse:
        """(S, S·A): each state's row of the policy, over the pairs."""
        (pairs,) = np.nonzero(policy.ravel())
        shape = len(policy), policy.size
        return totals(pairs // policy.shape[1], pairs, policy.ravel()[pairs], shape)

    def supported(self, policy: Matrix) -> Matrix:
        """The policy, with the log's own behaviour in place of what the log cannot speak for."""
        kept = policy * self.visits / np.maximum(self.visits + self.shrinkage, 1)
        shrunk: Matrix = kept + (1 - kept.sum(axis=1, keepdims=True)) * self.behaviour
        return shrunk

    def flow(self, policy: Matrix, arrivals: Sparse, own: Matrix) -> Flow:
        """The course of a policy that is (S, A), or (H, S, A).

        `arrivals` is the discounted mass that it takes over, by time and state. `own` is the part
        of each pair's features that the policy pays even where its outcome has to be borrowed.
        """
        if policy.ndim == 2 and self.frame.horizon is None:
            chain, paid = self._chain(policy, own)
            start = np.asarray(arrivals.sum(axis=0))
            values = _solve(chain, self.frame.discount, paid)
            visits = _solve(sparse.csr_array(chain.T), self.frame.discount, start[:, None])
            return Flow(start @ values, np.maximum(visits, 0) * policy, values)
        return self._timed_flow(policy, arrivals, own)

    def _chain(self, policy: Matrix, own: Matrix) -> tuple[Sparse, Matrix]:
        rows = self.on_pairs(self.supported(policy))
        paid = rows @ (self.features - own) + self.on_pairs(policy) @ own
        return sparse.csr_array(rows @ self.transitions), paid

    def _timed_flow(self, policy: Matrix, arrivals: Sparse, own: Matrix) -> Flow:
        discount, horizon = self.frame.discount, self.frame.horizon or 1
        tables = np.broadcast_to(policy, (horizon, *self.visits.shape))
        visits, pairs = arrivals.toarray(), np.zeros(self.visits.shape)
        for time in range(horizon):
            pairs += visits[time, :, None] * tables[time]
            if time + 1 < horizon:
                taken = visits[time, :, None] * self.supported(tables[time])
                visits[time + 1] += discount * (taken.ravel() @ self.transitions)
        visits += 1e-12  # so that a state never reached still has a value
        values, pooled = np.zeros((2, len(pairs), own.shape[1]))
        total = np.zeros(own.shape[1])
        for time in reversed(range(horizon)):
            q = self.features - own + discount * (self.transitions @ values)
            values = self.on_pairs(self.supported(tables[time])) @ q
            values += self.on_pairs(tables[time]) @ own
            total += (arrivals[[time]] @ values)[0]
            pooled += visits[time, :, None] * values
        return Flow(total, pairs, pooled / visits.sum(axis=0)[:, None])


def _solve(chain: Sparse, discount: float, sources: Matrix) -> Matrix:
    """The x = b + γMx for each column b of `sources`."""
    solver = LinearSolver(len(sources), discount)
    return np.column_stack([chain_values(chain, source.copy(), solver) for source in sources.T])
