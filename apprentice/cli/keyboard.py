"""Key presses in, and a screen out. With no terminal, the keys come from a script."""

import os
import re
import select
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

ARROWS = {"A": "↑", "B": "↓", "C": "→", "D": "←"}
KEY = re.compile(r"\x1b[\[O][0-9;]*([@-~])|(.)", re.DOTALL)
"""A terminal's escape sequence, or one character."""
CTRL_C, CTRL_D = "\x03", "\x04"
OPEN_SCREEN, CLOSE_SCREEN = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"
HOME, CLEAR_LINE, CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


class Keyboard:
    """An arrow comes as its glyph, and a letter in lower case. The input's end is an EOFError."""

    def __init__(self) -> None:
        self.live = sys.stdin.isatty()
        self._waiting: deque[str] = deque()

    def next(self) -> str:
        while not self._waiting:
            self._read()
        return self._waiting.popleft()

    def until(self, deadline: float) -> list[str]:
        """The keys pressed by that time of `time.monotonic`."""
        while (left := deadline - time.monotonic()) > 0:
            if select.select([sys.stdin], [], [], left)[0]:
                self._read()
        pressed = list(self._waiting)
        self._waiting.clear()
        return pressed

    def wait(self, seconds: float) -> None:
        """For that long, or until a key is pressed. The key is kept."""
        if not self._waiting:
            select.select([sys.stdin], [], [], seconds)

    def _read(self) -> None:
        if self.live:  # Python's buffer would hide keys from `select`
            text = os.read(sys.stdin.fileno(), 4096).decode(errors="replace")
        else:
            text = sys.stdin.readline()
        if not text:
            raise EOFError
        for sequence, character in KEY.findall(text):
            self._waiting.append(character.lower() or ARROWS.get(sequence, ""))


@contextmanager
def keyboard() -> Iterator[Keyboard]:
    """Keys arrive as they are pressed, and are not echoed."""
    if not sys.stdin.isatty():
        yield Keyboard()
        return
    if sys.platform == "win32":
        raise ValueError("Playing needs the terminal of Linux or macOS. On Windows, use WSL.")
    import termios
    import tty

    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin, termios.TCSANOW)
    try:
        yield Keyboard()
    finally:
        if sys.stdin.isatty():  # it is not once the window has been closed
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


@contextmanager
def screen() -> Iterator[None]:
    """The terminal's second screen, so that the first is left as it was."""
    _write(OPEN_SCREEN)
    try:
        yield
    finally:
        _write(CLOSE_SCREEN)


def draw(text: str) -> None:
    """Write over the last picture, since clearing it first would flicker."""
    _write(HOME + text.replace("\n", f"{CLEAR_LINE}\n") + CLEAR_BELOW)


def _write(text: str) -> None:
    if sys.stderr.isatty():
        print(text, end="", file=sys.stderr, flush=True)
