"""Demonstrations placed in a model: numbered, checked against it, and scored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix
from apprentice.demos.episodes import UNKNOWN, Demonstrations
from apprentice.demos.joins import Joined, join
from apprentice.estimation.endings import presumed_endings
from apprentice.estimation.matching import Match, Records, match, mismatch
from apprentice.estimation.numbering import UNLISTED, numbered
from apprentice.estimation.scoring import Scored, score
from apprentice.mdp.features import dense
from apprentice.mdp.model import MDP, Sparse
from apprentice.tables import Faults
from apprentice.wording import parameter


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
    scored: Scored

    @cached_property
    def pair(self) -> Indices:
        return self.state * self.mdp.n_actions + self.action

    @property
    def first(self) -> Indices:
        """Each episode's first step."""
        return np.append(0, self.last[:-1] + 1)

    @property
    def lengths(self) -> Indices:
        return np.diff(self.last, prepend=-1)

    def discounting(self) -> Sparse:
        """The (episodes, steps) matrix of γᵗ, which sums anything by episode."""
        indptr = np.append(0, self.last + 1)
        weights = (self.mdp.discount ** np.arange(self.time.max() + 1.0)).take(self.time)
        return sparse.csr_array((weights, np.arange(len(weights)), indptr))

    def sums(self) -> Matrix:
        """The paper's s = Σ γᵗ φₜ, with a row for each episode."""
        kind, chances, features = self.scored
        by_step, shape = self.discounting(), (len(self.last), chances.shape[0])
        by_kind = sparse.csr_array((by_step.data, kind, by_step.indptr), shape)
        if shape[1] <= shape[0]:  # each kind's features then take no more room than the answer
            return dense(by_kind @ (chances @ features))
        return dense(by_kind @ chances @ features)

    def expected_sums(self) -> Matrix:
        """The same, with each pair's expected features in place of its outcome's."""
        mdp, by_step = self.mdp, self.discounting()
        taken = (by_step.data, mdp.feature_rows(self.pair), by_step.indptr)
        by_row = sparse.csr_array(taken, (len(self.last), mdp.features.shape[0]))
        return dense(by_row @ mdp.features)


def locate(mdp: MDP, demos: Demonstrations) -> Steps:
    """Match each recorded step with the model's outcomes, or say where the first one has none."""
    if not len(demos):
        raise ValueError(
            f"There are no episodes in {demos.source}. Record at least one, or pass no "
            "demonstrations to learn with no expert."
        )
    demos = _up_to(mdp.horizon if mdp.idle is None else _until_idle(mdp, mdp.idle, demos), demos)
    lengths, last = np.diff(demos.offsets), demos.offsets[1:] - 1
    episode = np.repeat(np.arange(len(demos), dtype=np.int32), lengths)
    time = np.arange(len(episode)) - np.repeat(demos.offsets[:-1], lengths)
    at_horizon = time == (mdp.horizon or 0) - 1

    with Faults(demos.place, demos.rows) as faults:
        joined, action = _numbered(mdp, demos, faults)
        pair, flag = joined.state * mdp.n_actions + action, joined.terminated
        # Some environments report their horizon as an ending.
        certain = np.where(at_horizon & (flag == 1), UNKNOWN, flag)
        records = Records.of(pair, joined.next_state, certain, demos.reward)
        found = match(mdp, records)
        _check(mdp, demos, joined, records, found, faults)

    can_end, can_go_on, new = (
        possible.take(records.kind)
        for possible in (found.ending > 0, found.onward > 0, found.impossible)
    )
    expected = float(mdp.ending.take(pair).sum())
    presumed = presumed_endings(flag, last, can_end & ~at_horizon, can_go_on, expected)
    ends = (flag == 1) & (can_end | new) | presumed
    ended, assumed = (ends | at_horizon)[last], (presumed & can_go_on)[last]
    if mdp.idle is not None:
        ended |= np.isin(joined.next_state[last], np.flatnonzero(mdp.idle))
    stop = np.where(ended, UNKNOWN, np.maximum(joined.next_state[last], UNKNOWN))
    scored = score(mdp, demos, joined.arrival, records, found, ends)
    return Steps(mdp, episode, time, joined.state, action, last, ended, assumed, stop, scored)


