"""Section 3 of Agarwal et al.: two ideas that fail, and a mentor who only scans sorted lists."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linprog

import apprentice as ap

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/beating_the_mentor"))
out = parser.parse_args().out
rng = np.random.default_rng(0)
figure = Figure(figsize=(10, 4), layout="constrained")
left, right = figure.subplots(1, 2)

# Two matrices, equally likely. Perf on this pair is therefore the true Perf.
matrices = np.array([[[2, 0], [0, 1]], [[1, 0], [0, 2]]])
mentor = np.array([[1, 2], [2, 1]]) / 3


def true_perf(rule):
    return ap.performance(rule, matrices, choices=mentor).margin


def maximin(matrix):
    """The distribution over the rows whose worst objective is greatest."""
    worst = np.column_stack([-matrix.T, np.ones(2)])
    bounds = [(0, 1), (0, 1), (None, None)]
    return linprog([0, 0, -1], worst, [0, 0], [[1, 1, 0]], [1], bounds).x[:2]


# Claim 1: a rule that balances each matrix on its own gains nothing. The learned rule nears 1/3.
mentors_mean = np.einsum("ta,tai->i", mentor, matrices) / 2
ideas = [true_perf(maximin), true_perf(lambda matrix: maximin(matrix - mentors_mean))]
uniform = true_perf(lambda _: [0.5, 0.5])
print(f"idea 1: {ideas[0]:.4f}   idea 2: {ideas[1]:.4f}   uniform: {uniform:.4f}")
assert np.allclose([*ideas, uniform], [0, 0, 1 / 12])

sizes, learned = [16, 64, 256, 1024, 4096], {}
for method in ("exact", "hedge"):
    draws = [rng.integers(2, size=(6, m)) for m in sizes]
    learned[method] = [
        np.mean([true_perf(ap.fit(matrices[d], choices=mentor[d], method=method)) for d in trials])
        for trials in draws
    ]
    print(f"{method}, from {sizes} examples:", np.round(learned[method], 3))
    assert learned[method][0] < 0.3 < learned[method][-1] <= 1 / 3 + 1e-12
    left.semilogx(sizes, learned[method], "o-", label=f"learned: {method}")
left.axhline(1 / 3, color="k", linestyle="--", label="the best rule")
left.axhline(uniform, color="gray", linestyle=":", label="the uniform rule")
left.axhline(0, color="C3", label="the mentor, and both ideas")
left.set(xlabel="training examples", ylabel="true Perf", title="Two matrices")
left.legend(loc="center right")

# Claim 2: a scripted mentor takes the top of one objective's list, and so never sees the option
# that has 1 − ε on all n. The learned rule beats it by 1 − ε − 1/n.
epsilon, counts, margins = 0.1, np.array([2, 3, 5, 10, 20]), []
for n in counts:
    options = np.vstack([np.eye(n), np.full(n, 1 - epsilon)])
    shuffled = np.array([rng.permutation(options) for _ in range(4000)])
    tops = shuffled[np.arange(4000), :, rng.integers(n, size=4000)].argmax(axis=1)
    rule = ap.fit(shuffled, choices=tops)
    margins.append(ap.performance(rule, [options] * n, choices=range(n)).margin)
print(f"against the sorted-list mentor, with {counts} objectives:", np.round(margins, 3))
assert np.allclose(margins, 1 - epsilon - 1 / counts, atol=0.03)

grid = np.linspace(2, 20, 100)
right.plot(grid, 1 - epsilon - 1 / grid, "k--", label="1 − ε − 1/n")
right.plot(counts, margins, "o", label="learned from 4,000 examples")
right.set(xlabel="objectives, n", ylabel="true Perf", xticks=counts, ylim=(0, 1))
right.set(title=f"The sorted-list mentor, ε = {epsilon}")
right.legend(loc="lower right")

out.mkdir(parents=True, exist_ok=True)
figure.savefig(out / "beating_the_mentor.png", dpi=80)
