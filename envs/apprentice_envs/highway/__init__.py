"""The driving game of Syed and Schapire (2007)."""

from apprentice_envs.highway.env import HighwayEnv

__all__ = ["HighwayEnv"]
