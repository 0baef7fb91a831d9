"""Apprenticeship learning: a policy that beats its demonstrator on every feature."""

from apprentice import regret
from apprentice.demos.episodes import Demonstrations
from apprentice.demos.reading import read_demos
from apprentice.demos.writing import write_demos
from apprentice.gym.model import from_gym
from apprentice.gym.stepping import rollout
from apprentice.learning import methods
from apprentice.learning.learn import learn
from apprentice.learning.result import Result
from apprentice.mdp.build import from_arrays
from apprentice.mdp.evaluation import evaluate
from apprentice.mdp.features import Step
from apprentice.mdp.model import MDP
from apprentice.mdp.planning import plan
from apprentice.mdp.policies import Policy

__all__ = [
    "MDP",
    "Demonstrations",
    "Policy",
    "Result",
    "Step",
    "evaluate",
    "from_arrays",
    "from_gym",
    "learn",
    "methods",
    "plan",
    "read_demos",
    "regret",
    "rollout",
    "write_demos",
]
