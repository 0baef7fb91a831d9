"""Each feature's expectation as a ceiling, less the mean of a regret that is never negative.

For any V, with Q = φ + γPV, any expert has μ = V(d₀) − E Σ γᵗ (V(sₜ) − Q(sₜ, aₜ)) (Kakade and
Langford 2002). If V is the best value for that feature alone, no term is negative. So leaving out
a cut episode's later terms is the worst case for its tail, and it does not matter whether an
episode really ended.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Matrix, Vector, ranges
from apprentice.demos.episodes import UNKNOWN
from apprentice.estimation.ceilings import Ceilings, Stage
from apprentice.estimation.clone import magnitudes
from apprentice.estimation.starts import Starts
from apprentice.estimation.steps import Steps
from apprentice.mdp.features import dense
from apprentice.solvers.planning import longest
from apprentice.stored import Stored

CHUNK = 100_000
"""Outcomes are looked at this many at a time."""


@dataclass(frozen=True, eq=False)
class Regrets:
    """All that the proof needs, with the episodes weighted to the model's starts."""

    ceilings: Annotated[Vector, Stored("features", most=math.inf)]
    """The true expert's μ is at most its ceiling, less its expected regret."""
    regrets: Annotated[Matrix, Stored("episodes", "features", least=0)]
    """A row for each episode."""
    best_tail: Annotated[Vector, Stored("features")]
    """About how much of that bound is credit for what the log does not show."""
    caps: Annotated[Vector | None, Stored("features", most=math.inf)] = None
    """What no policy exceeds, by each feature's range alone. These have no rounding error."""

    @classmethod
    def unknown(cls, steps: Steps) -> "Regrets":
        """Those of an estimated model, which proves nothing."""
        shape = len(steps.last), steps.mdp.n_features
        return cls(np.full(shape[1], np.inf), np.zeros(shape), np.zeros(shape[1]))


def regrets(steps: Steps) -> Regrets:
    """This plans once for each feature."""
    return Hindsight(steps, Starts.of(steps)).weighted()


