"""The flags that say where a result goes, and its form as JSON."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import apprentice as ap
from apprentice.cli import flags
from apprentice.cli.flags import option
from apprentice.cli.terminal import Answer
from apprentice.results.display import by_feature
from apprentice.results.verdict import words


@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    out: Annotated[Path | None, option("FILE", "Save the result here.")] = None
    report: Annotated[Path | None, option("FILE", "Write an HTML report here.")] = None
    policy_table: Annotated[
        Path | None, option("FILE", "Write the policy here, as a table of states and actions.")
    ] = None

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
            (self.policy_table, lambda path: ap.write_policy(result.stationary, path)),
        ]
        return Answer(str(result), plain(result)).after_writing(*writers)


def plain(result: ap.Result) -> dict[str, Any]:
    verdict, notes = words(result)
    columns = by_feature(result)
    return {
        "method": result.method,
        "margin": result.margin,
        "upper_bound": result.upper_bound,
        "guarantee": float((result.comparison.proven / result.units).min()),
        "features": [
            {"name": name} | {key: float(column[i]) for key, column in columns.items()}
            for i, name in enumerate(result.feature_names)
        ],
        "converged": bool(result.converged),
        "rounds": len(result.history),
        "verdict": verdict,
        "notes": list(notes),
    }
