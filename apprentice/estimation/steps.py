"""Demonstrations placed in a model: numbered, checked against it, and scored."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix
from apprentice.demos.episodes import AFTER_THE_END, UNKNOWN, Demonstrations, ranges
from apprentice.estimation.matching import Records, match, mismatch, posterior
from apprentice.estimation.numbering import UNLISTED, numbers, observed
from apprentice.labels import Labels, key
from apprentice.mdp.features import Step, Table, dense, tabulate
from apprentice.mdp.model import MDP, Outcomes, Sparse
from apprentice.tables import Faults, joint

IMPLAUSIBLE = 0.01
"""A count of endings with less chance than this is not believed."""


@dataclass(frozen=True, eq=False)
class Steps:
    """Recorded steps in a model's numbering, episode after episode, up to its horizon."""

    mdp: MDP
    episode: Indices
    time: Indices
    state: Indices
    action: Indices
    last: Indices
    """Each episode's last step."""
    ended: Mask
    """For each episode, whether it is whole: it terminated, or it reached the horizon."""
    assumed: Mask
    """Episodes taken as ended because they stop where they can end, with no flag to confirm it."""
    stop: Indices
    """The state in which each cut episode stands, or UNKNOWN."""
    kind: Indices
    """For each step, its row of `realised`. Steps that were recorded alike share one."""
    realised: Sparse
    table: Table
    """`realised @ table` holds a step's features, given all that was recorded of its outcome."""

    @cached_property
    def pair(self) -> Indices:
        return self.state * self.mdp.n_actions + self.action

    def discounting(self) -> Sparse:
        """The (episodes, steps) matrix of γᵗ, which sums anything by episode."""
        indptr = np.append(0, self.last + 1)
        weights = (self.mdp.discount ** np.arange(self.time.max() + 1.0)).take(self.time)
        return sparse.csr_array((weights, np.arange(len(weights)), indptr))

    def sums(self) -> Matrix:
        """The paper's s = Σ γᵗ φₜ, with a row for each episode."""
        by_step, shape = self.discounting(), (len(self.last), self.realised.shape[0])
        by_kind = sparse.csr_array((by_step.data, self.kind, by_step.indptr), shape)
        if shape[1] <= shape[0]:  # each kind's features then take no more room than the answer
            return dense(by_kind @ (self.realised @ self.table))
        return dense(by_kind @ self.realised @ self.table)


def locate(mdp: MDP, demos: Demonstrations) -> Steps:
    """Match each recorded step with the model's outcomes, or say where the first one has none."""
    if not len(demos):
        raise ValueError(
            f"There are no episodes in {demos.source}. Record at least one, or pass no "
            "demonstrations to learn with no expert."
        )
    demos, following = _up_to(mdp.horizon, demos)
    lengths, last = np.diff(demos.offsets), demos.offsets[1:] - 1
    episode = np.repeat(np.arange(len(demos), dtype=np.int32), lengths)
    time = np.arange(len(episode)) - np.repeat(demos.offsets[:-1], lengths)
    at_horizon = time == (mdp.horizon or 0) - 1

    with Faults(demos.place, demos.rows) as faults:
        state, action, next_state, terminated, arrival = _numbered(mdp, demos, following, faults)
        pair = state * mdp.n_actions + action
        # Recordings repeat themselves, so each distinct record is matched once.
        cut = _timed_out(mdp, pair, terminated, last)
        kind, example = joint([pair, next_state, terminated, at_horizon, cut, *demos.reward.T])
        flag, late = terminated[example], at_horizon[example]
        # Some environments report their horizon as an ending.
        certain = np.where(late & (flag == 1), UNKNOWN, flag)
        records = Records(pair[example], next_state[example], certain, demos.reward[example])
        onward, ending, chances = match(mdp, records)
        unmatched = (onward == 0) & (ending == 0)
        faults.add(
            (unmatched & (records.next_state == UNLISTED) & (mdp.untried is None)).take(kind),
            lambda i: mdp.states.unknown(demos.states[arrival[i]]),
        )
        faults.add(
            (~mdp.allowed.ravel()[records.pair]).take(kind),
            lambda i: f"the model forbids {mdp.show_pair(pair[i])}. Check the recording and mask.",
        )
        whole = ~np.isnan(records.reward).any(axis=1) & (records.next_state != UNKNOWN)
        if mdp.untried is None:
            faults.add(
                (time == 0) & (mdp.start == 0).take(state),
                lambda i: (
                    f"the episode starts in state {mdp.states.show(state[i])}, where the model "
                    "never starts. Are its first steps missing, or is the model's start wrong?"
                ),
            )
            faults.add(
                unmatched.take(kind),
                lambda i: mismatch(mdp, pair[i], next_state[i], certain[kind[i]], demos.reward[i]),
            )
        elif mdp.outcomes is not None:
            faults.add(
                (unmatched & ~whole).take(kind),
                lambda i: (
                    f"the estimated model has not seen this outcome of {mdp.show_pair(pair[i])}. "
                    "Explore for more steps, or record each step's reward and next state."
                ),
            )

    # A recording that stops where the episode can end is taken to have ended there.
    presumed = (flag == UNKNOWN) & (ending > 0) & ~late & ~(cut[example] & (onward > 0))
    ends = (flag == 1) & ((ending > 0) | unmatched) | presumed
    ended, assumed = (ends | late)[kind[last]], (ends & (flag != 1) & (onward > 0))[kind[last]]
    realised, table = posterior(mdp, chances, ends), mdp.features
    if mdp.outcomes is not None:
        # The model lacks some outcomes, and cannot tell apart its endings in unlisted states.
        alike = (records.next_state == UNLISTED) & (np.diff(chances.indptr) > 1) & whole
        (asked,) = np.nonzero((unmatched | alike).take(kind))
        table = mdp.outcomes.features
        if len(asked):
            new, values = _ask(mdp, mdp.outcomes, demos, asked, arrival[asked], ends[kind[asked]])
            kind[asked] = realised.shape[0] + new
            realised = sparse.csr_array(
                sparse.block_diag([realised, sparse.eye_array(len(values))])
            )
            table = np.vstack([table, values])
    stop = np.where(ended, UNKNOWN, np.maximum(next_state[last], UNKNOWN))
    return Steps(
        mdp, episode, time, state, action, last, ended, assumed, stop, kind, realised, table
    )


