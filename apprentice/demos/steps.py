"""Demonstrations placed in a model: numbered, checked against it, and scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.demos.episodes import UNKNOWN, Demonstrations, ranges
from apprentice.mdp.features import Table, dense, tabulate
from apprentice.mdp.labels import Labels, key
from apprentice.mdp.model import MDP, Outcomes, Sparse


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
    realised: Sparse
    table: Table
    """`realised @ table` holds each step's features, given all that was recorded of its outcome."""

    @property
    def pair(self) -> Indices:
        return self.state * self.mdp.n_actions + self.action

    def discounting(self) -> Sparse:
        """The (episodes, steps) matrix of γᵗ, which sums anything by episode."""
        indptr = np.append(0, self.last + 1)
        weights = self.mdp.discount**self.time
        return sparse.csr_array((weights, np.arange(len(weights)), indptr))

    def sums(self) -> Matrix:
        """The paper's s = Σ γᵗ φₜ, with a row for each episode."""
        return dense(self.discounting() @ self.realised @ self.table)


def locate(mdp: MDP, demos: Demonstrations) -> Steps:
    """Match each recorded step with the model's outcomes, or say why there is none."""
    if not len(demos):
        raise ValueError(
            f"There are no episodes in {demos.source}. Record at least one, or pass no "
            "demonstrations to learn with no expert."
        )
    lengths = np.diff(demos.offsets)
    counted = np.minimum(lengths, mdp.horizon or lengths)
    kept = ranges(demos.offsets[:-1], counted)
    episode = np.repeat(np.arange(len(demos)), counted)
    time, last = kept - demos.offsets[episode], counted.cumsum() - 1

    def refuse(wrong: Mask, why: Callable[[int], str]) -> None:
        if wrong.any():
            step = int(wrong.argmax())
            raise ValueError(f"{demos.place(kept[step])}: {why(step)}")

    def numbered(
        labels: Labels, values: Sequence[Any], numbers: Indices, codes: Indices
    ) -> Indices:
        found: Indices = numbers[codes]
        refuse((found < 0) & (codes != UNKNOWN), lambda i: labels.unknown(values[codes[i]]))
        return found

    states = _numbers(mdp.states, demos.states)
    state = numbered(mdp.states, demos.states, states, demos.state[kept])
    actions = _numbers(mdp.actions, demos.actions)
    action = numbered(mdp.actions, demos.actions, actions, demos.action[kept])
    terminated, codes = demos.terminated[kept].copy(), demos.next_state[kept]
    # An ending may lead to a state that the model does not list.
    codes = np.where((states[codes] < 0) & (terminated == 1), UNKNOWN, codes)
    next_state = numbered(mdp.states, demos.states, states, codes)
    pair, show = state * mdp.n_actions + action, mdp.states.show
    refuse(
        ~mdp.allowed.ravel()[pair],
        lambda i: f"the model forbids {mdp.show_pair(pair[i])}. Check the recording and the mask.",
    )

    goes_on, following = np.ones(len(kept), dtype=bool), np.roll(state, -1)
    goes_on[last] = False
    refuse(
        np.roll(goes_on & (terminated == 1), 1),
        lambda i: "this step comes after the episode's ending. Give each episode its own name.",
    )
    refuse(
        np.roll(goes_on & (next_state != UNKNOWN) & (next_state != following), 1),
        lambda i: (
            f"this step starts in state {show(state[i])}, but the one before it led to state "
            f"{show(next_state[i - 1])}. Is a step missing, or was a reset recorded as a step?"
        ),
    )
    next_state[goes_on], terminated[goes_on] = following[goes_on], 0
    at_horizon = time + 1 == mdp.horizon
    terminated[at_horizon] = UNKNOWN  # some environments report their horizon as an ending

    if mdp.outcomes is None:
        onward, ending = _chances(mdp, pair, next_state, terminated)
    else:
        matches = _matches(mdp.outcomes, mdp.n_states, pair, next_state, terminated, demos, kept)
        onward, ending = matches @ ~mdp.outcomes.terminated, matches @ mdp.outcomes.terminated
    unmatched = (onward == 0) & (ending == 0)
    if mdp.untried is None:
        refuse(unmatched, lambda i: _impossible(mdp, pair[i], next_state[i], terminated[i]))
        refuse(
            (time == 0) & (mdp.start[state] == 0),
            lambda i: (
                f"the episode starts in state {show(state[i])}, where the model never starts. "
                "Are its first steps missing, or is the model's start distribution wrong?"
            ),
        )
    # A recording that stops where the episode can end is taken to have ended there.
    ends = (terminated == 1) | ((terminated == UNKNOWN) & (ending > 0) & ~at_horizon)

    if mdp.outcomes is None:
        rows, table = mdp.feature_rows(pair), mdp.features
        realised = _selection(np.arange(len(rows)), rows, (len(rows), table.shape[0]))
    else:
        realised, table = _given_the_ending(matches, mdp.outcomes, ends), mdp.outcomes.features
        if unmatched.any():  # an estimated model lacks outcomes, so ask the feature function
            refuse(
                unmatched & (np.isnan(demos.reward[kept, 0]) | (demos.next_state[kept] == UNKNOWN)),
                lambda i: (
                    f"the estimated model has not seen this outcome of {mdp.show_pair(pair[i])}. "
                    "Explore for more steps, or record each step's reward and next state."
                ),
            )
            realised, table = _with_unseen(mdp, mdp.outcomes, realised, demos, kept, unmatched)
    ended, assumed = (ends | at_horizon)[last], (ends & (terminated != 1) & (onward > 0))[last]
    stop = np.where(ended, UNKNOWN, next_state[last])
    return Steps(mdp, episode, time, state, action, last, ended, assumed, stop, realised, table)


