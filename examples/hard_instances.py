"""Section 6 of Agarwal et al.: regret follows √(ln n / m), whatever the number of actions."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import apprentice as ap

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/hard_instances"))
parser.add_argument("--trials", type=int, default=20)
arguments = parser.parse_args()
rng = np.random.default_rng(0)
GAMMA = 0.25


def draw(m, n, actions):
    """Rows (x, −x) for x in {−1, 1}^(n/2), in opposite pairs. The paper has one pair."""
    x = rng.choice([-1.0, 1.0], (m, actions // 2, n // 2))
    x = np.concatenate([x, -x], axis=1)
    return np.concatenate([x, -x], axis=2)


def regret(m, n, actions):
    """Perf* − Perf for Algorithm 2. Objectives come in opposite pairs, so Perf* is 0."""
    matrices = draw(m, n, actions)
    # The scripted mentor takes a row whose last x is 1 with probability 1/2 + γ.
    wanted = np.where(rng.random((m, 1)) < 0.5 + GAMMA, 1, -1)
    choices = ((matrices[:, :, n // 2 - 1] == wanted) + rng.random((m, actions))).argmax(axis=1)
    rule = ap.fit(matrices, choices=choices, method="hedge")
    # The mentor's true mean is known. The rule's is estimated on ten times as many new matrices.
    mentor = np.zeros((10 * m, n))
    mentor[:, [n // 2 - 1, n - 1]] = 2 * GAMMA, -2 * GAMMA
    return -ap.performance(rule, draw(10 * m, n, actions), mentor).margin


base = {"m": 200, "n": 10, "actions": 2}
sweeps = {"m": [50, 100, 200, 400, 800], "n": [10, 30, 100, 300], "actions": [2, 4, 16, 64]}
regrets, rates = {}, {}
for name, values in sweeps.items():
    cases = [base | {name: value} for value in values]
    trials = [[regret(**case) for _ in range(arguments.trials)] for case in cases]
    regrets[name] = np.mean(trials, axis=1)
    rates[name] = np.array([np.sqrt(np.log(case["n"]) / case["m"]) for case in cases])
    print(f"{name} = {values}: regret over √(ln n / m) is", (regrets[name] / rates[name]).round(2))

# The claim: one constant fits all three sweeps, while m grows 16-fold, n 30-fold and actions 32.
ratios = np.concatenate([regrets[name] / rates[name] for name in sweeps])
constant, slope = ratios.mean(), np.polyfit(np.log(sweeps["m"]), np.log(regrets["m"]), 1)[0]
print(f"regret ≈ {constant:.2f} √(ln n / m); its slope against m, on log scales, is {slope:.2f}")
assert (abs(np.log(ratios / constant)) < np.log(1.5)).all()
assert abs(slope + 0.5) < 0.12
assert regrets["n"][0] < regrets["n"][-1]
assert regrets["actions"][-1] < 1.3 * regrets["actions"][0]

figure = Figure(figsize=(10, 3.4), layout="constrained")
labels = "examples, m (n = 10)", "objectives, n (m = 200)", "actions (m = 200, n = 10)"
for axes, name, label in zip(figure.subplots(1, 3, sharey=True), sweeps, labels, strict=True):
    axes.plot(sweeps[name], constant * rates[name], "k--", label=f"{constant:.2f} √(ln n / m)")
    axes.plot(sweeps[name], regrets[name], "o", label=f"mean of {arguments.trials} trials")
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(sweeps[name], map(str, sweeps[name]))
    axes.minorticks_off()
figure.axes[0].set(ylabel="regret, Perf* − Perf", ylim=(0, None))
figure.axes[-1].legend()
arguments.out.mkdir(parents=True, exist_ok=True)
figure.savefig(arguments.out / "hard_instances.png", dpi=80)
