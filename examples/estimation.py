"""How far the estimate of the expert errs, how often the guarantee holds, and what they cost.

The expert is scripted: optimal, but for one random action in ten.
"""

import argparse
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

import apprentice as ap
import apprentice_envs

# These two are internal. They give `learn(...).expert` without solving thousands of games.
from apprentice.estimation.estimate import estimate
from apprentice.estimation.steps import locate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/estimation"))
parser.add_argument("--quick", action="store_true", help="few seeds, small grids, loose claims")
options = parser.parse_args()
quick = options.quick
seeds, trials, side = (6, 6, 8) if quick else (200, 1000, 128)


def world(name, discount=0.99, **settings):
    """A model, the expert's table of probabilities, and the time limit."""
    (env_id,) = (i for i in apprentice_envs.ENV_IDS if gym.spec(i).name == name)
    env = gym.make(env_id, **settings)
    own = ap.from_gym(env, discount=discount)
    best = ap.plan(own, getattr(env.unwrapped, "true_weights", np.ones(own.n_features)))
    mdp = ap.from_gym(env, apprentice_envs.features(env), discount=discount)
    return mdp, 0.9 * best.probabilities + 0.1 / mdp.n_actions, env.spec.max_episode_steps or 1000


def simulate(mdp, expert, limit, episodes, seed=0):
    """Episodes drawn from the model, all at once, which is far quicker than `ap.rollout`."""
    rng = np.random.default_rng(seed)
    if (listed := mdp.outcomes) is None:
        rows = mdp.transitions
        first, chance, arrival = rows.indptr, rows.data, rows.indices
        ends, reward = np.zeros(rows.nnz, bool), np.full((rows.nnz, 1), np.nan)
    else:
        first = listed.pair.searchsorted(np.arange(mdp.allowed.size + 1))
        chance, arrival = listed.probability, listed.next_state
        ends, reward = listed.terminated, listed.reward
    edges, choices = np.append(0, chance.cumsum()), expert.cumsum(axis=1)[:, :-1]
    alive, state, log = np.arange(episodes), rng.choice(mdp.n_states, episodes, p=mdp.start), []
    while len(alive) and len(log) < limit:
        action = (rng.random((len(alive), 1)) > choices[state]).sum(axis=1)
        pair = state * mdp.n_actions + action
        drawn = edges.searchsorted(edges[first[pair]] + rng.random(len(alive)), "right") - 1
        drawn = np.minimum(drawn, first[pair + 1] - 1)
        log.append([alive, state, action, drawn])
        alive, state = alive[~ends[drawn]], arrival[drawn][~ends[drawn]]
    log = np.hstack(log)
    episode, state, action, drawn = log[:, log[0].argsort(kind="stable")]
    return ap.Demonstrations(
        np.append(0, np.bincount(episode).cumsum()), state, action, arrival[drawn], reward[drawn],
        ends[drawn].astype(int), range(mdp.n_states), range(mdp.n_actions), range(episodes),
    )  # fmt: skip


def samples(case, episodes, count):
    for done in range(0, count, 50):
        batch = simulate(*case, episodes * min(50, count - done), seed=done)
        yield from (batch[i : i + episodes] for i in range(0, len(batch), episodes))


def errors(case, episodes, count):
    """Each feature's root-mean-square error, for the plain mean and for the default."""
    found = []
    for demos in samples(case, episodes, count):
        steps = locate(case[0], demos)
        found.append([estimate(steps, kind).mean for kind in ("mean", "model")])
    return np.sqrt(((np.array(found) - ap.evaluate(*case[:2])) ** 2).mean(axis=0))


lake, big_lake, rainy = world("FrozenLake"), world("FrozenLake8x8"), world("Taxi", is_rainy=True)
cut_lake = (*lake[:2], 15)

# Claim 1: the default's error is a fraction of the plain mean's, and never much above it.
print(f"error against the plain mean's, by feature, over {seeds} seeds")
ratios, missed = {}, []
shortfalls = {"Gridworld, small": 1.15}  # these miss their targets, and must get no worse
for name, case, episodes, target in [
    ("FrozenLake8x8", big_lake, 100, 0.5),
    ("FrozenLake, cut at 15", cut_lake, 100, 0.2),
    ("rainy Taxi", rainy, 20, 1.1),
    ("FrozenLake", lake, 20, 1.1),
    ("Taxi", world("Taxi"), 20, 1.1),
    ("CliffWalking", world("CliffWalking"), 20, 1.1),
    ("CliffWalkingSlippery", world("CliffWalkingSlippery"), 20, 1.1),
    ("Highway", world("Highway", 0.9), 20, 1.1),
    ("Gridworld", world("Gridworld", size=side), 20, 1.1),
    ("Gridworld, small", world("Gridworld", size=4 if quick else 16), 20, 1.1),
]:
    plain, default = errors(case, episodes, seeds)
    ratio = ratios[name] = (default + 1e-9) / (plain + 1e-9)  # either may be mere rounding
    shown = ratio.round(2) if len(ratio) < 9 else f"{ratio.min():.2f} to {ratio.max():.2f}"
    verdict = ", missed" if ratio.max() > target else ""
    print(f"{name:22} {episodes:4} episodes  {shown}  (target {target}{verdict})", flush=True)
    missed += [name] * bool(ratio.max() > shortfalls.get(name, target))

