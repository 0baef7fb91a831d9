"""What to do after each kind of verdict."""

import math

import numpy as np

from apprentice.results.comparison import Basis, Comparison
from apprentice.results.evidence import TimeLimit
from apprentice.results.phrases import policies
from apprentice.wording import call, counted, parameter


def validate() -> str:
    return f"play it in the real env, with {call('ap.validate', 'run')}"


def adopt(c: Comparison) -> str:
    if c.basis is Basis.ROLLOUTS:
        return "put the policy to use"
    if c.basis is Basis.HELD_OUT:
        return "try the policy on a small scale, since a log cannot show everything"
    return f"use the policy, or first {validate()}"


def more_evidence(c: Comparison) -> str:
    if c.measured:
        return after_measuring(c)
    if not c.logged and (limit := c.evidence.limit):
        return plan_for(limit)
    if remedies := [expert.remedy for expert in c.logged if expert.remedy]:
        return remedies[0]
    if c.basis is Basis.APPROXIMATE:
        return "record more episodes, or longer ones"
    if np.isinf(c.provable).any():
        return f"give a {parameter('horizon')}, since nothing else bounds the expert's sums"
    if c.worst(c.provable) <= 0:
        return (
            "record longer episodes. The expert could make up the difference after these stop, "
            "so more episodes like these would not settle it"
        )
    if math.isinf(more := c.episodes_needed()):
        return "treat it as a tie, since no practical number of episodes would settle it"
    each = " from each expert" if len(c.logged) > 1 else ""
    return f"record more. If the estimate holds, about {_about(more)}{each} would settle it"


def plan_for(limit: TimeLimit) -> str:
    return f"learn again with {parameter('horizon', limit.steps)}, to plan for the limit"


def after_measuring(c: Comparison) -> str:
    ahead = c.worst(c.advantages) > 0
    if c.basis is Basis.HELD_OUT:
        if ahead:
            return "log more episodes, and learn again"
        return "keep to the expert's practice, and learn again from a longer log"
    if not ahead and c.measured and c.measured.notes:
        return "keep to the expert's practice, and see the notes for what to mend"
    # Where the model predicts a win and the episodes do not rule one out, they are too few.
    if ahead or (c.certificate[0] > 0 and c.worst(c.advantages + c.errors) > 0):
        return "validate on more episodes, and record more of the expert's"
    return "keep to the expert's practice"


def out_of_reach(c: Comparison) -> str:
    if policies(c) != "policy" or len(c.criterion.rates):
        return "ask for less, or keep to the expert's practice"
    if c.worst(c.advantages) < 0 and len(c.experts) == 1:
        return "record more episodes" if c.logged else "lower the target, or check its scale"
    return f"say what may be given up, with {parameter('floors')} or {parameter('rates')}"


def _about(episodes: float) -> str:
    """Rounded up to two digits."""
    step = 10 ** max(int(math.log10(max(episodes, 1))) - 1, 0)
    return counted(max(math.ceil(episodes / step) * step, 1), "more episode")
