"""A result's figures, feature by feature."""

from typing import NamedTuple

import numpy as np

from apprentice.results.comparison import Comparison


class Row(NamedTuple):
    """One feature, in its own units, as the verdict sees it. A tie is exactly 0."""

    feature: str
    expert: float
    """With several experts, the best of them."""
    apprentice: float
    advantage: float
    error: float
    """Half an approximate 95% interval: 0 with no sampling, and ∞ if it is unknown."""
    at_least: float
    """With 95% confidence, for all the rows and experts at once."""
    predicted: float
    """The advantage in the model."""
    unit: float
    limits: bool
    """Whether this feature limits the margin."""


def rows(c: Comparison) -> list[Row]:
    best = c.experts.argmax(axis=0), np.arange(len(c.names))
    values = np.array([c.experts[best], c.apprentice])
    values[abs(values) <= 1e-12 * abs(values).max(axis=0)] = 0
    figures = [
        *values,
        c.settled(c.advantages)[best],
        c.errors[best],
        c.settled(c.at_least).min(axis=0),
        c.settled(c.run.apprentice - c.criterion.target),
        c.criterion.units,
    ]
    each = zip(c.names, np.transpose(figures).tolist(), c.limiting, strict=True)
    return [Row._make([name, *row, bool(limits)]) for name, row, limits in each]
