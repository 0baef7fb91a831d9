"""The sample-complexity experiment of Abbeel and Ng (2004), and again with an imperfect expert."""

import warnings

import gymnasium as gym
import numpy as np
import sweep
from matplotlib.figure import Figure

import apprentice as ap
from apprentice_envs.gridworld import GridworldEnv

DISCOUNT, STEPS = 0.99, 1000
SLIPS = {"optimal": 0.0, "imperfect": 0.5}  # each scripted expert's share of random actions
GAME_THEORETIC = ["exact", "hedge", "mwal", "lpal"]
MIMICS = ["projection", "max-margin", "maxent", "cloning"]
SIZES = {
    # The grid's side, the numbers of demonstrations, trials, and rounds for a method that has them.
    "quick": (8, [1, 16], 2, 50),
    "default": (24, [1, 4, 16, 64], 5, 200),
    "full": (128, [1, 3, 10, 30, 100, 300, 1000], 10, 1000),
}


def trial(expert, side, episodes, rounds, number, seed):
    """The world and the stream of demonstrations depend on the trial's number alone."""
    rng = np.random.default_rng([seed, number])
    world = GridworldEnv(side, seed=rng)
    features, truth = world.features, world.true_weights
    if expert == "imperfect":
        # Regions sum to a constant, so none can rise unless another falls. These all can.
        features, truth = rng.random((side * side, 4)), rng.dirichlet(np.full(4, 5))
    mdp = ap.from_arrays(
        world.transition_matrix, features, world.initial_state_dist, discount=DISCOUNT
    )
    best, slips = ap.plan(mdp, truth), SLIPS[expert]
    top = ap.evaluate(mdp, best) @ truth

    def act(state):
        return int(rng.integers(4)) if rng.random() < slips else best(state)

    env = gym.wrappers.TimeLimit(world, STEPS)
    demos = ap.rollout(env, act, episodes=episodes, seed=int(rng.integers(2**31)))
    own = ap.evaluate(mdp, (1 - slips) * best.probabilities + slips / 4)
    rows = [{"method": "expert", "value": own @ truth / top, "converged": True}]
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


if __name__ == "__main__":
    options = sweep.options("gridworld_samples", __doc__)
    side, counts, trials, rounds = SIZES[options.size]
    shared = {"side": side, "rounds": rounds, "seed": options.seed}
    settings = [
        {"expert": expert, "episodes": episodes, "number": number, **shared}
        for expert in SLIPS
        for episodes in counts
        for number in range(trials)
    ]
    rows = sweep.run(trial, settings, options)
    values = rows.groupby(["expert", "method", "episodes"], sort=False).value
    order = [(e, method) for e in SLIPS for method in ["expert", *GAME_THEORETIC, *MIMICS]]
    mean, error = values.mean().unstack().loc[order], values.sem().unstack().loc[order]
    summary = mean.map("{:.3f} ± ".format) + error.map("{:.3f}".format)
    sweep.write("gridworld_samples", rows, summary.add_prefix("m = ").reset_index(), options)

    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, expert in zip(figure.subplots(1, 2), SLIPS, strict=True):
        axes.axhline(
            mean.loc[expert, "expert"].iloc[0], color="black", linestyle=":", label="expert"
        )
        for k, method in enumerate(GAME_THEORETIC + MIMICS):
            places = np.array(counts) * 1.03 ** (k - 3.5)  # apart, so that the bars can be read
            style = "o-" if method in GAME_THEORETIC else "s--"
            line = mean.loc[expert, method], error.loc[expert, method]
            axes.errorbar(places, *line, fmt=style, markersize=4, linewidth=1.2, label=method)
        axes.set(xscale="log", xlabel="demonstrations", title=f"{expert} expert")
        axes.set(ylabel="true value, as a share of the best")
        axes.set_xticks(counts, counts)
        axes.set_xticks([], minor=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(options.out / "gridworld_samples.png", dpi=90)

    # The claims: the methods that plan for the mean score come near an optimal expert, and need
    # fewer demonstrations than cloning. Only the game-theoretic methods pass an imperfect expert.
    planners = mean.loc["optimal"].drop(["expert", "hedge", "cloning"])
    assert (planners[counts[-1]] > 0.9).all()
    assert (planners[counts[0]] > mean.loc[("optimal", "cloning"), counts[0]]).all()
    lead = mean.loc["imperfect", counts[-1]] - mean.loc[("imperfect", "expert"), counts[-1]]
    assert (lead[GAME_THEORETIC] > 0.02).all()
    assert (lead[MIMICS] < 0.02).all()
