"""The commands, and the one place where output is written and failures become messages."""

import contextlib
import io
import os
import sys
from collections.abc import Sequence

import typer

from apprentice.cli import choices, environments, learning, running
from apprentice.cli.messages import explain, is_said, line
from apprentice.cli.terminal import command, listening

INTERRUPTED = 130
CLOSED_PIPE = 141

app = typer.Typer(
    help="""Learn a policy that beats its demonstrator on every feature.

    \b
    Example: apprentice learn FrozenLake8x8-v1 demos.csv --discount 0.99
    """,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # so that nothing a user types is read as markup
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
for function in (
    learning.learn, learning.compare, running.record, running.run, environments.envs,
    environments.check,
):  # fmt: skip
    app.command()(command(function))
app.add_typer(choices.app, name="choices")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default the process's own, and return its exit status."""
    out = sys.stdout
    if arguments is None:
        # From here to the exit, whatever else writes to descriptor 1 reaches standard error.
        out = open(os.dup(1), "wb", buffering=0)  # noqa: SIM115
        out = io.TextIOWrapper(out, sys.stdout.encoding, "backslashreplace")
        os.dup2(2, 1)
    try:
        with listening() as warned, contextlib.redirect_stdout(io.StringIO()) as printed:
            status = _status(arguments)
        if status == INTERRUPTED:
            raise KeyboardInterrupt
        for warning in warned:
            if not is_said(warning, printed.getvalue()):
                print(f"Warning: {line(warning)}", file=sys.stderr)
        print(printed.getvalue(), end="", file=out, flush=True)
        return status
    except KeyboardInterrupt:
        status, message = INTERRUPTED, "Interrupted."
    except BrokenPipeError:
        status, message = CLOSED_PIPE, "Error: The pipe was closed before the output ended."
    except Exception as error:
        status, message = 1, f"Error: {line(explain(error))}"
    with contextlib.suppress(BrokenPipeError):
        print(message, file=sys.stderr)
    return status


def _status(arguments: Sequence[str] | None) -> int:
    try:
        typer.main.get_command(app).main(arguments, "apprentice")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
