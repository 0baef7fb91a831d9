"""Which of a log's episodes ended, where there is no model to ask."""

import warnings
from collections.abc import Iterator

import numpy as np

from apprentice.arrays import Indices, Mask, Matrix
from apprentice.demos.episodes import UNKNOWN, Demonstrations
from apprentice.demos.joins import Joined
from apprentice.estimation.counts import Frame
from apprentice.estimation.endings import dead_ends, presumed_endings
from apprentice.estimation.logs.experience import Experience
from apprentice.wording import counted, parameter

COINCIDENCE = 1e-3
"""A pattern with less chance than this is no accident."""
SHARED = 3
"""A time limit shows as at least this many episodes of the greatest length."""
MATERIAL = 0.02
"""From this mean weight on, the missing tails can sway a verdict."""


def endings(
    demos: Demonstrations, frame: Frame, steps: Joined, pair: Indices, paid: Matrix
) -> Mask:
    """The steps that end their episodes. `paid` holds the numbers that the log gives each step."""
    last, lengths = demos.offsets[1:] - 1, np.diff(demos.offsets)
    ended: Mask = steps.terminated == 1
    dead = dead_ends(steps, pair)
    at_horizon = last[lengths == frame.horizon]
    if ended[at_horizon].all():  # some environments report their horizon as an ending
        ended[at_horizon] = dead[at_horizon]

    can_end = dead.copy()
    blind = (steps.terminated[last] == UNKNOWN) & (steps.next_state[last] == UNKNOWN)
    blind &= lengths != frame.horizon
    outcome = _has_outcome(paid, last)
    if (outcome & blind).any():
        longest = lengths == lengths.max()
        timed_out = longest.sum() >= SHARED and not outcome[longest].any()
        can_end[last[blind & ~(longest & timed_out)]] = True
    elif frame.undiscounted and 2 * dead[last[blind]].sum() < blind.sum():
        can_end[last[blind]] = True
    presumed = presumed_endings(steps.terminated, last, can_end, np.zeros_like(dead), 0.0)
    if presumed.any():
        warnings.warn(
            f"An ending is presumed in {counted(int(presumed.sum()), 'episode')} of {demos.source} "
            "with no `terminated` flag. If any was cut, record the flag. If a column of another "
            f"name holds it, give {parameter('columns', {'terminated': 'NAME'})}.",
            stacklevel=5,
        )
    ended |= presumed
    _refuse_autoreset(demos, frame, steps, ended)
    return ended


def on_stops(demos: Demonstrations, steps: Experience) -> Iterator[str]:
    """What a verdict assumes of the episodes that are not flagged as ended."""
    last, total = steps.last, counted(len(steps.last), "episode")
    ended, lengths = steps.ended[last], steps.time[last] + 1
    cut = ~ended & (lengths < (steps.frame.horizon or np.inf))
    # Had they really ended, the policy would be spared their outcome, and might seem to win by it.
    early = cut & (lengths < lengths.max())
    if ended.any() and np.mean(early * steps.frame.discount**lengths) >= MATERIAL:
        yield (
            f"Warning: {cut.sum():,} of {total} stop with no ending, and not at one time limit. "
            "Each is taken to have gone on as the others did. If they were really over, or were "
            "dropped for going badly, the verdict may be false: mark them as `terminated`."
        )
    elif cut.any() and len(last) > 1:
        yield f"{cut.sum():,} of {total} stop before the end, and are completed from the rest."
    if presumed := int((ended & (demos.terminated[last] == UNKNOWN)).sum()):
        yield f"An ending is presumed in {counted(presumed, 'episode')} with no `terminated` flag."


def _has_outcome(paid: Matrix, last: Indices) -> Mask:
    """The episodes whose last step pays something that no earlier step of any episode does."""
    nonzero = np.nan_to_num(paid) != 0
    final = nonzero[last].sum(axis=0) == nonzero.sum(axis=0)
    return np.asarray(nonzero[last][:, final].any(axis=1))


def _refuse_autoreset(demos: Demonstrations, frame: Frame, steps: Joined, ended: Mask) -> None:
    """A vector env records its reset as a step out of the state in which the episode ended.

    A state may also be entered only by endings by chance, or be where every episode starts.
    """
    size = len(frame.states)
    moved = (steps.next_state != UNKNOWN) & (steps.next_state != steps.state)
    arrivals = np.bincount(steps.next_state[moved & ended], minlength=size)
    arrivals[steps.next_state[moved & ~ended]] = 0
    arrivals[steps.state[ended]] = 0
    first, last = demos.offsets[:-1], demos.offsets[1:] - 1
    suspect = arrivals[steps.state[first]] > 0
    if not suspect.any() or suspect.all():
        return
    follows = suspect[1:] & (steps.state[first[1:]] == steps.next_state[last[:-1]])
    worst = first[arrivals[steps.state[first]].argmax()]
    chance = size * ended.mean() ** arrivals[steps.state[worst]]
    if chance < COINCIDENCE or 2 * follows.sum() >= len(follows):
        step = first[suspect][0]
        raise ValueError(
            f"{demos.place(step)}: this step leaves state {frame.states.show(steps.state[step])}, "
            "which only ever ends an episode. The likely cause is autoreset: a vector env records "
            "its reset as a step. Leave out the step after each ending."
        )
