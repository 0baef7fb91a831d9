"""`apprentice choices fit` and `apprentice choices apply`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from apprentice import archive
from apprentice.choices.performance import Performance
from apprentice.choices.rule import KIND, read_rule
from apprentice.choices.table import read_choices
from apprentice.cli.flags import TABLES, AsJson, Pairs, by_name, check_outputs, each
from apprentice.cli.terminal import to_json
from apprentice.tables import write_table
from apprentice.tasks.fit import fit
from apprentice.wording import escaped

app = typer.Typer(
    help="Learn from a mentor's choices among options, and recommend for new ones.",
    no_args_is_help=True,
)

SHOWN = 20
"""The most recommendations that are printed as text."""

TablePath = Annotated[Path, typer.Argument(help="A table with a row for each option.")]


class Method(StrEnum):
    exact = "exact"
    hedge = "hedge"


@app.command("fit")
def fit_command(
    table: TablePath,
    more: Annotated[Pairs, each("COLUMN", "An objective of which more is better.")] = None,
    less: Annotated[Pairs, each("COLUMN", "An objective of which less is better.")] = None,
    situation: Annotated[str, typer.Option(help="The column that groups the options.")] = (
        "situation"
    ),
    chosen: Annotated[str, typer.Option(help="The column that marks the choice.")] = "chosen",
    method: Annotated[Method, typer.Option(help="hedge is the paper's Algorithm 2.")] = (
        Method.exact
    ),
    unit: Annotated[Pairs, each("COLUMN=X", "How much of an objective counts as 1.")] = None,
    prior: Annotated[Pairs, each("COLUMN=X", "An objective's prior, for hedge.")] = None,
    folds: Annotated[int, typer.Option(min=0, help="For the held-out estimate; 0 skips it.")] = 5,
    seed: Annotated[int, typer.Option(min=0, help="For the folds, and hedge's order.")] = 0,
    out: Annotated[Path | None, typer.Option(help="Save the rule here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Learn a rule that beats the mentor on every objective, and report on it.

    \b
    Example: apprentice choices fit trips.csv --less price --more legroom --out trips.rule
    """
    check_outputs([table], out=(out, ()))
    sample = read_choices(
        table, more=more or (), less=less or (), situation=situation, chosen=chosen
    )
    names = sample.objectives.names
    rule = fit(
        sample, method=method.value, seed=seed,
        units=by_name(unit, names, "--unit"), prior=by_name(prior, names, "--prior"),
    )  # fmt: skip
    rule = rule.tested(folds, seed)
    held_out = rule.held_out
    shortfall = None
    if method is Method.hedge:
        shortfall = dict(zip(names, rule.shortfall(0.05).tolist(), strict=True))
    if out:
        rule.save(out)
    if as_json:
        report = {
            "method": rule.method, **_plain(rule.fitted), "upper_bound": rule.upper_bound,
            "held_out": held_out and _plain(held_out), "shortfall": shortfall, "notes": rule.notes,
        }  # fmt: skip
        typer.echo(to_json(report))
        return
    typer.echo(str(rule))
    if not unit and len(names) > 1:
        typer.echo("The margin compares the objectives as they stand. To weigh them, give --unit.")
    if shortfall:
        each = ", ".join(f"{most:.3g} on {name!r}" for name, most in shortfall.items())
        typer.echo(f"\nWith 95% confidence, it falls short of the best margin by at most {each}.")
    if out:
        typer.echo(f"\nSaved the rule to {out}")


@app.command("apply")
def apply_command(
    rule: Annotated[Path, typer.Argument(help="A rule that `choices fit` saved.")],
    table: TablePath,
    situation: Annotated[
        str | None, typer.Option(help="The column that groups the options, if not the rule's.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the draws where the rule mixes.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="Write the table here, with the two new columns.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give each option its probability, and recommend one in each situation.

    \b
    Example: apprentice choices apply trips.rule new_trips.csv --out advice.csv
    """
    check_outputs([rule, table], out=(out, TABLES))
    frame = archive.read(rule, {KIND: read_rule}).recommend(table, situation=situation, seed=seed)
    if out:
        write_table(out, dict(frame.items()))
    if as_json:
        typer.echo(frame.to_json(orient="records", double_precision=15))
        return
    best = frame[frame["recommended"]].drop(columns="recommended")
    shown = best.head(SHOWN).fillna("").map(_printable).rename(columns=_printable)
    typer.echo(shown.to_string(index=False))
    if len(best) > SHOWN:
        typer.echo(f"… and {len(best) - SHOWN:,} more" + ("" if out else "; --out writes them all"))
    if out:
        typer.echo(f"Wrote {len(frame):,} options in {len(best):,} situations to {out}")


def _plain(found: Performance) -> dict[str, Any]:
    columns = {key: getattr(found, key) for key in ("mentor", "advantage", "standard_error")}
    objectives = {
        name: {key: float(x[i]) for key, x in columns.items()}
        for i, name in enumerate(found.objectives)
    }
    return {"situations": found.situations, "margin": found.margin, "objectives": objectives}


def _printable(cell: object) -> str:
    return escaped(f"{cell:.10g}" if isinstance(cell, float) else str(cell))
