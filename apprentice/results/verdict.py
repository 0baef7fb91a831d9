"""A result in words and rows, with no layout. Feature names appear as given, unescaped."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from apprentice.arrays import Mask
from apprentice.estimation.estimate import Estimate
from apprentice.results.comparison import CONFIDENCE

if TYPE_CHECKING:
    from apprentice.results.result import Result

MOST_NAMES = 5
ENOUGH = 20
"""The episodes from which their spread is trusted."""
LOPSIDED = 50
"""The ratio of two features' scales at which the smaller alone decides the margin."""
FOR_THIS_MODEL = "The model is estimated, so the margin and the guarantee hold for this model only."


class Row(NamedTuple):
    """One feature, in its own scale. Rounding is shown as 0."""

    feature: str
    expert: float
    apprentice: float
    advantage: float
    error: float
    """Half an approximate 95% interval: 0 with no demonstrations, and ∞ with one episode."""
    at_least: float
    """Proven over the true expert, with 95% confidence for all the rows at once."""
    unit: float
    limits: bool
    """Whether this feature limits the margin."""


class Words(NamedTuple):
    verdict: str
    notes: tuple[str, ...]


def rows(result: "Result") -> list[Row]:
    c = result.comparison
    compared = np.array([c.advantage, c.error, c.proven])
    compared[abs(compared) <= c.rounding] = 0
    values = np.array([c.expert, c.apprentice])
    values[abs(values) <= 1e-9 * c.step_size] = 0
    table = np.vstack([values, compared, c.units]).T.tolist()
    return [
        Row._make([name, *numbers, bool(limits)])
        for name, numbers, limits in zip(result.feature_names, table, c.limiting, strict=True)
    ]


def bounds(result: "Result") -> tuple[float, float, float]:
    """The guarantee at 95%, the margin and its upper bound, with rounding shown as 0."""
    c, table = result.comparison, rows(result)
    guarantee = min(row.at_least / row.unit for row in table)
    margin = min(row.advantage / row.unit for row in table)
    tie = margin <= 0 and abs(result.upper_bound) <= (c.rounding / c.units)[c.limiting].max()
    return guarantee, margin, max(0.0 if tie else result.upper_bound, margin)


def words(result: "Result") -> Words:
    """The verdict, and notes on what lies behind it."""
    notes = *_on_margin(result), *_on_episodes(result), *_on_model(result), *_on_features(result)
    return Words(_verdict(result), (*result.notes, *notes))


def _verdict(result: "Result") -> str:
    guarantee, margin, upper = bounds(result)
    expert = "the target" if result.estimate is None else "the expert"
    where = "" if result.evidence.untried_pairs is None else " in this estimated model"
    if result.settings["expert"] == "none":
        return (
            "There is no expert, so each feature is compared with 0. "
            f"The worst comes to {margin:.4g}{where}."
        )
    if guarantee > 0:
        sure = "" if result.estimate is None else f", with {CONFIDENCE:.0%} confidence"
        return f"Better than {expert} on every feature{where}, by at least {guarantee:.3g}{sure}."
    if margin > 0 and result.estimate is not None:
        forecast = _forecast(result, result.estimate)
        return f"Not distinguishable from the expert yet{where}. {forecast}"
    expert += "" if result.estimate is None else "'s estimate"
    if upper <= 0:
        return f"No policy can do better than {expert} on every feature at once{where}."
    return f"This policy is not better than {expert} on every feature{where}, but another may be."


def _forecast(result: "Result", estimate: Estimate) -> str:
    c = result.comparison
    if not np.isfinite(result.evidence.ceilings).all():
        return "Nothing bounds the expert's sums: give the model a horizon or a discount below 1."
    if (hidden := c.provable(estimate) <= c.rounding).any():
        return (
            f"The expert could make up the difference on {_names(result, hidden)} after the "
            "recordings stop, so more episodes like these would not settle it. Record longer ones."
        )
    if math.isinf(needed := c.episodes_needed(estimate)):
        return "The margin is too small for any practical number of episodes to settle it."
    more = max(needed - len(estimate.scores), 1)
    about = math.ceil(round(more, 1 - int(math.log10(more))))
    return f"If the estimate holds, about {_count(about, 'more episode')} would settle it."