def _numbers(labels: Labels, values: Sequence[Any]) -> Indices:
    """Each recorded value's number in the model, then a last entry for UNKNOWN."""
    values = list(map(labels.observe, values)) if labels.observe else values
    numbers = np.array([*map(labels.find, values), UNKNOWN])
    if len(missing := np.flatnonzero(numbers[:-1] < 0)) and not isinstance(labels.values, range):
        # A file flattens a nested value into columns, and reads the label "7" as a number.
        spellings: dict[tuple[str, ...], int] = {}
        for number, value in enumerate(labels):
            spelling = _leaves(key(value))
            spellings[spelling] = UNKNOWN if spelling in spellings else number
        numbers[missing] = [spellings.get(_leaves(key(values[i])), UNKNOWN) for i in missing]
    if labels.default is not None:
        numbers[:-1][numbers[:-1] < 0] = labels.default
    return numbers


def _leaves(value: Any) -> tuple[str, ...]:
    if isinstance(value, tuple):
        return tuple(leaf for part in value for leaf in _leaves(part))
    return (str(value),)


def _chances(
    mdp: MDP, pair: Indices, next_state: Indices, terminated: Indices
) -> tuple[Vector, Vector]:
    """The chances of going on and of ending as recorded, in a model with no list of outcomes."""
    ending = mdp.ending[pair]
    onward = np.where(next_state == UNKNOWN, 1 - ending, mdp.transitions[pair, next_state])
    return onward * (terminated != 1), ending * (terminated != 0)


def _matches(
    outcomes: Outcomes,
    n_states: int,
    pair: Indices,
    next_state: Indices,
    terminated: Indices,
    demos: Demonstrations,
    kept: Indices,
) -> Sparse:
    """(steps, outcomes): the probabilities of the outcomes that agree with each step."""
    keys = outcomes.pair * (n_states + 1) + outcomes.next_state + 1
    base = pair * (n_states + 1)
    # An ending is also matched by one in an unlisted state, so it takes the pair's whole range.
    whole = (next_state == UNKNOWN) | (terminated != 0)
    first = keys.searchsorted(np.where(whole, base, base + next_state + 1))
    counts = (
        keys.searchsorted(base + 1 + np.where(whole, n_states - 1, next_state), "right") - first
    )
    step, outcome = np.repeat(np.arange(len(pair)), counts), ranges(first, counts)
    there, flag = outcomes.next_state[outcome], terminated[step]
    agrees = (there == next_state[step]) | (there == UNKNOWN) | (next_state[step] == UNKNOWN)
    agrees &= (flag == UNKNOWN) | (flag == outcomes.terminated[outcome])
    if demos.reward.shape[1] == outcomes.reward.shape[1]:
        paid, recorded = outcomes.reward[outcome], demos.reward[kept[step]]
        # Files round their numbers. An unknown reward is NaN, which differs from nothing.
        agrees &= ~(abs(paid - recorded) > 1e-4 * abs(paid) + 1e-6).any(axis=1)
    step, outcome = step[agrees], outcome[agrees]
    return _selection(step, outcome, (len(pair), len(keys)), outcomes.probability[outcome])


