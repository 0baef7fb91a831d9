"""All that the guarantee and the verdict need of the model and the logs, as plain data."""

from dataclasses import dataclass
from typing import Annotated

from apprentice.arrays import Indices, Mask, Matrix, Vector
from apprentice.estimation.expert import Expert
from apprentice.stored import Stored


@dataclass(frozen=True, eq=False)
class FeatureFacts:
    low: Annotated[Vector, Stored("features")]
    """Each feature's least value on one step."""
    high: Annotated[Vector, Stored("features")]
    reach: Annotated[Vector, Stored("features", least=0)]
    """The scale of its sum over an episode."""
    twins: Annotated[Indices, Stored("features", below="features")]
    """The first feature that is a positive multiple of it, which may be itself."""


@dataclass(frozen=True, eq=False)
class ModelFacts:
    ends: bool
    """Whether an episode can end before any horizon."""
    fixed_sum: bool
    """Whether the features' expectations have the same sum under every policy."""
    untried_pairs: Annotated[float | None, Stored(least=0, most=1)]
    """The share of an estimated model's allowed pairs that are untried. None for an exact model."""
    untried_share: Annotated[float, Stored(least=0, most=1 + 1e-9)]
    """The share of the policy's occupancy on those pairs."""

    @property
    def estimated(self) -> bool:
        return self.untried_pairs is not None


@dataclass(frozen=True, eq=False)
class Log:
    """One expert's recording: what the model makes of it, and its episodes as they were."""

    expert: Expert
    sums: Annotated[Matrix | None, Stored("recorded", "features")] = None
    """Each episode's Σ γᵗ φₜ, which owes nothing to the model's transitions. Not in format 1."""
    lengths: Annotated[Indices | None, Stored("recorded", holds="counts")] = None
    ended: Annotated[Mask | None, Stored("recorded", holds="flags")] = None
    starts: Annotated[Indices | None, Stored("recorded", below="states")] = None


@dataclass(frozen=True, eq=False)
class TimeLimit:
    """What the env's time limit, which is not in the model, does to the comparison."""

    steps: Annotated[int, Stored(least=1)]
    share: Annotated[float, Stored(least=0, most=1)]
    """Of the policy's occupancy, past the limit."""
    material: bool
    """If so, the evidence's logs were scored within the limit, and the verdict is about that."""
    apprentice: Annotated[Vector, Stored("features")]
    """The policy's feature expectations within the limit."""
    allowance: Annotated[Vector, Stored("features", least=0)]
    """If it is not material, how much of each advantage it could take away."""


@dataclass(frozen=True, eq=False)
class Evidence:
    features: FeatureFacts
    model: ModelFacts
    logs: tuple[Log | None, ...]
    """One for each of the criterion's targets: None where the target was given as numbers."""
    limit: TimeLimit | None = None