def _timed_out(mdp: MDP, pair: Indices, terminated: Indices, last: Indices) -> Mask:
    """The unflagged last steps that could be endings, but are better explained by a cut.

    The recorded steps' chances of ending add up to the endings to expect. If there would be far
    more, the excess is put on the longest episodes, as a time limit would.
    """
    from scipy.special import pdtrc  # P(Poisson > k)

    cut = np.zeros(len(pair), dtype=bool)
    doubtful = (terminated[last] == UNKNOWN) & (mdp.ending[pair[last]] > 0)
    if doubtful.any():
        endings = int(doubtful.sum() + (terminated[last] == 1).sum())
        if pdtrc(endings - 1, expected := float(mdp.ending[pair].sum())) < IMPLAUSIBLE:
            lengths = np.diff(last, prepend=-1)
            shortest = np.sort(lengths[doubtful])[::-1][: math.ceil(endings - expected)][-1]
            cut[last[doubtful & (lengths >= shortest)]] = True
    return cut


def _up_to(horizon: int | None, demos: Demonstrations) -> tuple[Demonstrations, Indices]:
    """The steps that count, and the state that the step after each one starts in."""
    following, lengths = np.roll(demos.state, -1), np.diff(demos.offsets)
    following[demos.offsets[1:] - 1] = UNKNOWN
    if horizon is None or lengths.max() <= horizon:
        return demos, following
    kept = ranges(demos.offsets[:-1], np.minimum(lengths, horizon))
    return demos.first(horizon), following[kept]


def _numbered(
    mdp: MDP, demos: Demonstrations, following: Indices, faults: Faults
) -> tuple[Indices, Indices, Indices, Indices, Indices]:
    """State, action, next state and flag, with what the next step shows of the last two.

    Last comes the next state as a position in `demos.states`.
    """
    states = numbers(mdp.states, demos.states)
    state, action = states.take(demos.state), numbers(mdp.actions, demos.actions).take(demos.action)
    goes_on = following != UNKNOWN
    arrival = np.where(states.take(demos.next_state) == UNKNOWN, following, demos.next_state)
    next_state = states.take(arrival)
    terminated = np.where(goes_on & (demos.terminated == UNKNOWN), 0, demos.terminated)
    inside = goes_on.copy()
    inside[demos.offsets[1:] - 1] = False

    faults.add(np.roll(inside & (terminated == 1), 1), lambda _: AFTER_THE_END)
    faults.add(state < 0, lambda i: mdp.states.unknown(demos.states[demos.state[i]]))
    faults.add(action < 0, lambda i: mdp.actions.unknown(demos.actions[demos.action[i]]))
    faults.add(
        np.roll(inside, 1) & (np.roll(next_state, 1) != state),
        lambda i: (
            f"this step starts in state {mdp.states.show(state[i])}, but the one before it led "
            f"to state {key(demos.states[arrival[i - 1]])!r}. Is a step missing, or was a reset "
            "recorded as a step?"
        ),
    )
    # An unknown state is the fault of its own row, and not of the step before it.
    next_state[(next_state == UNLISTED) & goes_on & (demos.next_state == UNKNOWN)] = UNKNOWN
    return np.maximum(state, 0), np.maximum(action, 0), next_state, terminated, arrival


def _ask(
    mdp: MDP,
    outcomes: Outcomes,
    demos: Demonstrations,
    asked: Indices,
    arrival: Indices,
    ends: Mask,
) -> tuple[Indices, Matrix]:
    """Each `asked` step's row in a table that the feature function itself fills in."""
    state, action, reward = demos.state[asked], demos.action[asked], demos.reward[asked]
    kind, examples = joint([state, action, arrival, ends, *reward.T])
    steps = (
        Step(
            _own(mdp.states, demos.states[state[i]]),
            _own(mdp.actions, demos.actions[action[i]]),
            demos.step(asked[i]).reward,
            _own(mdp.states, demos.states[arrival[i]]),
            bool(ends[i]),
        )
        for i in examples
    )
    return kind, tabulate(outcomes.function, steps, mdp.feature_names)[1]


def _own(labels: Labels, recorded: Any) -> Any:
    """The value as the environment has it, where the model lists it."""
    value = observed(labels, recorded)
    return value if (number := labels.find(value)) < 0 else labels[number]
