"""A policy's advantage on steps that did not shape it.

The policy is valued in the counts of those steps, and the expert by its own episodes there. The
standard error comes from each episode's influence on the difference (the delta method), with an
allowance for what so few visits cannot show.
"""

from typing import NamedTuple

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.estimation.logs.empirical import Empirical, Flow
from apprentice.estimation.logs.experience import Experience, averaged, summed, totals
from apprentice.estimation.logs.split import Part
from apprentice.estimation.measured import HELD_OUT, Measured
from apprentice.mdp.model import Sparse

SHRINKAGE = 0.25
"""Each pair counts this many more visits that do as the log does in its state. So a pair that was
never seen has an outcome, and pairs seen once form no cycle that never ends."""
BORROWED = 3
"""A state's variance counts this many visits at the average variance of all states."""
LEAST_DEGREES = 3


class Worth(NamedTuple):
    """An estimate of feature expectations, and what its error is made of."""

    total: Vector
    influence: Matrix
    """Each episode's share of the error."""
    pairs: Matrix
    """The discounted visits to each pair, as (S, A)."""


class Judge:
    """Values policies and experts in one part of a log. `own` is as in `Empirical.flow`."""

    def __init__(self, part: Part, own: Matrix, shrinkage: float = SHRINKAGE) -> None:
        self.part, self.steps, self.own = part, part.steps, own
        self.counts = Empirical(part.steps, part.starts.state, shrinkage)

    def measure(self, policy: Matrix, targets: Matrix, markov: bool = True) -> Measured:
        """`targets` stand for the experts that have no recording."""
        each = zip(self.part.experts, targets, strict=True)
        found = [self._against(policy, expert, target, markov) for expert, target in each]
        ours, theirs, errors, degrees = map(np.array, zip(*found, strict=True))
        experts = theirs + (ours[0] - ours)
        return Measured(HELD_OUT, self.part.size, ours[0], experts, errors, float(degrees.min()))

    def _against(
        self, policy: Matrix, expert: Experience | None, target: Vector, markov: bool
    ) -> tuple[Vector, Vector, Vector, float]:
        """The policy's worth, the expert's, and the difference's error and degrees of freedom."""
        # An expert is met on its own starts, which may be easier or harder than the log's.
        ours, flow = self._follow(policy, self.part.starts_of(expert or self.steps))
        theirs = Worth(target, 0 * ours.influence, 0 * ours.pairs)
        if expert is not None:
            theirs = self.expert(expert)
        influence = ours.influence - theirs.influence
        visits = self.steps.visits
        variance = 0 * target
        if not markov:
            likeness, visits = self._likeness(policy)
            drift = self._outcomes(flow, likeness) - self._outcomes(flow)
            influence, variance = influence + drift, drift.sum(axis=0) ** 2
        m = self.part.size
        variance += (influence**2).sum(axis=0) * m / (m - 1)
        variance += self._unseen_variance(flow, ours.pairs - theirs.pairs, visits)
        # A borrowed outcome must not give a sum a sign that no step has.
        low, high = np.where(self.part.limits == 0, 0, [[-np.inf], [np.inf]])
        degrees = _degrees(influence**2, variance, m)
        return ours.total.clip(low, high), theirs.total, np.sqrt(variance), degrees

    def target(self, shown: Experience, plain_mean: bool) -> Vector:
        """The value of an expert's clone from the part's starts, or the mean of its episodes."""
        if plain_mean:
            return self.expert(shown).total
        return self._follow(shown.clone, self.part.starts)[0].total

    def expert(self, shown: Experience) -> Worth:
        """The mean of the episodes' sums, with the expert's clone going on where they stop."""
        frame, size = shown.frame, self.part.episodes
        if self.part.in_blocks or np.isnan(shown.features).any():
            worth, flow = self._follow(shown.clone, self.part.starts_of(shown))
            return worth._replace(influence=worth.influence + self._choices(shown, flow))

        steps = shown.completed().within_horizon()
        last, weight = steps.last, frame.discount**steps.time / len(steps.last)
        sums = summed(steps.episode, weight[:, None] * steps.features, size)
        pairs = summed(steps.pair, weight[:, None], steps.visits.size).reshape(steps.shape)
        total, influence = sums.sum(axis=0), np.zeros_like(sums)
        cut = last[~steps.ended[last] & (steps.time[last] + 1 != frame.horizon)]
        if len(cut):
            stops, mass = self.counts.stand_in[steps.next_state[cut]], frame.discount * weight[cut]
            arrivals = self._arrivals(steps.time[cut] + 1, stops, mass)
            tail = self.counts.flow(shown.clone, arrivals, self.own)
            sums[steps.episode[cut]] += mass[:, None] * tail.values[stops]
            influence = self._outcomes(tail) + self._choices(shown, tail)
            total, pairs = total + tail.total, pairs + tail.pairs
        influence[steps.episode[last]] += sums[steps.episode[last]] - sums.sum(axis=0) / len(last)
        return Worth(total, influence, pairs)

    def _follow(self, policy: Matrix, firsts: Experience) -> tuple[Worth, Flow]:
        starts, mass = self.counts.stand_in[firsts.state], np.full(len(firsts), 1 / len(firsts))
        flow = self.counts.flow(policy, self._arrivals(0 * starts, starts, mass), self.own)
        luck = flow.values[starts] - flow.values[starts].mean(axis=0)
        influence = summed(firsts.episode, luck / len(starts), self.part.episodes)
        return Worth(flow.total, influence + self._outcomes(flow), flow.pairs), flow

    def _arrivals(self, times: Indices, states: Indices, mass: Vector) -> Sparse:
        horizon = self.steps.frame.horizon
        shape = horizon or 1, self.steps.shape[0]
        return totals(times if horizon else 0 * times, states, mass, shape)

    def _returns(self, flow: Flow) -> Matrix:
        """Each step's features, and the value of where it led."""
        onward = self.steps.frame.discount * ~self.steps.ended
        returns: Matrix = (
            self.steps.features + onward[:, None] * flow.values[self.counts.next_state]
        )
        return returns

    def _outcomes(self, flow: Flow, likeness: Vector | float = 1.0) -> Matrix:
        """Each episode's influence on a flow's total, through the outcomes of its steps."""
        steps, returns = self.steps, self._returns(flow)
        surprise = returns - averaged(steps.pair, returns, steps.visits.size)[steps.pair]
        visits = flow.pairs.sum(axis=1, keepdims=True)
        used = visits * self.counts.supported(flow.pairs / np.maximum(visits, 1e-300))
        weight = likeness * used.ravel()[steps.pair] / steps.visits.ravel()[steps.pair]
        return summed(steps.episode, weight[:, None] * surprise, self.part.episodes)

    def _likeness(self, policy: Matrix) -> tuple[Vector, Matrix]:
        """Each step's weight among its pair's, by how likely the policy makes its past.

        If the state is not Markov, those steps show best what the policy would meet. Also gives
        the effective number of visits to each pair.
        """
        steps, tables = self.steps, policy.reshape(-1, self.steps.visits.size)
        ratio = tables[steps.time % len(tables), steps.pair] / steps.clone.ravel()[steps.pair]
        odds = np.log(np.maximum(ratio, 1e-9))
        past = odds.cumsum() - odds
        past -= np.repeat(past[steps.first], np.diff(steps.last, prepend=-1))
        likeliest = np.full(steps.visits.size, -np.inf)
        np.maximum.at(likeliest, steps.pair, past)
        weight = np.exp(past - likeliest[steps.pair])
        total, squares = summed(steps.pair, np.c_[weight, weight**2], steps.visits.size).T
        effective = (total**2 / np.maximum(squares, 1)).reshape(steps.shape)
        return weight * steps.visits.ravel()[steps.pair] / total[steps.pair], effective

    def _choices(self, shown: Experience, flow: Flow) -> Matrix:
        """Each episode's influence on a clone's total, through the actions that it shows."""
        q = averaged(self.steps.pair, self._returns(flow), shown.visits.size)[shown.pair]
        seen = self.steps.visits.ravel()[shown.pair] > 0
        q = np.where(seen[:, None], q, flow.values[shown.state])
        surprise = q - averaged(shown.state, q, len(flow.values))[shown.state]
        weight = flow.pairs.sum(axis=1)[shown.state] / shown.visits.sum(axis=1)[shown.state]
        return summed(shown.episode, weight[:, None] * surprise, self.part.episodes)

    def _unseen_variance(self, flow: Flow, lead: Matrix, visits: Matrix) -> Vector:
        """What the residuals miss. `lead` is how much more the policy visits each pair.

        A pair's n visits leave n − 1 residuals, so each pair gets one more, as large as is usual
        in its state. And the next step of all could have been an extreme that none has been yet.
        """
        steps, returns, size = self.steps, self._returns(flow), len(lead)
        squares = (returns - averaged(steps.state, returns, size)[steps.state]) ** 2
        spare = np.maximum(steps.visits.sum(axis=1) - 1, 0)
        usual = squares.sum(axis=0) / spare.sum() if spare.any() else returns.var(axis=0)
        variance = (summed(steps.state, squares, size) + BORROWED * usual) / (
            spare[:, None] + BORROWED
        )
        variance[steps.unseen] = returns.var(axis=0)
        weight = ((lead / np.maximum(visits, 1)) ** 2).sum(axis=1)
        extreme = np.ptp(self.part.limits, axis=0) * flow.pairs.sum() / len(steps)
        found: Vector = weight @ variance + extreme**2
        return found


def _degrees(squares: Matrix, variance: Vector, m: int) -> float:
    """Satterthwaite's (1946), which are few where a few episodes make up the variance."""
    spread = np.maximum((squares**2).sum(axis=0) - squares.sum(axis=0) ** 2 / m, 0)
    degrees = np.divide(2 * variance**2, spread, np.full(len(spread), np.inf), where=spread > 0)
    return float(min(max(degrees.min(), LEAST_DEGREES), m - 1))


def own_features(steps: Experience) -> Matrix:
    """For each pair, the part of its features that follows from the action, such as a dose.

    A feature that the pair fixes is known wherever any of `steps` shows the pair. Otherwise the
    action's mean serves. One that is paid only at endings belongs to the outcome instead.
    """
    size, width = steps.shape
    by_pair = averaged(steps.pair, steps.features, size * width)
    by_action = np.tile(averaged(steps.action, steps.features, width), (size, 1))
    fixed = np.isclose(steps.features, by_pair[steps.pair]).all(axis=0)
    known = (steps.visits.reshape(-1, 1) > 0) & fixed
    own: Matrix = np.where(known, by_pair, by_action) * steps.features[~steps.ended].any(axis=0)
    return own
