"""A result's figures, feature by feature, and how each kind of figure is spelt."""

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


def plain(number: float, digits: int = 4) -> str:
    """As `g` spells it, but with everyday sizes written out: 12,300 and not 1.23e+04."""
    short = f"{number:.{digits}g}"
    return f"{float(short):,.0f}" if "e+" in short and abs(number) < 1e9 else short


def signed(number: float, digits: int = 4) -> str:
    return f"+{plain(number, digits)}" if number > 0 else plain(number + 0.0, digits)
