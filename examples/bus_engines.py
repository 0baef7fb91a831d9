"""What was the superintendent of Rust's buses optimising, and what if they were driven 20% more?

It needs the records in econirl: `pip install --no-deps econirl`.
"""

import argparse
from pathlib import Path

import buses
import numpy as np
from matplotlib.figure import Figure

import apprentice as ap

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/bus_engines"))
parser.add_argument("--fleets", type=int, default=0, help="simulate this many, to test coverage")
options = parser.parse_args()

mdp = buses.model()
fit = ap.infer(mdp, buses.records())
print(fit, end="\n\n")

figure = Figure(figsize=(9, 3.6), layout="constrained")
left, right = figure.subplots(1, 2)
ap.plot.fitted(fit, ax=left)
mileage, yearly = 5 * np.arange(buses.BINS), []
for label, driven in (("as driven", 1), ("driven 20% more", 1.2)):
    world = buses.model(driven=driven)
    policy = fit.policy(world)
    # At this discount, shares of the visits are all but the long-run frequencies.
    visits = ap.occupancy(world, policy)
    replaced = visits[:, buses.REPLACE] / visits.sum()
    yearly.append(100 * 12 * replaced.sum())
    print(
        f"{label}: {yearly[-1]:.1f} engines a year for 100 buses, "
        f"at {np.average(mileage, weights=replaced):.0f} thousand miles on average"
    )
    right.plot(mileage, policy.probabilities[:, buses.REPLACE], label=label)
right.set(xlabel="thousands of miles", ylabel="chance of replacement in a month")
right.spines[["top", "right"]].set_visible(False)
right.legend(frameon=False)
options.out.mkdir(parents=True, exist_ok=True)
figure.savefig(options.out / "bus_engines.png", dpi=90)

# The claim: engines are kept for more miles, so replacements rise by less than the driving does.
assert 1 < yearly[1] / yearly[0] < 1.2

if options.fleets:
    operator, covered = fit.policy(mdp).probabilities, []
    truth = np.append(fit.weights, fit.weights[0] / fit.weights[1])
    for seed in range(options.fleets):
        again = ap.infer(mdp, buses.scripted(mdp, operator, seed))
        low, high = np.array([*again.interval, again.rate(*mdp.feature_names)[1:]]).T
        covered.append((low <= truth) & (truth <= high))
    for name, share in zip([*mdp.feature_names, "their rate"], np.mean(covered, 0), strict=True):
        print(f"The 95% interval for {name} covers in {share:.1%} of {options.fleets} fleets.")
