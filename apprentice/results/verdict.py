"""What a result shows about the user's world, and what to do next. Names appear unescaped."""

import math
from typing import NamedTuple

import numpy as np

from apprentice.arrays import Mask, Vector
from apprentice.results.comparison import CONFIDENCE, Basis, Comparison
from apprentice.results.rows import plain, rounded_down
from apprentice.wording import MOST_NAMES, counted, listed, parameter, percent

VALIDATE = "play it in the real env, with ap.validate or `apprentice run`"
SURE = {
    Basis.TARGET: "",
    Basis.PROVEN: f", with {CONFIDENCE:.0%} confidence",
    Basis.APPROXIMATE: f", with about {CONFIDENCE:.0%} confidence",
    Basis.HELD_OUT: f", with about {CONFIDENCE:.0%} confidence",
    Basis.ROLLOUTS: f", with about {CONFIDENCE:.0%} confidence",
}


class Verdict(NamedTuple):
    kind: str
    """"win", "tie" (as good everywhere, and better somewhere), "open", "loss" or "none"."""
    finding: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.finding} Next: {self.next_step}."


def verdict(c: Comparison) -> Verdict:
    """It is decided on the numbers, and only then rounded."""
    if c.run.settings["expert"] == "none":
        return _without_expert(c)
    if c.basis is Basis.UNTESTED:
        return _untested(c)
    bounds = c.settled(c.at_least).min(axis=0)
    if c.worst(c.at_least) > 0:
        found = _win(c, bounds)
    elif c.worst(c.at_least) == 0 and (bounds > 0).any():
        found = _tie(c, bounds)
    elif c.worst(c.advantages) > 0:
        found = _open(c, bounds)
    else:
        found = _no_win(c, bounds)
    return _qualified(c, found)


def rival(c: Comparison) -> str:
    """Whom the apprentice is compared with."""
    if len(c.criterion.targets) > 1:
        return f"each of the {len(c.criterion.targets):,} experts"
    return "the target" if c.run.settings["expert"] == "target" else "the expert"


def named(c: Comparison, chosen: Mask) -> str:
    return listed([c.names[i] for i in np.flatnonzero(chosen)])


def _without_expert(c: Comparison) -> Verdict:
    worst = c.worst(c.advantages)
    where = " in this estimated model" if c.basis is Basis.UNTESTED else ""
    finding = (
        "There is no expert, so each feature is compared with 0. "
        f"The worst comes to {plain(worst)}{where}."
    )
    return Verdict("none", finding, "give demonstrations, or a target, to compare with")


def _untested(c: Comparison) -> Verdict:
    finding = (
        "Nothing is claimed yet. The model is estimated, so the figures above are its predictions, "
        "and can be far from the truth."
    )
    return Verdict("open", finding, VALIDATE)


def _win(c: Comparison, bounds: Vector) -> Verdict:
    finding = f"Better than {rival(c)} on every feature, {_by(c, bounds)}{SURE[c.basis]}."
    return Verdict("win", finding, _adopt(c))


def _tie(c: Comparison, bounds: Vector) -> Verdict:
    finding = (
        f"As good as {rival(c)} on {named(c, bounds == 0)}, and {_shown(c)} better on "
        f"{named(c, bounds > 0)}, {_by(c, bounds)}{SURE[c.basis]}."
    )
    if not c.measured and c.certificate[1] <= 0:
        finding += " No policy can do better on every feature at once."
    return Verdict("tie", finding, _adopt(c))


def _open(c: Comparison, bounds: Vector) -> Verdict:
    finding = f"Not distinguishable from {rival(c)} yet on {named(c, bounds <= 0)}."
    return Verdict("open", finding + _gains(c, bounds), _more_evidence(c))


def _no_win(c: Comparison, bounds: Vector) -> Verdict:
    advantage = c.settled(c.advantages).min(axis=0)
    worse = (c.advantages + c.errors).min(axis=0) < 0
    worse &= advantage < 0
    whom = rival(c)
    if c.measured or (c.evidence.limit and c.evidence.limit.material):
        finding = f"No win over {whom}"
        if worse.any():
            finding += f": the policy is worse on {_amounts(c, -advantage, worse)}."
        else:
            finding += f" shows: the two cannot be told apart on {named(c, bounds <= 0)}."
        step = _after_measuring(c)
    elif c.certificate[1] <= 0:
        estimate = " as estimated," if c.logged else ""
        finding = f"No policy can do better than {whom}{estimate} on every feature at once."
        if (advantage >= 0).all() and (advantage > 0).any():
            finding = (
                f"Level with {whom} on {named(c, advantage == 0)}, and ahead on "
                f"{named(c, advantage > 0)}, by the estimate. {finding}"
            )
        step = _out_of_reach(c, advantage)
    else:
        finding = f"This policy is not better than {whom} on every feature, but another may be."
        step = f"learn with {parameter('method', 'exact')}"
        if c.run.method == "exact":
            step = f"let the search run longer, or tighten {parameter('tol')}"
    return Verdict("loss" if worse.any() else "open", finding + _gains(c, bounds), step)