def _given_the_ending(matches: Sparse, outcomes: Outcomes, ends: Mask) -> Sparse:
    """Each step's posterior over the outcomes."""
    step = np.repeat(np.arange(len(ends)), np.diff(matches.indptr))
    weights = matches.data * (outcomes.terminated[matches.indices] | ~ends[step])
    weights /= np.bincount(step, weights, len(ends))[step]
    return sparse.csr_array((weights, matches.indices, matches.indptr), shape=matches.shape)


def _with_unseen(
    mdp: MDP, outcomes: Outcomes, realised: Sparse, demos: Demonstrations, kept: Indices, new: Mask
) -> tuple[Sparse, Matrix]:
    (steps,) = np.nonzero(new)
    observe = mdp.states.observe or (lambda state: state)
    recorded = (demos.step(i) for i in kept[steps])
    seen = (s._replace(state=observe(s.state), next_state=observe(s.next_state)) for s in recorded)
    _, values = tabulate(outcomes.function, seen, mdp.feature_names)
    extra = _selection(steps, np.arange(len(steps)), (len(new), len(steps)))
    return sparse.csr_array(sparse.hstack([realised, extra])), np.vstack(
        [outcomes.features, values]
    )


def _selection(
    rows: Indices, columns: Indices, shape: tuple[int, int], weights: Vector | None = None
) -> Sparse:
    """A sparse matrix from entries that are already in row order."""
    indptr = np.append(0, np.bincount(rows, minlength=shape[0]).cumsum())
    data = np.ones(len(rows)) if weights is None else weights
    return sparse.csr_array((data, columns, indptr), shape=shape)


def _impossible(mdp: MDP, pair: int, next_state: int, terminated: int) -> str:
    """Why no outcome agrees with a step: its next state, its flag, or else its reward."""
    state, action = divmod(int(pair), mdp.n_actions)
    here, by = mdp.states.show(state), f"by action {mdp.actions.show(action)}"
    there = "" if next_state == UNKNOWN else f" to state {mdp.states.show(next_state)}"
    step, doubt = f"from state {here}{there} {by}", "Is the recording from this environment?"
    flags = [False] * bool(next_state == UNKNOWN or mdp.transitions[pair, next_state])
    if (outcomes := mdp.outcomes) is not None:
        own = outcomes.pair == pair
        own &= (outcomes.next_state == next_state) | (next_state == UNKNOWN)
        flags = outcomes.terminated[own].tolist()
        if flags and (terminated == UNKNOWN or terminated in flags):
            paid = " or ".join(
                str(key(r.squeeze())) for r in np.unique(outcomes.reward[own], axis=0)
            )
            return (
                f"the model pays {paid} for the step {step}, not the recorded reward. "
                "If the rewards were changed, leave the reward column out."
            )
        if outcomes.terminated[outcomes.next_state == state].any():
            doubt = f"State {here} ends an episode; was a reset recorded as a step?"
    if not flags:
        if next_state != UNKNOWN and mdp.start[next_state] and "reset" not in doubt:
            doubt = "Episodes can start there; was a reset recorded as a step?"
        return f"the model has no step {step}. {doubt}"
    if terminated == 1:
        return (
            f"the step {step} does not end the episode in the model. A time-out is not an ending."
        )
    return (
        f"the step {step} ends the episode in the model, but the recording goes on. "
        "Was a reset recorded as a step, or is the `terminated` flag missing?"
    )
