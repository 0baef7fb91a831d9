"""Time learning from a log alone, up to a million steps, and trace its memory.

    python examples/benchmarks/logs.py

It needs an otherwise idle machine. Each row reads a CSV, chooses the caution, learns, measures on
held-out episodes and prints the result. The log is scripted, with 1,000 states and 5 actions.
"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from timing import timed

import apprentice as ap

STATES, ACTIONS, SUCCESSORS, LENGTH = 1000, 5, 8, 10


def scripted_log(steps):
    """Each step ends its episode with a chance of 1 in LENGTH."""
    rng, rows = np.random.default_rng(0), []
    successors = rng.integers(STATES, size=(STATES, ACTIONS, SUCCESSORS))
    success, episode = rng.random((STATES, ACTIONS)), np.arange(steps // LENGTH)
    state = rng.integers(STATES, size=len(episode))
    while size := len(episode):
        action, ended = rng.integers(ACTIONS, size=size), rng.random(size) < 1 / LENGTH
        won = ended & (rng.random(size) < success[state, action])
        rows.append([episode, state, action, ended, won, action + rng.integers(3, size=size)])
        after = successors[state, action, rng.integers(SUCCESSORS, size=size)]
        episode, state = episode[~ended], after[~ended]
    names = ["episode", "state", "action", "terminated", "won", "cost"]
    return pd.DataFrame(np.hstack(rows).T, columns=names).sort_values("episode", kind="stable")


def job(path):
    log = ap.read_demos(path)
    mdp = ap.from_demos(log, more="won", less="cost", discount=1)
    return str(ap.learn(mdp, log, units={"cost": 50}))


def row(steps, path):
    scripted_log(steps).to_csv(path, index=False)
    seconds, _ = timed(job, path)
    tracemalloc.start()
    job(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"| {steps:,} | {seconds:.1f} s | {peak / 1e6:,.0f} MB | {peak / steps:,.0f} |"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        row(10_000, path)  # which compiles
        print("| logged steps | time | peak memory | bytes a step |\n|---|---|---|---|")
        for steps in (100_000, 300_000, 1_000_000):
            print(row(steps, path), flush=True)
