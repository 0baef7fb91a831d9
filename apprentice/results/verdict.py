"""What a result shows about the user's world, and what to do next. Names appear unescaped."""

from typing import NamedTuple

import numpy as np

from apprentice.arrays import Vector
from apprentice.results import next_steps
from apprentice.results.comparison import CONFIDENCE, Basis, Comparison
from apprentice.results.phrases import amounts, gains_by, named, policies, rival, scope
from apprentice.wording import (
    counted,
    listed,
    parameter,
    percent,
    plain,
    plain_bound,
    rounded_down,
    signed,
)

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
        return _untested()
    bounds = c.settled(c.at_least).min(axis=0)
    sure, likely = c.worst(c.at_least), c.worst(c.advantages)
    if sure > 0:
        found = _win(c, bounds, sure)
    elif sure == 0 and (bounds > 0).any() and not len(c.criterion.rates):
        found = _tie(c, bounds)
    elif likely > 0:
        found = _open(c, bounds)
    else:
        found = _no_win(c, bounds)
    return _qualified(c, _with_floors(c, bounds, found))


def _without_expert(c: Comparison) -> Verdict:
    worst = c.worst(c.advantages)
    where = " in this estimated model" if c.basis is Basis.UNTESTED else ""
    finding = (
        "There is no expert, so each feature is compared with 0. "
        f"The worst comes to {plain(worst)}{where}."
    )
    return Verdict("none", finding, "give demonstrations, or a target, to compare with")


def _untested() -> Verdict:
    finding = (
        "Nothing is claimed yet. The model is estimated, so the figures above are its predictions, "
        "and can be far from the truth."
    )
    return Verdict("open", finding, next_steps.validate())


def _win(c: Comparison, bounds: Vector, sure: float) -> Verdict:
    criterion, trade = c.criterion, ""
    by = gains_by(c, bounds * criterion.counted)
    if len(criterion.rates):
        # A margin of g is worth g units of any counted feature, or more.
        main = (criterion.weakest(min(c.at_least, key=criterion.worst)) * criterion.units).argmax()
        amount = plain_bound(sure * criterion.units[main], 3)
        by, trade = f"by the worth of at least {amount} of {c.names[main]}", _trade(c)
    finding = f"Better than {rival(c)} {scope(c)}, {by}{SURE[c.basis]}.{trade}"
    return Verdict("win", finding, next_steps.adopt(c))


def _trade(c: Comparison) -> str:
    advantage = c.settled(c.advantages).min(axis=0)
    if not (advantage < 0).any():
        return " It gives up nothing."
    lost, gained = (
        amounts(c, abs(advantage), side, "of") for side in (advantage < 0, advantage > 0)
    )
    return f" It gives up {lost}" + (f", to gain {gained}." if gained else ".")


def _tie(c: Comparison, bounds: Vector) -> Verdict:
    level = named(c, c.criterion.counted & (bounds == 0))
    finding = (
        f"As good as {rival(c)} on {level}, and {_shown(c)} better on {named(c, bounds > 0)}, "
        f"{gains_by(c, bounds)}{SURE[c.basis]}."
    )
    if not c.measured and c.certificate[1] <= 0:
        finding += f" No {policies(c)} can do better {scope(c)} at once."
    return Verdict("tie", finding, next_steps.adopt(c))


def _open(c: Comparison, bounds: Vector) -> Verdict:
    whom = rival(c) if len(c.experts) == 1 else "the best of the experts"
    finding = f"Not distinguishable from {whom} yet {_unproven(c, bounds)}."
    return Verdict("open", finding + _gains(c, bounds), next_steps.more_evidence(c))


