"""Where a policy goes on a grid, and which way it steers."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from apprentice.report import canvas
from apprentice.report.canvas import APPRENTICE, EXPERT, FAINT, INK, MUTED
from apprentice.results.details import blocks, grid_shape
from apprentice.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ARROWS = 16
"""On a side. A larger grid has one arrow for each block of cells."""
DECADES = 3
"""Colour spans this many powers of ten below its darkest."""
RARE = 0.15
"""An action less likely than this has no arrow."""


def occupancy(result: Result, who: str = "apprentice", *, ax: "Axes | None" = None) -> "Axes":
    """Discounted visits to each cell by the "apprentice" or the recorded "expert", on one scale.

    An arrow's length is its action's probability. Crossed cells end the episode.
    """
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    canvas.check_result(result)
    if who not in ("apprentice", "expert"):
        raise ValueError(f"`who` must be 'apprentice' or 'expert', not {who!r}.")
    maps, shape = result.details.maps(), grid_shape(result.origin)
    if maps is None or shape is None:
        raise ValueError(
            "This result's states are not the cells of a grid. Give the env a `grid_shape`, with "
            "states that count its cells row by row or are (row, column)."
        )
    if who == "expert" and len(maps.visits) == 1:
        raise ValueError("There are no demonstrations, so there is no map of the expert.")
    ax, (side, pooled) = canvas.axes(ax, height_for(shape)), blocks(shape)
    visits = maps.visits[int(who == "expert")].astype(np.float64)
    # On a large grid a few cells can take most visits, and would leave the rest too pale.
    large = max(shape) > MOST_ARROWS
    totals = maps.visits.sum(axis=-1)
    most = float(np.quantile(totals, 0.99 if large else 1) or totals.max() or 1)
    least = most / 10**DECADES
    shades = ["#f3f8fc", "#a9cdea", "#4d9bd8"], ["#fef7ef", "#f9d2a5", "#f0993e"]
    image = ax.imshow(
        np.ma.masked_less(visits.sum(axis=-1), least / 1e6),
        cmap=LinearSegmentedColormap.from_list(who, shades[who == "expert"]),
        norm=LogNorm(least, most), interpolation="none",
        extent=(-0.5, pooled[1] * side - 0.5, pooled[0] * side - 0.5, -0.5),
    )  # fmt: skip
    scale = ax.inset_axes((1.03, 0, 0.035, 1))
    bar = ax.figure.colorbar(image, scale, format="%g", extend="max" if large else "neither")
    bar.set_label("discounted visits" + f" to {side} × {side} cells" * (side > 1), fontsize=9)
    bar.ax.tick_params(labelsize=8, color=MUTED)
    bar.minorticks_off()
    bar.ax.spines[:].set_visible(False)

    if not large:
        ax.hlines(np.arange(shape[0]) - 0.5, -0.5, shape[1] - 0.5, FAINT, linewidth=0.6)
        ax.vlines(np.arange(shape[1]) - 0.5, -0.5, shape[0] - 0.5, FAINT, linewidth=0.6)
    _terminals(ax, maps.terminal, side)
    moves = np.asarray(result.origin.get("moves", ()))
    if moves.shape == (visits.shape[-1], 2) and moves.dtype.kind in "iuf":
        _arrows(ax, visits, moves, side, least)
    ax.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5))
    ax.set_title(who, loc="left", color=EXPERT if who == "expert" else APPRENTICE, weight="bold")
    ax.spines[:].set(visible=True, color=FAINT)
    ax.locator_params(integer=True, nbins=8, min_n_ticks=1)
    ax.tick_params(length=0, labelsize=8, labelcolor=MUTED)
    return ax


def height_for(shape: tuple[int, int]) -> float:
    return 0.6 + 3.2 * float(np.clip(shape[0] / shape[1], 0.3, 1.3))


def _terminals(ax: "Axes", terminal: NDArray[np.bool_], side: int) -> None:
    from matplotlib.collections import LineCollection

    centres = np.argwhere(terminal)[:, None, None, ::-1] * side + (side - 1) / 2
    cross = 0.17 * side * np.array([[[-1, -1], [1, 1]], [[-1, 1], [1, -1]]])
    width = min(1.5, 24 / max(terminal.shape))
    lines = list((centres + cross).reshape(-1, 2, 2))
    ax.add_collection(LineCollection(lines, colors=MUTED, linewidths=width, rasterized=width < 0.5))


def _arrows(ax: "Axes", visits: NDArray[Any], moves: NDArray[Any], side: int, least: float) -> None:
    """An arrow for each likely action of a cell, or for the mean move of a block of cells."""
    factor, (rows, columns) = blocks(visits.shape[:2], MOST_ARROWS)
    for axis, count in enumerate((rows, columns)):
        visits = np.add.reduceat(visits, np.arange(count) * factor, axis)
    total, side = visits.sum(axis=-1), side * factor
    place = np.argwhere(total >= least / 1e6)
    chances = visits[*place.T] / total[*place.T, None]
    moves = moves / np.maximum(abs(moves).max(), 1e-9)
    if side > 1:
        steps = 0.7 * side * chances @ moves
        tails = place * side + (side - 1) / 2 - steps / 2
    else:
        cell, action = np.nonzero(chances >= RARE)
        chance = chances[cell, action, None]
        # A lone arrow is centred in its cell, and several fan out from the middle.
        lone = np.bincount(cell)[cell, None] == 1
        steps = moves[action] * np.where(lone, 0.62 * chance, 0.16 + 0.36 * chance)
        tails = place[cell] - lone * steps / 2
    if len(steps):
        ax.quiver(
            *tails.T[::-1], *steps.T[::-1], angles="xy", scale_units="xy", scale=1, units="xy",
            width=side * (0.04 + 0.001 * max(rows, columns)), headwidth=4, headlength=4,
            headaxislength=3.6, color=INK,
        )  # fmt: skip
