"""The driving experiment of Syed and Schapire (2007): learn from a scripted driver, then drive."""

import gymnasium as gym
import numpy as np
import sweep
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

import apprentice as ap
import apprentice_envs

HIGHWAY, DISCOUNT, STEPS_A_SECOND = "apprentice_envs:apprentice/Highway-v0", 0.9, 10
EXPERTS = ["fast", "bad", "authors' bad", "none"]
AUTHORS_BAD = (5.25, 4.15, 5)  # the μ_E in the authors' code, which comes with no driver
METHODS = ["projection", "mwal", "lpal", "exact"]
MEASURES = ["speed", "collisions a second", "off-roads a second"]


def scenario(expert):
    """The game, its model, the expert's driver and its exact μ_E. The last two may be None."""
    env = gym.make(HIGHWAY, render_mode="rgb_array")
    mdp, driver = ap.from_gym(env, discount=DISCOUNT), apprentice_envs.experts(env).get(expert)
    if driver is None:
        return env, mdp, None, AUTHORS_BAD if expert == "authors' bad" else None
    return env, mdp, driver, ap.evaluate(mdp, [driver(state) for state in mdp.states])


def trial(expert, episodes, seed):
    env, mdp, driver, target = scenario(expert)

    def drive(name, policy, expectations):
        """Rates in the simulator over episodes of 30 s, less the first step, which picks a gear."""
        rates = []
        for episode in ap.rollout(env, policy, episodes=episodes, seed=seed):
            scenes = [env.unwrapped.decode(step.next_state) for step in episode]
            means = np.mean([(s.speed, s.colliding, s.off_road) for s in scenes], axis=0)
            rates.append(means * (1, STEPS_A_SECOND, STEPS_A_SECOND))
        errors = np.std(rates, axis=0, ddof=1) / np.sqrt(episodes)
        return {
            "driver": name,
            **dict(zip(MEASURES, np.mean(rates, axis=0), strict=True)),
            **{f"{measure} error": e for measure, e in zip(MEASURES, errors, strict=True)},
            **{f"mu {name}": mu for name, mu in zip(mdp.feature_names, expectations, strict=True)},
        }

    rows = [drive("expert", driver, target)] if driver else []
    for method in METHODS:
        if method == "projection" and target is None:
            continue  # it mimics, and there is nobody to mimic
        result = ap.learn(mdp, target=target, method=method)
        rows.append(drive(method, result.policy, result.apprentice))
        if method == "mwal":  # an episode shows one member, so each kind of member drives too
            members, shares = result.policy.members, result.policy.weights
            values = np.array([ap.evaluate(mdp, member) for member in members])
            _, firsts, kind = np.unique(
                values.round(5), axis=0, return_index=True, return_inverse=True
            )
            for first, share in zip(firsts, np.bincount(kind, shares), strict=True):
                if len(firsts) > 1:
                    rows.append(drive(f"mwal member, {share:.0%}", members[first], values[first]))
    return rows


def film(env, policy, caption, frames, seed):
    """Half-size frames of one drive. With one seed, all drivers meet the same cars."""
    state, _ = env.reset(seed=seed)
    for _ in range(frames):
        state, *_ = env.step(policy(state))
        frame = Image.fromarray(env.render()).reduce(2)
        pen = ImageDraw.Draw(frame)
        pen.rectangle((0, 0, frame.width, 16), fill="white")
        pen.text((frame.width / 2, 8), caption, fill="black", anchor="mm", font_size=12)
        yield np.pad(frame, ((0, 0), (2, 2), (0, 0)), constant_values=255)


if __name__ == "__main__":
    options = sweep.options("driving", __doc__)
    episodes, frames = {"quick": (4, 5), "default": (100, 36), "full": (2000, 200)}[options.size]
    settings = [{"expert": e, "episodes": episodes, "seed": options.seed} for e in EXPERTS]
    rows = sweep.run(trial, settings, options)
    mu = rows.filter(like="mu ").set_index([rows.expert, rows.driver])

    summary = rows[["expert", "driver"]].copy()
    for measure in MEASURES:
        pairs = zip(rows[measure], rows[f"{measure} error"], strict=True)
        summary[measure] = [f"{mean:.2f} ± {error:.2f}" for mean, error in pairs]
    summary["μ"] = [", ".join(f"{value:.6g}" for value in row) for row in mu.to_numpy()]
    sweep.write("driving", rows, summary, options)

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 3), MEASURES, strict=True):
        for k, driver in enumerate(["expert", *METHODS]):
            own = rows[rows.driver == driver]
            places = own.expert.map(EXPERTS.index) + 0.17 * (k - 2)
            axes.bar(places, own[measure], 0.16, yerr=own[f"{measure} error"], label=driver)
            zeros = places[own[measure] == 0]  # marked, to tell them from drivers that are absent
            axes.plot(zeros, 0 * zeros, "s", color=f"C{k}", markersize=5, zorder=3)
        axes.set(title=measure, xlabel="expert", ylim=(0, None))
        axes.set_xticks(range(len(EXPERTS)), [name.replace(" ", "\n") for name in EXPERTS])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    sweep.save("driving", figure, options)

    panels = []
    for expert in ("fast", "bad"):
        env, mdp, driver, target = scenario(expert)
        apprentice = ap.learn(mdp, target=target).policy
        apprentice.reset(options.seed)
        for policy, caption in ((driver, f"{expert} expert"), (apprentice, "its apprentice")):
            panels.append(list(film(env, policy, caption, frames, options.seed)))
    # One palette for the whole film keeps the file small, and the colours steady.
    reel = Image.fromarray(np.vstack(np.concatenate(panels, axis=2))).quantize(48)
    first, *rest = (reel.crop((0, y, reel.width, y + reel.height // frames))
                    for y in range(0, reel.height, reel.height // frames))  # fmt: skip
    first.save(options.out / "driving.gif", save_all=True, append_images=rest, duration=100, loop=0)

    # The claims: "exact" finds the dodgers, MWAL and LPAL do no worse than the expert on any
    # feature, and projection only mimics. In the simulator, the first two crash less.
    crashes = rows.set_index(["expert", "driver"])["collisions a second"]
    for expert in EXPERTS:
        dodger = (9.75, 4.76064, 5) if expert == "fast" else (7.5, 5, 5)
        assert np.allclose(mu.loc[expert, "exact"], dodger, rtol=0, atol=1e-5)
    for expert in ("fast", "bad"):
        assert np.allclose(mu.loc[expert, "projection"], mu.loc[expert, "expert"], atol=0.01)
        for method in ("mwal", "lpal"):
            assert (mu.loc[expert, method] >= mu.loc[expert, "expert"] - 1e-6).all()
        for method in ("exact", "mwal"):
            assert crashes[expert, method] < 0.75 * crashes[expert, "expert"]
