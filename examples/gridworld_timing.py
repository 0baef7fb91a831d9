"""The timing experiment of Syed, Bowling and Schapire (2008), as we reconstruct it.

It times each method until its apprentice has 95% of an optimal expert's true value.
"""

import time
import warnings

import numpy as np
import sweep
from matplotlib.figure import Figure

import apprentice as ap
from apprentice_envs.gridworld import GridworldEnv

DISCOUNT, GOAL = 0.9, 0.95
PLANNERS = {"MWAL-VI": "value-iteration", "MWAL-PI": "policy-iteration", "MWAL-Dual": "lp"}
METHODS = [*PLANNERS, "LPAL", "exact", "exact, to the end"]
ROUNDS = sorted({round(2 ** (k / 2)) for k in range(33)})
SIZES = {
    # Sides with 64 regions; sides at which regions vary, and their regions' sides; trials; seconds.
    "quick": ([8], [8], [4], 1, 1),
    "default": ([16, 32, 64], [24], [6, 3, 2], 3, 3),
    "full": ([16, 24, 32, 48, 64, 128, 256], [24, 32, 48], [8, 4, 2, 1], 10, 600),
}


def configured(name, rounds, limit):
    if name in PLANNERS:
        return ap.methods.MWAL(rounds, PLANNERS[name], limit)
    if name == "exact":
        return ap.methods.Exact(rounds, limit)
    return ap.methods.LPAL(limit) if name == "LPAL" else ap.methods.Exact(time_limit=limit)


def trial(side, region_side, number, limit, seed):
    env = GridworldEnv(side, region_side, seed=np.random.default_rng([seed, number]))
    mdp, truth = ap.from_gym(env, discount=DISCOUNT), env.true_weights
    target = ap.evaluate(mdp, ap.plan(mdp, truth))

    def fewest_rounds(method_for, ladder):
        """Run afresh with more and more rounds. Only the last run's time counts."""
        for rounds in ladder:
            began = time.perf_counter()
            result = ap.learn(mdp, target=target, method=method_for(rounds))
            seconds, share = (
                time.perf_counter() - began,
                result.apprentice @ truth / (target @ truth),
            )
            if share >= GOAL or seconds > limit:
                break
        reached = bool(share >= GOAL and seconds <= limit)
        return {
            "seconds": seconds,
            "rounds": len(result.history),
            "share": share,
            "reached": reached,
        }

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # limits are expected
        tiny = ap.from_gym(GridworldEnv(4, 2), discount=DISCOUNT)
        for name in METHODS:  # so that no clock runs while code is compiled or imported
            ap.learn(tiny, method=configured(name, 3, None))
        # MWAL's rounds hardly depend on its planner, so the quickest finds where to start.
        start = fewest_rounds(lambda rounds: ap.methods.MWAL(rounds, None, limit), ROUNDS)["rounds"]
        ladders = {name: [r for r in ROUNDS if r >= start] for name in PLANNERS} | {"exact": ROUNDS}
        return [
            {"regions": mdp.n_features, "method": name}
            | fewest_rounds(
                lambda r, name=name: configured(name, r, limit), ladders.get(name, [None])
            )
            for name in METHODS
        ]


def cell(runs):
    """The mean time. If some runs passed the limit, they count as the limit, and are shown."""
    late, mean = (~runs.reached).sum(), runs.counted.mean()
    return f"> {mean:.3g} ({late} of {len(runs)} late)" if late else f"{mean:.3g}"


def draw(axes, rows, along, title):
    for k, name in enumerate(METHODS):
        groups = rows[rows.method == name].groupby(along)
        mean, whole = groups.counted.mean(), groups.reached.all()
        axes.plot(mean, color=f"C{k}", label=name)
        axes.plot(mean[whole], "o", color=f"C{k}")
        axes.plot(mean[~whole], "^", color=f"C{k}", markerfacecolor="white", markersize=8)
    axes.axhline(
        rows.limit.max(), color="grey", linestyle=":", label="time limit (△: a run passed it)"
    )
    axes.set(xscale="log", yscale="log", xlabel=along, title=title)
    axes.set_xticks(mean.index, mean.index)
    axes.set_xticks([], minor=True)


if __name__ == "__main__":
    options = sweep.options("gridworld_timing", __doc__)
    sides, fixed_sides, region_sides, trials, limit = SIZES[options.size]
    grids = [(side, side // 8) for side in sides]
    grids += [(side, region_side) for side in fixed_sides for region_side in region_sides]
    settings = [
        {
            "side": side,
            "region_side": region_side,
            "number": n,
            "limit": limit,
            "seed": options.seed,
        }
        for side, region_side in dict.fromkeys(grids)
        for n in range(trials)
    ]
    rows = sweep.run(trial, settings, options)
    runs = rows.assign(counted=rows.seconds.where(rows.reached, limit))
    cells = runs.groupby(["side", "regions", "method"])[["reached", "counted"]].apply(cell)
    sweep.write("gridworld_timing", rows, cells.unstack()[METHODS].reset_index(), options)
    order = np.log(runs.counted).groupby(runs.method).mean().sort_values().index
    print("Quickest first, by geometric mean:", "; ".join(order))

    figure = Figure(figsize=(4 + 3 * len(fixed_sides) + 2, 3.8), layout="constrained")
    by_side, *by_regions = figure.subplots(1, 1 + len(fixed_sides), sharey=True)
    draw(by_side, runs[runs.regions == 64], "side", "64 regions")
    for axes, side in zip(by_regions, fixed_sides, strict=True):
        draw(axes, runs[runs.side == side], "regions", f"{side} × {side} grid")
    by_side.set(ylabel="seconds to 95% of the expert's value")
    figure.legend(*by_side.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(options.out / "gridworld_timing.png", dpi=90)

    # The claim: given time, every method reaches the goal. The order is reported, not asserted.
    assert (rows.share[rows.seconds <= limit] >= GOAL).all()
