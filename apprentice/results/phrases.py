"""Parts of sentences that the verdict and the notes share. Names appear unescaped."""

import numpy as np

from apprentice.arrays import Mask, Vector
from apprentice.results.comparison import Comparison
from apprentice.wording import MOST_NAMES, listed, plain, plain_bound


def rival(c: Comparison) -> str:
    """Whom the apprentice is compared with."""
    if (count := len(c.criterion.targets)) > 1:
        return "both experts" if count == 2 else f"all {count:,} experts"
    return "the target" if c.run.settings["expert"] == "target" else "the expert"


def scope(c: Comparison) -> str:
    """What a win must cover."""
    if len(c.criterion.rates):
        return "under every weighting that the rates allow"
    if c.criterion.counted.all():
        return "on every feature"
    return f"on {named(c, c.criterion.counted)}"


def named(c: Comparison, chosen: Mask) -> str:
    return listed([c.names[i] for i in np.flatnonzero(chosen)])


def policies(c: Comparison) -> str:
    """The policies that the certificate covers."""
    words = "deterministic policy" if c.run.settings.get("deterministic") else "policy"
    if c.criterion.floored.any() or "max_changes" in c.run.settings:
        return f"{words} within the limits"
    return words


def gains_by(c: Comparison, bounds: Vector) -> str:
    """The gains, each in its feature's own units. Of many, only the least."""
    gains = np.flatnonzero(bounds > 0)
    if len(gains) == 1:
        return f"by at least {plain_bound(bounds[gains[0]], 3)}"
    if len(gains) > MOST_NAMES:
        least = gains[(bounds / c.criterion.units)[gains].argmin()]
        amount = plain_bound(bounds[least], 3)
        return f"by at least {amount} on {c.names[least]}, where the lead is least"
    each = [f"{plain_bound(bounds[i], 3)} on {c.names[i]}" for i in gains]
    return f"by at least {listed(each)}"


def amounts(c: Comparison, sizes: Vector, chosen: Mask, link: str) -> str:
    """As in "0.2 of dose and 3 of fluid"."""
    each = [f"{plain(sizes[i], 3)} {link} {c.names[i]}" for i in np.flatnonzero(chosen)]
    return listed(each) if each else ""
