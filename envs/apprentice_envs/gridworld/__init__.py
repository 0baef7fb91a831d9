"""The gridworld of Abbeel and Ng (2004), at any size."""

from apprentice_envs.gridworld.env import GridworldEnv

__all__ = ["GridworldEnv"]
