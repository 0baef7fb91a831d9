"""The timing experiment of Syed, Bowling and Schapire (2008), as we reconstruct it.

It gives each method an optimal expert's exact μ, and times it until its apprentice meets a goal.
"""

import time
import warnings

import numpy as np
import sweep
from matplotlib.figure import Figure

import apprentice as ap
from apprentice_envs.gridworld import GridworldEnv

DISCOUNT = 0.9
PLANNERS = {"MWAL-VI": "value-iteration", "MWAL-PI": "policy-iteration", "MWAL-Dual": "lp"}
METHODS = ["exact", "LPAL", "projection", *PLANNERS, "one plan"]
ROUNDS = [2**k for k in range(21)]
GOALS = {
    # `shortfall` is the worst region's, as a share of all visits. Only `share` needs the reward.
    "within 0.001%": lambda shortfall, share: shortfall <= 1e-5,
    "within 1%": lambda shortfall, share: shortfall <= 0.01,
    "95% of true value": lambda shortfall, share: share >= 0.95,
}
SIZES = {
    # Sides with 64 regions; a side, and its regions' sides; the limit, in CPU seconds.
    "quick": ([8], (8, [4]), 0.03),
    "default": ([16, 32, 64, 128, 256], (32, [8, 4, 2]), 5),
    "full": ([16, 24, 32, 48, 64, 128, 256], (48, [8, 4, 2, 1]), 600),
}


def solve(method, mdp, target, rounds):
    """The apprentice's feature expectations."""
    if method == "one plan":  # the control: take the expert's μ itself as the weights
        return ap.evaluate(mdp, ap.plan(mdp, target))
    solvers = {
        "exact": ap.methods.Exact(rounds),
        "LPAL": ap.methods.LPAL(),
        "projection": ap.methods.Projection(rounds),
    }
    solver = solvers.get(method) or ap.methods.MWAL(rounds, PLANNERS[method])
    # Projection's default tolerance would stop it short of the strictest goal.
    tol = 1e-5 / (1 - DISCOUNT) if method == "projection" else None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of too few rounds
        return ap.learn(mdp, target=target, method=solver, tol=tol).apprentice


def first_runs(method, env, goals, limit):
    """The first run to meet each goal, doubling the rounds until a run passes the limit."""
    mdp, truth = ap.from_gym(env, discount=DISCOUNT), env.true_weights
    target, found = ap.evaluate(mdp, ap.plan(mdp, truth)), {}
    for rounds in [1] if method in ("LPAL", "one plan") else ROUNDS:
        began = time.process_time()
        apprentice = solve(method, mdp, target, rounds)
        seconds = time.process_time() - began
        shortfall = (target - apprentice).max() * (1 - DISCOUNT)
        share = apprentice @ truth / (target @ truth)
        run = {"seconds": seconds, "rounds": rounds, "shortfall": shortfall, "share": share}
        found = {goal: run for goal in goals if GOALS[goal](shortfall, share)} | found
        if len(found) == len(goals) or seconds > limit:
            break
    return found


def trial(method, series, grids, limit, world, seed):
    """One method on ever harder grids. A goal that outlasts the limit is not pursued further."""
    tiny = ap.from_gym(GridworldEnv(4, 2), discount=DISCOUNT)
    solve(method, tiny, np.arange(4.0), 3)  # so that no clock runs while code is compiled
    rows, pursued = [], list(GOALS)
    for side, region_side in grids:
        env = GridworldEnv(side, region_side, seed=np.random.default_rng([seed, world]))
        found = first_runs(method, env, pursued, limit) if pursued else {}
        grid = {"side": side, "regions": len(env.true_weights)}
        for goal in GOALS:
            status = {"goal": goal, "tried": goal in pursued, "met": goal in found}
            rows.append(grid | status | found.get(goal, {"seconds": np.nan}))
        if method != "one plan":
            pursued = [goal for goal, run in found.items() if run["seconds"] <= limit]
    return rows


def cell(runs):
    """The mean time of the runs that met the goal, and how many did, unless all of them did."""
    met = runs.met.sum()
    if not met:
        return "–"
    mean = (
        f"{runs.seconds.mean():.2g}" if runs.seconds.mean() < 10 else f"{runs.seconds.mean():.0f}"
    )
    return mean if met == len(runs) else f"{mean} ({met} of {len(runs)})"


def draw(rows):
    """A point for each grid on which every world's run met the goal."""
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    panels = figure.subplots(2, len(GOALS), sharey=True)
    for line, series in zip(panels, ["side", "regions"], strict=True):
        for axes, goal in zip(line, GOALS, strict=True):
            runs = rows[(rows.series == series) & (rows.goal == goal)]
            for k, (method, marker) in enumerate(zip(METHODS, "osD^v<x", strict=True)):
                groups = runs[runs.method == method].groupby(series)
                mean = groups.seconds.mean().where(groups.met.all())
                axes.plot(
                    mean.index * 1.02 ** (k - 3), mean, marker=marker, label=method,
                    linestyle="--" if method in PLANNERS else "-", markerfacecolor="none",
                )  # fmt: skip
            axes.axhline(rows.limit.max(), color="0.5", linestyle=":", label="limit")
            fixed = "64 regions" if series == "side" else f"side {runs.side.max()}"
            axes.set(xscale="log", yscale="log", xlabel=f"{series} ({fixed})", title=goal)
            axes.set_xlim(mean.index.min() / 1.2, mean.index.max() * 1.2)
            axes.set_xticks(mean.index, mean.index)
            axes.set_xticks([], minor=True)
        line[0].set(ylabel="CPU seconds")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=8)
    return figure


def report(rows, options):
    keys = ["goal", "series", "side", "regions"]
    cells = rows.groupby([*keys, "method"])[["met", "seconds"]].apply(cell).unstack()[METHODS]
    summary = cells.loc[list(GOALS)].reset_index().rename(columns={"series": "varying"})
    sweep.write("gridworld_timing", rows.drop(columns="grids", errors="ignore"), summary, options)
    sweep.save("gridworld_timing", draw(rows), options)


if __name__ == "__main__":
    options = sweep.options("gridworld_timing", __doc__, budgeted=True)
    sides, (fixed_side, region_sides), limit = SIZES[options.size]
    grids = {
        "side": [(side, side // 8) for side in sides],
        "regions": [(fixed_side, region_side) for region_side in region_sides],
    }
    settings = [
        {"method": method, "series": series, "grids": grids[series], "limit": limit}
        for series in grids
        for method in METHODS
    ]
    rows = sweep.run_worlds(trial, settings, options)
    report(rows, options)

    # The claim: wherever LPAL ran, it met every goal. The order is reported, not asserted.
    assert rows.query("method == 'LPAL' and tried").met.all()
