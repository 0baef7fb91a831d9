"""Online learners with bounded regret: the adversaries of the game."""

from apprentice.regret.hedge import AdaHedge, Hedge
from apprentice.regret.pareto import ParetoRegret
from apprentice.regret.tradeoffs import (
    asymptotic_frontier,
    asymptotic_strategy,
    frontier,
    realisable,
)

__all__ = [
    "AdaHedge",
    "Hedge",
    "ParetoRegret",
    "asymptotic_frontier",
    "asymptotic_strategy",
    "frontier",
    "realisable",
]
