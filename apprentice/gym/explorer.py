"""A walk through an environment, by `reset` and `step` alone, toward the pairs tried least."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from math import inf
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from apprentice.arrays import Mask, Seed
from apprentice.estimation.counts import Counts
from apprentice.gym.attributes import masks_bind
from apprentice.gym.stepping import Env, Options, frozen, run_episodes
from apprentice.labels import Labels, key
from apprentice.mdp.features import Step
from apprentice.mdp.validation import MAX_HORIZON

MAX_STEPS = 20_000_000
STEPS_PER_RESET = 4
"""Spare resets keep to this rate, so that the start is sampled well even if episodes are long."""
SWEEPS = 60
RESET = 0
"""A node of the map that stands for the moment between episodes."""


class Explorer:
    """A pair is wanted until it has been tried `level` times, and the level rises when none is.

    The walk takes a wanted action where it can. Elsewhere it heads for the nearest, or starts
    afresh if that is nearer. It corrects its distances as it goes, as in real-time dynamic
    programming, and recomputes them all when enough steps have been spent to pay for that.
    """

    def __init__(
        self,
        env: Env,
        actions: Labels,
        seed: Seed,
        *,
        horizon: int | None = None,
        options: Options = None,
        observe: Callable[[Any], Any] | None = None,
        allowed: Callable[[Any], Mask | bool] = lambda state: True,
    ) -> None:
        self.env, self.actions, self.allowed = env, actions, allowed
        self.observe = observe or (lambda observation: observation)
        self.counts = Counts()
        self.masks: dict[Hashable, Mask] = {}
        """The actions that the env's own mask allows in each state."""
        self._rng = np.random.default_rng(seed)
        self._episodes = run_episodes(
            env,
            lambda _: actions[self._action],
            seed=self._rng.spawn(1)[0],
            max_steps=horizon or MAX_HORIZON,
            options=options,
            watch=self._watch,
        )
        self._info: dict[str, Any] = {}
        self._nodes: dict[Hashable, int] = {}
        self._tries: list[list[float]] = [[0]]
        """For each node and action. A forbidden action has ∞."""
        self._leads: list[dict[int, Counter[int]]] = [{0: Counter()}]
        self._distance = [0.0]
        self._action, self._level = 0, 1
        self._edges = self._steps = self._idle = self._stale = 0

    def walk(self, steps: int, *, steer: bool = True) -> Iterator[Step]:
        """Take and count this many steps. Unless it steers, it plays whole episodes at random."""
        end = self._steps + steps
        while self._steps < end:
            episode, node = self._reset()
            self._choose(node, steer)
            for step in episode:
                state, next_state = self.observe(step.state), self.observe(step.next_state)
                step = step._replace(state=state, next_state=next_state)
                self.counts.add(step)
                self._steps += 1
                yield step
                after = RESET if step.terminated else self._node(next_state)
                self._link(node, self._action, after)
                node = after
                if node == RESET or self._steps == end or not self._choose(node, steer):
                    break
        while self._tries[RESET][0] * STEPS_PER_RESET < end:
            self._reset()

    def _watch(self, observation: Any, info: dict[str, Any]) -> None:
        self._observation, self._info = observation, info

    def _reset(self) -> tuple[Iterator[Step], int]:
        episode = next(self._episodes)
        state = self.observe(frozen(self._observation))
        self.counts.start(state)
        node = self._node(state)
        self._link(RESET, 0, node)
        # A running mean, with a floor on its rate so that it follows the distances as they change.
        rate = 1 / min(self._tries[RESET][0], 4 * len(self._leads[RESET][0]) - 3)
        self._distance[RESET] += rate * (1 + self._distance[node] - self._distance[RESET])
        return episode, node

    def _node(self, state: Any) -> int:
        name = key(state)
        if (node := self._nodes.setdefault(name, len(self._tries))) == len(self._tries):
            self.masks[name] = self._mask()
            if not (mask := self.masks[name] & self.allowed(state)).any():
                raise ValueError(
                    f"The episode goes on in state {name!r}, but no action is allowed there. "
                    "Allow one, or end the episode on the way in."
                )
            self._tries.append(np.where(mask, 0, inf).tolist())
            self._leads.append({})
            self._distance.append(0.0)
        return node

    def _mask(self) -> Mask:
        """From `info["action_mask"]`, or else from sb3-contrib's `action_masks()`."""
        mask = self._info.get("action_mask")
        if mask is None and hasattr(self.env.unwrapped, "action_masks"):
            mask = self.env.unwrapped.action_masks()
        if mask is None or not masks_bind(self.env):
            return np.ones(len(self.actions), dtype=bool)
        if np.shape(mask) != (len(self.actions),):
            raise ValueError(
                f"The env's action mask is {mask!r}. It must have one flag for each of the "
                f"{len(self.actions)} actions."
            )
        return np.array(mask, dtype=bool)

    def _link(self, node: int, action: int, after: int) -> None:
        if (leads := self._leads[node].get(action)) is None:
            leads = self._leads[node][action] = Counter()
        self._edges += after not in leads
        leads[after] += 1
        self._tries[node][action] += 1

    def _choose(self, node: int, steer: bool) -> bool:
        """Pick the next action, and say whether it is better than a reset."""
        tries, distance = self._tries[node], self._distance
        if not steer or min(tries) < self._level:
            most = min(tries) if steer else self._steps
            options = [action for action, count in enumerate(tries) if count <= most]
            self._action, self._idle = options[int(self._rng.random() * len(options))], 0
            return True
        self._idle += 1
        self._stale += 1
        if self._stale > 100 + self._edges // 8:
            self._survey()
            return self._choose(node, steer)
        cost, _, self._action = min(
            (sum(n * distance[t] for t, n in leads.items()) / tries[action], tries[action], action)
            for action, leads in self._leads[node].items()
        )
        distance[node] = 1 + min(cost, distance[RESET])
        return cost <= distance[RESET]

    def _survey(self) -> None:
        """Each node's expected steps to a wanted pair: value iteration from the shortest paths."""
        least = np.array([inf, *map(min, self._tries[1:])])
        # What has been out of reach for long may lie past the time limit, so it is not waited for.
        if least.min() >= self._level or self._idle > 200 + 4 * len(least):
            self._level, self._idle = int(1.5 * max(self._level, least.min())) + 1, 0
        wanted, size = least < self._level, len(least)
        pairs = [(node, leads) for node, row in enumerate(self._leads) for leads in row.values()]
        source = np.array([node for node, _ in pairs])
        row = np.repeat(np.arange(len(pairs)), [len(leads) for _, leads in pairs])
        target = np.array([after for _, leads in pairs for after in leads])
        times = np.array([n for _, leads in pairs for n in leads.values()], dtype=np.float64)
        chances = sparse.csr_array(
            (times / np.bincount(row, times)[row], (row, target)), shape=(len(pairs), size)
        )
        back = sparse.csr_matrix((times, (target, source[row])), shape=(size, size))
        goals = np.flatnonzero(wanted)
        distance = csgraph.dijkstra(back, indices=goals, unweighted=True, min_only=True)
        distance = np.minimum(distance, 1 + distance[RESET])
        for _ in range(SWEEPS):
            best = np.full(size, distance[RESET])
            best[RESET] = inf
            np.minimum.at(best, source, chances @ distance)
            distance, before = np.where(wanted, 0, 1 + best), distance
            if abs(distance - before).max() < 0.01:
                break
        self._distance[:], self._stale = distance.tolist(), 0
