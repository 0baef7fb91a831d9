"""States from numeric columns, cut into bins."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from apprentice.arrays import Vector
from apprentice.labels import Bins
from apprentice.tables import EMPTY, Column, Table, fold
from apprentice.wording import parameter, quoted

Cuts: TypeAlias = Mapping[str, int | Sequence[float]]

MOST_BINS = 10_000


def bins_of(table: Table, state: Sequence[str], cuts: Cuts) -> Bins:
    """The bins of a state that is made of these columns."""
    if not isinstance(cuts, Mapping):
        raise TypeError("`bins` must be a dict, such as {'pulse': [60, 100], 'age': 4}.")
    for name in cuts:
        if fold(name) not in map(fold, state):
            raise ValueError(
                f"{parameter('bins')} names {name!r}, but the state is made of "
                f"{quoted(state)}. Add it, as in "
                f"{parameter('columns', {'state': [*state, name]})}."
            )
    by_name = {fold(name): cut for name, cut in cuts.items()}
    edges = [_edges(table, n, by_name[fold(n)]) if fold(n) in by_name else None for n in state]
    return Bins(tuple(state), tuple(edges))


def binned(values: Vector, edges: Sequence[float]) -> Column:
    """Each number's bin, as `Bins` names it. NaN is empty."""
    codes = np.where(np.isnan(values), EMPTY, np.searchsorted(edges, values, side="right"))
    return Column(codes, [Bins.name(edges, i) for i in range(len(edges) + 1)])


def _edges(table: Table, name: str, cut: Any) -> tuple[float, ...]:
    if isinstance(cut, Integral) and 2 <= int(cut) <= MOST_BINS:
        values = table.numbers(name)
        quantiles = np.quantile(values, np.arange(1, int(cut)) / int(cut), method="higher")
        # Nothing is under the least value, so where it is common the first bin holds it alone.
        above = values[values > values.min()].min(initial=values.max())
        return tuple(np.unique(np.maximum(quantiles, above)).tolist())
    try:
        edges = np.asarray(cut, dtype=np.float64)
    except (TypeError, ValueError):
        edges = np.empty(0)
    rising = edges.ndim == 1 and np.isfinite(edges).all() and (np.diff(edges) > 0).all()
    if not (rising and 0 < len(edges) < MOST_BINS):
        raise ValueError(
            f"{parameter('bins')} has {cut!r:.60} for {name!r}. Give a number of bins from 2 to "
            f"{MOST_BINS:,}, or the edges between them in rising order, such as [60, 100]."
        )
    return tuple(edges.tolist())
