"""Names for the array types that pass between modules, and ragged ranges, which NumPy lacks."""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]
Seed = int | np.random.Generator | None


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The ranges [start, start + length), end to end."""
    ends = lengths.cumsum()
    found: Indices = np.repeat(starts - (ends - lengths), lengths) + np.arange(lengths.sum())
    return found
