"""The advantage on each feature, and the two bounds on the best margin."""

from typing import TYPE_CHECKING

import numpy as np

from apprentice.report import canvas
from apprentice.report.canvas import APPRENTICE, EXPERT, FAINT, INK, MUTED, WORSE
from apprentice.results.comparison import CONFIDENCE, Basis
from apprentice.results.result import Result
from apprentice.results.rows import rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_FEATURES = 64


def advantage(result: Result, *, ax: "Axes | None" = None) -> "Axes":
    """The apprentice's lead on each feature, with the expert's sampling error and what is proven.

    Past 64 features, it shows those with the least advantage.

    Args:
        result: from `learn` or `load`.
        ax: the axes to draw on, if not new ones.
    """
    canvas.check_result(result)
    every, features = rows(result.comparison), canvas.tightest(result, MOST_FEATURES)
    shown = [every[i] for i in features]
    ax, y = canvas.axes(ax, canvas.height_for(len(shown))), np.arange(len(shown))
    lead, error, proven = np.array(
        [np.divide([row.advantage, row.error, row.at_least], row.unit) for row in shown]
    ).T
    error[np.isinf(error)] = 0
    c = result.comparison
    predicted = np.array([row.predicted / row.unit for row in shown])
    floors = (c.criterion.floors / result.units)[features]
    ends = np.concatenate([lead - error, lead + error, predicted if c.measured else []])
    low, high = ends.min(initial=0), ends.max(initial=0)
    span = high - low or 1.0
    # A bound far below the rest would squeeze them out of sight, so it waits at the edge.
    near, floored = proven >= low - span, floors >= low - span
    low = floors[floored].min(initial=low)
    low = proven[near].min(initial=low) - span * (0.05 if near.all() else 0.15)
    ax.set_xlim(low, high + 0.05 * span)

    colours = np.where(lead < 0, WORSE, np.where(proven > 0, APPRENTICE, MUTED))
    ax.barh(y, lead, 0.56, color=colours, alpha=0.45, linewidth=0)
    ax.axvline(0, color=EXPERT, linewidth=1.5)
    ax.plot(lead, y, "o", color=APPRENTICE, markersize=4, zorder=3)
    if result.comparison.basis not in (Basis.TARGET, Basis.UNTESTED):
        if error.any():
            label = f"{CONFIDENCE:.0%} interval"
            ax.hlines(y, lead - error, lead + error, APPRENTICE, linewidth=1.5, label=label)
        bound = "proven" if result.comparison.basis is Basis.PROVEN else "at least"
        if near.any():
            ax.plot(proven[near], y[near], "D", color=INK, markersize=4, label=bound)
        if not near.all():
            edge = np.full((~near).sum(), low + 0.03 * span)
            ax.plot(edge, y[~near], "<", color=INK, markersize=4, label=f"{bound}, off the scale")
    if c.measured:
        ax.plot(predicted, y, "o", color=INK, markerfacecolor="none", label="predicted")
    if floored.any():
        ax.vlines(floors[floored], y[floored] - 0.4, y[floored] + 0.4, WORSE, label="floor")
    if labels := ax.get_legend_handles_labels()[1]:
        canvas.legend(ax, 2 if len(labels) > 2 else 3)

    canvas.name_rows(ax, [row.feature for row in shown], 16)
    compared = canvas.rival(result) != "zero"
    for place, row in enumerate(shown):
        values = f"{row.expert:.3g} → {row.apprentice:.3g}" if compared else f"{row.apprentice:.3g}"
        ax.text(
            1.02, place, values, transform=ax.get_yaxis_transform(), va="center", fontsize=9,
            color=MUTED,
        )  # fmt: skip
    label = f"advantage over the {canvas.rival(result)}" if compared else "advantage over zero"
    if (result.units != 1).any():
        label += ", in units"
    if len(shown) < len(every):
        label += f"\n(the lowest {len(shown)} of {len(every):,})"
    ax.set_xlabel(label)
    ax.locator_params(axis="x", nbins=4)
    return ax


def bounds(result: Result, *, ax: "Axes | None" = None) -> "Axes":
    """The margin and its upper bound after each round. With just one, their final values.

    Args:
        result: from `learn` or `load`.
        ax: the axes to draw on, if not new ones.
    """
    canvas.check_result(result)
    ax, count = canvas.axes(ax), len(result.history)
    margin, upper = result.history.T
    rounds, marker = np.arange(1, count + 1), "o" if count <= 30 else ""
    style = {"marker": marker, "markersize": 3.5}
    if count > 1 and np.isfinite(upper).any():
        ax.plot(rounds, upper, color=INK, label="upper bound", **style)  # type: ignore[arg-type]
        ax.fill_between(rounds, margin, upper, color=FAINT, linewidth=0, rasterized=count > 1000)
    else:
        ax.axhline(result.upper_bound, color=INK, linestyle="--", label="upper bound", zorder=3)
    if count > 1:
        ax.plot(rounds, margin, color=APPRENTICE, label="margin", **style)  # type: ignore[arg-type]
        ax.set_xlabel("round")
        ax.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=6)
        if count > 100:  # most of the gap closes early
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.axhline(result.margin, color=APPRENTICE, label="margin")
        ax.set_xlabel(f"{result.method} took one step", parse_math=False)
        ax.set_xticks([])
        low, high = min(result.margin, 0), max(result.upper_bound, 0)
        ax.set_ylim(low - 0.1 * (high - low or 1), high + 0.1 * (high - low or 1))
    ax.set_ylabel("margin")
    ax.ticklabel_format(axis="y", useOffset=False)
    canvas.legend(ax, 2)
    return ax
