"""Routing on a networkx graph whose edges carry costs, such as time, toll and risk."""

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import apprentice as ap

if TYPE_CHECKING:
    import networkx as nx

Edge = tuple[Any, ...]
"""(u, v), or (u, v, key) in a multigraph."""

MAX_PAIRS = 5_000_000
"""Nodes times the most edges that leave one."""


class RoutingEnv(ap.TabularEnv):
    """Travel from `source` to `target`. The state is a node, and action i takes `edges[node][i]`.

    Edges from which the target cannot be reached are left out. A step pays minus its first cost.

    Args:
        graph: directed or not, with or without parallel edges.
        source: a node, or a {node: probability} dict.
        costs: the edge attributes that are the features, each negated so that larger is better.
        defaults: a cost's value on the edges that lack it.
        arrival: whether to add a feature that is 1 on reaching the target. Without it, a policy on
            a graph with cycles may dodge a cost by never arriving.
    """

    def __init__(
        self,
        graph: "nx.Graph[Any]",
        source: Any,
        target: Hashable,
        costs: Sequence[str],
        *,
        defaults: Mapping[str, float] | None = None,
        arrival: bool = True,
    ) -> None:
        import networkx as nx

        if not isinstance(graph, nx.Graph):
            raise TypeError(f"`graph` must be a networkx graph, not {type(graph).__name__}.")
        self.costs = (costs,) if isinstance(costs, str) else tuple(costs)
        if not self.costs or (arrival and "arrival" in self.costs):
            raise ValueError("`costs` must name at least one edge attribute, and not 'arrival'.")
        self.start = dict(source) if isinstance(source, Mapping) else {source: 1.0}
        self.target, self.arrival = target, arrival
        for node in (*self.start, target):
            if node not in graph:
                some = ", ".join(map(repr, itertools.islice(graph, 3)))
                raise ValueError(f"The graph has no node {node!r}. Its nodes begin {some}.")
        leading = nx.ancestors(graph, target)
        for node in self.start:
            if node not in leading:
                raise ValueError(
                    f"No route leads from {node!r} to the target {target!r}. "
                    "Choose another source, or check the edges' directions."
                )

        self.edges: dict[Hashable, list[Edge]] = {node: [] for node in graph if node in leading}
        self._prices: dict[Edge, dict[str, float]] = {}
        keys: Any = {"keys": True} if graph.is_multigraph() else {}
        for node, ways in self.edges.items():
            for *ends, data in graph.edges([node], data=True, **keys):
                if ends[1] in leading or ends[1] == target:
                    ways.append(edge := tuple(ends))
                    self._prices[edge] = _prices(edge, {**(defaults or {}), **data}, self.costs)
        self.actions = range(max(map(len, self.edges.values())))
        if len(self.edges) * len(self.actions) > MAX_PAIRS:
            raise ValueError(
                f"The graph has {len(self.edges):,} nodes with up to {len(self.actions):,} edges "
                f"each, and the limit on their product is {MAX_PAIRS:,}. Take a subgraph."
            )
        self.max_states = max(self.max_states, len(graph))

    def outcomes(self, state: Any, action: int) -> Iterator[tuple[float, Any, float, bool]]:
        if action < len(self.edges[state]):
            edge = self.edges[state][action]
            yield 1.0, edge[1], self._prices[edge][self.costs[0]], edge[1] == self.target

    def features(self, step: ap.Step) -> dict[str, float]:
        prices = self._prices[self.edges[step.state][step.action]]
        return {**prices, "arrival": float(step.terminated)} if self.arrival else prices

    def demonstrations(
        self, routes: Iterable[Sequence[Any]], *, cut: bool = False
    ) -> ap.Demonstrations:
        """Episodes from driven routes.

        Args:
            routes: each lists its nodes, or its edges: (u, v) or (u, v, key).
            cut: whether a route that stops short was on its way to the target, and is to be
                completed from the model. Otherwise it is refused.
        """
        episodes = [list(self._steps(number, route)) for number, route in enumerate(routes)]
        for number, steps in enumerate(episodes):
            if steps and not steps[-1].terminated and not cut:
                raise ValueError(
                    f"Route {number} stops at {steps[-1].next_state!r}, short of the target "
                    f"{self.target!r}. For trips with their own ends, use ap.Roads(graph, costs). "
                    "If its recording was cut on the way, pass cut=True."
                )
        return ap.Demonstrations.from_steps(episodes)

    def _steps(self, number: int, route: Sequence[Any]) -> Iterator[ap.Step]:
        if isinstance(route, str) or not isinstance(route, Iterable):
            raise TypeError(f"Route {number} is {route!r}. Give a list of routes, each a list.")
        hops = [tuple(part) if isinstance(part, list) else part for part in route]
        if hops and (hops[0] in self.edges or not isinstance(hops[0], tuple)):
            hops = list(itertools.pairwise(hops))
        for time, hop in enumerate(hops):
            place = f"Route {number}, step {time}"
            if hop[0] == self.target:
                raise ValueError(f"{place} goes on from the target. End the route there.")
            ways = self.edges.get(hop[0], [])
            found = [action for action, edge in enumerate(ways) if edge[: len(hop)] == hop]
            if not found:
                raise ValueError(
                    f"{place}: the graph has no edge {hop!r} that leads on to the target. "
                    "Is a node missing, or the edge one-way?"
                )
            if len(found) > 1:
                raise ValueError(
                    f"{place}: {len(found)} edges join {hop!r}. Give the route as a list of edges, "
                    f"such as {ways[found[0]]!r}."
                )
            _, node, reward, arrived = next(self.outcomes(hop[0], found[0]))
            yield ap.Step(hop[0], found[0], reward, node, arrived)


def _prices(edge: Edge, data: Mapping[str, Any], costs: Sequence[str]) -> dict[str, float]:
    for name in costs:
        if name not in data:
            raise ValueError(
                f"Edge {edge!r} has no {name!r}, only {list(data)}. Set it, or pass "
                f"defaults={{{name!r}: 0}}."
            )
        if not isinstance(data[name], Real) or not math.isfinite(data[name]):
            raise ValueError(f"Edge {edge!r} has {name} = {data[name]!r}. Give a finite number.")
    return {name: 0.0 - float(data[name]) for name in costs}
