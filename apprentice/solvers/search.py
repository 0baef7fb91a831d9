"""Backups in Dijkstra's order, which carry a value along a whole path in one sweep.

States are settled from the most valuable down. A pair is valued as if, wherever it does not reach
a settled state, it stayed put and tried again. Where moves are certain and cost something, that is
Dijkstra's algorithm (1959), and exact. Elsewhere it gives a policy to start from, much as in
McMahan and Gordon, "Fast exact planning in Markov decision processes" (2005).
"""

import heapq

import numpy as np

from apprentice.arrays import Indices, Matrix, Vector
from apprentice.jit import Kernel
from apprentice.mdp.graph import Rows, predecessors, rows_of
from apprentice.mdp.model import MDP


def search(mdp: MDP, reward: Matrix, values: Vector, pairs: Indices, floor: float) -> None:
    """Raise `values`, and change `pairs` to match. Only values above `floor` are worth spreading.

    If all the values begin at −∞ with no discount, the pairs are a proper policy.
    """
    _seed(rows_of(mdp.transitions), mdp.ending, reward, mdp.discount, values, pairs)
    _settle(predecessors(mdp), mdp.ending, reward, mdp.discount, values, pairs, floor)


@Kernel
def _seed(
    rows: Rows, ending: Vector, reward: Matrix, discount: float, values: Vector, pairs: Indices
) -> None:
    """Value the pairs that need no other state: those that may end, or surely stay."""
    indptr, indices, _ = rows
    n_actions, by_action = len(ending) // len(values), reward.shape[1] > 1
    for state in range(len(values)):
        for action in range(n_actions):
            pair = state * n_actions + action
            stays = indptr[pair + 1] - indptr[pair] == 1 and indices[indptr[pair]] == state
            if ending[pair] > 0 or (stays and discount < 1):
                value = reward[state, action * by_action] / (1 - discount + discount * ending[pair])
                if value > values[state]:
                    values[state], pairs[state] = value, pair


@Kernel
def _settle(
    into: Rows,
    ending: Vector,
    reward: Matrix,
    discount: float,
    values: Vector,
    pairs: Indices,
    floor: float,
) -> None:
    indptr, sources, chances = into
    n_actions, by_action = np.uint32(len(ending) // len(values)), reward.shape[1] > 1
    settled = np.zeros(len(values), np.bool_)
    # For each pair, its chance of reaching a settled state, and the value that it finds there.
    arriving, found = np.empty(len(ending)), np.empty(len(ending))
    begun = np.zeros(len(ending), np.bool_)
    # Ties go to the earlier entry, so that of two free paths the shorter is taken.
    heap = [(-values[state], state) for state in range(len(values)) if values[state] > floor]
    heapq.heapify(heap)
    entries = 0
    while heap:
        reached = heapq.heappop(heap)[1] & 0xFFFFFFFF
        if settled[reached]:
            continue
        settled[reached] = True
        for entry in range(indptr[reached], indptr[reached + 1]):
            pair, chance = sources[entry], chances[entry]
            state = np.uint32(pair // n_actions)
            if settled[state] or chance == 0:
                continue
            paid, onward = reward[state, (pair % n_actions) * by_action], chance * values[reached]
            if chance == 1:
                value = paid + discount * onward
            else:
                if begun[pair]:
                    chance, onward = chance + arriving[pair], onward + found[pair]
                arriving[pair], found[pair], begun[pair] = chance, onward, True
                leaving = 1 - discount + discount * (chance + ending[pair])
                value = (paid + discount * onward) / leaving
            if value > values[state]:
                values[state], pairs[state] = value, pair
                entries += 1
                heapq.heappush(heap, (-value, (entries << 32) + np.int64(state)))