sizes = [3, 10] if quick else [3, 10, 30, 100, 300]
figure = Figure(figsize=(10, 3.4), layout="constrained")
panels = {"FrozenLake8x8": big_lake, "FrozenLake, cut at 15 steps": cut_lake, "rainy Taxi": rainy}
for axes, (name, case) in zip(figure.subplots(1, 3), panels.items(), strict=True):
    curves = np.array([errors(case, size, seeds) for size in sizes])
    for i, feature in enumerate(case[0].feature_names):
        axes.loglog(sizes, curves[:, 0, i], "--", color=f"C{i}")
        axes.loglog(sizes, curves[:, 1, i], "o-", color=f"C{i}", markersize=4, label=feature)
    axes.set(title=name, xlabel="episodes", xticks=sizes, xticklabels=sizes)
    axes.legend(fontsize="small")
figure.supylabel("root-mean-square error", fontsize="medium")
figure.suptitle("The default estimate (solid) and the plain mean (dashed)")
options.out.mkdir(parents=True, exist_ok=True)
figure.savefig(options.out / "estimation.png", dpi=90)

# Claim 2: the guarantee holds as often as promised, where the margin itself does not.
# In the last case the expert wins one game in fifty, so 36% of the samples show no win.
bet = ap.from_arrays(np.ones((1, 2, 1)), [[[0, 0], [1, 1]]], [1], discount=1, horizon=1)
print(f"\nhow often each is at most the true margin, and its mean distance, over {trials} seeds")
print(f"{'':36}{'margin':>8}{'guarantee(0.95)':>20}{'approximate':>20}")
coverage = {}
for name, case, episodes in [
    ("FrozenLake", lake, 3),
    ("FrozenLake", lake, 100),
    ("FrozenLake, cut at 15", cut_lake, 100),
    ("rainy Taxi", rainy, 20),
    ("a rare event", (bet, np.array([[0.98, 0.02]]), 1), 50),
]:
    truth, slack = ap.evaluate(*case[:2]), []
    for demos in samples(case, episodes, trials):
        result = ap.learn(case[0], demos, tol=0.01)
        claims = result.margin, result.guarantee(0.95), result.guarantee(0.95, approximate=True)
        slack.append((result.apprentice - truth).min() - np.array(claims))
    held, distance = (np.array(slack) >= -1e-9).mean(axis=0), np.mean(slack, axis=0)
    coverage[name, episodes] = held[1]
    bounds = "".join(f"{f'{held[i]:.1%} ({distance[i]:.3f})':>20}" for i in (1, 2))
    print(f"{name:22} {episodes:4} episodes{held[0]:8.1%}{bounds}", flush=True)


def seconds(job, *arguments, **keywords):
    started = time.process_time()
    job(*arguments, **keywords)
    return time.process_time() - started


# Claim 3: on a grid of 1e5 states, estimating takes less time than the rest of `learn`.
grid, expert, _ = world("Gridworld", 0.9, size=8 if quick else 317)
eight = ap.from_arrays(grid.transitions, grid.features[:, ::8], grid.start, discount=0.9)
demos, slowdowns = simulate(grid, expert, 50, 100), []
print(f"\nCPU seconds for learn(tol=0.01) on {grid.n_states:,} states, 100 episodes cut at 50")
for mdp in eight, grid:
    plain, default = (
        min(seconds(ap.learn, mdp, demos, estimator=kind, tol=0.01) for _ in range(2 - quick))
        for kind in ("mean", "model")
    )
    slowdowns.append(default / plain)
    print(f"{mdp.n_features:2} features: {plain:.2f} with the mean, {default:.2f} by default")
steps = locate(big_lake[0], simulate(*big_lake, 100 if quick else 13_500))
print(f"estimating from {len(steps.time):,} steps of FrozenLake8x8: {seconds(estimate, steps):.2f}")

assert ratios["FrozenLake, cut at 15"].max() < 0.5
if not quick:
    assert not missed, missed
    assert min(coverage.values()) >= 0.95
    assert max(slowdowns) <= 2
