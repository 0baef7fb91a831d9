"""`apprentice record`."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

import apprentice as ap
from apprentice.cli import flags
from apprentice.cli.collections import scripted_experts
from apprentice.cli.flags import option
from apprentice.cli.names import function, make_env
from apprentice.cli.saved import env_of, load, require
from apprentice.cli.terminal import Answer, progress
from apprentice.gym.stepping import MAX_RECORDED_STEPS, Env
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
    arguments, actor = env_arguments(env_arg, max_steps), None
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


def env_arguments(env_arg: flags.Pairs, max_steps: int | None) -> dict[str, Any]:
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
