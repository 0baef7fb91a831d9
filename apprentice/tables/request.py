"""What a caller asks of a table's header."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from apprentice.tables.columns import fold

MOST_QUOTED = 30
"""A message quotes this many of a header's names."""


class MissingColumns(ValueError):
    """The caller, who knows what the columns are for, may add a remedy."""

    def __init__(self, source: str, missing: Sequence[str], header: Sequence[str]) -> None:
        super().__init__(source, missing, header)
        self.source, self.missing, self.header = source, missing, header

    def __str__(self) -> str:
        found = [repr(name[:40]) for name in self.header[:MOST_QUOTED]]
        if len(self.header) > MOST_QUOTED:
            found.append("…")
        return (
            f"{self.source} has no column {' or '.join(map(repr, self.missing))}. "
            f"Its header has {', '.join(found) or 'no names'}."
        )


@dataclass(frozen=True)
class Request:
    """The arguments of `read_table`, which see."""

    required: Sequence[str]
    wanted: Callable[[str], bool]
    meaning: Callable[[str], str]
    by_position: bool

    def missing(self, header: Sequence[str]) -> list[str]:
        found = {fold(self.meaning(name)) for name in header}
        return [name for name in self.required if fold(name) not in found]

    def check(self, source: str, header: Sequence[str]) -> None:
        if missing := self.missing(header):
            raise MissingColumns(source, missing, header)
