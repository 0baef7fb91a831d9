"""What more of one feature costs in another."""

from typing import TYPE_CHECKING

import numpy as np

from apprentice.report import canvas
from apprentice.report.canvas import APPRENTICE, EXPERT, FAINT, INK, MUTED
from apprentice.results.details import Frontier, Pair
from apprentice.results.result import Result
from apprentice.wording import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VISIBLE = 0.01
"""A curve that may be this far from the true frontier says so."""


def tradeoff(
    result: Result, x: str | None = None, y: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The Pareto frontier of the features named `x` and `y`, with the expert and the apprentice.

    The default pair presses on the margin. A live result plans for any pair; a loaded one has the
    few that were saved.
    """
    canvas.check_result(result)
    pair, curve = _curve(result, x, y)
    points, gap = curve.points, curve.gap
    ax, rival = canvas.axes(ax), canvas.rival(result)
    expert, apprentice = result.expert[pair], result.apprentice[pair]
    error = np.nan_to_num(result.comparison.errors.max(axis=0)[pair], posinf=0)
    seen = np.vstack([points, apprentice, *[expert - error, expert + error] * (rival != "zero")])
    span, size = np.ptp(seen, axis=0), abs(seen).max(axis=0)
    span = np.where(span > 1e-5 * size, span, np.where(size > 0, size / 10, 1))
    low, high = seen.min(axis=0) - 0.12 * span, seen.max(axis=0) + 0.08 * span

    edge = np.vstack([[low[0], points[0, 1]], points, [points[-1, 0], low[1]]])
    ax.fill_between(edge[:, 0], edge[:, 1], low[1], color=FAINT, alpha=0.4, linewidth=0)
    ax.plot(*edge.T, color=MUTED, linewidth=0.8, linestyle=":")
    label = "frontier" if gap < VISIBLE else f"frontier, within {gap:.0%}"
    marker = "D" if len(points) == 1 else ""
    ax.plot(*points.T, color=INK, linewidth=1.8, marker=marker, markersize=4, label=label, zorder=4)
    if rival != "zero":
        if (expert < edge.max(axis=0)).all():  # shade the policies that beat it on both
            xs = np.append(expert[0], edge[edge[:, 0] > expert[0], 0])
            ys = np.append(np.interp(expert[0], *points.T), edge[edge[:, 0] > expert[0], 1])
            ax.fill_between(
                xs, expert[1], ys, where=ys >= expert[1], interpolate=True, color=APPRENTICE,
                alpha=0.16, linewidth=0,
            )  # fmt: skip
        for step in np.diag(error):
            ax.plot(*(expert + np.outer([-1, 1], step)).T, color=EXPERT, linewidth=1.2)
        ax.plot(*expert, "s", color=EXPERT, markersize=11, markeredgecolor="white", label=rival)
    ax.plot(
        *apprentice, "o", color=APPRENTICE, markersize=9, markeredgecolor="white",
        label="apprentice", zorder=5 if len(points) > 1 else 3,
    )  # fmt: skip
    if len(points) == 1:
        note = "one policy is best on both"
        ax.text(0.03, 0.03, note, transform=ax.transAxes, fontsize=9, color=MUTED)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set_xlabel(shortened(result.feature_names[pair[0]], 32), parse_math=False)
    ax.set_ylabel(shortened(result.feature_names[pair[1]], 32), parse_math=False)
    ax.locator_params(nbins=5)
    ax.ticklabel_format(useOffset=False)
    canvas.legend(ax, 3)
    return ax


def cost(result: Result, pair: Pair) -> str:
    """The two ends of a frontier, in words."""
    x, y = (result.feature_names[i] for i in pair)
    points = _curve(result, x, y)[1].points
    points = np.where(abs(points) > 1e-6 * abs(points).max(axis=0), points, 0)
    (x_least, y_most), (x_most, y_least) = points[[0, -1]]
    if len(points) == 1:
        return f"There is no conflict between {x} and {y}: one policy is best on both."
    return (
        f"Along the frontier, raising {y} from {y_least:.3g} to its best, {y_most:.3g}, lowers "
        f"{x} from its best, {x_most:.3g}, to {x_least:.3g}."
    )


def _curve(result: Result, x: str | None, y: str | None) -> tuple[list[int], Frontier]:
    """The features' numbers, and their frontier with x first."""
    names, details = result.feature_names, result.details
    if len(names) == 1:
        raise ValueError(f"A trade-off needs two features, and the only one is {names[0]!r}.")
    if x is None and y is None:
        x, y = (names[i] for i in details.pairs()[0])
    if x not in names or y not in names or x == y:
        raise ValueError(
            f"Name two different features, not {x!r} and {y!r}. The features are "
            f"{', '.join(map(repr, names[:8]))}{', …' * (len(names) > 8)}."
        )
    i, j = names.index(x), names.index(y)
    pair = min(i, j), max(i, j)
    if (found := details.frontier(pair)) is None:
        kept = ", ".join(repr((names[a], names[b])) for a, b in details.pairs())
        raise ValueError(
            f"A loaded result has no model to plan with, and its file holds the trade-offs of "
            f"{kept} only. For {x!r} and {y!r}, plot the result that ap.learn returns."
        )
    return [i, j], found if i < j else Frontier(found.points[::-1, ::-1], found.gap)
