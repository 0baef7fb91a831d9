"""The flags that say which policy is best, and how near to it is near enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from apprentice.cli import flags
from apprentice.cli.flags import Pairs, each, option


@dataclass(frozen=True, kw_only=True)
class CriterionFlags:
    unit: Annotated[Pairs, each("FEATURE=X", "How much of a feature counts as 1.")] = None
    tol: Annotated[float | None, option("X", "Stop at this gap between the bounds.")] = None

    def keywords(self, features: Sequence[str]) -> dict[str, Any]:
        """For `ap.learn`."""
        return {
            "units": flags.by_name(self.unit, features, "--unit"),
            "tol": self.tol,
        }