def _no_win(c: Comparison, bounds: Vector) -> Verdict:
    advantage, whom, counted = c.settled(c.advantages).min(axis=0), rival(c), c.criterion.counted
    lost = c.worst(c.advantages + c.errors) < 0
    if c.measured or (c.evidence.limit and c.evidence.limit.material):
        finding = f"No win over {whom} shows: they cannot be told apart {_unproven(c, bounds)}."
        if lost:
            worse = counted & (advantage < 0) & ((c.advantages + c.errors).min(axis=0) < 0)
            losses = amounts(c, -advantage, worse, "on")
            finding = f"No win over {whom}: the policy is worse, by {losses}."
        step = next_steps.after_measuring(c)
    elif c.certificate[1] <= 0:
        estimate = ", as estimated," if c.logged else ""
        finding = f"No {policies(c)} can do better than {whom}{estimate} {scope(c)} at once."
        level = counted & (advantage == 0)
        if level.any() and (advantage[counted] >= 0).all() and (advantage > 0).any():
            finding = (
                f"Level with {whom} on {named(c, level)}, and ahead on {named(c, advantage > 0)}, "
                f"by the estimate. {finding}"
            )
        step = next_steps.out_of_reach(c)
    else:
        finding = f"This policy is not better than {whom} {scope(c)}, but another may be."
        step = f"learn with {parameter('method', 'exact')}"
        if c.run.method == "exact":
            step = f"let the search run longer, or tighten {parameter('tol')}"
    return Verdict("loss" if lost else "open", finding + _gains(c, bounds), step)


def _with_floors(c: Comparison, bounds: Vector, found: Verdict) -> Verdict:
    """The model meets each floor against the estimate. The real world may not."""
    floors, (slack, _) = c.criterion.floors, c.ties
    broken = (c.advantages + c.errors).min(axis=0) < floors - slack
    doubtful = ~broken & (bounds < floors - slack)
    kind, finding, step = found
    if (held := c.criterion.floored & ~broken & ~doubtful).any():
        finding += f" It keeps to the floor on {named(c, held)}."
    if doubtful.any():
        lows = [
            f"{signed(rounded_down(bounds[i], 3), 3)} on {c.names[i]}"
            for i in np.flatnonzero(doubtful)
        ]
        subject = f"floors on {named(c, doubtful)} are"
        if len(lows) == 1:
            subject = f"floor on {named(c, doubtful)} is"
        finding += (
            f" The {subject} not assured: the true advantage may be as low as {listed(lows)}."
        )
        if kind == "win":
            step = f"if a floor must hold for certain, raise it and learn again; or else {step}"
    if broken.any():
        finding = f"The policy breaks the floor on {named(c, broken)}. Apart from that: {finding}"
        kind, step = "loss", "raise that floor, and learn again"
    return Verdict(kind, finding, step)


def _unproven(c: Comparison, bounds: Vector) -> str:
    return (
        scope(c)
        if len(c.criterion.rates)
        else f"on {named(c, c.criterion.counted & (bounds <= 0))}"
    )


def _qualified(c: Comparison, found: Verdict) -> Verdict:
    """With what it rests on, where that is more than the model and independent episodes."""
    finding, step, limit = found.finding, found.next_step, c.evidence.limit
    if c.measured and c.basis is Basis.ROLLOUTS:
        finding += f" That is measured on {counted(c.measured.episodes, 'real episode')}."
    elif c.measured:
        each = " or more of each expert" if len(c.experts) > 1 else ""
        finding += f" That is measured on {counted(c.measured.episodes, 'held-out episode')}{each}."
    elif limit and limit.material:
        finding += (
            f" That is within the env's time limit of {counted(limit.steps, 'step')}. The model "
            f"has no such limit, and puts {percent(limit.share)} of the policy's weight past it."
        )
        if not all(c.evidence.logs):
            finding += " A target may count those later steps, so it must be beaten both ways."
        step = next_steps.plan_for(limit)
    if c.basis is Basis.APPROXIMATE:
        finding += (
            " The records are too short to prove anything, so this assumes that the expert goes "
            "on as recorded, and chooses by the state alone."
        )
    return Verdict(found.kind, finding, step)


def _shown(c: Comparison) -> str:
    return "proven" if c.basis in (Basis.PROVEN, Basis.TARGET) else "shown to be"


def _gains(c: Comparison, bounds: Vector) -> str:
    if not (bounds > 0).any():
        return ""
    gains = f"{named(c, bounds > 0)}, {gains_by(c, bounds)}"
    return f" It is {_shown(c)} better on {gains}{SURE[c.basis]}."
