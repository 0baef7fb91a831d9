"""The flags that say where a result goes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import apprentice as ap
from apprentice.cli import flags
from apprentice.cli.flags import option
from apprentice.cli.terminal import Answer
from apprentice.results.display import summary


@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    out: Annotated[Path | None, option("FILE", "Save the result here.")] = None
    report: Annotated[Path | None, option("FILE", "Write an HTML report here.")] = None
    policy_table: Annotated[
        Path | None, option("FILE", "Write the policy here, as a table of states and actions.")
    ] = None
    changes: Annotated[
        int, option("N", "List this many changes from the expert's practice.", min=0)
    ] = 0

    def check(self, inputs: Iterable[Path | None]) -> None:
        flags.check_outputs(
            inputs,
            out=(self.out, ()),
            report=(self.report, ()),
            policy_table=(self.policy_table, flags.TABLES),
        )

    def answer(self, result: ap.Result) -> Answer:
        """The result, once its files are written."""
        writers: list[tuple[Path | None, Callable[[Path], object]]] = [
            (self.out, result.save),
            (self.report, lambda path: ap.write_report(result, path)),
            (self.policy_table, lambda path: ap.write_policy(result, path)),
        ]
        text, data = str(result), summary(result.comparison)
        if self.changes and (found := result.details.changes()):
            text += f"\n\n{found.text(result.feature_names, self.changes)}"
            data["changes"] = result.changes().head(self.changes).to_dict("records")
        return Answer(text, data).after_writing(*writers)
