"""What every method returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from apprentice.arrays import Matrix, Vector
from apprentice.demos.estimate import Estimate
from apprentice.demos.steps import Steps
from apprentice.mdp.evaluation import stationary
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Mixture, Randomised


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
    mdp: MDP
    steps: Steps | None

    @property
    def advantage(self) -> Vector:
        return self.apprentice - self.expert

    @property
    def margin(self) -> float:
        """The worst advantage, with each feature in its unit."""
        return float((self.advantage / self.units).min())

    @cached_property
    def stationary(self) -> Randomised:
        """A policy that draws an action at each step, with the mixture's occupancy."""
        return stationary(self.mdp, self.policy)

    def __str__(self) -> str:
        width = max(map(len, ("feature", *self.feature_names)))
        lines = [f"{'feature':{width}}  {'expert':>10}  {'apprentice':>10}  {'advantage':>10}"]
        for name, *row in zip(
            self.feature_names, self.expert, self.apprentice, self.advantage, strict=True
        ):
            lines.append(f"{name:{width}}" + "".join(f"  {value:10.4g}" for value in row))
        return "\n".join([*lines, f"margin {self.margin:.4g}, upper bound {self.upper_bound:.4g}"])
