"""What every method returns."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

from apprentice.archive import File
from apprentice.arrays import Matrix, Vector
from apprentice.estimation.estimate import Estimate
from apprentice.estimation.steps import Steps
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Mixture, Randomised
from apprentice.results import display
from apprentice.results.comparison import CONFIDENCE, Comparison
from apprentice.results.details import Live, Saved
from apprentice.results.evidence import Evidence, gather
from apprentice.results.save import save
from apprentice.results.text import text
from apprentice.results.verdict import FOR_THIS_MODEL

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A policy, how it compares with the expert, and a bound on how much better any could do."""

    feature_names: tuple[str, ...]
    expert: Vector
    apprentice: Vector
    units: Vector
    upper_bound: float
    """No policy has a margin above this."""
    policy: Mixture
    weights: Vector
    """The weights on the features, each in its unit, that the method ends with."""
    history: Matrix
    """After each round, the margin so far and the upper bound so far."""
    converged: bool
    notes: tuple[str, ...]
    method: str
    settings: Mapping[str, Any]
    estimate: Estimate | None
    shortfall: Vector | None
    """If the method promises one: advantage ≥ best margin · units − shortfall, on each feature."""
    origin: dict[str, Any]
    """Where the model came from: `env`, `kwargs`, `max_episode_steps`, `discount`, `horizon`, …"""
    mdp: MDP | None
    """None in a loaded result, which has `gathered` and `saved` instead."""
    steps: Steps | None
    gathered: Evidence | None = None
    """The evidence, for a result that has no model or episodes to gather it from."""
    saved: Saved | None = None

    def __repr__(self) -> str:
        return (
            f"Result({self.method}, {len(self.feature_names):,} features, "
            f"margin {self.margin:.4g}, upper bound {self.upper_bound:.4g})"
        )

    def __str__(self) -> str:
        return text(self)

    def _repr_html_(self) -> str:
        return display.notebook(self)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each feature. `error` and `at_least` are at 95% confidence, as printed."""
        return display.frame(self)

    def save(self, path: File) -> None:
        """`ap.load` reads it back, to act, print and report with no model at hand."""
        save(self, path)

    @property
    def advantage(self) -> Vector:
        return self.apprentice - self.expert

    @property
    def margin(self) -> float:
        """The worst advantage, with each feature in its unit."""
        return float((self.advantage / self.units).min())

    @property
    def stationary(self) -> Randomised:
        """A policy that draws an action at each step, with the mixture's occupancy."""
        return self.details.stationary

    def guarantee(self, confidence: float = CONFIDENCE, *, approximate: bool = False) -> float:
        """A lower bound on the margin over the true expert, which holds with this probability.

        It is proven for any number of independent episodes, however they were cut. With
        `approximate` it uses Student's t, which is tighter but can fail on few episodes or a rare
        event. With a target or no expert, it is the margin.
        """
        if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
            raise ValueError(
                f"The confidence must be above 0 and below 1, such as 0.95, not {confidence!r}."
            )
        if self.evidence.untried_pairs is not None:
            warnings.warn(FOR_THIS_MODEL, stacklevel=2)
        return float((self.comparison.lower_bounds(confidence, approximate) / self.units).min())

    @property
    def untried_share(self) -> float:
        """The share of the policy's occupancy on an estimated model's untried pairs."""
        return self.evidence.untried_share

    @cached_property
    def evidence(self) -> Evidence:
        return self.gathered or gather(cast(MDP, self.mdp), self.steps, self.policy)

    @cached_property
    def details(self) -> Live | Saved:
        return self.saved or Live(self, cast(MDP, self.mdp))

    @cached_property
    def comparison(self) -> Comparison:
        tol = self.settings["tol"] or 0.0
        return Comparison(
            self.expert, self.apprentice, self.units, tol, self.estimate, self.evidence
        )
