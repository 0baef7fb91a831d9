"""A result laid out as plain text."""

import math
import textwrap
from typing import TYPE_CHECKING

from apprentice.results.comparison import CONFIDENCE
from apprentice.results.verdict import bounds, rows, words

if TYPE_CHECKING:
    from apprentice.results.result import Result

WIDTH = 88
MOST_ROWS = 100
LONGEST_NAME = 40
KEY = (
    f"± is an approximate {CONFIDENCE:.0%} interval for sampling error. "
    '"at least" is proven, for all features at once.'
)


def text(result: "Result") -> str:
    """The table, the margin, the verdict and the notes."""
    verdict, notes = words(result)
    lines = [*_table(result), "", figures(result), "", *wrapped(verdict, "")]
    for note in notes if result.estimate is None else (*notes, KEY):
        lines += wrapped(note, "- ")
    return "\n".join(lines)


def figures(result: "Result") -> str:
    guarantee, margin, upper = bounds(result)
    line = f"margin {margin:.4g}, upper bound {upper:.4g}"
    if result.estimate is not None:
        line += f", guarantee {guarantee:.4g} at {CONFIDENCE:.0%} confidence"
    return line


def columns(result: "Result") -> tuple[dict[str, list[str]], str]:
    """The table's cells under their titles, and a line on any rows that it leaves out."""
    every, sampled = rows(result), result.estimate is not None
    worst = sorted(range(len(every)), key=lambda i: every[i].advantage / every[i].unit)
    shown = [every[i] for i in sorted(worst[:MOST_ROWS])]
    columns = {
        "feature": [shortened(row.feature, LONGEST_NAME) for row in shown],
        "expert": [f"{row.expert:.4g}" for row in shown],
        "apprentice": [f"{row.apprentice:.4g}" for row in shown],
        "advantage": [_signed(row.advantage) for row in shown],
    }
    if sampled:
        columns[""] = [f"± {row.error:.2g}" if row.error < math.inf else "± ?" for row in shown]
        columns["at least"] = [_signed(row.at_least) for row in shown]
    if any(row.unit != 1 for row in every):
        columns["unit"] = [f"{row.unit:.4g}" for row in shown]
    more = len(every) - len(shown)
    return columns, f"… and {more:,} more, with no smaller advantage" if more else ""


def _table(result: "Result") -> list[str]:
    padded, (titled, more) = [], columns(result)
    for title, cells in titled.items():
        pad = str.ljust if title in ("feature", "") else str.rjust
        width = max(map(len, (title, *cells)))
        padded.append([pad(cell, width) for cell in (title, *cells)])
    lines = ["  ".join(cells) for cells in zip(*padded, strict=True)]
    return [*lines, more] if more else lines


def _signed(number: float) -> str:
    return f"{number:+.4g}" if number else "0"


def wrapped(sentences: str, bullet: str) -> list[str]:
    return textwrap.wrap(
        escaped(sentences), WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )  # fmt: skip


def shortened(name: str, longest: int) -> str:
    """Escaped, and without its middle if it is too long."""
    name, head, tail = escaped(name), (longest - 1) // 2, longest // 2
    return name if len(name) <= longest else f"{name[:head]}…{name[-tail:]}"


def escaped(words: str) -> str:
    """Control characters spelt out, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in words)
