"""The methods that `learn` takes: by name, or as one of these objects with its settings."""

from collections.abc import Callable

from apprentice.learning.methods.cloning import Cloning
from apprentice.learning.methods.exact import Exact
from apprentice.learning.methods.hedge import Hedge
from apprentice.learning.methods.lpal import LPAL
from apprentice.learning.methods.max_margin import MaxMargin
from apprentice.learning.methods.maxent import MaxEnt
from apprentice.learning.methods.mwal import MWAL
from apprentice.learning.methods.projection import Projection
from apprentice.learning.problem import Method, Problem, Solution

__all__ = [
    "LPAL",
    "MWAL",
    "Cloning",
    "Exact",
    "Hedge",
    "MaxEnt",
    "MaxMargin",
    "Problem",
    "Projection",
    "Solution",
]

BY_NAME: dict[str, Callable[[], Method]] = {
    "exact": Exact,
    "hedge": Hedge,
    "mwal": MWAL,
    "lpal": LPAL,
    "projection": Projection,
    "max-margin": MaxMargin,
    "maxent": MaxEnt,
    "cloning": Cloning,
}
