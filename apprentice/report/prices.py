"""What would more cost? The frontiers as data for the page's script, and as plain figures."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.report import canvas, commands, tradeoffs
from apprentice.report.markup import Html, data, paragraph, tag
from apprentice.report.parts import Section, code, figure, side_by_side
from apprentice.report.table import table
from apprentice.results.details import Pair
from apprentice.results.result import Result
from apprentice.results.rows import plain, signed
from apprentice.wording import escaped, listed, shortened

MOST_DRAWN = 3
"""Without the script, the page shows this many pairs."""
STOPS = 6


def section(result: Result, pairs: Sequence[Pair]) -> Section:
    parts: list[Html] = []
    if pairs:
        curves = {_facing(result, pair): _advantages(result, pair) for pair in pairs}
        # A pair in conflict is more telling than one that is not, and so is one that limits.
        limiting = result.comparison.limiting
        order = sorted(curves, key=lambda p: (len(curves[p]) == 1, -limiting[list(p)].sum()))
        curves = {pair: curves[pair] for pair in order}
        parts = [
            _explorer(),
            data(_data(result, curves), "frontiers"),
            tag("div", *_plain(result, curves), id="plain-prices"),
            paragraph(*_reading(result), class_="caption"),
            *_other_pairs(result, pairs),
        ]
    return Section("Prices", "What would more cost?", parts)


def _facing(result: Result, pair: Pair) -> Pair:
    """The feature to ask more of, and that to pay in. One with a floor is asked for."""
    return pair if result.comparison.criterion.floored[pair[0]] else (pair[1], pair[0])


def _advantages(result: Result, pair: Pair) -> Matrix:
    """A row for each corner of the frontier, with NaN for what a format 1 file does not say."""
    curve = tradeoffs.curve_of(result, pair)
    rows = curve.rows
    if rows is None:
        rows = np.full((len(curve.points), len(result.expert)), np.nan)
        rows[:, pair] = curve.points
    # The apprentice is attained too, and may lie a little beyond a chord.
    (xs, ys), (x, y) = curve.points.T, result.apprentice[list(pair)]
    apart = abs(xs - x).min() > 1e-5 * np.ptp(xs)
    if apart and xs[0] < x < xs[-1] and y > np.interp(x, xs, ys):
        rows = np.insert(rows, xs.searchsorted(x), result.apprentice, axis=0)
    return _beyond(rows, result.expert)


def _beyond(rows: Matrix, target: Vector) -> Matrix:
    return np.where(abs(rows - target) <= 1e-11 * abs(target), 0, rows - target)


def _lowest(result: Result) -> Vector:
    """Floors that bind no policy."""
    lowest: Vector = -2 * result.comparison.evidence.features.reach - abs(result.expert)
    return lowest


def _data(result: Result, curves: dict[Pair, Matrix]) -> dict[str, Any]:
    def numbers(array: Matrix) -> Any:
        return [float(f"{x:.10g}") if math.isfinite(x) else None for x in array]

    c = result.comparison
    return {
        "names": [shortened(name, 60) for name in c.names],
        "rival": canvas.rival(result),
        "now": numbers(_beyond(result.apprentice, result.expert)),
        "experts": [numbers(row) for row in c.criterion.targets - result.expert],
        "expert_names": canvas.expert_labels(result),
        "units": numbers(result.units),
        "floors": numbers(c.criterion.floors),
        "lowest": numbers(_lowest(result)),
        "curves": [
            {"pair": pair, "gap": _gap(result, pair), "rows": [numbers(row) for row in rows]}
            for pair, rows in curves.items()
        ],
        "learn": commands.with_floors(result)._asdict(),
        "report": commands.with_tradeoffs(result)._asdict(),
    }


def _gap(result: Result, pair: Pair) -> str:
    if (gap := tradeoffs.curve_of(result, pair).gap) < tradeoffs.VISIBLE:
        return ""
    return f"The curve is rough: the true one may lie {gap:.0%} of its extent further out."


def _explorer() -> Html:
    """The script fills it, and shows it in place of the plain figures."""
    choices = tag(
        "div",
        tag("label", "Ask for more ", tag("select", id="more")),
        tag("label", "and pay in ", tag("select", id="pay")),
        class_="choices",
    )
    amount = tag(
        "div",
        tag("input", id="slider", type="range", step="any", aria_label="The advantage to ask for"),
        tag("input", id="amount", type="number", step="any", aria_label="The same, as a number"),
        class_="amount",
    )
    chart = tag("svg", id="chart", role="img", aria_label="The frontier of the two features")
    reading = tag(
        "div",
        tag("p", id="price", class_="finding", aria_live="polite"),
        tag("p", id="cost"),
        tag("div", id="point", class_="scroll"),
        tag("p", id="warning"),
    )
    held = tag("div", tag("div", chart, amount), reading, id="held", class_="columns")
    return tag("div", choices, held, tag("p", id="how"), code(""), id="explorer", hidden=True)


def _plain(result: Result, curves: dict[Pair, Matrix]) -> Iterator[Html]:
    for (more, pay), rows in list(curves.items())[:MOST_DRAWN]:
        x, y = (result.feature_names[i] for i in (more, pay))
        alt = f"The frontier of {y} against {x}."
        drawn = figure(partial(tradeoffs.tradeoff, result, x, y), canvas.HEIGHT, alt)
        if len(rows) == 1:
            words = f"There is no conflict between {x} and {y}: one policy is best on both."
            yield side_by_side(drawn, paragraph(words))
        else:
            rows = rows[rows[:, more].argsort()]
            yield side_by_side(drawn, tag("div", *_stops(result, more, pay, rows)))


def _stops(result: Result, more: int, pay: int, rows: Matrix) -> Iterator[Html]:
    """Prices from the apprentice to the end of the curve, and the command for the first step."""
    xs, now = rows[:, more], result.advantage[more]
    start = now if xs[0] < now < xs[-1] - 0.01 * np.ptp(xs) else xs[0]
    stops = np.linspace(start, xs[-1], STOPS)
    points = np.array([np.interp(stops, xs, column) for column in rows.T]).T
    prices = -np.diff(points[:, pay]) / np.diff(stops)
    x, y = (shortened(result.feature_names[i], 24) for i in (more, pay))
    columns = {
        f"more {x}": [signed(stop, 3) for stop in stops],
        f"leaves {y}": [signed(value, 3) for value in points[:, pay]],
        "price": ["", *(plain(price, 3) for price in prices)],
    }
    caption = f"Advantages, and what a unit of {x} costs in {y} since the row above."
    yield table(columns, "Prices", caption)
    yield paragraph("This gives the second row:")
    floors = np.where(np.isnan(points[1]), _lowest(result), points[1])
    kept, sizes = result.comparison.criterion.floors, np.fmax(abs(rows).max(axis=0), abs(floors))
    numbers = {more: _floor(floors[more], sizes[more])}
    for i in np.setdiff1d(range(len(floors)), [more, pay]).tolist():
        numbers[i] = max(_floor(floors[i], sizes[i]), kept[i])
    yield code(commands.with_floors(result).filled({i: f"{x:.10g}" for i, x in numbers.items()}))


def _floor(advantage: float, size: float) -> float:
    """Rounded down, so that it can be met. The script rounds alike."""
    step = 10.0 ** (math.floor(math.log10(size or 1)) - 4)
    return math.floor(advantage / step + 1e-4) * step


def _reading(result: Result) -> Iterator[str]:
    c, rival = result.comparison, canvas.rival(result)
    over = "" if rival == "zero" else f" over the {rival}"
    yield f"These are advantages{over}, as the model predicts them."
    yield "A new policy gets a verdict of its own."
    if len(c.names) > 2:
        free = "keeps the other features' floors" if c.criterion.floored.any() else ""
        yield (
            f"A curve {free or 'lets the other features move'}, so the apprentice may lie inside "
            "it. The command holds each of those at its value for that point."
        )
    limits = {"deterministic": "one action for each state", "max_changes": "few changes"}
    dropped = [words for name, words in limits.items() if result.settings.get(name)]
    if len(c.criterion.rates):
        dropped.append("the rates")
    if dropped:
        yield f"Neither the curves nor the command keep to {listed(dropped)}."
    if not commands.typed(result):
        yield "In the call, use the model and the recording that this result was learned from."


def _other_pairs(result: Result, pairs: Sequence[Pair]) -> Iterator[Html]:
    n = len(result.feature_names)
    if len(pairs) == math.comb(n, 2):
        return
    held = sorted({i for pair in pairs for i in pair})
    names = ", ".join(escaped(result.feature_names[i]) for i in held)
    yield paragraph(
        f"This page holds {len(pairs):,} of the {math.comb(n, 2):,} pairs: those among {names}.",
        "For other features, name them as here.",
        "" if commands.typed(result) else "That needs the result of ap.learn, not a loaded one.",
    )
    example = [held[0], next(i for i in range(n) if i not in held)]
    yield code(commands.with_tradeoffs(result).filled(dict.fromkeys(example, "")))
