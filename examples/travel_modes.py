"""A travel assistant that beats 210 real travellers on waiting, cost and time at once.

The data are Greene and Hensher's, on trips by air, train, bus or car, as statsmodels ships them.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from statsmodels.datasets import modechoice

import apprentice as ap

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/travel_modes"))
parser.add_argument("--repeats", type=int, default=10, help="of the cross-validation")
arguments = parser.parse_args()

names = {"ttme": "waiting (minutes)", "invc": "cost (dollars)", "invt": "travel (minutes)"}
frame = modechoice.load_pandas().data.rename(columns=names)
trips = ap.read_choices(frame, less=list(names.values()), situation="individual", chosen="choice")

# Claim 1: the best margin on the sample, in raw units and as a share of the travellers' means.
raw = ap.fit(trips)
means = raw.fitted.mentor
rules = {method: ap.fit(trips, units=means, method=method, seed=0) for method in ("exact", "hedge")}
print(f"{raw}\n\nAs a share of the travellers' own means\n{rules['exact']}\n")
assert abs(raw.margin - 12.905198) < 1e-6
assert abs(rules["exact"].margin - 0.163671) < 1e-6

# Claim 2: both methods still gain on every objective for travellers whom they have not seen.
figure = Figure(figsize=(7.5, 4), layout="constrained")
axes, held_out = figure.subplots(), {}
for k, (method, rule) in enumerate(rules.items()):
    runs = [rule.cross_validate(seed=seed) for seed in range(arguments.repeats)]
    held_out[method] = np.mean([run.advantage for run in runs], axis=0) / means
    errors = np.mean([run.standard_error for run in runs], axis=0) / means
    print(f"{method}: margin {rule.margin:.3f} in sample, {held_out[method].min():.3f} held out")
    assert (held_out[method] > 0.08).all()
    x, style = np.arange(3) + 0.4 * k - 0.3, {"width": 0.19, "color": f"C{k}"}
    axes.bar(x, 100 * rule.advantage / means, alpha=0.45, label=f"{method}, in sample", **style)
    heights, label = 100 * held_out[method], f"{method}, held out (± 1 s.e.)"
    axes.bar(x + 0.2, heights, yerr=100 * errors, label=label, **style)

axes.set_xticks(range(3), names.values())
axes.set(ylabel="saving, in % of the travellers' mean", title="The rule against 210 travellers")
axes.margins(y=0.25)
axes.legend(ncols=2)
arguments.out.mkdir(parents=True, exist_ok=True)
figure.savefig(arguments.out / "travel_modes.png", dpi=80)
