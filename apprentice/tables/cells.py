"""What the text of a cell means, and the text that means a given value."""

import codecs
import contextlib
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from apprentice.labels import plain

MAX_DEPTH = 20
TRUE, FALSE = ("true", "t", "yes", "y", "on", "1"), ("false", "f", "no", "n", "off", "0")
ANSWERS = ("true", "false", "yes", "no")
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "-", "\\n"})
"""These are empty in a column of numbers or flags. Among labels they are labels."""

_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,99})(\.[0-9]*)?([eE][+-]?[0-9]{1,3})?")
_WORDS = {"True": True, "False": False, "true": True, "false": False, "TRUE": True, "FALSE": False}
_INFINITE = {"inf": math.inf, "-inf": -math.inf}
_INNER = {"None": None, "null": None, "nan": math.nan}
_INTEGERS = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,99})\n)*+")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,99})([.,]00?)?")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_CALL = r"(?:np\.\w+|array)\("
_TOKEN = re.compile(rf"""{_QUOTED}|['"].*|dtype=[^)]*|{_CALL}|[][(){{}}:]|[^][(){{}}:,\s]+""", re.S)
_INNER_FORMULA = r""";(?=[\s"]*[=+@-])"""
_CLOSE = {"(": ")", "[": "]", "{": "}"}


def label(cell: Any) -> Any:
    """A number, truth value, tuple, array or dict if the text spells one; None if it is blank."""
    if not isinstance(cell, str):
        return int(cell) if isinstance(cell, float) and cell.is_integer() else _arrays(cell)
    text = cell.strip()
    if text.startswith(("(", "[", "{", "np.", "array(")) or re.fullmatch(_QUOTED, text):
        with contextlib.suppress(ValueError, IndexError, TypeError):
            tokens = _TOKEN.findall(text)[::-1]
            value = _nested(tokens, MAX_DEPTH)
            if not tokens:
                return value
    return _atom(text) if text else None


def whole_numbers(cells: Sequence[Any]) -> list[int] | None:
    """What `label` and `name` give for text that is all plain integers, found much faster."""
    try:
        text = "\n".join(cells) + "\n"
    except TypeError:
        return None
    if text.count("\n") == len(cells) and _INTEGERS.fullmatch(text):
        return list(map(int, cells))
    return None


def name(cell: Any) -> Any:
    """An identifier. "3.0" is 3, but "1.10" and "1.1" stay two names."""
    if not isinstance(cell, str):
        return label(cell)
    text = cell.strip().replace("\N{NO-BREAK SPACE}", " ")  # the two look alike in a spreadsheet
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    return label(text) if text.startswith(("'", '"', "(")) else text or None


def loosely(value: Any) -> Any:
    """One spelling for texts that differ only in letter case, spacing or the forms of letters."""
    if not isinstance(value, str):
        return value
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


def heading(cell: object) -> str:
    """A column's name, without the padding or the quotes that `spell` may have put around it."""
    text = str(cell).strip()
    return str(label(text)) if text.startswith(("'", '"')) else text


def flag(cell: Any) -> int | None:
    """1 or 0, or None for an empty cell."""
    word = re.sub(r"^([01])[.,]0+(e\+00)?$", r"\1", str(cell).strip().casefold())
    if word not in TRUE + FALSE and word not in MISSING:
        raise ValueError("is neither true nor false. Write true or false, yes or no, or 1 or 0.")
    return None if word in MISSING else int(word in TRUE)


def are_answers(cells: Sequence[Any]) -> bool:
    """Whether some cells say yes, no, true or false, and all the others are empty."""
    said = False
    for cell in cells:
        word = str(cell).strip().casefold()
        if word not in ANSWERS and word not in MISSING:
            return False
        said |= word in ANSWERS
    return said


def spell(value: Any) -> str:
    """The text that `label` reads as this value, and that no spreadsheet runs as a formula."""
    if value is None:
        return ""
    value = plain(value)
    bare = (
        isinstance(value, str)
        and value.isprintable()
        and not value.startswith(("=", "+", "-", "@"))
        and all(isinstance(read, str) and read == value for read in (label(value), name(value)))
    )
    # A spreadsheet set to split at semicolons would start a new cell, and a formula, after one.
    if bare and not re.search(_INNER_FORMULA, value):
        return str(value)
    return re.sub(_INNER_FORMULA, r"\\x3b", repr(value))


def _atom(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        if number[3] or (number[2] or "").strip(".0"):
            return float(text)
        return int(text.partition(".")[0])
    return _WORDS.get(text, _INFINITE.get(text, text))


def _nested(tokens: list[str], depth: int) -> Any:
    """Takes one value off a reversed list of tokens, as Python, NumPy or JSON prints it."""
    token = tokens.pop()
    if not depth or token in ")]}:":
        raise ValueError(token)
    if token[0] in "'\"":
        if not re.fullmatch(_QUOTED, token):
            raise ValueError(token)
        return _unquoted(token)
    if token[-1] not in _CLOSE:
        if token in _INNER:
            return _INNER[token]
        return float(token) if "." in token and _NUMBER.fullmatch(token) else _atom(token)
    parts = []
    while tokens[-1] != _CLOSE[token[-1]]:
        parts.append(_nested(tokens, depth - 1))
        if token == "{" and len(parts) % 2 and tokens.pop() != ":":
            raise ValueError(token)
    tokens.pop()
    if token == "{":
        return dict(zip(parts[::2], parts[1::2], strict=True))
    return tuple(parts) if token == "(" else _arrays(parts) if token == "[" else parts[0]


def _unquoted(token: str) -> str:
    if token[0] == '"':
        with contextlib.suppress(ValueError):
            return str(json.loads(token))
    if re.search(r"""\\[^\\'"nrtxuU]""", token.replace("\\\\", "")):
        return token[1:-1]
    return codecs.decode(token[1:-1].encode("latin-1", "backslashreplace"), "unicode_escape")


def _arrays(value: Any, depth: int = MAX_DEPTH) -> Any:
    """A list of numbers is an array, as the observation was; any other list is a tuple."""
    if not depth:
        raise ValueError(f"is nested more than {MAX_DEPTH} deep. Flatten it.")
    if isinstance(value, dict):
        return {field: _arrays(part, depth - 1) for field, part in value.items()}
    if not isinstance(value, list):
        return value
    with contextlib.suppress(ValueError):
        if (array := np.array(value)).dtype.kind in "biuf":
            return array
    return tuple(_arrays(part, depth - 1) for part in value)
