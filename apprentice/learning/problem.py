"""What every method is given, and what it gives back. Both divide each feature by its unit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from apprentice.arrays import Matrix, Vector
from apprentice.demos.episodes import Demonstrations
from apprentice.estimation.steps import Steps
from apprentice.game.criterion import Criterion
from apprentice.game.exact import Progress
from apprentice.learning.matrix import PolicyMatrix
from apprentice.mdp.alignment import as_mixture
from apprentice.mdp.forms import PolicyLike
from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic, Mixture


@dataclass(frozen=True, eq=False)
class Problem:
    """A matrix with a row for each policy and a column for each feature, and a target to beat."""

    matrix: PolicyMatrix
    criterion: Criterion
    """With units of 1, since the matrix has divided by them."""
    demos: Demonstrations | None
    steps: Steps | None
    """The demonstrations, placed in the model."""
    scores: Matrix | None
    """Each one's s, as the estimator gives it. Their mean is the target."""
    tol: float | None
    progress: Progress

    @property
    def mdp(self) -> MDP:
        return self.matrix.mdp

    @property
    def units(self) -> Vector:
        return self.matrix.units

    @property
    def target(self) -> Vector:
        """The expert's row: estimated, given, or 0 with no expert."""
        return self.criterion.target

    def best_response(self, weights: ArrayLike) -> tuple[Deterministic, float]:
        """The best policy for these weights, and a ceiling on `weights`·row for every policy."""
        return self.matrix.best_response(self.mdp.per_feature(weights, "weights"))

    def row(self, policy: PolicyLike) -> Vector:
        """The feature expectations of a `policy` in any form, divided by the units."""
        mixture = as_mixture(self.mdp, policy)
        rows = [self.matrix.evaluator.expectations(member) for member in mixture.members]
        row: Vector = np.einsum("j,ji->i", mixture.weights, rows) / self.units
        return row

    def mix(self, policies: Sequence[PolicyLike], shares: ArrayLike | None = None) -> Mixture:
        """Follows one of the `policies` for a whole episode, drawn by `shares` or evenly."""
        chances = np.ones(len(policies)) if shares is None else np.asarray(shares, np.float64)
        if chances.shape != (len(policies),) or any(chances < 0) or not 0 < sum(chances) < np.inf:
            raise ValueError(
                f"A mixture of {len(policies)} policies needs as many shares, none negative and "
                f"not all 0, but has {chances}."
            )
        parts = [as_mixture(self.mdp, policy) for policy in policies]
        members = [member for part in parts for member in part.members]
        weights = np.concatenate([c * part.weights for c, part in zip(chances, parts, strict=True)])
        tables = [member for member in members if isinstance(member, Deterministic)]
        if len(tables) == len(members):
            return Mixture.of(tables, weights)
        return Mixture(members, weights / weights.sum())


@dataclass(frozen=True, eq=False)
class Solution:
    """A method's answer. `learn` finds what is left out, and checks what is given.

    Args:
        policy: in any form that `as_policy` takes.
        weights: on the features, as the method ends with them.
        row: the policy's row, if the method has it already.
        upper: a proven bound on the best margin, if the method has one.
        history: after each round, the margin so far and the upper bound so far, or ∞ for none.
        converged: whether the method finished.
        notes: sentences for the user, such as why the method stopped short.
    """

    policy: PolicyLike
    weights: Vector | None = None
    row: Vector | None = None
    upper: float | None = None
    history: Matrix = field(default_factory=lambda: np.empty((0, 2)))
    converged: bool = True
    notes: tuple[str, ...] = ()
    shortfall: Vector | None = None
    """The most by which the advantage on each feature can fall below the game's value, planner
    error included. It alone is in the features' own units: advantage ≥ value · units − shortfall.
    """
    prices: Vector | None = None
    """The margin that each further unit of each feature's floor would cost."""
    error: float = 0.0
    """The most by which an entry of `row` is wrong, rounding aside."""


class Method(Protocol):
    """If it is a dataclass, a result records its fields as the method's settings.

    One that can keep to "floors", "rates" or "experts" lists them in `honours`.
    """

    @property
    def name(self) -> str: ...

    def solve(self, problem: Problem) -> Solution: ...
