"""Models from arrays, and from a list of outcomes."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from apprentice.arrays import Mask, Vector
from apprentice.labels import Labels
from apprentice.mdp.features import FeatureFunction, FeatureTable, Step, default_names, tabulate
from apprentice.mdp.model import MDP, Outcomes, Sparse
from apprentice.mdp.validation import check_size, row_scales, validated


class Outcome(NamedTuple):
    """One thing that a pair can lead to. States and actions are numbers."""

    state: int
    action: int
    probability: float
    next_state: int
    """−1 for an ending in a state that the model does not list."""
    step: Step
    """The same transition in the environment's own values."""


def from_arrays(
    transitions: Any,
    features: Any,
    start: ArrayLike,
    *,
    discount: float,
    horizon: int | None = None,
    allowed: ArrayLike | None = None,
    substochastic: bool = False,
    feature_names: Sequence[str] | None = None,
) -> MDP:
    """A model whose states and actions are 0, 1, 2, ….

    `transitions` is dense (S, A, S), or sparse (S·A, S) with pair (s, a) in row s·A + a.
    `features` is (S, n), dense or sparse, or (S, A, n). `start` is a distribution over states, and
    `allowed` an (S, A) mask. With `substochastic`, a row's missing mass ends the episode.
    """
    matrix = _transitions(transitions)
    n_states = matrix.shape[1]
    n_actions = matrix.shape[0] // n_states
    table = _features(features, n_states, n_actions)
    names = default_names(table.shape[1]) if feature_names is None else map(str, feature_names)
    mdp = MDP(
        transitions=matrix,
        features=table,
        feature_names=tuple(names),
        start=np.array(start, dtype=np.float64),
        discount=discount,
        horizon=horizon,
        allowed=_mask(allowed, n_states, n_actions),
        states=Labels(range(n_states), "state"),
        actions=Labels(range(n_actions), "action"),
    )
    scales = row_scales(mdp, matrix, substochastic)
    return validated(mdp, transitions=_scaled(matrix, scales))


def from_outcomes(
    outcomes: Iterable[Outcome],
    features: FeatureFunction,
    start: ArrayLike,
    *,
    states: Labels,
    actions: Labels,
    discount: float,
    horizon: int | None = None,
    allowed: ArrayLike | None = None,
) -> MDP:
    """A model whose features are evaluated on each outcome, and only then averaged."""
    n_states, n_actions = len(states), len(actions)
    check_size(n_states, n_actions)
    mask = _mask(allowed, n_states, n_actions)
    listed = [o for o in outcomes if o.probability != 0 and mask[o.state, o.action]]
    listed.sort(key=lambda o: (o.state, o.action, o.next_state))
    if not listed:
        raise ValueError("The model has no transitions. List the outcomes of each allowed action.")
    pair = np.array([o.state * n_actions + o.action for o in listed])
    next_state = np.array([o.next_state for o in listed])
    terminated = np.array([bool(o.step.terminated) for o in listed])
    names, values = tabulate(features, (o.step for o in listed))
    chances = sparse.csr_array(
        (np.array([o.probability for o in listed], dtype=np.float64), (pair, np.arange(len(pair)))),
        shape=(mask.size, len(pair)),
    )
    (onward,) = np.nonzero(~terminated)
    arrivals = sparse.csr_array(
        (np.ones(len(onward)), (onward, next_state[onward])), shape=(len(pair), n_states)
    )
    mdp = MDP(
        chances, values, names, np.array(start, dtype=np.float64), discount, horizon, mask, states,
        actions,
    )  # fmt: skip
    chances = _scaled(chances, row_scales(mdp, chances, substochastic=False))
    reward = np.array([o.step.reward for o in listed], dtype=np.float64).reshape(len(pair), -1)
    return validated(
        mdp,
        transitions=_canonical(chances @ arrivals),
        features=chances @ values,
        outcomes=Outcomes(pair, chances.data, next_state, reward, terminated, values, features),
    )


def _transitions(given: Any) -> Sparse:
    if not sparse.issparse(given):
        given = _array(given, "transitions")
    shape = given.shape
    if len(shape) == 3 and shape[0] == shape[2] and all(shape):
        given = given.reshape(-1, shape[0])
    elif len(shape) != 2 or not all(shape) or shape[0] % shape[1]:
        hint = ""
        if len(shape) == 3 and shape[1] == shape[2]:
            hint = " It looks like (A, S, S): pass transitions.transpose(1, 0, 2)."
        elif len(shape) == 3 and shape[0] == shape[1]:
            hint = " It looks like (S, S, A): pass transitions.transpose(0, 2, 1)."
        raise ValueError(
            f"`transitions` has shape {shape}, but its axes must be (state, action, next state), "
            f"or sparse (S·A, S).{hint}"
        )
    check_size(given.shape[1], given.shape[0] // given.shape[1])
    return _canonical(given)


def _canonical(matrix: Any) -> Sparse:
    """CSR with sorted, distinct 32-bit indices. Arrays in that form are shared, not copied."""
    csr = sparse.csr_array(matrix, dtype=np.float64)
    if not csr.has_canonical_format or not csr.data.all():
        csr = csr.copy()
        csr.sum_duplicates()
        csr.eliminate_zeros()
    check_size(1, 1, csr.nnz)
    indices, indptr = (np.ascontiguousarray(a, dtype=np.int32) for a in (csr.indices, csr.indptr))
    return sparse.csr_array((np.ascontiguousarray(csr.data), indices, indptr), shape=csr.shape)


def _scaled(matrix: Sparse, scales: Vector | None) -> Sparse:
    if scales is None:
        return matrix
    data = matrix.data * np.repeat(scales, np.diff(matrix.indptr))
    data[~np.isfinite(data)] = 0  # a forbidden row may hold anything
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def _features(given: Any, n_states: int, n_actions: int) -> FeatureTable:
    table: Any = (
        sparse.csr_array(given, dtype=np.float64)
        if sparse.issparse(given)
        else _array(given, "features").astype(np.float64, order="C", copy=False)
    )
    if table.shape[:-1] not in ((n_states,), (n_states, n_actions), (n_states * n_actions,)):
        raise ValueError(
            f"`features` has shape {table.shape}, but must be (S, n) or (S, A, n), with "
            f"S = {n_states} states, A = {n_actions} actions and the n features last."
        )
    if not table.shape[-1]:
        raise ValueError("`features` has no columns. Give at least one feature.")
    flat: FeatureTable = table.reshape(-1, table.shape[-1]) if table.ndim == 3 else table
    return flat


def _mask(allowed: ArrayLike | None, n_states: int, n_actions: int) -> Mask:
    if allowed is None:
        return np.ones((n_states, n_actions), dtype=bool)
    mask = np.asarray(allowed)
    if mask.shape != (n_states, n_actions) or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            f"`allowed` must be a mask of true and false with shape (S, A) = "
            f"({n_states}, {n_actions}), but has shape {mask.shape} and type {mask.dtype}."
        )
    return mask.astype(bool)


def _array(given: Any, what: str) -> np.ndarray:
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"`{what}` must be an array of numbers, not {type(given).__name__}.")
    return array
