"""Smooth shapes on an RGB array, with numpy alone."""

import numpy as np

from apprentice_envs.finite import Image

Colour = tuple[int, int, int]


def box(
    image: Image,
    centre: tuple[float, float],
    size: tuple[float, float],
    colour: Colour,
    radius: float = 0.0,
    opacity: float = 1.0,
) -> None:
    """Paint a box with rounded corners. `centre` and `size` are (x, y), in pixels."""
    (x, y), (width, height) = centre, size
    rows = slice(max(0, int(y - height / 2)), max(0, int(y + height / 2) + 1))
    columns = slice(max(0, int(x - width / 2)), max(0, int(x + width / 2) + 1))
    patch = image[rows, columns]
    dy = abs(rows.start + np.arange(patch.shape[0])[:, None] + 0.5 - y) - height / 2 + radius
    dx = abs(columns.start + np.arange(patch.shape[1]) + 0.5 - x) - width / 2 + radius
    # A pixel's signed distance from the outline says how much of it is covered.
    distance = np.hypot(dx.clip(0), dy.clip(0)) + np.maximum(dx, dy).clip(max=0) - radius
    cover = opacity * (0.5 - distance).clip(0, 1)[..., None]
    patch[:] = np.rint((1 - cover) * patch + cover * colour)


def disc(
    image: Image, centre: tuple[float, float], radius: float, colour: Colour, opacity: float = 1.0
) -> None:
    """Paint a disc: a square that is all corners."""
    box(image, centre, (2 * radius, 2 * radius), colour, radius, opacity)
