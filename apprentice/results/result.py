"""What every method returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from apprentice.archive import File
from apprentice.arrays import Matrix, Vector
from apprentice.estimation.measured import Measured
from apprentice.mdp.policies import Mixture, Randomised
from apprentice.results import display, file, text
from apprentice.results.comparison import CONFIDENCE, Comparison
from apprentice.results.details import Details

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A policy, how it compares with the expert, and a bound on how much better any could do.

    `margin`, `upper_bound` and the arrays are about the model. `guarantee`, `measured` and the
    printed verdict are about the real world.
    """

    policy: Mixture
    comparison: Comparison
    details: Details
    origin: dict[str, Any]
    """Where the model came from: `env`, `kwargs`, `max_episode_steps`, `discount`, `horizon`, …"""

    def __repr__(self) -> str:
        return (
            f"Result({self.method}, {len(self.feature_names):,} features, "
            f"margin {self.margin:.4g}, upper bound {self.upper_bound:.4g})"
        )

    def __str__(self) -> str:
        return text.text(self.comparison)

    def _repr_html_(self) -> str:
        return display.notebook(self.comparison)

    def to_frame(self) -> "pd.DataFrame":
        """The printed table, with a row for each feature. `error` and `at_least` are at 95%."""
        return display.frame(self.comparison)

    def changes(self) -> "pd.DataFrame":
        """What the policy does differently from the expert, in words, by falling gain.

        A row has `where` and `do`, the gain on up to four features as the model predicts it, and
        the `share` of the recorded steps that it alters. Runs of neighbouring states are joined.
        States that the policy never reaches, and actions that are just as good, are left out.
        """
        if (found := self.details.changes()) is None:
            raise ValueError("There are no recorded actions to compare with. Learn from a log.")
        return found.frame(self.feature_names)

    def save(self, path: File) -> None:
        """Write to `path` what `ap.load` needs to act, print and report with no model."""
        file.write(path, self.policy, self.comparison, self.details, self.origin)

    def guarantee(self, confidence: float = CONFIDENCE, *, approximate: bool = False) -> float:
        """A lower bound on the margin in the real world, over the true expert.

        With an exact model it is proven for any number of independent episodes, however they were
        cut. With `measured` it rests on that, and is approximate. An estimated model with no such
        evidence gives −∞.

        Args:
            confidence: The probability with which it holds.
            approximate: Trust the estimate's interval. That is tighter, and has no proof.
        """
        if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
            raise ValueError(
                f"The confidence must be above 0 and below 1, such as 0.95, not {confidence!r}."
            )
        comparison = self.comparison
        return comparison.criterion.worst(comparison.lower_bounds(confidence, approximate))

    @property
    def measured(self) -> Measured | None:
        """The `advantage` on held-out episodes or real rollouts, with its `error`, if any."""
        return self.comparison.measured

    @property
    def stationary(self) -> Randomised:
        """A policy that draws an action at each step, with the mixture's occupancy."""
        return self.details.stationary()

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.comparison.names

    @property
    def expert(self) -> Vector:
        """The expert's feature expectations. With several, the best of them on each feature."""
        return self.comparison.criterion.target

    @property
    def apprentice(self) -> Vector:
        """The policy's feature expectations."""
        return self.comparison.run.apprentice

    @property
    def advantage(self) -> Vector:
        return self.apprentice - self.expert

    @property
    def units(self) -> Vector:
        """What each advantage is divided by before features are compared."""
        return self.comparison.criterion.units

    @property
    def margin(self) -> float:
        """The worst advantage, with each feature in its unit."""
        return self.comparison.criterion.margin(self.apprentice)

    @property
    def upper_bound(self) -> float:
        """No policy has a margin above this."""
        return self.comparison.run.upper_bound

    @property
    def weights(self) -> Vector:
        """Those that the method ends with. For `ap.plan`, divide them by `units`."""
        return self.comparison.run.weights

    @property
    def history(self) -> Matrix:
        """After each round, the margin so far and the upper bound so far."""
        return self.comparison.run.history

    @property
    def shortfall(self) -> Vector | None:
        """If the method promises one: advantage ≥ best margin · units − shortfall."""
        return self.comparison.run.shortfall

    @property
    def converged(self) -> bool:
        return self.comparison.run.converged

    @property
    def notes(self) -> tuple[str, ...]:
        """What the method has to say, such as why it stopped short."""
        return self.comparison.run.notes

    @property
    def method(self) -> str:
        return self.comparison.run.method

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.comparison.run.settings

    @property
    def untried_share(self) -> float:
        """The share of the policy's occupancy on an estimated model's untried pairs."""
        return self.comparison.evidence.model.untried_share
