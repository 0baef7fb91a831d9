"""The limits on rounds and on time that the methods take."""

import math
import time
from numbers import Integral, Real


def check_limits(method: object, rounds: int = 1, time_limit: float | None = None) -> None:
    if not isinstance(rounds, Integral) or rounds < 1:
        raise ValueError(f"{method} needs a whole number of rounds, at least 1.")
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
        raise ValueError(f"{method} needs a time_limit of 0 seconds or more, or None.")


def deadline_after(time_limit: float | None) -> float:
    """The reading of `time.monotonic` at which to stop."""
    return time.monotonic() + (math.inf if time_limit is None else time_limit)
