"""The library's errors and notes, in the command line's terms."""

import re
import site
import sysconfig
import traceback
from pathlib import Path

from apprentice.results.text import escaped

FLAGS = {
    r"\bexplore\(env, [^)]*\)|(?<=with )explore\b": "--explore STEPS",
    r", or pass env\.unwrapped for the model without the wrapper": "",
    r"\bstart= to from_gym": "--start",
    r"(?<=[Pp]ass )state=": "--state FILE.py:FUNCTION",
    r"(?<=Drop )state=": "--state",
    r"(?<=with )fickle_passenger=False": "--env-arg fickle_passenger=false",
    r"\b(method|estimator)=['\"]([\w-]+)['\"]": r"--\1 \2",
    r"\bplanner='([\w-]+)'": r"--method-arg planner=\1",
    r"(?:read_demos\(…, )?columns=\{'(\w+)': None\}\)?": r"--column \1=",
    r"columns=\{'(\w+)': your [^}]*\}": r"--column \1=NAME",
    r"`(column|unit)s`": r"--\1",
    r"`(chosen|episodes|features|horizon|prior|situation|state|steps|target|tol)`": r"--\1",
    r"`max_steps`": "--max-steps",
    r"(?<=[Ll]oosen )tol\b|(?<=short of )tol\b": "--tol",
    r"Give a horizon, or a discount": "Give --horizon, or a --discount",
}
"""Remedies that name Python's keywords, and the flags that stand for them."""


def with_flags(text: str) -> str:
    for keyword, flag in FLAGS.items():
        text = re.sub(keyword, flag, text)
    return text


def line(message: str) -> str:
    """One line, without the colour that Gymnasium gives its warnings."""
    message = re.sub(r"^\x1b\[\d+m(?:WARN: )?(.*)\x1b\[0m$", r"\1", message, flags=re.DOTALL)
    return escaped(with_flags(" ".join(message.split())))


def is_said(warning: str, output: str) -> bool:
    """Whether the output has the warning's words, however they are wrapped or quoted."""
    return re.sub(r"\W", "", with_flags(warning)) in re.sub(r"\W", "", with_flags(output))


def explain(error: BaseException) -> str:
    """What went wrong and, if that was in the user's own code, where."""
    place, text = _place(error), str(error)
    if isinstance(error, MemoryError):
        text = f"Out of memory. {text.rstrip('.')}{'. ' * bool(text)}Try a smaller env or horizon."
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
