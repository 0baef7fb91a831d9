"""Anything that was saved, by its kind."""

from typing import Any

from apprentice import archive
from apprentice.choices import online, rule

READERS: dict[str, archive.Reader[Any]] = {
    rule.KIND: rule.read_rule,
    online.KIND: online.read_learner,
}


def load(path: archive.File) -> Any:
    """The object whose `save` wrote this file. Loading runs no code from the file."""
    return archive.read(path, READERS)
