"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from apprentice.arrays import Vector
from apprentice.tables.cells import MISSING


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:[{group} '’\u00a0\u202f][0-9]{{3}})+"
    return re.compile(rf"([+-]?)(?=.?[0-9])({whole})(?:[{decimal}]([0-9]*))?([eE][+-]?[0-9]+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def plain_numbers(cells: Sequence[Any]) -> Vector | None:
    """The quick way, for cells that are all finite numbers as a program writes them."""
    try:
        values = np.fromiter(map(float, cells), np.float64, len(cells))
    except (ValueError, TypeError, OverflowError):
        return None
    return values if np.isfinite(values).all() else None


def readings(text: str) -> dict[str, float]:
    """The text's value under each decimal mark that can read it."""
    text = text.strip().replace("−", "-")
    return {
        mark: float(f"{m[1]}0{re.sub(r'[^0-9]', '', m[2])}.{m[3] or 0}{m[4] or ''}")
        for mark, pattern in _PATTERNS.items()
        if (m := pattern.fullmatch(text))
    }


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The mark of the first cell that only one mark can read, such as 0,5."""
    marked = (cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
    return next((next(iter(found)) for found in map(readings, marked) if len(found) == 1), None)


def is_number(cell: Any) -> bool:
    """Whether `number` can read the cell, under some mark, or takes it as empty."""
    return str(cell).strip().casefold() in MISSING or bool(readings(str(cell)))


def number(cell: Any, mark: str | None) -> float | None:
    """The cell's value, or None if it is empty. `mark` is the decimal mark, if it is known."""
    if str(cell).strip().casefold() in MISSING:
        return None
    if isinstance(cell, bool):
        return float(cell)
    found = {m: value for m, value in readings(str(cell)).items() if math.isfinite(value)}
    mark = mark if isinstance(cell, str) else "."
    if len(found) == 2 and found["."] == found[","]:
        return found["."]
    if mark in found:
        return found[mark]
    if not found:
        raise ValueError("is not a finite number. Write a plain number, with no unit.")
    if mark is None and len(found) == 1:
        return found.popitem()[1]
    if mark is None:
        low, high = sorted(found.values(), key=abs)
        raise ValueError(
            f"may be {low:g} or {high:.0f}. Save the numbers with a decimal point and no "
            "thousands marks, and the table with commas between its columns."
        )
    raise ValueError(
        f"does not fit the decimal mark {mark!r} of the other numbers. Write them all one way."
    )
