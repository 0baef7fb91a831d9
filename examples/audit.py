"""How often the verdict is true, in situations where the truth is known. Experts are scripted.

At 95% confidence, at most 5% of a situation's runs may claim a win that is not there, and the
printed bound and each feature's ± must cover the truth in at least 90%.
"""

import argparse
import importlib
import re
import sys
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

MODULES = ["recordings", "settings", "rollouts", "logs", "questions"]
"""Those in `situations/`, in the table's order."""
MOST_FALSE, LEAST_COVERED = 0.05, 0.9
WIN = re.compile(r"^Better than ", re.MULTILINE)
ROUNDING = 1e-9


class Outcome(NamedTuple):
    claimed: bool
    real: bool
    bound_held: bool
    covered: np.ndarray
    """For each feature, whether ± covers the truth, or is unknown."""
    unknown: float


def outcome(result, advantage, margin):
    if result is None:  # a refusal, which claims nothing
        return Outcome(False, False, True, np.ones(len(advantage), dtype=bool), 0.0)
    table = result.to_frame()
    slack = ROUNDING * (abs(table.expert) + abs(table.apprentice)).to_numpy()
    if margin is None:
        margin = ((advantage - slack) / result.units).min()
    bounds = table.get("approximately_at_least", table.at_least).to_numpy()
    return Outcome(
        claimed=bool(WIN.search(str(result))),
        real=margin > 0,
        bound_held=(bounds <= advantage + slack).all(),
        covered=(abs(table.advantage - advantage) <= table.error + slack).to_numpy(),
        unknown=np.isinf(table.error).mean(),
    )


def audit(situation, runs):
    """The situation's row of the table, and the standards that it misses."""
    seeds = np.random.SeedSequence(zlib.crc32(situation.name.encode())).spawn(runs)
    found, advantages = [], []
    for seed in seeds:
        trial = situation.trial(np.random.default_rng(seed))
        found.append(outcome(*trial))
        advantages.append(trial.advantage)
    claimed, real, held, covered, unknown = map(np.array, zip(*found, strict=True))
    false, least_covered = (claimed & ~real).mean(), covered.mean(axis=0).min()
    shown = (claimed & real).sum()
    cells = [
        situation.name,
        str(runs),
        f"{false:.0%}",
        f"{held.mean():.0%}",
        f"{least_covered:.0%}" + (f" ({unknown.mean():.0%} unknown)" if unknown.any() else ""),
        f"{shown} of {real.sum()}" if real.any() else "none to show",
    ]
    missed = {
        "false wins": false > MOST_FALSE,
        "bound": held.mean() < LEAST_COVERED,
        "±": least_covered < LEAST_COVERED,
        "wins shown": shown < situation.shown * real.sum(),
    }
    gains = situation.gains(np.array(advantages)) if situation.gains else {}
    for name, (figure, least) in gains.items():
        cells[-1] += f"; {name} {figure:+.3g}"
        missed[name] = figure < least
    return cells, [f"{situation.name}: {name}" for name in missed if missed[name]]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few runs of a few situations")
    parser.add_argument("--only", default="", help="the situations whose names match this pattern")
    parser.add_argument("--runs", type=int, help="this many runs of each")
    parser.add_argument("--times", action="store_true", help="add each situation's CPU seconds")
    options = parser.parse_args(arguments)
    sys.path.insert(0, str(Path(__file__).parent))

    print("| situation | runs | false wins | bound held | ± covered | real wins shown |")
    print("|---|---|---|---|---|---|")
    missed = []
    for module in MODULES:
        for situation in importlib.import_module(f"situations.{module}").SITUATIONS:
            runs = options.runs or (situation.quick if options.quick else situation.runs)
            if runs and re.search(options.only, situation.name):
                started = time.process_time()
                cells, faults = audit(situation, runs)
                if options.times:
                    cells.append(f"{time.process_time() - started:.1f}")
                print(f"| {' | '.join(cells)} |", flush=True)
                missed += faults
    return missed


if __name__ == "__main__":
    if missed := main():
        sys.exit("Missed:\n" + "\n".join(missed))
