"""The report: one HTML page that needs no other file, no script and no network."""

import base64
import io
import json
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from apprentice.archive import File, replacing
from apprentice.arrays import Mask
from apprentice.report import behaviour, canvas, grid, margins, plot, tradeoffs
from apprentice.results.comparison import CONFIDENCE
from apprentice.results.details import grid_shape
from apprentice.results.display import as_html, notes_html, table_html
from apprentice.results.result import Result
from apprentice.results.verdict import verdict
from apprentice.stored import as_json
from apprentice.wording import shortened

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
<main>
{body}
</main>
</html>
"""


def write_report(result: Result, path: File) -> None:
    """The verdict and every plot that applies, as a page that works offline."""
    canvas.check_result(result)
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"Cannot write {path}: a report is a web page, so end its name in .html.")
    from matplotlib import rc_context, style

    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "apprentice"}
    with replacing(path) as scratch, style.context("default"), rc_context(settings):
        title = as_html(f"Apprentice on {result.origin['env'] or 'a tabular model'}")
        body = "\n".join([f"<h1>{title}</h1>", *_summary(result), *_sections(result)])
        css = resources.files(__package__).joinpath("page.css").read_text("utf-8")
        scratch.write_text(PAGE.format(title=title, style=css, body=body), "utf-8")


def _summary(result: Result) -> Iterator[str]:
    c = result.comparison
    guarantee, (margin, upper) = c.worst(c.at_least), c.certificate
    figures = [
        ("margin", margin, "the worst advantage"),
        ("upper bound", upper, "on any policy's margin"),
    ]
    if c.logged:
        figures.insert(0, ("guarantee", guarantee, f"proven, with {CONFIDENCE:.0%} confidence"))
    yield f'<p class="verdict">{as_html(str(verdict(c)))}</p><dl class="figures">'
    for name, value, meaning in figures:
        yield f"<div><dt>{name}</dt><dd><b>{value:.4g}</b>{meaning}</dd></div>"
    yield f"</dl>{notes_html(c)}"


def _sections(result: Result) -> Iterator[str]:
    yield _section("Feature by feature", *_features(result))
    if len(result.feature_names) > 1:
        yield _section("What more of one feature costs", *_tradeoffs(result))
    if maps := result.details.maps():
        yield _section("Where the policy goes", *_maps(result, maps.terminal))
    yield _section("What the apprentice does", _members(result), _departures(result))
    yield _section("How it was found", _bounds(result), _record(result))


def _features(result: Result) -> Iterator[str]:
    margin, _ = result.comparison.certificate
    caption = "Larger is better on every feature."
    if (rival := canvas.rival(result)) != "zero":
        caption += f" Beside each bar is the {rival}'s value, then the apprentice's."
    yield _figure(
        partial(plot.advantage, result),
        canvas.height_for(min(len(result.feature_names), margins.MOST_FEATURES)),
        f"Bars of the advantage on each feature. The least is {margin:.4g}.",
        caption,
    )
    yield f'<div class="scroll" tabindex="0">{table_html(result.comparison)}</div>'


def _tradeoffs(result: Result) -> Iterator[str]:
    for i, j in result.details.pairs():
        x, y = result.feature_names[i], result.feature_names[j]
        alt = (
            f"The frontier of {y} against {x}. The apprentice has {result.apprentice[i]:.3g} of "
            f"{x} and {result.apprentice[j]:.3g} of {y}."
        )
        yield _figure(partial(plot.tradeoff, result, x, y), canvas.HEIGHT, alt)
    caption = "The frontier bounds what any policy can reach."
    if (rival := canvas.rival(result)) != "zero":
        caption += f" A policy in a blue area beats the {rival} on both features."
    if len(result.feature_names) > 2:
        caption += " The frontier ignores the other features, so the apprentice may lie inside it."
    costs = (f"<p>{as_html(tradeoffs.cost(result, pair))}</p>" for pair in result.details.pairs())
    yield f'<div class="aside">{"".join(costs)}<p>{caption}</p></div>'


def _maps(result: Result, terminal: Mask) -> Iterator[str]:
    rows, columns = shape = grid_shape(result.origin) or (1, 1)
    arrows = "Arrows are the actions chosen, longer if likelier."
    if max(shape) > grid.MOST_ARROWS:
        arrows = "An arrow is the mean move chosen in a block of cells."
    arrows *= "moves" in result.origin
    crosses = " A cross ends the episode." * bool(terminal.any())
    yield f'<p class="lead">{arrows} White cells are not visited.{crosses}</p>'
    for who in ("expert", "apprentice")[not result.details.departures() :]:
        alt = f"A map of the {who}'s visits to the {rows} by {columns} grid."
        yield _figure(partial(plot.occupancy, result, who), grid.height_for(shape), alt)


def _members(result: Result) -> str:
    count, shown = len(result.policy.members), len(result.details.members().shown)
    caption = "The apprentice is a single policy."
    if count > 1:
        caption = f"The apprentice follows one of {count:,} policies, drawn anew for each episode."
        caption += f" These are {shown} of the likeliest." * (shown < count)
    alt = "A table of each member's probability and its advantages."
    height = canvas.height_for(shown + (count > 1))
    return _figure(partial(plot.members, result), height, alt, caption)


def _departures(result: Result) -> str:
    if (found := result.details.departures()) is None or not len(found.states):
        words = behaviour.NO_DEMONSTRATIONS if found is None else behaviour.NO_DEPARTURES
        return f'<p class="aside">{words}</p>'
    swap = behaviour.swap(result.policy.actions, found.apprentice[0] - found.expert[0])
    return _figure(
        partial(plot.departures, result),
        canvas.height_for(len(found.states)),
        f"Bars of the recorded steps that the apprentice would take differently. The most are in "
        f"state {result.policy.states.show(found.states[0])}, with {swap}.",
        "The states where the apprentice most departs from the expert, weighted by the expert's "
        "recorded visits.",
    )


def _bounds(result: Result) -> str:
    margin, upper = result.comparison.certificate
    ending = f"The best possible margin lies between {margin:.4g} and {upper:.4g}."
    if f"{margin:.4g}" == f"{upper:.4g}":
        ending = f"The two meet at {margin:.4g}, which is the best possible margin."
    if len(result.history) < 2:
        return f'<p class="aside">The {as_html(result.method)} method took one step. {ending}</p>'
    alt = "Lines of the margin and its upper bound, by round."
    return _figure(partial(plot.bounds, result), canvas.HEIGHT, alt, ending)


def _record(result: Result) -> str:
    origin = {k: v for k, v in result.origin.items() if k not in ("grid_shape", "moves")}
    facts = [
        *as_json(origin, "the model's origin").items(),
        ("states", len(result.policy.states)),
        ("actions", len(result.policy.actions)),
        ("episodes", sum(expert.episodes for expert in result.comparison.logged) or None),
        ("method", result.method),
        *as_json(dict(result.settings), "the method's settings").items(),
    ]
    lines = []
    for name, value in facts:
        if value not in (None, {}):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            lines.append(f"<dt>{as_html(name)}</dt><dd>{as_html(shortened(text, 200))}</dd>")
    return f'<dl class="record">{"".join(lines)}</dl>'


def _section(heading: str, *parts: str) -> str:
    return "\n".join([f"<section><h2>{heading}</h2>", *parts, "</section>"])


def _figure(draw: Callable[..., object], height: float, alt: str, caption: str = "") -> str:
    """Drawn on a bare figure, so pyplot and its backend are never involved."""
    from matplotlib.figure import Figure

    figure, svg = Figure((canvas.WIDTH, height), layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        # The browser sets the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(ax=figure.add_subplot())
        undated = {"Date": None, "Creator": None}
        figure.savefig(svg, format="svg", dpi=150, bbox_inches="tight", metadata=undated)
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    caption = caption and f"<figcaption>{caption}</figcaption>"
    return f'<figure><img alt="{as_html(alt)}" src="{source}">{caption}</figure>'
