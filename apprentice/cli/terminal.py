"""What a command prints: its answer on standard output, and all else on standard error."""

import functools
import json
import logging
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

import typer

from apprentice.cli.messages import line
from apprentice.results.text import wrapped
from apprentice.wording import escaped


class Answer(NamedTuple):
    text: str
    data: dict[str, Any]
    status: int = 0


def command(function: Callable[..., Answer]) -> Callable[..., None]:
    """Print the function's answer. What a user's code prints meanwhile goes to standard error."""

    @functools.wraps(function)
    def printing(**arguments: Any) -> None:
        try:
            with redirect_stdout(sys.stderr):
                answer = function(**arguments)
        except (SystemExit, EOFError) as stop:  # Typer would take these for its own
            raise ValueError(f"The env or a function of yours raised {stop!r}.") from stop
        print(to_json(answer.data) if arguments["as_json"] else answer.text)
        raise typer.Exit(answer.status)

    return printing


def to_json(data: dict[str, Any]) -> str:
    return json.dumps(_strict(data))


def _strict(data: Any) -> Any:
    """JSON has no NaN or infinity, so those are null."""
    if isinstance(data, dict):
        return {name: _strict(value) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return list(map(_strict, data))
    return None if isinstance(data, float) and not math.isfinite(data) else data


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    """The first `left` columns align left. A short row's last cell runs on, and sets no width."""
    lines = [list(map(escaped, row)) for row in (header, *rows)]
    sized = [row if len(row) == len(header) else row[:-1] for row in lines]
    widths = [max(len(row[i]) for row in sized if i < len(row)) for i in range(len(header))]
    for row, cells in zip(lines, sized, strict=True):
        row[: len(cells)] = [
            cell.ljust(widths[i]) if i < left else cell.rjust(widths[i])
            for i, cell in enumerate(cells)
        ]
    return "\n".join("  ".join(row).rstrip() for row in lines)


def bullets(notes: Iterable[str]) -> str:
    """The notes as a list, to follow a table."""
    text = "\n".join(part for note in notes for part in wrapped(line(note), "- "))
    return text and f"\n\n{text}"


def wrote(*paths: object) -> str:
    names = [escaped(str(path)) for path in paths if path]
    return f"\n\nWrote {', '.join(names)}" if names else ""


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    """A function that shows a passing line on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(first)) as status:
        yield lambda text: status.update(Text(text))


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def listening() -> Iterator[dict[str, None]]:
    """Show the library's notices as they come, and collect the distinct warnings."""
    log, handler = logging.getLogger("apprentice"), _Notices()
    level = log.level
    warned: dict[str, None] = {}
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warned.setdefault(str(message))
            yield warned
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