def _on_margin(result: "Result") -> Iterator[str]:
    c, (_, margin, upper) = result.comparison, bounds(result)
    yield f"The margin is limited by {_names(result, c.limiting)}."
    if result.estimate is not None and 0 < (won := c.proven > c.rounding).sum() < len(won):
        yield f"With {CONFIDENCE:.0%} confidence, the policy is better on {_names(result, won)}."
    if margin == 0 and (gains := c.advantage > c.rounding).any():
        yield f"A margin of 0 is a tie there; the policy still gains on {_names(result, gains)}."
    if margin < 0 and upper < 0 and result.settings["expert"] != "none":
        cause = "no policy reaches the target. Lower it, or check its scale"
        if result.estimate is not None:
            fault = "luck, or the cuts," if result.estimate.cut else "luck"
            cause = f"no policy reaches the estimate, which {fault} may have raised. Record more"
            if not result.evidence.untried_pairs and _beyond_luck(result, result.estimate):
                cause = (
                    "no policy reaches the estimate, by more than luck explains. Check that the "
                    "recording is from this env, with the same settings"
                )
        if result.evidence.untried_pairs:
            cause += ". The model may also lack the steps that get there"
        yield f"The margin is negative because {cause}."
    if margin <= 0 and upper - margin > max(c.tol, 2 * (c.rounding / c.units)[c.limiting].max()):
        remedy = "" if result.method == "exact" else ' Use method="exact" to close the gap.'
        yield (
            f"The {result.method} method fell short of its bound: it reached {margin:.4g}, and the "
            f"best margin may be as high as {upper:.4g}.{remedy}"
        )


def _beyond_luck(result: "Result", estimate: Estimate) -> bool:
    """The true expert is a policy, so only the estimate's error can put it out of reach."""
    doubt = (3 * result.comparison.error + abs(estimate.tail)) / result.units
    return len(estimate.scores) >= ENOUGH and -result.upper_bound > float(doubt.max())


def _on_episodes(result: "Result") -> Iterator[str]:
    if (estimate := result.estimate) is None:
        return
    cut = f"{estimate.cut:,} of {_count(len(estimate.scores), 'episode')} stopped before the end"
    if estimate.cut and estimate.estimator == "mean":
        yield (
            f"Warning: {cut}, and the plain mean leaves out the rest, so the advantages are "
            'biased. The guarantee allows for that; estimator="model" completes the tails.'
        )
    elif estimate.cut:
        tail = abs(estimate.tail)
        whole = tail + abs(estimate.mean - estimate.tail) + result.comparison.rounding
        shares = tail / np.where(whole > 0, whole, 1)
        name = result.feature_names[shares.argmax()]
        yield (
            f"{cut}. Their tails, completed from the model, make up {_percent(shares.max())} of "
            f"the estimate of {name}{', and no more of any other' * (len(tail) > 1)}. "
            "The guarantee takes their worst case, but ± leaves their error out."
        )
    if estimate.assumed:
        yield (
            f"The estimate presumes an ending in {_count(estimate.assumed, 'episode')} with no "
            "`terminated` flag. The guarantee treats those as possibly cut."
        )


def _on_model(result: "Result") -> Iterator[str]:
    if (pairs := result.evidence.untried_pairs) is not None:
        yield (
            f"{FOR_THIS_MODEL} Of its state-action pairs, {_percent(pairs)} are untried, and "
            f"{_percent(result.untried_share)} of the policy's occupancy rests on those."
        )


def _on_features(result: "Result") -> Iterator[str]:
    c, evidence = result.comparison, result.evidence
    constant = evidence.low == evidence.high
    if (fixed := constant & ((c.step_size == 0) | (not evidence.ends))).any():
        yield f"Constant, so the same for every policy: {_names(result, fixed)}."
    if (timers := constant & ~fixed).any():
        yield f"Constant on each step, so a measure of length alone: {_names(result, timers)}."
    copies = (evidence.twins != np.arange(len(constant))) & ~fixed
    originals = np.unique(evidence.twins[copies])
    for original in originals[:MOST_NAMES]:
        yield f"Duplicates, up to scale: {_names(result, evidence.twins == original)}."
    if len(originals) > MOST_NAMES:
        yield f"There are duplicates of {_count(len(originals) - MOST_NAMES, 'more feature')}."
    if evidence.fixed_sum and not fixed.all():
        yield "The features sum to a constant, so a gain on one is a loss on another."
    size = np.where(fixed | (c.spread == 0), np.nan, c.spread / c.units)
    if not np.isnan(size).all() and (ratio := np.nanmax(size) / np.nanmin(size)) >= LOPSIDED:
        small, large = (result.feature_names[pick(size)] for pick in (np.nanargmin, np.nanargmax))
        yield (
            f"The scale of {large} is {ratio:.3g} times that of {small}, so the smaller alone can "
            "decide the margin. Give the features units, to compare them fairly."
        )


def _names(result: "Result", chosen: Mask) -> str:
    names = [result.feature_names[i] for i in np.flatnonzero(chosen)]
    if len(names) > MOST_NAMES:
        names[MOST_NAMES - 1 :] = [f"{len(names) - MOST_NAMES + 1:,} others"]
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else names[0]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.{int(0 < share < 0.1)}%}"
