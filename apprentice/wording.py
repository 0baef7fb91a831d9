"""What all messages share: parameters' names, users' text, numbers, lists and tables."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextvars import ContextVar
from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any

MOST_NAMES = 5


def as_keyword(name: str, value: Any) -> str:
    return f"`{name}`" if value is None else f"{name}={value!r}"


spelling: ContextVar[Callable[[str, Any], str]] = ContextVar("spelling", default=as_keyword)
"""How the caller writes a parameter. The command line sets this to give its flags."""


def parameter(name: str, value: Any = None) -> str:
    """A parameter as the reader would type it: method='exact' in Python, or --method exact."""
    return spelling.get()(name, value)


def call(function: str, command: str) -> str:
    """What the reader would run: the function in Python, or else the command."""
    return function if spelling.get() is as_keyword else f"`apprentice {command}`"


def escaped(text: str) -> str:
    """Control characters spelt out, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shortened(name: str, longest: int) -> str:
    """Escaped, and without its middle if it is too long."""
    name, head, tail = escaped(name), (longest - 1) // 2, longest // 2
    return name if len(name) <= longest else f"{name[:head]}…{name[-tail:]}"


def counted(number: int, noun: str) -> str:
    """As in "1 episode" and "2,000 episodes"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str]) -> str:
    """As in "a, b and c". A long list ends in a count of the others."""
    names = list(names)
    if len(names) > MOST_NAMES:
        names[MOST_NAMES - 1 :] = [f"{len(names) - MOST_NAMES + 1:,} others"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def quoted(names: Iterable[Any]) -> str:
    """As in "'a', 'b' and 'c'"."""
    return listed([repr(name) for name in names])


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def rounded_down(bound: float, digits: int = 4) -> float:
    """A lower bound is never printed above its value, beyond the last bits of a float."""
    if not math.isfinite(bound):
        return bound
    return float(Context(digits, ROUND_FLOOR).plus(Decimal(f"{bound:.12g}")))


def plain(number: float, digits: int = 4) -> str:
    """As `g` spells it, but with everyday sizes written out: 12,300 and not 1.23e+04."""
    short = f"{number:.{digits}g}"
    return f"{float(short):,.0f}" if "e+" in short and abs(number) < 1e9 else short


def signed(number: float, digits: int = 4) -> str:
    return f"+{plain(number, digits)}" if number > 0 else plain(number + 0.0, digits)


def plain_bound(bound: float, digits: int = 4) -> str:
    return plain(rounded_down(bound, digits), digits)


def text_table(columns: Mapping[str, Sequence[str]], left: Collection[str] = ()) -> str:
    """Cells under their titles. The first column and those in `left` are aligned left."""
    padded = []
    for number, (title, cells) in enumerate(columns.items()):
        pad = str.ljust if number == 0 or title in left else str.rjust
        column = [escaped(cell) for cell in (title, *cells)]
        width = max(map(len, column))
        padded.append([pad(cell, width) for cell in column])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
