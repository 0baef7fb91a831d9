"""Feature functions, and the two products that the solvers take with a table of features."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from apprentice.arrays import Matrix, Vector
from apprentice.labels import key


class Step(NamedTuple):
    """One transition, in the environment's own values."""

    state: Any
    action: Any
    reward: Any
    next_state: Any
    terminated: bool


FeatureFunction = Callable[[Step], Any]
FeatureTable: TypeAlias = "Matrix | sparse.csr_array"


def reward_features(step: Step) -> Any:
    """The reward as the features: one if it is a number, several if it is a vector."""
    if np.ndim(step.reward) == 0:
        return {"reward": step.reward}
    return {f"reward_{i}": reward for i, reward in enumerate(step.reward)}


def tabulate(
    features: FeatureFunction, steps: Iterable[Step], names: Sequence[str] | None = None
) -> tuple[tuple[str, ...], Matrix]:
    """The features' names, and their values with a row for each step."""
    if not callable(features):
        raise TypeError(f"`features` must be a function of a step, not {type(features).__name__}.")
    rows: list[Vector] = []
    for step in steps:
        try:
            found = _named(features(step))
        except Exception as error:
            raise ValueError(f"The feature function failed on {_show(step)}: {error!r}") from error
        names = tuple(found) if names is None else names
        if not found or found.keys() != set(names):
            raise ValueError(
                f"The feature function gave {list(found)} on {_show(step)}, but {list(names)} "
                "before. Return the same features, at least one, on every step; 0 is a value."
            )
        rows.append(_numbers([found[name] for name in names], names, step))
    return tuple(names or ()), np.array(rows).reshape(len(rows), len(names or ()))


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"feature_{i}" for i in range(count))


def weigh(table: FeatureTable, weights: Vector) -> Vector:
    """Φw. It avoids BLAS, whose rounding depends on the number of threads."""
    product: Vector = (
        np.einsum("ij,j->i", table, weights) if isinstance(table, np.ndarray) else table @ weights
    )
    return product


def total(table: FeatureTable, visits: Vector) -> Vector:
    """Φᵀx."""
    product: Vector = (
        np.einsum("ij,i->j", table, visits) if isinstance(table, np.ndarray) else table.T @ visits
    )
    return product


def dense(table: FeatureTable) -> Matrix:
    return table if isinstance(table, np.ndarray) else table.toarray()


def _named(found: Any) -> dict[str, Any]:
    if hasattr(found, "items"):
        return {str(name): value for name, value in found.items()}
    values = list(found) if np.iterable(found) else [found]
    return dict(zip(default_names(len(values)), values, strict=True))


def _numbers(values: list[Any], names: Sequence[str], step: Step) -> Vector:
    for name, value in zip(names, values, strict=True):
        number = np.asarray(value)
        if number.ndim or number.dtype.kind not in "biuf" or not np.isfinite(number):
            raise ValueError(
                f"Feature {name!r} is {value!r} on {_show(step)}. Return one finite number for it."
            )
    return np.array(values, dtype=np.float64)


def _show(step: Step) -> str:
    state, action, next_state = key(step.state), key(step.action), key(step.next_state)
    return f"the step from state {state!r} by action {action!r} to state {next_state!r}"
