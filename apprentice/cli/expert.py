"""The flags that say who the expert is."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import apprentice as ap
from apprentice.cli import flags
from apprentice.cli.flags import Pairs, each, option

Column = Annotated[Pairs, each("FIELD=NAME", "Your name for a column of the recording.")]


def columns_of(pairs: Pairs) -> dict[str, list[str] | None]:
    return {
        field.lower(): [name.strip() for name in names.split(",")] if names else None
        for field, names in flags.split(pairs, "--column", "state=obs or state=row,col")
    }


@dataclass(frozen=True, kw_only=True)
class ExpertFlags:
    demos: Annotated[
        Path | None,
        typer.Argument(metavar="DEMOS", help="The expert's recording. Leave it out for no expert."),
    ] = None
    column: Column = None
    target: Annotated[Pairs, each("FEATURE=X", "The expert's value, in place of a recording.")] = (
        None
    )
    estimator: Annotated[str, option("NAME", "model, or mean for the papers' plain mean.")] = (
        "model"
    )

    @property
    def columns(self) -> dict[str, list[str] | None]:
        return columns_of(self.column)

    def recording(self) -> ap.Demonstrations | None:
        if self.columns and self.demos is None:
            raise ValueError("--column names a recording's columns, but there is no recording.")
        return None if self.demos is None else ap.read_demos(self.demos, columns=self.columns)

    def keywords(self, features: Sequence[str]) -> dict[str, Any]:
        """For `ap.learn`, beside the recording."""
        return {
            "target": flags.by_name(self.target, features, "--target"),
            "estimator": self.estimator,
        }
