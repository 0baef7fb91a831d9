"""A result laid out as plain text."""

import math
import textwrap
from collections.abc import Sequence

from apprentice.results.comparison import CONFIDENCE, Basis, Comparison
from apprentice.results.notes import expert_names, notes
from apprentice.results.rows import rows
from apprentice.results.verdict import verdict
from apprentice.wording import (
    escaped,
    plain,
    plain_bound,
    rounded_down,
    shortened,
    signed,
    text_table,
)

WIDTH = 88
MOST_ROWS = 100
LONGEST_NAME = 40


def text(c: Comparison) -> str:
    """The table, the margin, the verdict and the notes."""
    titled, more = columns(c)
    lines = [text_table(titled, left=[""]), *filter(None, [more]), "", figures(c), ""]
    lines += wrapped(str(verdict(c)), "")
    for note in filter(None, (*notes(c), key(c))):
        lines += wrapped(note, "- ")
    return "\n".join(lines)


def key(c: Comparison) -> str:
    """What the table's columns mean."""
    if c.basis in (Basis.TARGET, Basis.UNTESTED):
        return ""
    holds = "is proven" if c.basis is Basis.PROVEN else "is approximate too"
    words = f"± is an approximate {CONFIDENCE:.0%} interval. "
    words += f'"at least" {holds}, for all features at once.'
    return f'{words} "predicted" is the advantage in the model.' if c.measured else words


def figures(c: Comparison) -> str:
    margin, upper = c.certificate
    certificate = f"margin {plain(margin)}, upper bound {plain(upper)}"
    bound = f"{plain_bound(c.worst(c.at_least))} at {CONFIDENCE:.0%} confidence"
    if c.measured:
        measured = f"measured margin {plain(c.worst(c.advantages))}, guarantee {bound}"
        return f"{measured}\nin the model: {certificate}"
    if c.basis is Basis.UNTESTED:
        return f"in the model: {certificate}"
    if c.evidence.limit and c.evidence.limit.material:
        certificate = (
            f"with no time limit: {certificate}\nwithin it: margin {plain(c.worst(c.advantages))}"
        )
    if c.basis is Basis.TARGET:
        return certificate
    kind = "guarantee" if c.basis is Basis.PROVEN else "approximate guarantee"
    return f"{certificate}, {kind} {bound}"


def columns(c: Comparison, order: Sequence[int] | None = None) -> tuple[dict[str, list[str]], str]:
    """The table's cells under their titles, and a line on any rows that it leaves out.

    `order` lists the features to show. By default they are the worst few, as the model has them.
    """
    every = rows(c)
    worst = sorted(range(len(every)), key=lambda i: every[i].advantage / every[i].unit)
    kept = sorted(worst[:MOST_ROWS]) if order is None else list(order)
    shown = [every[i] for i in kept]
    titled = {"feature": [shortened(row.feature, LONGEST_NAME) for row in shown]}
    if len(c.experts) == 1:
        titled["expert"] = [plain(row.expert) for row in shown]
    else:
        names = [shortened(name, LONGEST_NAME) for name in expert_names(c)]
        for number, (name, values) in enumerate(zip(names, c.experts, strict=True), 1):
            titled[f"{number}: {name}"] = [plain(value) for value in values[kept]]
        titled["best"] = [names[best] for best in c.experts.argmax(axis=0)[kept]]
    titled["apprentice"] = [plain(row.apprentice) for row in shown]
    titled["advantage"] = [signed(row.advantage) for row in shown]
    if c.basis not in (Basis.TARGET, Basis.UNTESTED):
        titled[""] = [f"± {plain(r.error, 2)}" if r.error < math.inf else "± ?" for r in shown]
        titled["at least"] = [signed(rounded_down(row.at_least)) for row in shown]
    if c.measured:
        titled["predicted"] = [signed(row.predicted) for row in shown]
    if c.criterion.floored.any():
        titled["floor"] = [signed(f) if f > -math.inf else "" for f in c.criterion.floors[kept]]
    if any(row.unit != 1 for row in every):
        titled["unit"] = [plain(row.unit) for row in shown]
    more = len(every) - len(shown)
    return titled, f"… and {more:,} more, with no smaller advantage" if more else ""


def wrapped(sentences: str, bullet: str) -> list[str]:
    return textwrap.wrap(
        escaped(sentences), WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )  # fmt: skip
