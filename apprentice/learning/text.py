"""A result laid out as plain text."""

import math
import textwrap
from typing import TYPE_CHECKING

from apprentice.learning.comparison import CONFIDENCE
from apprentice.learning.verdict import Row, bounds, rows, words

if TYPE_CHECKING:
    from apprentice.learning.result import Result

WIDTH = 88
MOST_ROWS = 100
LONGEST_NAME = 40


def text(result: "Result") -> str:
    """The table, the margin, the verdict and the notes."""
    sampled, (guarantee, margin, upper) = result.estimate is not None, bounds(result)
    lines = [*_table(rows(result), sampled), ""]
    lines.append(f"margin {margin:.4g}, upper bound {upper:.4g}")
    verdict, notes = words(result)
    if sampled:
        lines[-1] += f", guarantee {guarantee:.4g} at {CONFIDENCE:.0%} confidence"
        key = (
            f"± is an approximate {CONFIDENCE:.0%} interval for sampling error. "
            '"at least" is proven, for all features at once.'
        )
        notes = (*notes, key)
    lines += ["", *_wrapped(verdict, "")]
    for note in notes:
        lines += _wrapped(note, "- ")
    return "\n".join(lines)


def _table(every: list[Row], sampled: bool) -> list[str]:
    worst = sorted(range(len(every)), key=lambda i: every[i].advantage / every[i].unit)
    shown = [every[i] for i in sorted(worst[:MOST_ROWS])]
    columns = {
        "expert": [f"{row.expert:.4g}" for row in shown],
        "apprentice": [f"{row.apprentice:.4g}" for row in shown],
        "advantage": [_signed(row.advantage) for row in shown],
    }
    if sampled:
        columns[""] = [f"± {row.error:.2g}" if row.error < math.inf else "± ?" for row in shown]
        columns["at least"] = [_signed(row.at_least) for row in shown]
    if any(row.unit != 1 for row in every):
        columns["unit"] = [f"{row.unit:.4g}" for row in shown]
    names = [_escaped(row.feature) for row in shown]
    names = [n if len(n) <= LONGEST_NAME else f"{n[:19]}…{n[-20:]}" for n in names]
    padded = []
    for title, cells in {"feature": names, **columns}.items():
        pad = str.ljust if title in ("feature", "") else str.rjust
        width = max(map(len, (title, *cells)))
        padded.append([pad(cell, width) for cell in (title, *cells)])
    lines = ["  ".join(cells) for cells in zip(*padded, strict=True)]
    if len(every) > len(shown):
        lines.append(f"… and {len(every) - len(shown):,} more, with no smaller advantage")
    return lines


def _signed(number: float) -> str:
    return f"{number:+.4g}" if number else "0"


def _wrapped(sentences: str, bullet: str) -> list[str]:
    return textwrap.wrap(
        _escaped(sentences), WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )  # fmt: skip


def _escaped(words: str) -> str:
    """Control characters spelt out, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in words)
