"""Koolen's Pareto regret frontier against its limit, and what a prior over objectives buys."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from apprentice.regret import ParetoRegret, asymptotic_frontier, frontier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/pareto_frontier"))
out = parser.parse_args().out
figure = Figure(figsize=(10, 4.2), layout="constrained")
left, right = figure.subplots(1, 2)

# Claim 1: over √T, the frontier's vertices close in on one curve, from below.
gaps = []
for horizon in (2, 4, 10, 100):
    scaled = frontier(horizon) / np.sqrt(horizon)
    gap = asymptotic_frontier(scaled[:, 0] - scaled[:, 1]) - scaled
    assert gap.min() > -1e-12
    gaps.append(gap.max())
    print(f"T = {horizon:3}: the vertices lie within {gaps[-1]:.4f} of the limit")
    left.plot(*scaled.T, marker="o", markersize=3, linewidth=1, label=f"T = {horizon}")
assert gaps == sorted(gaps, reverse=True)
assert gaps[-1] < 0.002

left.plot(*asymptotic_frontier(np.linspace(-3, 3, 200)).T, "k--", linewidth=1, label="limit")
left.set(xlim=(-0.03, 1.6), ylim=(-0.03, 1.6), title="The frontier and its limit")
left.set(xlabel="regret to expert 0, over √T", ylabel="regret to expert 1, over √T")
left.legend()

# Claim 2: more prior on safety lowers the regret to safety, and the other objectives pay for it.
objectives = ["safety", "comfort", "speed"]
horizon = 400
shares = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.99])


def regret_to(objective, prior):
    """The regret when one objective loses about 0.1 a round, and the others about 0.9."""
    learner = ParetoRegret(horizon, prior=prior)
    chances = np.where(np.arange(len(prior)) == objective, 0.1, 0.9)
    regret = 0.0
    for loss in np.random.default_rng(0).binomial(1, chances, (horizon, len(prior))):
        regret += learner.weights @ loss - loss[objective]
        learner.update(loss)
    return regret


priors = [(share, 0.8 * (1 - share), 0.2 * (1 - share)) for share in shares]
promised = np.array([ParetoRegret(horizon, prior=prior).bounds for prior in priors])
suffered = np.array([[regret_to(k, prior) for k in range(3)] for prior in priors])

print("\nprior on safety   regret suffered (promised) to " + ", ".join(objectives))
for share, *rows in zip(shares, suffered, promised, strict=True):
    print(f"{share:15}  ", *(f"{s:6.2f} ({p:5.2f})" for s, p in zip(*rows, strict=True)))
assert (suffered <= promised + 1e-9).all()
assert (promised <= np.sqrt(-2.6 * horizon * np.log(priors))).all()
for regrets in (promised, suffered):
    assert (np.diff(regrets[:, 0]) < 0).all()
    assert (regrets[-1, 1:] > regrets[0, 1:]).all()
    assert regrets[-1, 0] < regrets[-1, 2] / 10

for k, name in enumerate(objectives):
    right.plot(shares, promised[:, k], color=f"C{k}", label=f"{name}: promised")
    right.plot(shares, suffered[:, k], "o", color=f"C{k}", label=f"{name}: suffered")
right.set(xlabel="prior on safety (comfort and speed share the rest, 4 to 1)", ylabel="regret")
right.set(ylim=(0, None), title=f"The effect of a prior, T = {horizon}")
right.legend(ncols=2, fontsize="small")

out.mkdir(parents=True, exist_ok=True)
figure.savefig(out / "pareto_frontier.png", dpi=90)
