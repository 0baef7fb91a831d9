"""Several methods on the same data."""

import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from apprentice.demos.episodes import Demonstrations
from apprentice.learning.learn import learn
from apprentice.learning.methods import Exact, MaxEnt, MaxMargin, Projection
from apprentice.learning.problem import Method
from apprentice.mdp.model import MDP
from apprentice.results.result import Result


class Attempt(NamedTuple):
    """A method's result, or else why it has none."""

    method: str
    seconds: float
    result: Result | None
    error: str | None


def attempts(
    mdp: MDP,
    demos: Demonstrations | None,
    methods: Iterable[Method],
    progress: Callable[[str, int, float, float], None],
    **options: Any,
) -> list[Attempt]:
    """`learn` by each method in turn. Input that no method could take raises."""
    with warnings.catch_warnings(action="ignore"):
        # A few rounds check the input, and load the solvers before any clock starts.
        expert = learn(mdp, demos, method=Exact(max_rounds=3), **options).settings["expert"]
    found = []
    for method in methods:
        result, error, began = None, None, time.perf_counter()
        try:
            if expert == "none" and isinstance(method, Projection | MaxMargin | MaxEnt):
                raise ValueError("It imitates, so it needs demonstrations or a target.")
            shown = partial(progress, method.name)
            result = learn(mdp, demos, method=method, progress=shown, **options)
        except Exception as failure:
            error = str(failure) or type(failure).__name__
        found.append(Attempt(method.name, time.perf_counter() - began, result, error))
    return found
