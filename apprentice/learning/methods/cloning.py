"""Behavioural cloning, the baseline that uses neither the features nor the transitions."""

import math
from dataclasses import dataclass

import numpy as np

from apprentice.learning.problem import Problem, Solution
from apprentice.mdp.policies import Randomised


@dataclass(frozen=True)
class Cloning:
    """π(a | s) ∝ the times that the expert took a in s, or uniform where it was never seen.

    It weighs no features, so its weights are 0.
    """

    name = "cloning"

    def solve(self, problem: Problem) -> Solution:
        if problem.steps is None:
            raise ValueError(
                "Cloning needs demonstrations, since it copies the expert's actions. "
                "Pass some, or use another method with a target or with no expert."
            )
        mdp = problem.mdp
        counts = np.bincount(problem.steps.pair, minlength=mdp.allowed.size)
        counts = counts.reshape(mdp.allowed.shape)
        counts = np.where(counts.any(axis=1, keepdims=True), counts, mdp.allowed)
        policy = Randomised(counts / counts.sum(axis=1, keepdims=True), mdp.states, mdp.actions)
        row = problem.row(policy)
        margin = problem.criterion.margin(row)
        problem.progress(1, margin, math.inf)
        history = np.array([[margin, math.inf]])
        return Solution(policy, row=row, history=history)
