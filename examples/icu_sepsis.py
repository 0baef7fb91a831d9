"""Hold an apprentice to the clinicians' policy in ICU-Sepsis, on survival and on dose.

ICU-Sepsis is by Kartik Choudhary, Dhawal Gupta and Philip S. Thomas, who estimated it from the
MIMIC-III records (`pip install icu-sepsis`, MIT licence). It is a benchmark, not medical advice.
"""

import argparse
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import apprentice as ap

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/icu_sepsis"))
out = parser.parse_args().out

# Importing the package would import the old `gym`, so read its files.
assets = Path(distribution("icu-sepsis").locate_file("icu_sepsis/envs/assets"))
with np.load(assets / "dynamics.npz") as arrays:
    moves, start, clinicians = arrays["tx_mat"], arrays["d_0"], arrays["expert_policy"]
PATIENTS, SURVIVAL = 713, 714  # the states from 713 on are endings

# An action is fluids and vasopressors, at five levels each. Its dose is the two levels' sum.
survival = moves[:PATIENTS, :, SURVIVAL]
dose = np.broadcast_to(np.add(*np.divmod(np.arange(25), 5)), survival.shape)


def model(allowed=None):
    return ap.from_arrays(
        moves[:PATIENTS, :, :PATIENTS],
        np.stack([survival, -dose], axis=-1),
        start[:PATIENTS],
        discount=1,
        allowed=allowed,
        substochastic=True,
        feature_names=["survival", "dose"],
    )


target = ap.evaluate(model(), clinicians[:PATIENTS])

# An action that was seldom recorded is modelled as the average of the others, whatever its dose.
# The apprentice could exploit that, so it keeps to the actions with data.
admissible = np.zeros(survival.shape, dtype=bool)
lines = (assets / "admissible_actions.txt").read_text().splitlines()[1:]
for row, line in zip(admissible, lines[:PATIENTS], strict=True):
    row[list(map(int, line.split()))] = True
mdp = model(admissible)
best = ap.evaluate(mdp, ap.plan(mdp, {"survival": 1, "dose": 0}))

# One point of survival counts as much as a tenth of the clinicians' dose.
result = ap.learn(mdp, target=target, units={"survival": 0.01, "dose": -target[1] / 10})
print(result)
points = {"clinicians": target, "survival alone": best, "apprentice": result.apprentice}
for name, (lives, given) in points.items():
    print(f"{name:>15}: survival {lives:.6f}, dose {-given:.2f}")

# The claim: in this model, more patients survive, on a lower dose.
assert (result.advantage > 0).all()

figure = Figure(figsize=(6, 4), layout="constrained")
axes = figure.subplots()
frontier = np.array([ap.evaluate(mdp, ap.plan(mdp, [1, w])) for w in np.geomspace(1e-4, 0.1, 12)])
axes.plot(-frontier[:, 1], frontier[:, 0], color="0.7", label="best trade-offs")
for name, (lives, given) in points.items():
    axes.plot(-given, lives, "o", label=name)
axes.set(xlabel="dose levels over a stay", ylabel="survival", title="ICU-Sepsis")
axes.legend()
out.mkdir(parents=True, exist_ok=True)
figure.savefig(out / "icu_sepsis.png", dpi=90)
