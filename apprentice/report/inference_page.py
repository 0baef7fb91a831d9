"""The page of an inferred reward."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from apprentice.inference.inference import Inference
from apprentice.inference.notes import fit_sentence, is_doubtful
from apprentice.inference.text import rate_columns, weight_columns
from apprentice.report import canvas, commands, parts
from apprentice.report.fitted import fitted
from apprentice.report.markup import Html, paragraph
from apprentice.report.parts import Card, Headline, Section
from apprentice.report.table import BARS, bars, table
from apprentice.wording import counted, listed, plain


def page(found: Inference, arguments: Sequence[str] = ()) -> str:
    """`arguments` are those of the command that inferred it, if one did."""
    alt = "How often each action was taken, against how often the fitted expert would take it."
    caption = "A point is a group of similar states. A good fit keeps to the diagonal."
    fit = parts.figure(partial(fitted, found), canvas.HEIGHT, alt, caption)
    prior = None if found.prior is None else list(map(plain, found.prior))
    facts = [("episodes", found.episodes), ("actions recorded", found.steps), ("prior", prior)]
    command = parts.code(commands.line(arguments)) if arguments else Html()
    rates = [table(rate_columns(found), "Rates")] if found.prices else []
    sections = [
        Section("Weights", "What the expert values", [_weights(found)]),
        Section("Rates", "What one feature is worth in another", rates),
        parts.notes_section(found.notes),
        Section("Fit", "How well that explains the log", [paragraph(fit_sentence(found)), fit]),
        Section("Record", "How it was found", [command, parts.record(facts)]),
    ]
    title = f"The reward behind {counted(found.episodes, 'recorded episode')}"
    return parts.document(title, _headline(found), sections)


def _headline(found: Inference) -> Headline:
    """An explanation beats nobody, so it never looks like a win."""
    low, high = found.interval.T
    groups = {
        "The expert tries to do well on {}.": low > 0,
        "On {}, the expert acts against the direction given.": high < 0,
        "The log does not settle the weight of {}.": ~(low > 0) & ~(high < 0),
    }
    finding = " ".join(
        sentence.format(listed([found.feature_names[i] for i in np.flatnonzero(which)]))
        for sentence, which in groups.items()
        if which.any()
    )
    cards = [Card("Log-likelihood", f"{found.log_likelihood:,.1f}", "of the recorded actions")]
    if held := found.held_out:
        cards += [
            Card("Held out", f"{held.reward:,.1f}", "on episodes it was not fitted to"),
            Card("Cloning", f"{held.cloning:,.1f}", "on the same; higher is better"),
        ]
    sureness = "the intervals are at 95%, if the expert is soft-optimal for these features."
    if is_doubtful(found):
        step = "read the notes before you rely on the weights"
        doubt = f"not very. {found.notes[0].removeprefix('Warning: ')}"
        return Headline("open", finding, step, doubt, cards, "A doubtful fit")
    step = "give the rates to `learn`" if found.rates else "predict with its policy, or record more"
    return Headline("none", finding, step, sureness, cards, "An inferred reward")


def _weights(found: Inference) -> Html:
    columns: dict[str, Sequence[str]] = dict(weight_columns(found))
    shown = slice(len(columns["feature"]))
    weights, (low, high) = found.weights[shown], found.interval[shown].T
    columns[BARS] = bars(weights, high - weights, low > 0)
    caption = "The reward is the sum of each feature times its weight."
    if more := len(found.weights) - len(weights):
        caption = f"… and {more:,} more. {caption}"
    return table(columns, "Weights", caption)
