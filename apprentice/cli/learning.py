"""`apprentice learn` and `apprentice compare`."""

import dataclasses
import math
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

import apprentice as ap
from apprentice.cli import flags
from apprentice.cli.collections import ready_features
from apprentice.cli.flags import Pairs, each, option
from apprentice.cli.messages import line
from apprentice.cli.names import function, make_env
from apprentice.cli.terminal import Answer, bullets, progress, table, wrote
from apprentice.gym.explorer import MAX_STEPS
from apprentice.learning.methods import BY_NAME
from apprentice.learning.problem import Method
from apprentice.report.compare import Attempt, attempts
from apprentice.results.display import by_feature
from apprentice.results.verdict import bounds, rows, words

MOST_COLUMNS = 6
"""With more features than this, only JSON has each method's advantages."""

Demos = Annotated[
    Path | None,
    typer.Argument(metavar="DEMOS", help="The expert's recording. Leave it out for no expert."),
]
Discount = Annotated[float, option("X", "From 0 to 1, such as 0.99.")]
Horizon = Annotated[int | None, option("STEPS", "Plan for this many steps.")]
Explore = Annotated[
    int | None,
    option("STEPS", "Estimate the model from this many real steps.", min=1, max=MAX_STEPS),
]
Target = Annotated[Pairs, each("FEATURE=X", "The expert's value, in place of a recording.")]
Unit = Annotated[Pairs, each("FEATURE=X", "How much of a feature counts as 1.")]
Column = Annotated[Pairs, each("FIELD=NAME", "Your name for a column of the recording.")]
Estimator = Annotated[str, option("NAME", "model, or mean for the papers' plain mean.")]
Tol = Annotated[float | None, option("X", "The gap at which to stop, in the margin's units.")]


def learn(
    env: flags.EnvName,
    demos: Demos = None,
    *,
    discount: Discount,
    horizon: Horizon = None,
    env_arg: flags.EnvArgs = None,
    features: flags.Features = None,
    start: flags.Start = None,
    explore: Explore = None,
    state: flags.State = None,
    target: Target = None,
    unit: Unit = None,
    column: Column = None,
    estimator: Estimator = "model",
    method: Annotated[str, option("NAME", f"One of {', '.join(BY_NAME)}.")] = "exact",
    method_arg: Annotated[Pairs, each("KEY=VALUE", "A setting of the method.")] = None,
    prior: Annotated[Pairs, each("FEATURE=X", "A feature's prior, for hedge.")] = None,
    tol: Tol = None,
    time_limit: Annotated[
        float | None, option("SECONDS", "Stop then, with the best policy so far.", min=0)
    ] = None,
    out: Annotated[Path | None, option("FILE", "Save the result here.")] = None,
    report: Annotated[Path | None, option("FILE", "Write an HTML report here.")] = None,
    policy_table: Annotated[
        Path | None, option("FILE", "Write the policy here, as a table of states and actions.")
    ] = None,
    seed: flags.Seed = 0,
    as_json: flags.AsJson = False,
) -> Answer:
    """Learn a policy that beats the expert on every feature.

    \b
    Example: apprentice learn FrozenLake8x8-v1 demos.csv --discount 0.99 --out lake.policy
    """
    flags.check_outputs(
        [demos], out=(out, ()), report=(report, ()), policy_table=(policy_table, flags.TABLES)
    )
    settings = flags.keywords(method_arg, "--method-arg")
    if time_limit is not None:
        settings["time_limit"] = time_limit
    solver, episodes = _method(method, settings), _recording(demos, column)
    with progress("Building the model") as show:
        mdp = _model(env, env_arg, features, start, explore, state, discount, horizon, seed)
        names = mdp.feature_names
        if prior:
            solver = _method(method, settings | {"prior": flags.numbers(prior, names, "--prior")})
        show("Learning")
        result = ap.learn(
            mdp, episodes, target=flags.numbers(target, names, "--target"), method=solver,
            estimator=estimator, units=flags.numbers(unit, names, "--unit"), tol=tol, seed=seed,
            progress=lambda *reached: show(_round(solver.name, *reached)),
        )  # fmt: skip
        if out:
            result.save(out)
        if policy_table:
            ap.write_policy(result.stationary, policy_table)
        if report:
            show("Writing the report")
            ap.write_report(result, report)
        return Answer(str(result) + wrote(out, report, policy_table), _plain(result))