class Hindsight:
    """A log seen through each feature's best values V. A matrix has a row for each episode."""

    def __init__(self, steps: Steps, starts: Starts, planned: bool = True) -> None:
        """Unless it is `planned`, V is only what the features' ranges allow, which is quick."""
        self.steps, self.starts, mdp = steps, starts, steps.mdp
        self.sums = steps.sums()
        self.regrets, self.first, self.rest = np.zeros((3, len(steps.last), mdp.n_features))
        """Σ γᵗ (V − Q); V(s₀); and γᵀ V(s_T) for an episode that may have been cut."""
        self.ceilings, self.spread, self.variance, self.missing = np.zeros((4, mdp.n_features))
        """V's mean, range and variance over the model's starts, and its part from missing ones."""
        self.surprise = np.zeros(mdp.n_features)
        """The most that a rare start, or one step from a state in the log, can change V."""
        self.top = np.maximum(mdp.feature_range[1], 0) if mdp.ends else mdp.feature_range[1]
        """The most that a step can pay, even after the ending."""
        if not planned and (mdp.discount < 1 or mdp.horizon is not None):
            self._from_ranges()
            return
        self.seen, self.chosen = np.unique(steps.state), dict(self._choices())
        ceilings = Ceilings(mdp)
        for block in ceilings.blocks():
            for stage in ceilings.stages(block):
                self._add(stage, block)
            self._describe(stage, block)
        # A feature that most episodes never collect may come in lumps as large as its best sum.
        seldom = (self.sums == 0).mean(axis=0) > 0.5
        self.surprise = np.maximum(self.surprise, self.first.max(axis=0) * seldom)

    def weighted(self, trusted: bool = True) -> Regrets:
        """A log that is not `trusted` shows no regret."""
        mdp, weights = self.steps.mdp, self.starts.weights
        caps = np.multiply(self.top, longest(mdp), out=np.zeros_like(self.top), where=self.top != 0)
        shown = weights[:, None] * self.regrets if trusted else np.zeros_like(self.regrets)
        return Regrets(self.ceilings, shown, self.mean(self.rest), caps)

    def mean(self, values: Matrix) -> Vector:
        """The weighted mean over the episodes, with V itself for the starts that they lack."""
        mean: Vector = self.starts.weights @ values / len(values) + self.missing
        return mean

    def _from_ranges(self) -> None:
        steps, mdp = self.steps, self.steps.mdp
        self.ceilings[:] = self.first[:] = self.top * longest(mdp)
        self.missing, self.surprise = self.ceilings * self.starts.missing.sum(), magnitudes(mdp)
        left = longest(mdp) - steps.discounting().sum(axis=1)
        self.rest = np.outer(left * (~steps.ended | steps.assumed), self.top)
        self.regrets = np.maximum(self.first - steps.expected_sums() - self.rest, 0)

    def _choices(self) -> Iterator[tuple[int | None, tuple[Indices, sparse.csr_array]]]:
        """For each stage, the pairs taken, and each episode's discounted count of each."""
        steps, weights = self.steps, self.steps.discounting().data
        stages: list[tuple[int | None, Indices | slice]] = [(None, slice(None))]
        if steps.mdp.horizon is not None:
            order = steps.time.argsort(kind="stable")
            stages = list(enumerate(np.split(order, np.bincount(steps.time).cumsum()[:-1])))
        for time, now in stages:
            pairs = np.unique(steps.pair[now])
            cells = steps.episode[now], pairs.searchsorted(steps.pair[now])
            counts = sparse.coo_array((weights[now], cells), (len(steps.last), len(pairs)))
            yield time, (pairs, counts)

    def _add(self, stage: Stage, block: slice) -> None:
        steps, mdp = self.steps, self.steps.mdp
        if stage.time not in self.chosen:
            return
        pairs, counts = self.chosen[stage.time]
        gaps = np.maximum(stage.v[pairs // mdp.n_actions] - stage.q[pairs], 0)
        self.regrets[:, block] += (counts @ gaps).reshape(-1, gaps.shape[1])

        time = steps.time[steps.last]
        now = stage.time is None or time == stage.time
        (cut,) = np.nonzero((~steps.ended | steps.assumed) & now)
        if len(cut):
            onward, stop = mdp.transitions[steps.pair[steps.last[cut]]], steps.stop[cut, None]
            # A cut episode is known to go on. One that was presumed to end may or may not.
            going = np.where(steps.assumed[cut], 1, onward.sum(axis=1))[:, None]
            guess = onward @ stage.later / going
            values = np.where(stop == UNKNOWN, guess, stage.later[steps.stop[cut]])
            self.rest[cut, block] = mdp.discount ** (time[cut, None] + 1.0) * values

    def _describe(self, stage: Stage, block: slice) -> None:
        """From the stage at time 0."""
        steps, (starts,) = self.steps, np.nonzero(self.steps.mdp.start)
        chances, values = steps.mdp.start[starts], stage.v[starts]
        self.ceilings[block] = np.einsum("s,sn->n", chances, values)
        self.variance[block] = np.einsum("s,sn->n", chances, (values - self.ceilings[block]) ** 2)
        self.spread[block] = np.ptp(values, axis=0)
        self.missing[block] = np.einsum("s,sn->n", self.starts.missing[starts], values)
        self.first[:, block] = stage.v[self.starts.states]
        by_start = abs(values - self.ceilings[block]).max(axis=0) if self.starts.pooled else 0
        self.surprise[block] = np.maximum(self._largest_steps(stage, block), by_start)

    def _largest_steps(self, stage: Stage, block: slice) -> Vector:
        """An outcome that a log of this length would seldom show counts for that much less."""
        mdp, largest = self.steps.mdp, np.zeros(stage.v.shape[1])
        pairs = (self.seen[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
        pairs = pairs[mdp.allowed.ravel()[pairs]]
        for some in np.array_split(pairs, len(pairs) * len(largest) // CHUNK + 1):
            pair, chance, arrival, paid = self._outcomes(some, block)
            after = paid + mdp.discount * stage.later[arrival] * (arrival >= 0)[:, None]
            by_chance = abs(after - stage.q[pair])
            by_chance *= np.minimum(chance * len(self.steps.time), 1)[:, None]
            by_choice = stage.v[pair // mdp.n_actions] - stage.q[pair]
            largest = np.maximum(largest, np.maximum(by_chance, by_choice).max(axis=0, initial=0))
        return largest

    def _outcomes(self, pairs: Indices, block: slice) -> tuple[Indices, Vector, Indices, Matrix]:
        """Each outcome's pair, probability, next state (−1 for an ending) and features."""
        mdp = self.steps.mdp
        if (listed := mdp.outcomes) is not None:
            first = listed.pair.searchsorted(pairs)
            rows = ranges(first, listed.pair.searchsorted(pairs, "right") - first)
            arrival = np.where(listed.terminated[rows], -1, listed.next_state[rows])
            paid = listed.features[rows, block]
            return listed.pair[rows], listed.probability[rows], arrival, paid
        moves, ending = mdp.transitions[pairs].tocoo(), pairs[mdp.ending[pairs] > 0]
        pair = np.append(pairs[moves.row], ending)
        chance = np.append(moves.data, mdp.ending[ending])
        arrival = np.append(moves.col, np.full(len(ending), -1))
        return pair, chance, arrival, dense(mdp.features[:, block][mdp.feature_rows(pair)])
