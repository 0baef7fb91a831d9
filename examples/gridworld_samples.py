"""The sample-complexity experiment of Abbeel and Ng (2004), and again with imperfect experts."""

import warnings

import gymnasium as gym
import numpy as np
import sweep
from matplotlib.figure import Figure

import apprentice as ap
from apprentice_envs.gridworld import GridworldEnv

DISCOUNT, STEPS = 0.99, 1000
SLIPS = {"regions": 0.0, "compatible": 0.5, "conflicting": 0.5}  # the share of random actions
TITLES = {
    "regions": "64 regions, optimal expert",
    "compatible": "compatible features, imperfect expert",
    "conflicting": "conflicting features, imperfect expert",
}
CONTROLS = ["expert", "equal weights"]
GAME_THEORETIC = ["exact", "hedge", "mwal"]
MIMICS = ["projection", "max-margin", "maxent", "cloning"]
SIZES = {
    # The grid's side, the numbers of demonstrations, and rounds for a method that has them.
    "quick": (8, [1, 16], 30),
    "default": (128, [1, 4, 16, 64], 100),
    "full": (128, [1, 3, 10, 30, 100, 300, 1000], 1000),
}


def rewards(setting, grid, rng):
    """The features of each cell, and their true weights."""
    if setting == "regions":  # they sum to a constant, so none can rise unless another falls
        return grid.features, grid.true_weights
    amounts = rng.random((grid.features.shape[0], 4))
    if setting == "compatible":  # every cell pays all four, and they matter about equally
        return amounts, rng.dirichlet(np.full(4, 5))
    # Each region pays just one of the four, so a policy must choose among them.
    paid = np.eye(4)[rng.integers(4, size=grid.features.shape[1])]
    return amounts * (grid.features @ paid), rng.dirichlet(np.ones(4))


def trial(setting, side, episodes, rounds, world, seed):
    """The grid and the stream of demonstrations depend on the world's number alone."""
    rng = np.random.default_rng([seed, world])
    grid = GridworldEnv(side, seed=rng)
    features, truth = rewards(setting, grid, rng)
    mdp = ap.from_arrays(
        grid.transition_matrix, features, grid.initial_state_dist, discount=DISCOUNT
    )
    best, slips = ap.plan(mdp, truth), SLIPS[setting]
    top = ap.evaluate(mdp, best) @ truth
    expert = (1 - slips) * best.probabilities + slips / 4
    env = gym.wrappers.TimeLimit(grid, STEPS)
    demos = ap.rollout(env, expert, episodes=episodes, seed=int(rng.integers(2**31)))

    controls = {"expert": expert, "equal weights": ap.plan(mdp, np.ones(len(truth)))}
    rows = [
        {"method": name, "value": ap.evaluate(mdp, policy) @ truth / top, "converged": True}
        for name, policy in controls.items()
    ]
    limited = {
        "exact": ap.methods.Exact(rounds),
        "mwal": ap.methods.MWAL(rounds),
        "projection": ap.methods.Projection(rounds),
        "max-margin": ap.methods.MaxMargin(rounds),
        "maxent": ap.methods.MaxEnt(rounds),
    }
    for name in GAME_THEORETIC + MIMICS:
        # An estimate from a few episodes is often out of reach. The CSV records what converged.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            result = ap.learn(mdp, demos, method=limited.get(name, name), estimator="mean")
        value = result.apprentice @ truth / top
        rows.append({"method": name, "value": value, "converged": bool(result.converged)})
    return rows


def draw(mean, error):
    """Methods often tie, so each has a place of its own within each number of demonstrations."""
    figure = Figure(figsize=(11.5, 4.2), layout="constrained")
    for axes, setting in zip(figure.subplots(1, len(SLIPS)), SLIPS, strict=True):
        groups = np.arange(mean.shape[1])
        for group in groups[1::2]:
            axes.axvspan(group - 0.5, group + 0.5, color="0.95", zorder=0)
        for name, style in zip(CONTROLS, ":-", strict=True):
            level = mean.loc[setting, name].iloc[0]
            axes.axhline(level, color="0.3", linestyle=style, linewidth=1, label=name)
        for k, (name, marker) in enumerate(zip(GAME_THEORETIC + MIMICS, "oD^svPX", strict=True)):
            axes.errorbar(
                groups + (k - 3) / 8, mean.loc[setting, name], error.loc[setting, name],
                fmt=marker, markersize=5, elinewidth=1, label=name,
                markerfacecolor="white" if name in MIMICS else None,
            )  # fmt: skip
        axes.set(xlabel="demonstrations", xlim=(-0.5, len(groups) - 0.5))
        axes.set_title(TITLES[setting], fontsize="medium")
        axes.set_xticks(groups, mean.columns)
    figure.axes[0].set(ylabel="true value, as a share of the best")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=9)
    return figure


def report(rows, options):
    values = rows.groupby(["setting", "method", "episodes"], sort=False).value
    order = [(s, method) for s in SLIPS for method in CONTROLS + GAME_THEORETIC + MIMICS]
    mean, error = values.mean().unstack().loc[order], values.sem().unstack().loc[order]
    summary = mean.map("{:.3f}".format)
    if rows.world.nunique() > 1:
        summary += error.map(" ± {:.3f}".format)
    sweep.write("gridworld_samples", rows, summary.add_prefix("m = ").reset_index(), options)
    sweep.save("gridworld_samples", draw(mean, error), options)
    return mean


if __name__ == "__main__":
    options = sweep.options("gridworld_samples", __doc__, budgeted=True)
    side, counts, rounds = SIZES[options.size]
    settings = [
        {"setting": setting, "side": side, "episodes": episodes, "rounds": rounds}
        for setting in SLIPS
        for episodes in counts
    ]
    means = report(sweep.run_worlds(trial, settings, options), options)
    fewest, mean = means.loc["regions", counts[0]], means[counts[-1]]

    # The claims: planning needs fewer demonstrations than cloning; only the game-theoretic methods
    # pass an imperfect expert; and where features conflict, they need the demonstrations to do so.
    assert (fewest[["exact", "projection"]] > fewest["cloning"]).all()
    lead = mean["compatible"] - mean["compatible", "expert"]
    assert lead[GAME_THEORETIC].min() > 0.02 > lead[MIMICS].max()
    assert mean["conflicting", "exact"] > mean["conflicting"][CONTROLS].max()
