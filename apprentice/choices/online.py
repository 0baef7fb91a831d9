"""Algorithm 3: choose, then see what the mentor did."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from apprentice import archive
from apprentice.arrays import Matrix, Vector
from apprentice.choices.contexts import Situation
from apprentice.choices.objectives import Objectives
from apprentice.choices.sample import as_options, distribution
from apprentice.game.adversaries import Name, Opponent, check_adversary
from apprentice.game.loop import Round, respond, settle
from apprentice.named import Named

KIND = "learner"


class OnlineLearner:
    """Keeps `advantage` ≥ −`shortfall` on every objective, whatever the situations (Theorem 5).

    `objectives` is their number or their names. A `prior`, or adversary="hedge", needs the
    `horizon`, and a `bound` on |option − mentor's score|: one number, or one for each objective.
    """

    def __init__(
        self,
        objectives: int | Sequence[str],
        *,
        units: Named | None = None,
        prior: Named | None = None,
        adversary: Name = "adahedge",
        horizon: int | None = None,
        bound: Named | None = None,
    ) -> None:
        check_adversary(adversary, prior)
        if (prior is not None or adversary == "hedge") and (horizon is None or bound is None):
            raise ValueError(
                "A prior, or adversary='hedge', needs `horizon`, the number of rounds, and "
                "`bound`, the most by which an option can differ from the mentor's score."
            )
        self.horizon = None if horizon is None else operator.index(horizon)
        if self.horizon is not None and self.horizon < 1:
            raise ValueError(f"The horizon must be at least 1 round, not {horizon}.")
        self._objectives = own = Objectives.of(objectives).measured_in(units)
        self._adversary = adversary
        self._prior = None if prior is None else own.vector(prior, "prior")
        self._bound = None if bound is None else own.bound(bound)
        b = math.inf if self._bound is None else float((self._bound / own.units).max())
        self._opponent = Opponent.of(adversary, self._prior, len(own), self.horizon or 0, -b, b)
        self.objectives = own.names
        self.rounds = 0
        self.advantage: Vector = np.zeros(len(own))
        """The total gain over the mentor so far, on each objective, in its own units."""
        self._earned = 0.0
        """Σ qₜ·lossₜ, the right side of Eq. 23."""
        self._pending: tuple[Matrix, Round[Vector]] | None = None

    @property
    def weights(self) -> Vector:
        """The weights for the coming round, on the objectives each in its unit."""
        return self._opponent.weights

    @property
    def shortfall(self) -> Vector:
        """The most by which each total can trail the mentor's, in the objective's own units.

        With a prior or adversary="hedge" it is promised for the whole horizon; AdaHedge's covers
        the rounds so far. Scores that no option can match add to it.
        """
        return (self._opponent.regret + max(0.0, -self._earned)) * self._objectives.units

    def choose(self, matrix: ArrayLike) -> Vector:
        """A probability for each row. A situation that is never observed counts for nothing."""
        from apprentice.choices.kernels import mixture

        if self.rounds == self.horizon:
            raise ValueError(
                f"All {self.horizon:,} rounds of the horizon are played, and the guarantee covers "
                "no more. Start a new learner, with a longer horizon."
            )
        self._pending = None  # so that a refused matrix is not mistaken for the one before
        options = as_options(matrix, self._objectives).copy()
        move = respond(self._opponent, Situation(options, self._objectives.units))
        self._pending = options, move
        return mixture(options, np.array([0, len(options)]), move.choice[None], np.ones(1))

    def observe(self, *, choice: Any = None, score: Named | None = None) -> None:
        """End the round with the mentor's `choice`, an index or a distribution, or its `score`."""
        if self._pending is None:
            raise ValueError("There is no situation to observe. Call choose(matrix) first.")
        if (choice is None) == (score is None):
            raise ValueError("Give exactly one of the mentor's `choice` and its `score`.")
        (options, move), own = self._pending, self._objectives
        if score is None:
            chosen = distribution(choice, len(options), "The mentor's choice")
            mentor = (chosen[:, None] * options).sum(axis=0)
        else:
            mentor = own.vector(score, "score")
        if self._bound is not None:
            own.check_within(self._bound, abs(options - mentor).max(axis=0))
        settle(self._opponent, move, mentor / own.units)
        loss = move.row - mentor / own.units
        self.advantage = self.advantage + loss * own.units
        self._earned += float(move.weights @ loss)
        self.rounds, self._pending = self.rounds + 1, None

    def __repr__(self) -> str:
        each = zip(self.objectives, self.advantage, self.shortfall, strict=True)
        totals = ", ".join(f"{name!r} {x:.4g} (at least {0 - most:.4g})" for name, x, most in each)
        return f"<OnlineLearner after {self.rounds:,} rounds, with advantage {totals}>"

    def save(self, path: archive.File) -> None:
        """`ap.load` resumes it bit for bit, between `choose` and `observe` too."""
        data = {
            **self._objectives.data, "adversary": self._adversary, "horizon": self.horizon,
            "rounds": self.rounds, "earned": self._earned,
        }  # fmt: skip
        arrays = {
            "advantage": self.advantage, "state": self._opponent.state, "prior": self._prior,
            "bound": self._bound, "pending": self._pending[0] if self._pending else None,
        }  # fmt: skip
        archive.write(path, KIND, data, {k: v for k, v in arrays.items() if v is not None})


def read_learner(data: dict[str, Any], arrays: archive.Arrays) -> OnlineLearner:
    learner = OnlineLearner(
        list(data["objectives"]), units=data["units"], prior=arrays.get("prior"),
        adversary=data["adversary"], horizon=data["horizon"], bound=arrays.get("bound"),
    )  # fmt: skip
    rounds, earned = operator.index(data["rounds"]), float(data["earned"])
    if not (0 <= rounds <= (learner.horizon or rounds) and math.isfinite(earned)):
        raise ValueError(f"it claims {rounds} rounds, which earned {earned}")
    learner.rounds, learner._earned = rounds, earned
    learner.advantage = learner._objectives.vector(arrays["advantage"], "advantage")
    learner._opponent.resume(arrays["state"].astype(np.float64))
    if "pending" in arrays:
        learner.choose(arrays["pending"])
    return learner
