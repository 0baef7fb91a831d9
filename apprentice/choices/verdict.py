"""The sentences that say what held-out situations show of a rule."""

import numpy as np

from apprentice.arrays import Mask, Vector
from apprentice.choices.objectives import Objectives
from apprentice.wording import escaped, listed

RISK = 0.05
CONFIDENCE = "with about 95% confidence"


def verdict(objectives: Objectives, advantage: Vector, least: Vector, noun: str) -> str:
    """`least` holds lower bounds on the advantages: 0 for a tie, and −∞ for no evidence."""
    names = [escaped(name) for name in objectives.names]

    def named(which: Mask) -> str:
        return listed([names[i] for i in np.flatnonzero(which)])

    if np.isneginf(least).all():
        return f"No claim: these {noun}s cannot show how it will do on new ones."
    won, tied = least > 0, least == 0
    open_ = ~won & ~tied
    amounts = [f"{rounded_down(least[i])} on {names[i]}" for i in np.flatnonzero(won)]
    if won.all():
        return (
            f"Better than the mentor on every objective, {CONFIDENCE}: by at least "
            f"{listed(amounts)}. Use it on {noun}s like these."
        )
    sentences = []
    if open_.any():
        sentences.append(f"Not shown to beat the mentor on {named(open_)}.")
    if won.any():
        sentences.append(f"It gains at least {listed(amounts)}, {CONFIDENCE}.")
    if tied.any():
        sentences.append(f"It was level with the mentor on {named(tied)} in every {noun}.")
    if (advantage[open_] <= 0).any():
        sentences.append("Keep the mentor, unless the gains are worth the losses.")
    elif open_.any():
        sentences.append(f"More {noun}s may settle it.")
    elif won.any():
        sentences.append(f"Use it on {noun}s like these.")
    else:
        sentences.append("Keep the mentor.")
    return " ".join(sentences)


def rounded_down(bound: float) -> str:
    """To three figures, so that the printed bound still holds."""
    step = 10.0 ** (np.floor(np.log10(abs(bound) or 1)) - 2)
    return f"{np.floor(bound / step) * step:.6g}"
