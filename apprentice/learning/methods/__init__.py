"""The methods that `learn` takes: by name, or as one of these objects with its settings."""

from collections.abc import Callable

from apprentice.learning.methods.exact import Exact
from apprentice.learning.methods.hedge import Hedge
from apprentice.learning.problem import Method

__all__ = ["Exact", "Hedge"]

BY_NAME: dict[str, Callable[[], Method]] = {
    "exact": Exact,
    "hedge": Hedge,
}
