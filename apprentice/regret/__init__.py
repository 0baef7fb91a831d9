"""Online learners with bounded regret: the adversaries of the game."""

from apprentice.regret.hedge import AdaHedge, Hedge

__all__ = ["AdaHedge", "Hedge"]
