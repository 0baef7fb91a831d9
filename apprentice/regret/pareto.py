"""A learner that promises each expert its own regret: Koolen's strategy, and his tree of them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from apprentice.arrays import Indices, Vector
from apprentice.regret.hedge import as_loss
from apprentice.regret.tradeoffs import LEEWAY, frontier, optimal_weights, tightened

MAX_EXPERTS = 100_000
_KOOLEN_CONSTANT = 2.6


class ParetoRegret:
    """Regret at most `bounds[k]` to expert k, over `horizon` rounds of losses in [0, 1].

    Give a `prior` over the experts, for bounds √(c T (−ln prior_k)) with the least c that the tree
    allows, never above 2.6; or, for two experts, any realisable `tradeoff` ⟨r₀, r₁⟩.

    Node j of the tree plays expert `order[j]` against all the later ones. It needs one number,
    `tilts[j]`: the regret that it may still suffer to its expert, less that to the rest.
    """

    def __init__(
        self, horizon: int, prior: ArrayLike | None = None, *, tradeoff: ArrayLike | None = None
    ) -> None:
        self.order: Indices
        if prior is not None and tradeoff is None:
            surprise = _surprise(prior)
            self.order = np.argsort(-surprise, kind="stable")
            to_own, to_rest = _tightest_tree(horizon, surprise[self.order])
        elif tradeoff is not None and prior is None:
            self.order = np.arange(2)
            to_own, to_rest = tightened(horizon, tradeoff)[:, None]
        else:
            raise ValueError(
                "Give ParetoRegret exactly one of a prior, such as prior=[0.9, 0.1], "
                "and a trade-off between two experts, such as tradeoff=(1, 20)."
            )
        self.horizon = int(horizon)
        self.rounds = 0
        self.tilts: Vector = to_own - to_rest
        # Regrets add up along the path from the root.
        along_path = np.append(0, to_rest.cumsum()) + np.append(to_own, 0)
        self.bounds: Vector = np.empty(len(self.order))
        self.bounds[self.order] = np.minimum(along_path, self.horizon)

    @property
    def weights(self) -> Vector:
        """The distribution over the experts for the coming round."""
        own, rest = self._splits()
        weights = np.ones(len(self.order))
        weights[self.order[1:]] = rest.cumprod()
        weights[self.order[:-1]] *= own
        return weights

    def update(self, loss: ArrayLike) -> None:
        """End the round, in which expert k lost `loss[k]`, in [0, 1]."""
        if self.rounds >= self.horizon:
            raise ValueError(
                f"All {self.horizon} rounds of the horizon are played, and the bounds cover no "
                "more. Start a new ParetoRegret, or give it a longer horizon."
            )
        losses = _in_unit_range(as_loss(loss, len(self.order)))[self.order]
        # Mix from the deepest node up. Nothing needs the root's own mixed loss.
        mixed = losses.tolist()
        if len(mixed) > 2:
            own = self._splits()[0].tolist()
            for node in range(len(own) - 1, 0, -1):
                mixed[node] = own[node] * mixed[node] + (1 - own[node]) * mixed[node + 1]
        # Whatever a node's weights, its two regrets differ by the difference of its two losses.
        self.tilts = self.tilts + (losses[:-1] - mixed[1:])
        self.rounds += 1

    def _splits(self) -> tuple[Vector, Vector]:
        # The weights can still be read once the game is over.
        return optimal_weights(self.tilts, max(1, self.horizon - self.rounds))


def _tightest_tree(horizon: int, surprise: Vector) -> tuple[Vector, Vector]:
    """Each node's regrets to its expert and to the rest, at the least c, by bisection on √c."""
    r0, r1 = np.ascontiguousarray(frontier(horizon).T)
    unit_budgets = np.sqrt(horizon * surprise)

    def spend(budgets: Vector) -> tuple[Vector, Vector]:
        # A node that uses up its expert's budget passes the least regret on to the rest.
        to_own, to_rest = np.empty((2, len(budgets) - 1))
        spent = 0.0
        for node, budget in enumerate(budgets[:-1].tolist()):
            to_own[node] = min(max(budget - spent, 0), horizon)
            to_rest[node] = np.interp(to_own[node], r0, r1)
            spent += to_rest[node]
        return to_own, to_rest

    low, high = 0.0, math.sqrt(_KOOLEN_CONSTANT)
    for _ in range(48):
        middle = (low + high) / 2
        budgets = middle * unit_budgets
        # Budgets fall down the tree and spending rises, so if the last one holds, they all do.
        fits = spend(budgets)[1].sum() <= budgets[-1]
        low, high = (low, middle) if fits else (middle, high)
    return spend(high * unit_budgets)


def _surprise(prior: ArrayLike) -> Vector:
    """−ln prior_k, once the prior is scaled to sum to 1."""
    mass = np.asarray(prior, dtype=np.float64)
    if mass.ndim != 1 or not 0 < len(mass) <= MAX_EXPERTS:
        raise ValueError(
            f"A prior is a list of 1 to {MAX_EXPERTS:,} numbers, one an expert, "
            f"but this one has shape {mass.shape}."
        )
    if not (np.isfinite(mass).all() and mass.min() >= 0 and mass.max() > 0):
        raise ValueError(f"A prior must be finite, not negative and not all 0; got {mass}.")
    mass = mass / mass.max()
    # log1p keeps the favourite's surprise above 0 even if its prior rounds to 1.
    others = np.delete(mass, mass.argmax()).sum()
    with np.errstate(divide="ignore"):
        surprise: Vector = math.log1p(others) - np.log(mass)
    return surprise


def _in_unit_range(loss: Vector) -> Vector:
    clipped = loss.clip(0, 1)
    excess = np.abs(loss - clipped)
    if excess.max() > LEEWAY:
        expert = excess.argmax()
        raise ValueError(
            f"ParetoRegret needs losses in [0, 1], but expert {expert} lost {loss[expert]:.10g}. "
            "Map losses in [a, b] to (loss − a)/(b − a), and multiply the bounds by b − a."
        )
    return clipped
