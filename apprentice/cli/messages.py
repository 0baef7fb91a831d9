"""The library's errors and notes, in the command line's terms."""

import re
import shlex
import site
import sysconfig
import traceback
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from apprentice.wording import as_keyword, escaped

SINGULAR = {
    "alternatives": "alternative",
    "bins": "bin",
    "columns": "column",
    "experts": "expert",
    "floors": "floor",
    "options": "reset_option",
    "rates": "rate",
    "tradeoffs": "tradeoff",
    "units": "unit",
}
"""Keywords that take a dict, and the flag that is repeated for each of its entries."""
CARRIED = {
    "adversary": "--method-arg",
    "fickle_passenger": "--env-arg",
    "max_rounds": "--method-arg",
    "passes": "--method-arg",
    "planner": "--method-arg",
    "rounds": "--method-arg",
}
"""Keywords that have no flag of their own, and the flag that passes them on."""


def as_flag(known: Collection[str], name: str, value: Any) -> str:
    """A parameter as it is typed. One that is not among the `known` flags stays a keyword."""
    if name in CARRIED:
        return f"{CARRIED[name]} {name}={'…' if value is None else _typed(value)}"
    flag = f"--{SINGULAR.get(name, name)}".replace("_", "-")
    if flag not in known:
        return as_keyword(name, value)
    if value is None or value is True:
        return flag
    if isinstance(value, Mapping):
        return " ".join(f"{flag} {key}={_typed(entry)}" for key, entry in value.items())
    if isinstance(value, list):
        return " ".join(f"{flag} {_typed(entry)}" for entry in value)
    return f"{flag} {_typed(value)}"


def _typed(value: Any) -> str:
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else shlex.quote(str(value))


def line(message: str) -> str:
    """One line, without the colour that Gymnasium gives its warnings."""
    message = re.sub(r"^\x1b\[\d+m(?:WARN: )?(.*)\x1b\[0m$", r"\1", message, flags=re.DOTALL)
    return escaped(" ".join(message.split()))


def is_said(warning: str, output: str) -> bool:
    """Whether the output has the warning's words, however they are wrapped or quoted."""
    return re.sub(r"\W", "", warning) in re.sub(r"\W", "", output)


def explain(error: BaseException) -> str:
    """What went wrong and, if that was in the user's own code, where."""
    place, text = _place(error), str(error)
    if isinstance(error, MemoryError):
        cause = f"Out of memory. {text}".rstrip(". ")
        text = f"{cause}. Try a smaller env or horizon."
    elif isinstance(error, OSError) and error.filename and error.strerror:
        text = f"{error.filename}: {error.strerror}."
    elif not text or (place and not error.__cause__) or not isinstance(error, _WORDED):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return text + place


_WORDED = ValueError, TypeError, OSError, ImportError
"""The kinds that the library raises, whose messages stand alone."""


def _place(error: BaseException) -> str:
    libraries = (
        str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), *site.getsitepackages(),
        site.getusersitepackages(),
    )  # fmt: skip
    for raised in filter(None, (error.__cause__, error)):
        for frame in reversed(traceback.extract_tb(raised.__traceback__)):
            file = Path(frame.filename)
            if file.is_file() and not any(map(file.is_relative_to, libraries)):
                return f" ({file.name}, line {frame.lineno})"
    return ""
