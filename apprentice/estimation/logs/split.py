"""A log and its experts' recordings, dealt into parts that share no step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.estimation.logs.experience import Experience

FEWEST = 5
"""A part with fewer episodes than this judges nothing."""
MANY, LONG, BLOCKS = 100, 50, 200
"""Fewer than MANY cut records, of LONG steps on average, are dealt in about BLOCKS blocks."""
LEAST_BLOCK = 10


@dataclass(frozen=True, eq=False)
class Part:
    """Episodes are numbered alike in all the fields, and in all the parts of one log."""

    steps: Experience
    """Those that show the dynamics."""
    experts: Sequence[Experience | None]
    """Each expert's steps, or None for an expert that is given as numbers."""
    episodes: int
    """How many the whole log has."""
    limits: Matrix
    """Each feature's least and greatest value on one step of the whole log, with 0 included."""
    origins: Experience | None = None
    """Where the `episodes` are blocks of a few long records, each record's first step."""

    @property
    def in_blocks(self) -> bool:
        return self.origins is not None

    @cached_property
    def starts(self) -> Experience:
        return self.starts_of(self.steps)

    def starts_of(self, steps: Experience) -> Experience:
        return steps[steps.time == 0] if self.origins is None else self.origins

    @property
    def recordings(self) -> list[Experience]:
        return [self.steps, *(expert for expert in self.experts if expert is not None)]

    @property
    def size(self) -> int:
        """The episodes that the part has of its shortest recording."""
        return min(len(steps.last) for steps in self.recordings)

    @property
    def can_judge(self) -> bool:
        ends = self.steps.ended.any() or not self.steps.frame.undiscounted
        return bool(self.size >= FEWEST and ends)

    def only(self, episodes: Mask) -> "Part":
        steps = self.steps[episodes[self.steps.episode]]
        experts = [
            steps if shown is self.steps else shown and shown[episodes[shown.episode]]
            for shown in self.experts
        ]
        return replace(self, steps=steps, experts=experts)

    def split(self, rng: np.random.Generator) -> tuple["Part", "Part | None"]:
        """The part to learn from, and the part to judge on, if there is enough for both.

        A short log can show little, so it holds out a quarter. A long one holds out half.
        """
        share = max(np.interp(np.log10(self.size), [2, 3], [0.25, 0.5]), FEWEST / self.size)
        held = self.places(rng) < share
        taught, held_out = self.only(~held), self.only(held)
        return (taught, held_out) if taught.can_judge and held_out.can_judge else (self, None)

    def places(self, rng: np.random.Generator) -> Vector:
        """A random place in [0, 1) for each episode, spread evenly over each recording's."""
        places = np.full(self.episodes, np.nan)
        for steps in sorted(self.recordings, key=lambda steps: len(steps.last)):
            own = steps.episode[steps.last]
            own = own[np.isnan(places[own])]
            places[own] = (rng.permutation(len(own)) + 0.5) / max(len(own), 1)
        return places


def whole(log: Experience, experts: Sequence[Experience | None]) -> Part:
    """The log and the experts' recordings as one part. An episode that is in two counts once."""
    pooled, count, numbered = log, len(log.last), list[Experience | None]()
    for shown in experts:
        if shown is None or shown is log:
            numbered.append(shown)
            continue
        episodes = _find(shown, pooled)
        new = episodes < 0
        episodes[new] = count + np.arange(new.sum())
        numbered.append(replace(shown, episode=episodes[shown.episode]))
        count += int(new.sum())
        if not np.isnan(shown.features).any():
            added = replace(shown, episode=episodes[shown.episode])[new[shown.episode]]
            pooled = Experience.chained([pooled, added])
    limits = np.array(
        [pooled.features.min(axis=0, initial=0), pooled.features.max(axis=0, initial=0)]
    )
    return _in_blocks(Part(pooled, numbered, count, limits))


def _find(shown: Experience, log: Experience) -> Indices:
    """For each episode, the one in `log` that it repeats, or −1.

    Short episodes repeat by chance. So unless one log holds all of the other, only a long episode
    is taken to be the same one.
    """
    scored = not np.isnan(shown.features).any()
    ours, theirs = _fingerprints(shown, scored), _fingerprints(log, scored)
    _, here, there = np.intersect1d(ours, theirs, return_indices=True)
    if len(here) < min(len(ours), len(theirs)):
        surprise = -np.log(log.clone.ravel()[log.pair] * _chances(log))
        rare = np.add.reduceat(surprise, log.first) > np.log(10 * len(ours))
        here, there = here[rare[there]], there[rare[there]]
    episodes = np.full(len(ours), -1)
    episodes[here] = log.episode[log.last[there]]
    return episodes


def _chances(log: Experience) -> Vector:
    """The frequency of each step's outcome among its pair's."""
    outcome = np.unique(log.pair * (log.shape[0] + 1) + log.next_state + 1, return_inverse=True)[1]
    chances: Vector = np.bincount(outcome)[outcome] / log.visits.ravel()[log.pair]
    return chances


def _fingerprints(steps: Experience, scored: bool) -> Indices:
    """A hash of each episode's steps, and of how many like it came before."""
    parts = [steps.time, steps.pair]
    if scored:
        parts += list(np.ascontiguousarray(steps.features.T).view(np.int64))
    mixed = np.zeros(len(steps), dtype=np.uint64)
    for part in parts:
        mixed = (mixed + part.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    hashes = np.add.reduceat(mixed, steps.first).view(np.int64)
    order = hashes.argsort(kind="stable")
    hashes[order] += np.arange(len(order)) - hashes[order].searchsorted(hashes[order])
    return hashes


def _in_blocks(part: Part) -> Part:
    """A few long records are dealt by blocks of steps. Given the state, those are independent."""
    steps = part.steps
    few_long = any(
        len(shown.last) < MANY and len(shown) >= LONG * len(shown.last) for shown in part.recordings
    )
    if not few_long or (steps.ended[steps.last].mean() > 0.5 and part.size >= 4 * FEWEST):
        return part
    length = max(LEAST_BLOCK, min(map(len, part.recordings)) // BLOCKS)
    longest = np.zeros(part.episodes, dtype=np.int64)
    for shown in part.recordings:
        longest[shown.episode[shown.last]] = shown.time[shown.last] // length + 1
    first = longest.cumsum() - longest

    def blocked(shown: Experience) -> Experience:
        return replace(shown, episode=first[shown.episode] + shown.time // length)

    log = blocked(steps)
    experts = [log if shown is steps else shown and blocked(shown) for shown in part.experts]
    return Part(log, experts, int(longest.sum()), part.limits, log[log.time == 0])
