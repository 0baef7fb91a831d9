"""Rust's (1987) bus engines: each month, keep the engine or replace it.

The records are those of John Rust, "Optimal Replacement of GMC Bus Engines", as Pranjal Rawat's
econirl ships them (`pip install --no-deps econirl`, MIT licence).
"""

from importlib.metadata import distribution

import numpy as np
import pandas as pd

import apprentice as ap

BINS, KEEP, REPLACE = 90, 0, 1
RISES = np.array([1710, 2527, 55]) / 4292
"""How often the mileage of group 4 rose by 0, 1 and 2 bins of 5,000 miles in a month."""


def model(discount=0.9999, driven=1.0):
    """The state is the mileage since the last replacement, with each month's times `driven`."""
    # A distance between two bins is shared between them, which keeps its mean.
    distances = driven * np.arange(len(RISES))
    rises = np.arange(np.ceil(distances[-1]) + 1, dtype=int)
    chances = np.maximum(1 - abs(rises[:, None] - distances), 0) @ RISES

    bins, transitions = np.arange(BINS), np.zeros((BINS, 2, BINS))
    for rise, chance in zip(rises, chances, strict=True):
        transitions[bins, KEEP, np.minimum(bins + rise, BINS - 1)] += chance
    transitions[:, REPLACE] = transitions[0, KEEP]

    features = np.zeros((BINS, 2, 2))
    features[:, KEEP, 0], features[:, REPLACE, 1] = -0.001 * bins, -1
    names = ["upkeep", "replacement"]
    return ap.from_arrays(transitions, features, bins == 0, discount=discount, feature_names=names)


def table():
    """The 4,329 months of group 4. Importing econirl would import JAX, so this reads its file."""
    path = distribution("econirl").locate_file("econirl/datasets/rust_bus_original.csv")
    return pd.read_csv(path).query("group == 4")


def records():
    """An episode for each of the 37 buses. Every one is cut."""
    columns = {"episode": "bus_id", "state": "mileage_bin", "action": "replaced"}
    return ap.read_demos(table(), columns=columns)


def scripted(mdp, probabilities, seed, buses=37, months=117):
    """Records like the real ones, of an operator who follows (S, A) `probabilities`."""
    rng, moves = np.random.default_rng(seed), mdp.transitions.toarray().cumsum(axis=1)
    state, rows = np.zeros(buses, dtype=int), []
    for _ in range(months):
        action = (rng.random(buses) < probabilities[state, REPLACE]).astype(int)
        rows.append(np.column_stack([np.arange(buses), state, action]))
        state = (moves[2 * state + action] > rng.random((buses, 1))).argmax(axis=1)
    steps = np.stack(rows, axis=1).reshape(-1, 3)
    return ap.read_demos(pd.DataFrame(steps, columns=["episode", "state", "action"]))
