"""Write `data/stays.csv`: scripted hospital stays. They are made up, and are no medical advice.

Fluid helps a patient whose pressure is low, and a vasopressor one whose pressure is very low.
Either does harm where it is not needed. The scripted doctors give both too freely.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

PRESSURES = [(45, 55), (55, 65), (65, 90)]
"""Very low, low and normal."""
DOSES = {"wait": (0, 0), "fluid": (1, 0), "vasopressor": (0, 1)}
HABITS = [[0.1, 0.3, 0.6], [0.15, 0.45, 0.4], [0.4, 0.4, 0.2]]
RISES = [[0.15, 0.35, 0.8], [0.25, 0.8, 0.45], [0.8, 0.55, 0.45]]
"""For each pressure and treatment, the chance of going up a level, and otherwise down."""


def stay(rng):
    """A patient goes home from above the top level, and dies below the bottom one."""
    level = rng.integers(3)
    while 0 <= level < 3:
        action = rng.choice(3, p=HABITS[level])
        pressure, treatment = rng.integers(*PRESSURES[level]), list(DOSES)[action]
        level += 1 if rng.random() < RISES[level][action] else -1
        yield pressure, treatment, *DOSES[treatment], int(level == 3), int(level in (-1, 3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "data" / "stays.csv")
    rng = np.random.default_rng(0)
    rows = [(number, *step) for number in range(1, 1001) for step in stay(rng)]
    names = ["stay", "pressure", "treatment", "fluid", "vasopressor", "survived", "terminated"]
    pd.DataFrame(rows, columns=names).to_csv(parser.parse_args().out, index=False)
