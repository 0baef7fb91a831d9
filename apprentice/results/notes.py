"""What lies behind a verdict, most important first. Names appear unescaped."""

from collections.abc import Iterator

import numpy as np

from apprentice.results.comparison import Basis, Comparison
from apprentice.results.phrases import gains_by, named, scope
from apprentice.wording import (
    MOST_NAMES,
    counted,
    parameter,
    percent,
    plain,
    plain_bound,
)

ENOUGH = 20
"""The episodes from which their spread is trusted."""
LOPSIDED = 50
"""The ratio of two features' scales at which the smaller alone decides the margin."""


def notes(c: Comparison) -> tuple[str, ...]:
    measured = c.measured.notes if c.measured else ()
    return (
        *_on_each_expert(c),
        *measured,
        *c.run.notes,
        *_on_prices(c),
        *_on_logs(c),
        *_on_margin(c),
        *_on_model(c),
        *_on_features(c),
    )


def expert_names(c: Comparison) -> list[str]:
    return list(c.run.settings.get("experts") or ["expert"])


def _on_each_expert(c: Comparison) -> Iterator[str]:
    """These hold together with the verdict, since they rest on the same bounds."""
    if len(c.experts) == 1 or c.basis is Basis.UNTESTED:
        return
    for name, bounds, advantage in zip(expert_names(c), c.at_least, c.advantages, strict=True):
        bounds, behind = c.settled(bounds) * c.criterion.counted, c.settled(advantage) < 0
        if (sure := c.worst(bounds)) > 0:
            found = f"better {scope(c)}, {gains_by(c, bounds)}"
            if len(c.criterion.rates):
                found = f"better, with a margin of at least {plain_bound(sure, 3)}"
        elif c.worst(advantage) < 0:
            found = f"behind on {named(c, behind & c.criterion.counted)}"
        else:
            found = f"no win shown on {named(c, c.criterion.counted & (bounds <= 0))}"
        yield f"Against {name}: {found}."


def _on_prices(c: Comparison) -> Iterator[str]:
    if (prices := c.run.prices) is None:
        return
    counted, units = c.criterion.counted, c.criterion.units
    cost, unit = "of the margin", 1.0
    if counted.sum() == 1:
        cost, unit = f"of {named(c, counted)}", float(units[counted][0])
    for i in np.flatnonzero(prices)[:MOST_NAMES]:
        price = f"each further unit of it would cost {plain(prices[i] * unit, 3)} {cost}"
        if np.isinf(prices[i]):
            price = "it can go no higher"
        yield f"The floor on {c.names[i]} binds: {price}."


def _on_margin(c: Comparison) -> Iterator[str]:
    margin, upper = c.certificate
    if upper < 0 and c.basis is Basis.PROVEN and _unrestricted(c):
        if _beyond_luck(c):
            yield (
                "No policy reaches the estimate of the expert, by more than luck explains. Check "
                "that the recording is from this env, with the same settings."
            )
        else:
            fault = "luck, or the cuts," if any(e.estimate.cut for e in c.logged) else "luck"
            yield f"The margin is negative because {fault} has raised the estimate out of reach."
    if margin <= 0 < upper and upper - margin > (c.run.settings["tol"] or 0):
        yield (
            f"The {c.run.method} method fell short of its bound: it reached {plain(margin)}, and "
            f"the best margin may be as high as {plain(upper)}."
        )
    if 0 < c.limiting.sum() < c.criterion.counted.sum():
        yield f"The margin is limited by {named(c, c.limiting)}."


def _unrestricted(c: Comparison) -> bool:
    """Whether the expert's own policy is among those that the method could choose."""
    limited = c.run.settings.keys() & {"deterministic", "max_changes"}
    return len(c.experts) == 1 and not c.criterion.floored.any() and not limited


def _beyond_luck(c: Comparison) -> bool:
    """One true expert is a policy, so only the estimate's error can put it out of reach."""
    if (expert := c.logged[0]).episodes < ENOUGH:
        return False
    doubt = 3 * np.nan_to_num(expert.error, posinf=0) + abs(expert.estimate.tail)
    return bool(-c.run.upper_bound > (doubt / c.criterion.units).max())


def _on_logs(c: Comparison) -> Iterator[str]:
    if c.measured:
        return
    for name, log in zip(expert_names(c), c.evidence.logs, strict=True):
        for note in log.expert.notes(c.names) if log else ():
            yield note if len(c.experts) == 1 else f"{name}: {note}"


def _on_model(c: Comparison) -> Iterator[str]:
    model = c.evidence.model
    if model.untried_pairs and (model.untried_share > 0 or c.basis is Basis.UNTESTED):
        yield (
            f"Of the estimated model's state-action pairs, {percent(model.untried_pairs)} are "
            f"untried, and {percent(model.untried_share)} of the policy's occupancy rests on those."
        )


def _on_features(c: Comparison) -> Iterator[str]:
    facts, fixed = c.evidence.features, c.constant
    if fixed.any():
        yield f"Constant, so the same for every policy: {named(c, fixed)}."
    copies = (facts.twins != np.arange(len(fixed))) & ~fixed
    if len(originals := np.unique(facts.twins[copies])) > MOST_NAMES:
        yield f"There are duplicates, up to scale, of {counted(len(originals), 'feature')}."
    elif len(originals):
        groups = [named(c, facts.twins == original) for original in originals]
        yield f"Duplicates, up to scale: {'; '.join(groups)}."
    if c.evidence.model.fixed_sum and not fixed.all():
        yield "The features sum to a constant, so a gain on one is a loss on another."
    size = np.where(
        fixed | (c.spread == 0) | ~c.criterion.counted | c.criterion.rated,
        np.nan,
        c.spread / c.criterion.units,
    )
    if not np.isnan(size).all() and (ratio := np.nanmax(size) / np.nanmin(size)) >= LOPSIDED:
        small, large = (c.names[pick(size)] for pick in (np.nanargmin, np.nanargmax))
        yield (
            f"The scale of {large} is {plain(ratio, 3)} times that of {small}, so the smaller "
            f"alone can decide the margin. To compare them fairly, give {parameter('units')}."
        )