def _until_idle(mdp: MDP, idle: Mask, demos: Demonstrations) -> Indices:
    """How many steps each episode takes before it stands in an idle state, and at least one."""
    state, firsts = numbered(mdp.states, demos.states).take(demos.state), demos.offsets[:-1]
    idling = np.append(np.flatnonzero(np.isin(state, np.flatnonzero(idle))), len(state))
    counts: Indices = idling[idling.searchsorted(firsts + 1)] - firsts
    return counts


def _up_to(horizon: int | Indices | None, demos: Demonstrations) -> Demonstrations:
    """The steps that count. Where an episode goes on past them, its next step shows how."""
    if horizon is None or not (longer := np.diff(demos.offsets) > horizon).any():
        return demos
    next_state, terminated = demos.next_state.copy(), demos.terminated.copy()
    last = (demos.offsets[:-1] + horizon - 1)[longer]
    next_state[last] = np.where(
        next_state[last] == UNKNOWN, demos.state[last + 1], next_state[last]
    )
    terminated[last] = terminated[last] == 1
    return replace(demos, next_state=next_state, terminated=terminated).first(horizon)


def _numbered(mdp: MDP, demos: Demonstrations, faults: Faults) -> tuple[Joined, Indices]:
    """The steps, and their actions, in the model's numbering."""
    states = numbered(mdp.states, demos.states)
    state = states.take(demos.state)
    action = numbered(mdp.actions, demos.actions).take(demos.action)
    faults.add(state < 0, lambda i: mdp.states.unknown(demos.states[demos.state[i]]))
    faults.add(action < 0, lambda i: mdp.actions.unknown(demos.actions[demos.action[i]]))
    joined = join(demos, states, faults)
    # An unknown state is the fault of its own row, and not of the step before it.
    joined.next_state[(joined.next_state == UNLISTED) & (demos.next_state == UNKNOWN)] = UNKNOWN
    return joined._replace(state=np.maximum(state, 0)), np.maximum(action, 0)


def _check(
    mdp: MDP, demos: Demonstrations, joined: Joined, records: Records, found: Match, faults: Faults
) -> None:
    """Refuse what the model rules out. An estimated model rules out only what it cannot score."""
    kind, exact = records.kind, not mdp.estimated

    def refuse(wrong: Mask, why: Callable[[int], str]) -> None:
        if wrong.any():  # only then are the steps themselves looked at
            faults.add(wrong.take(kind), why)

    refuse(
        found.impossible & (records.next_state == UNLISTED) & exact,
        lambda i: mdp.states.unknown(demos.states[joined.arrival[i]]),
    )
    refuse(
        ~mdp.allowed.ravel()[records.pair],
        lambda i: (
            f"the model forbids {mdp.show_pair(records.pair[kind[i]])}. "
            "Check the recording and mask."
        ),
    )
    if exact:
        firsts, misplaced = demos.offsets[:-1], np.zeros(len(kind), dtype=bool)
        misplaced[firsts] = mdp.start[joined.state[firsts]] == 0
        faults.add(
            misplaced,
            lambda i: (
                f"the episode starts in state {mdp.states.show(joined.state[i])}, where the model "
                "never starts. If its first steps are missing, leave it out. If episodes can start "
                f"there, say so when you make the model, with {parameter('start')}."
            ),
        )
        refuse(found.impossible, lambda i: mismatch(mdp, records, i))
    elif mdp.outcomes is not None:
        refuse(
            found.impossible & ~records.whole,
            lambda i: (
                "the estimated model has not seen this outcome of "
                f"{mdp.show_pair(records.pair[kind[i]])}. "
                "Explore for more steps, or record each step's reward and next state."
            ),
        )
