"""Pictures of the gridworld: each region shaded by its reward, and the walker on top."""

import numpy as np
from numpy.typing import NDArray

from apprentice_envs.canvas import disc
from apprentice_envs.finite import Image

PIXELS = 512
WINDOW = 32  # cells along a side of the text view
PAPER, PALE, DEEP = np.array([(247, 245, 240), (190, 226, 214), (16, 122, 116)])
WALKER, WHITE = (232, 93, 47), (255, 255, 255)


def image(rewards: NDArray[np.float64], region_size: int, state: int) -> Image:
    """A 512 × 512 picture of a grid of any size. Deeper green pays more."""
    size = len(rewards)
    scale = PIXELS / size
    cell = np.arange(PIXELS) * size // PIXELS  # under each pixel
    share = (rewards[np.ix_(cell, cell)] / rewards.max())[..., None]
    colours = np.where(share > 0, PALE + share * (DEEP - PALE), PAPER)
    for spacing, shade in ((1, 0.96), (region_size, 0.84)):
        if spacing * scale >= 8:  # Closer lines would hide the colours.
            edge = np.diff(cell // spacing, prepend=0) > 0
            colours[edge[:, None] | edge] *= shade
    picture: Image = colours.astype(np.uint8)

    row, column = divmod(state, size)
    centre, radius = ((column + 0.5) * scale, (row + 0.5) * scale), max(0.28 * scale, 6)
    disc(picture, centre, 1.3 * radius, WHITE)
    disc(picture, centre, radius, WALKER)
    return picture


def text(rewards: NDArray[np.float64], state: int) -> str:
    """Up to 32 × 32 cells around the walker, `@`. Rewards run from 1 to 9, and `.` is none."""
    size = len(rewards)
    row, column = divmod(state, size)
    top, left = (max(0, min(at - WINDOW // 2, size - WINDOW)) for at in (row, column))
    share = rewards[top : top + WINDOW, left : left + WINDOW] / rewards.max()
    marks = np.array(list(".123456789"))[np.ceil(9 * share).astype(int)]
    marks[row - top, column - left] = "@"
    lines = [f"row {row}, column {column} of {size} x {size}", *map(" ".join, marks)]
    return "\n".join(lines) + "\n"