def compare(
    env: flags.EnvName,
    demos: Demos = None,
    *,
    discount: Discount,
    horizon: Horizon = None,
    env_arg: flags.EnvArgs = None,
    features: flags.Features = None,
    start: flags.Start = None,
    explore: Explore = None,
    state: flags.State = None,
    target: Target = None,
    unit: Unit = None,
    column: Column = None,
    estimator: Estimator = "model",
    method: Annotated[list[str] | None, each("NAME", "Only this method.")] = None,
    tol: Tol = None,
    time_limit: Annotated[float, option("SECONDS", "For each method that takes one.", min=0)] = 10,
    seed: flags.Seed = 0,
    as_json: flags.AsJson = False,
) -> Answer:
    """Try every method on the same data, in one table.

    \b
    Example: apprentice compare FrozenLake8x8-v1 demos.csv --discount 0.99
    """
    solvers = [_method(name, {}, time_limit=time_limit) for name in method or BY_NAME]
    episodes = _recording(demos, column)
    with progress("Building the model") as show:
        mdp = _model(env, env_arg, features, start, explore, state, discount, horizon, seed)
        names = mdp.feature_names
        tried = attempts(
            mdp, episodes, solvers, lambda *reached: show(_round(*reached)),
            target=flags.numbers(target, names, "--target"), estimator=estimator,
            units=flags.numbers(unit, names, "--unit"), tol=tol, seed=seed,
        )  # fmt: skip
        data = [
            {"method": name, "seconds": seconds, "error": error and line(error)}
            | ({} if result is None else _plain(result))
            for name, seconds, result, error in tried
        ]
    shown = names if len(names) <= MOST_COLUMNS else ()
    header = "method", "margin", "upper bound", *shown, "rounds", "seconds"
    notes = [f"{one.method}: {note}" for one in tried if one.result for note in one.result.notes]
    notes += ["Under each feature is the policy's advantage over the expert."] * bool(shown)
    text = table(header, [_row(one, len(shown)) for one in tried]) + bullets(notes)
    return Answer(text, {"methods": data}, int(all(one.error for one in tried)))


def _model(
    name: str, env_arg: Pairs, features: str | None, start: str | None, explore: int | None,
    state: str | None, discount: float, horizon: int | None, seed: int,
) -> ap.MDP:  # fmt: skip
    """The model, whose origin says which of the user's code it rests on."""
    if state and not explore:
        raise ValueError("--state is for an estimated model. Add --explore STEPS.")
    if start and explore:
        raise ValueError("--explore starts where the env does, so leave out --start.")
    timing: dict[str, Any] = {"discount": discount, "horizon": horizon}
    with closing(make_env(name, flags.keywords(env_arg))) as env:
        scores = function(features, "--features") or (None if state else ready_features(env))
        if explore:
            observe = function(state, "--state")
            mdp = ap.explore(env, scores, **timing, steps=explore, seed=seed, state=observe)
        else:
            mdp = ap.from_gym(env, scores, **timing, start=start and flags.value(start, "--start"))
    typed = {"env": name, "env_args": env_arg, "features": features, "state": state}
    return dataclasses.replace(mdp, origin={**mdp.origin, "command_line": typed})


def _recording(demos: Path | None, column: Pairs) -> ap.Demonstrations | None:
    columns = {
        field.lower(): [name.strip() for name in names.split(",")] if names else None
        for field, names in flags.split(column, "--column", "state=obs or state=row,col")
    }
    if columns and demos is None:
        raise ValueError("--column names a recording's columns, but there is no recording.")
    return None if demos is None else ap.read_demos(demos, columns=columns)


def _method(name: str, settings: dict[str, Any], **where_taken: Any) -> Method:
    kind: Any = BY_NAME.get(name.lower())
    if kind is None:
        raise ValueError(f"There is no method {name!r}. Give one of {', '.join(BY_NAME)}.")
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := [key for key in settings if key not in known]:
        raise ValueError(
            f"The {kind.name} method takes no {unknown[0]}. "
            f"Its settings, for --method-arg, are: {', '.join(known) or 'none'}."
        )
    try:
        method: Method = kind(**{k: v for k, v in where_taken.items() if k in known}, **settings)
    except TypeError as error:
        raise ValueError(f"--method-arg has a value of the wrong type: {settings}.") from error
    return method


def _round(method: str, number: int, margin: float, upper: float) -> str:
    gap = f", gap {max(upper - margin, 0):.2g}" if math.isfinite(upper) else ""
    return f"{method}: round {number:,}, margin {margin:.4g}{gap}"


def _row(attempt: Attempt, features: int) -> list[str]:
    if (result := attempt.result) is None:
        return [attempt.method, line(str(attempt.error))]
    _, margin, upper = bounds(result)
    advantages = [f"{row.advantage:.4g}" for row in rows(result)[:features]]
    effort = f"{len(result.history):,}", f"{attempt.seconds:.2f}"
    return [attempt.method, f"{margin:.4g}", f"{upper:.4g}", *advantages, *effort]


def _plain(result: ap.Result) -> dict[str, Any]:
    verdict, notes = words(result)
    columns = by_feature(result)
    return {
        "method": result.method,
        "margin": result.margin,
        "upper_bound": result.upper_bound,
        "guarantee": float((result.comparison.proven / result.units).min()),
        "features": [
            {"name": name} | {key: float(column[i]) for key, column in columns.items()}
            for i, name in enumerate(result.feature_names)
        ],
        "converged": bool(result.converged),
        "rounds": len(result.history),
        "verdict": verdict,
        "notes": list(notes),
    }