def _qualified(c: Comparison, found: Verdict) -> Verdict:
    """With what it rests on, where that is more than the model and independent episodes."""
    finding, step, limit = found.finding, found.next_step, c.evidence.limit
    if c.measured and c.basis is Basis.ROLLOUTS:
        finding += f" That is measured on {counted(c.measured.episodes, 'real episode')}."
    elif c.measured:
        finding += f" That is measured on {counted(c.measured.episodes, 'held-out episode')}."
    elif limit and limit.material:
        finding += (
            f" That is within the env's time limit of {counted(limit.steps, 'step')}. The model "
            f"has no such limit, and puts {percent(limit.share)} of the policy's weight past it."
        )
        step = f"learn again with {parameter('horizon', limit.steps)}, to plan for the limit"
    if c.basis is Basis.APPROXIMATE:
        finding += (
            " The records are too short to prove anything, so this assumes that the expert goes "
            "on as recorded, and chooses by the state alone."
        )
    return Verdict(found.kind, finding, step)


def _shown(c: Comparison) -> str:
    return "proven" if c.basis in (Basis.PROVEN, Basis.TARGET) else "shown to be"


def _by(c: Comparison, bounds: Vector) -> str:
    """The gains, each in its feature's own units. Of many, only the least."""
    gains = np.flatnonzero(bounds > 0)
    if len(gains) == 1:
        return f"by at least {plain(rounded_down(bounds[gains[0]], 3), 3)}"
    if len(gains) > MOST_NAMES:
        least = gains[(bounds / c.criterion.units)[gains].argmin()]
        amount = plain(rounded_down(bounds[least], 3), 3)
        return f"by at least {amount} on {c.names[least]}, where the lead is least"
    each = [f"{plain(rounded_down(bounds[i], 3), 3)} on {c.names[i]}" for i in gains]
    return f"by at least {listed(each)}"


def _amounts(c: Comparison, amounts: Vector, chosen: Mask) -> str:
    return listed([f"{c.names[i]} by {plain(amounts[i], 3)}" for i in np.flatnonzero(chosen)])


def _gains(c: Comparison, bounds: Vector) -> str:
    if not (bounds > 0).any():
        return ""
    return f" It is {_shown(c)} better on {named(c, bounds > 0)}, {_by(c, bounds)}{SURE[c.basis]}."


def _adopt(c: Comparison) -> str:
    if c.basis is Basis.ROLLOUTS:
        return "put the policy to use"
    if c.basis is Basis.HELD_OUT:
        return "try the policy on a small scale, since a log cannot show everything"
    return f"use the policy, or first {VALIDATE}"


def _more_evidence(c: Comparison) -> str:
    if c.measured:
        return _after_measuring(c)
    if c.basis is Basis.APPROXIMATE:
        return "record more episodes, or longer ones"
    if np.isinf(c.provable).any():
        return f"give a {parameter('horizon')}, since nothing else bounds the expert's sums"
    if c.worst(c.provable) <= 0:
        return (
            "record longer episodes. The expert could make up the difference after these stop, "
            "so more episodes like these would not settle it"
        )
    if math.isinf(more := c.episodes_needed()):
        return "treat it as a tie, since no practical number of episodes would settle it"
    each = " from each expert" if len(c.logged) > 1 else ""
    return f"record more. If the estimate holds, about {_about(more)}{each} would settle it"


def _after_measuring(c: Comparison) -> str:
    if c.worst(c.advantages) > 0:
        if c.basis is Basis.ROLLOUTS:
            return "validate on more episodes, and record more of the expert's"
        return "log more episodes, and learn again"
    if c.basis is Basis.HELD_OUT:
        return "keep to the expert's practice, and learn again from a longer log"
    return "keep to the expert's practice, and see the notes for what to mend"


def _out_of_reach(c: Comparison, advantage: Vector) -> str:
    if (advantage < 0).any():
        return "record more episodes" if c.logged else "lower the target, or check its scale"
    return f"say what may be given up, with {parameter('floors')} or {parameter('rates')}"


def _about(episodes: float) -> str:
    """Rounded up to two digits."""
    step = 10 ** max(int(math.log10(max(episodes, 1))) - 1, 0)
    return counted(max(math.ceil(episodes / step) * step, 1), "more episode")
