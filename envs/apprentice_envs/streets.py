"""The edges of a networkx graph that lead on to a target, as arrays."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Edge = tuple[Any, ...]
"""(u, v), or (u, v, key) in a multigraph."""


class Streets:
    """Edge e leads from node `tails[e]` to node `heads[e]`, in the graph's own order."""

    def __init__(
        self, graph: Any, target: Hashable, costs: Sequence[str], defaults: Mapping[str, float]
    ) -> None:
        self.nodes: list[Hashable] = [node for node, _ in graph.adjacency()]
        self.numbers = {node: number for number, node in enumerate(self.nodes)}
        around = [neighbours for _, neighbours in graph.adjacency()]
        tails = np.repeat(np.arange(len(around)), list(map(len, around)))
        heads = np.fromiter((self.numbers[v] for each in around for v in each), np.int64)
        data = _objects(value for each in around for value in each.values())
        keys = None
        if graph.is_multigraph():
            parallel = list(map(len, data))
            tails, heads = tails.repeat(parallel), heads.repeat(parallel)
            keys = _objects(key for each in data for key in each)
            data = _objects(value for each in data for value in each.values())
        end = self.numbers[target]
        leading = np.zeros(len(around), dtype=bool)
        leading[_reached(heads, tails, len(around), [end])] = True
        kept = leading[heads] & (tails != end)
        self.tails, self.heads = tails[kept], heads[kept]
        self.keys = None if keys is None else keys[kept]
        self.offsets = self.tails.searchsorted(np.arange(len(around) + 1))
        columns = [self._cost(data[kept], name, defaults.get(name)) for name in costs]
        self.rewards = 0.0 - np.column_stack(columns)
        """Each edge's costs, negated."""

    def leaving(self, node: Hashable) -> range:
        if (number := self.numbers.get(node)) is None:
            return range(0)
        return range(self.offsets[number], self.offsets[number + 1])

    def edge(self, number: int) -> Edge:
        ends = self.nodes[self.tails[number]], self.nodes[self.heads[number]]
        return ends if self.keys is None else (*ends, self.keys[number])

    def reached_from(self, sources: Iterable[Hashable]) -> NDArray[np.int64]:
        starts = [self.numbers[node] for node in sources]
        return _reached(self.tails, self.heads, len(self.nodes), starts)

    def _cost(self, data: Any, name: str, default: float | None) -> NDArray[np.float64]:
        """GraphML gives numbers as text, so text that spells a number counts."""
        cost = np.fromiter((_number(each.get(name, default)) for each in data), np.float64)
        if np.isfinite(cost).all():
            return cost
        number = int(np.isfinite(cost).argmin())
        edge, found = self.edge(number), data[number]
        if name not in found and default is None:
            raise ValueError(
                f"Edge {edge!r} has no {name!r}, only {list(found)}. Set it, or pass "
                f"defaults={{{name!r}: 0}}."
            )
        value = found.get(name, default)
        raise ValueError(f"Edge {edge!r} has {name} = {value!r}. Give a finite number.")


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def _objects(values: Iterable[Any]) -> NDArray[Any]:
    return np.fromiter(values, dtype=object)


def _reached(tails: Any, heads: Any, nodes: int, starts: list[int]) -> NDArray[np.int64]:
    """Breadth first, from one more node that leads to all the starts."""
    from scipy import sparse
    from scipy.sparse.csgraph import breadth_first_order

    ends = np.append(tails, [nodes] * len(starts)), np.append(heads, starts)
    graph = sparse.csr_matrix((np.ones(len(ends[0])), ends), shape=(nodes + 1, nodes + 1))
    order: NDArray[np.int64] = breadth_first_order(graph, nodes, return_predecessors=False)
    return order[1:]
