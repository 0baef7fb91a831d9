"""Names for the array types that pass between modules."""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]
Seed = int | np.random.Generator | None
