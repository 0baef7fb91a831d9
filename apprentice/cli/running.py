"""`apprentice record` and `apprentice run`."""

import itertools
import os
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

import apprentice as ap
from apprentice.cli import flags
from apprentice.cli.collections import scripted_experts
from apprentice.cli.flags import option
from apprentice.cli.names import function, make_env
from apprentice.cli.saved import env_of, features_of, load, require
from apprentice.cli.terminal import Answer, bullets, progress, table
from apprentice.gym.stepping import MAX_RECORDED_STEPS, Env, run_episodes
from apprentice.report.animation import write_animation
from apprentice.report.measure import Measurement, measure
from apprentice.wording import escaped

Episodes = Annotated[int, option("N", "How many to play.", min=1, max=MAX_RECORDED_STEPS)]
MaxSteps = Annotated[
    int | None, option("STEPS", "Cut episodes here, in place of the env's time limit.", min=1)
]


def record(
    env: Annotated[
        str | None,
        typer.Argument(metavar="ENV", help=f"{flags.ENV_HELP} A saved policy knows its own."),
    ] = None,
    *,
    out: Annotated[Path, option("FILE", "A .csv, .tsv, .jsonl or .parquet file.")],
    expert: Annotated[
        str | None, option("NAME", "One that `apprentice envs` lists, or file.py:function.")
    ] = None,
    policy: Annotated[Path | None, option("FILE", "A result that `learn --out` saved.")] = None,
    env_arg: flags.EnvArgs = None,
    state: flags.State = None,
    episodes: Episodes = 100,
    max_steps: MaxSteps = None,
    seed: flags.Seed = 0,
    as_json: flags.AsJson = False,
) -> Answer:
    """Record a scripted expert or a saved policy to a file.

    \b
    Example: apprentice record FrozenLake8x8-v1 --expert noisy --episodes 200 --out demos.csv
    """
    flags.check_outputs([policy], out=(out, flags.TABLES))
    if policy and expert:
        raise ValueError("Record one thing: give --expert or --policy, not both.")
    if state and not policy:
        raise ValueError("--state is for a saved policy. Add --policy, or leave it out.")
    arguments, actor = _arguments(env_arg, max_steps), None
    if policy:
        result = load(policy, state)
        require(result, "", env=env, state=state)
        env, arguments = env_of(result, env, arguments)
        actor = result.policy
    elif env is None:
        raise ValueError("Say what to record: an env, or a saved --policy.")
    with progress("Recording"), closing(make_env(env, arguments)) as made:
        if actor is None:
            expert, scripted = _expert(made, expert, seed)
        demos = ap.rollout(made, actor or scripted, episodes=episodes, seed=seed)
        ap.write_demos(demos, out)
    steps, cut = len(demos.state), int((demos.terminated[demos.offsets[1:] - 1] == 0).sum())
    who = policy or f"the scripted expert {expert!r}"
    text = f"Wrote {out}: {who} in {env}. Episodes: {episodes:,}; cut: {cut:,}; steps: {steps:,}."
    data = {"out": str(out), "expert": expert, "episodes": episodes, "steps": steps, "cut": cut}
    return Answer(escaped(text), {"env": env, **data})


def run(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="What `learn --out` saved.")],
    env: Annotated[str | None, typer.Option("--env", metavar="ENV", help=flags.ENV_HELP)] = None,
    env_arg: flags.EnvArgs = None,
    features: flags.Features = None,
    state: flags.State = None,
    episodes: Episodes = 500,
    max_steps: MaxSteps = None,
    gif: Annotated[Path | None, option("FILE", "Write an animation here.")] = None,
    seed: flags.Seed = 0,
    as_json: flags.AsJson = False,
) -> Answer:
    """Measure a saved policy in its env, beside what was predicted.

    \b
    Example: apprentice run lake.policy --episodes 1000 --gif lake.gif
    """
    flags.check_outputs([policy], gif=(gif, [".gif"]))
    result, given = load(policy, state), _arguments(env_arg, max_steps)
    require(result, "--env", env=env, features=features, state=state)
    env, arguments = env_of(result, env, given)
    actor, names = result.policy, result.feature_names
    discount, horizon = result.origin["discount"], result.origin["horizon"]
    with progress("Running") as show, closing(make_env(env, arguments)) as made:
        scores, notes = features_of(result, made, features)
        if gif:
            show("Drawing")
            with closing(_drawing(made, env, arguments)) as drawn:
                write_animation(drawn, actor, gif, episodes=episodes, seed=seed)
        found = measure(
            itertools.islice(run_episodes(made, actor, seed=seed), episodes), scores, names,
            discount, horizon, lambda number: show(f"Episode {number:,} of {episodes:,}"),
        )  # fmt: skip
    if env_arg or (made.spec and made.spec.id) != result.origin["env"]:
        notes.append("The prediction is for the env in which the policy was learned.")
    if found.cut:
        notes.append(_on_cuts(found, episodes, discount))
    columns = result.expert, result.apprentice, found.mean, found.standard_error
    rows = list(zip(names, *(column.tolist() for column in columns), strict=True))
    text = table(
        ("feature", "expert", "predicted", "measured", "standard error"),
        ([name, *(f"{x:.4g}" for x in values), f"{error:.2g}"] for name, *values, error in rows),
    )
    notes.insert(0, f"Measured in {env}, with discount {discount:g}. Episodes: {episodes:,}.")
    keys = "name", "expert", "predicted", "measured", "standard_error"
    data = {
        "env": env, "episodes": episodes, "cut": found.cut,
        "features": [dict(zip(keys, row, strict=True)) for row in rows], "notes": notes,
    }  # fmt: skip
    return Answer(text + bullets(notes) + (f"\n\nWrote {escaped(str(gif))}" if gif else ""), data)


def _arguments(env_arg: flags.Pairs, max_steps: int | None) -> dict[str, Any]:
    return flags.keywords(env_arg) | ({"max_episode_steps": max_steps} if max_steps else {})


def _expert(env: Env, name: str | None, seed: int) -> tuple[str, Callable[[Any], Any]]:
    if name and ":" in name and (own := function(name, "--expert")):
        return name, own
    experts = scripted_experts(env, seed)
    if (name := name or next(iter(experts), "")) not in experts:
        known = f"one of {', '.join(experts)}, or " * bool(experts)
        raise ValueError(
            f"The env has no scripted expert{f' {name!r}' * bool(name)}. Give --expert {known}"
            "your own function of the observation, as file.py:function."
        )
    return name, experts[name]


def _drawing(env: Env, name: str, arguments: Mapping[str, Any]) -> Env:
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise ValueError(f"--gif needs the render mode 'rgb_array', which {name} does not have.")
    for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # pygame needs no screen or speaker
        os.environ.setdefault(driver, "dummy")
    return make_env(name, {**arguments, "render_mode": "rgb_array"})


def _on_cuts(found: Measurement, episodes: int, discount: float) -> str:
    steps = found.shortest_cut or 0
    weight = f", where a step still has weight {discount**steps:.2g}" * (discount < 1)
    return (
        f"A time limit cut {found.cut:,} of {episodes:,} episodes, from step {steps:,}{weight}. "
        "The measured sums leave out the rest, which the prediction counts. Raise --max-steps to "
        "measure it."
    )
