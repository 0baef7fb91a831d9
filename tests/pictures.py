"""What a saved picture shows, read from its pixels."""

import numpy as np
from matplotlib.image import imread


def panels_with_data(path, figure):
    """How many of the figure's axes have coloured marks in the file, outside their legend.

    Frames, ticks and labels are black or grey, so empty axes do not count.
    """
    coloured = np.ptp(imread(path)[::-1, :, :3], axis=-1) > 0.2
    height, width = coloured.shape

    def pixels(artist):
        box = artist.get_window_extent().transformed(figure.transFigure.inverted())
        left, bottom, right, top = (box.extents.clip(0) * ([width, height] * 2)).astype(int)
        return slice(bottom, top), slice(left, right)

    for ax in figure.axes:
        if legend := ax.get_legend():
            coloured[pixels(legend)] = False
    return sum(coloured[pixels(ax)].sum() > 30 for ax in figure.axes)
