"""What every method is given, and what it gives back. Both are in the margin's units."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.estimation.steps import Steps
from apprentice.game.exact import Progress
from apprentice.learning.matrix import PolicyMatrix
from apprentice.mdp.policies import Mixture


@dataclass(frozen=True, eq=False)
class Problem:
    matrix: PolicyMatrix
    target: Vector
    """The expert's feature expectations: estimated, given, or 0 with no expert."""
    steps: Steps | None
    """The demonstrations, if there are any."""
    scores: Matrix | None
    """Each one's s, as the estimator gives it. Their mean is the target."""
    tol: float | None
    progress: Progress


@dataclass(frozen=True, eq=False)
class Solution:
    policy: Mixture
    weights: Vector
    """The weights on the features that the method ends with."""
    row: Vector | None = None
    """The policy's feature expectations, if the method has them already."""
    upper: float | None = None
    """A proven bound on the best margin, if the method has one."""
    history: Matrix = field(default_factory=lambda: np.empty((0, 2)))
    """After each round, the margin so far and the upper bound so far (∞ if there is none)."""
    converged: bool = True
    notes: tuple[str, ...] = ()
    """Sentences for the user, such as why the method stopped short."""
    shortfall: Vector | None = None
    """The most by which the advantage on each feature can fall below the game's value, planner
    error included. It alone is in the features' own units: advantage ≥ value · units − shortfall.
    """


class Method(Protocol):
    """A frozen dataclass whose fields are the method's settings."""

    @property
    def name(self) -> str: ...

    def solve(self, problem: Problem) -> Solution: ...
