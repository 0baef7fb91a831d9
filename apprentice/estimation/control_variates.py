"""A control variate for each episode: its luck, or how much better it fell than the model expects.

For any V that does not depend on the episode,

    luck = V(s₀) − V(d₀) + Σ γᵗ (φₜ + γV(sₜ₊₁) − E[φₜ + γV(sₜ₊₁) | sₜ, aₜ])

has mean 0, whatever the expert remembers (Henderson and Glynn 2002; Zinkevich et al. 2006). So does
any part of the sum picked by sₜ alone. V need not be accurate, so it is solved loosely, and only on
the most visited states of a large model.
"""

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.demos.episodes import UNKNOWN
from apprentice.estimation.clone import PRIOR, Clone, default_actions
from apprentice.estimation.tails import tail_weights
from apprentice.jit import Kernel
from apprentice.mdp.features import dense
from apprentice.solvers import kernels
from apprentice.solvers.planning import duration

WORK = 10_000_000
"""The multiplications that one V may cost."""
SWEEPS = 100
PRECISION = 1e-4
"""Sweeps stop when no value moves by more than this share of its feature's greatest."""


class ControlVariates:
    """Measures the luck of some folds of the episodes with the values of the others' clone."""

    def __init__(self, clone: Clone, sums: Matrix, fold: Indices, start: Vector) -> None:
        steps, mdp = clone.steps, clone.mdp
        self.clone, self.sums, self.fold = clone, sums, fold
        self.start = start / start.sum()
        """d₀, over the starts that the episodes stand for."""
        discounting, pair = steps.discounting(), steps.pair
        self.counts = clone.counts(fold[steps.episode])
        cell = fold[steps.episode] * mdp.n_states + steps.state
        visits = np.bincount(cell, discounting.data, len(self.counts) * mdp.n_states)
        self.visits = visits.reshape(len(self.counts), -1)
        self.paid = np.zeros_like(sums)
        """The part of luck that needs no V: the features, less their expectations."""
        if mdp.outcomes is not None:
            self.paid = sums - steps.expected_sums()
        self.record = (
            discounting.indptr.astype(np.int64), steps.state.astype(np.int64),
            pair.astype(np.int64), steps.stop.astype(np.int64), steps.ended,
        )  # fmt: skip
        self.left = np.ones(1)
        """By time, the share of a whole sum that is still to come."""
        if mdp.horizon is not None:
            later = np.append((mdp.discount ** np.arange(mdp.horizon)).cumsum()[::-1], 0)
            self.left = later / later[0]
        then = np.minimum(steps.lengths, mdp.horizon or 0)
        self.shown = np.maximum(1 - tail_weights(steps) * self.left[then], 1 / duration(mdp))
        """The share of its sum that each episode shows. It makes the guess at V exact for a
        constant feature."""
        successors = max(mdp.transitions.nnz / mdp.allowed.size, 2)
        self.room = int(WORK / (successors * mdp.n_features * (mdp.horizon or SWEEPS)))
        """How many states a V may have."""
        self.default = default_actions(mdp)[0] if mdp.n_states <= self.room else None
        """Not planned for a large model, whose V is on visited states alone."""

    def luck(self, episodes: Indices, held: Mask) -> tuple[Matrix, Matrix]:
        """The luck and the tail γᵀ V(s_T) of these episodes, which are in the `held` folds."""
        mdp = self.clone.mdp
        luck, tails = self.paid[episodes], np.zeros((len(episodes), mdp.n_features))
        if not held.all() and len(core := self._core(held)):
            local = np.full(mdp.n_states, len(core))
            local[core] = np.arange(len(core))
            values = self._values(core, local, held)
            luck -= np.einsum("s,sn->n", np.bincount(local, self.start, len(core) + 1), values[0])
            rows = kernels.rows_of(mdp.transitions)
            _walk(rows, mdp.discount, self.record, episodes, local, values, luck, tails)
        return luck, tails

    def _core(self, held: Mask) -> Indices:
        """Every state, or else the most visited of those that several folds visit.

        If these hold under half of the visits, V would remove little luck, so there are none.
        """
        mdp = self.clone.mdp
        if mdp.n_states <= self.room:
            return np.arange(mdp.n_states)
        visits = self.visits[~held].sum(axis=0)
        (core,) = np.nonzero((self.visits[~held] > 0).sum(axis=0) > 1)
        if len(core) > self.room:
            core = np.sort(core[np.argpartition(-visits[core], self.room)[: self.room]])
        return core if visits[core].sum() > visits.sum() / 2 else core[:0]

    def _values(self, core: Indices, local: Indices, held: Mask) -> Matrix:
        """V as (times, core + 1, n). The last state stands for the rest, and keeps its guess."""
        clone, mdp = self.clone, self.clone.mdp
        prior = 0 if self.default is None else PRIOR
        recorded, default = clone.chances(self.counts[~held].sum(axis=0), prior)
        row = local[clone.pairs // mdp.n_actions]
        inside = (row < len(core)) & (recorded > 0)
        row, pairs, chances = row[inside], clone.pairs[inside], recorded[inside]
        if self.default is not None:
            row, chances = np.append(row, core), np.append(chances, default)
            pairs = np.append(pairs, core * mdp.n_actions + self.default)
        policy = sparse.csr_array((chances, (row, np.arange(len(row)))))
        reward = dense(policy @ mdp.features[mdp.feature_rows(pairs)])
        moves = mdp.transitions[pairs]
        shape = (len(pairs), len(core) + 1)
        chain = policy @ sparse.csr_array((moves.data, local[moves.indices], moves.indptr), shape)
        training = ~held[self.fold]
        level = self.sums[training].mean(axis=0) / self.shown[training].mean()
        values = np.repeat(self.left[:, None, None] * level, len(core) + 1, axis=1)
        _sweep(kernels.rows_of(chain), mdp.discount, np.ascontiguousarray(reward), values)
        return values


@Kernel
def _sweep(chain: kernels.Rows, discount: float, reward: Matrix, values: Matrix) -> None:
    """V = r + γPV: backward in time if V has times, else by Gauss–Seidel in both directions."""
    indptr, indices, data = chain
    size, n = reward.shape
    horizon, total = len(values) - 1, np.empty(n)
    for sweep in range(horizon or SWEEPS):
        now = horizon - 1 - sweep if horizon else 0
        new, old = values[now], values[now + 1 if horizon else 0]
        moved, greatest = np.zeros(n), np.zeros(n)
        for place in range(size):
            state = size - 1 - place if sweep % 2 else place
            leaving = 1.0
            for i in range(n):
                total[i] = reward[state, i]
            for entry in range(indptr[state], indptr[state + 1]):
                there, weight = indices[entry], discount * data[entry]
                if there == state and not horizon:
                    leaving -= weight
                else:
                    for i in range(n):
                        total[i] += weight * old[there, i]
            if leaving < 1e-12:  # with no discount, a state that is never left keeps its guess
                continue
            stay = 1 / leaving
            for i in range(n):
                value = total[i] * stay
                moved[i] = max(moved[i], abs(value - new[state, i]))
                greatest[i] = max(greatest[i], abs(value))
                new[state, i] = value
        if not horizon and (moved <= PRECISION * greatest).all():
            break


@Kernel
def _walk(
    rows: kernels.Rows,
    discount: float,
    record: tuple[Indices, Indices, Indices, Indices, Mask],
    episodes: Indices,
    local: Indices,
    values: Matrix,
    luck: Matrix,
    tails: Matrix,
) -> None:
    """Add V(s₀) + Σ γᵗ⁺¹ (V(sₜ₊₁) − PV(sₜ, aₜ)) to `luck`, over steps in the core; fill `tails`."""
    indptr, indices, data = rows
    offsets, states, pairs, stops, ended = record
    horizon, outside, n = values.shape[0] - 1, values.shape[1] - 1, values.shape[2]
    for row, episode in enumerate(episodes):
        first, last = offsets[episode], offsets[episode + 1] - 1
        for i in range(n):
            luck[row, i] += values[0, local[states[first]], i]
        weight = 1.0
        for step in range(first, last + 1):
            weight *= discount
            inside, cut = local[states[step]] != outside, step == last and not ended[episode]
            if not (inside or cut):
                continue
            then, pair = min(step - first + 1, horizon), pairs[step]
            arrival = states[step + 1] if step < last else stops[episode]
            going = 0.0
            for entry in range(indptr[pair], indptr[pair + 1]):
                going += data[entry]
            for entry in range(indptr[pair], indptr[pair + 1]):
                there, chance = local[indices[entry]], data[entry]
                # The chance of this arrival, given the record.
                after = chance / going if cut and arrival == UNKNOWN else indices[entry] == arrival
                surprise = weight * (after - chance) * inside
                for i in range(n):
                    luck[row, i] += surprise * values[then, there, i]
                if cut:
                    for i in range(n):
                        tails[row, i] += weight * after * values[then, there, i]
