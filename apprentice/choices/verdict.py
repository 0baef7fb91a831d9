"""The sentences that say what held-out situations show of a rule."""

from typing import Literal, NamedTuple

import numpy as np

from apprentice.arrays import Mask, Vector
from apprentice.choices.objectives import Objectives
from apprentice.wording import escaped, listed

RISK = 0.05
CONFIDENCE = "with about 95% confidence"


class Verdict(NamedTuple):
    outcome: Literal["win", "tie", "open", "loss", "none"]
    text: str


def verdict(objectives: Objectives, advantage: Vector, least: Vector, noun: str) -> Verdict:
    """`least` holds lower bounds on the advantages: NaN for a tie, and −∞ for no evidence."""
    names = [escaped(name) for name in objectives.names]

    def named(which: Mask) -> str:
        return listed([names[i] for i in np.flatnonzero(which)])

    if np.isneginf(least).all():
        return Verdict("none", f"No claim: these {noun}s cannot show how it will do on new ones.")
    won, tied = least > 0, np.isnan(least)
    open_ = ~won & ~tied
    amounts = [f"{rounded_down(least[i])} on {names[i]}" for i in np.flatnonzero(won)]
    if won.all():
        return Verdict(
            "win",
            f"Better than the mentor on every objective, {CONFIDENCE}: by at least "
            f"{listed(amounts)}. Use it on {noun}s like these.",
        )
    sentences = []
    if open_.any():
        sentences.append(f"Not shown to beat the mentor on {named(open_)}.")
    if won.any():
        sentences.append(f"It gains at least {listed(amounts)}, {CONFIDENCE}.")
    if tied.any():
        sentences.append(f"It was level with the mentor on {named(tied)} in every {noun}.")
    if (advantage[open_] <= 0).any():
        return Verdict("loss", " ".join([*sentences, "Keep the mentor for now."]))
    if open_.any():
        return Verdict("open", " ".join([*sentences, f"More {noun}s may settle it."]))
    step = f"Use it on {noun}s like these." if won.any() else "Keep the mentor."
    return Verdict("tie", " ".join([*sentences, step]))


def rounded_down(bound: float) -> str:
    """To three figures, so that the printed bound still holds."""
    step = 10.0 ** (np.floor(np.log10(abs(bound) or 1)) - 2)
    return f"{np.floor(bound / step) * step:.6g}"
