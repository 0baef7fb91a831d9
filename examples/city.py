"""A generated city and its scripted drivers, for the examples, the benchmarks and the tests."""

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

COSTS = ["time", "toll", "risk"]


def city(side, seed=0):
    """A grid of streets, as OSMnx would give it. Every fifth is an avenue: quick, but tolled."""
    rng, graph = np.random.default_rng(seed), nx.MultiDiGraph()
    for node in range(side * side):
        x, y = np.add(divmod(node, side), rng.uniform(-0.2, 0.2, 2)).tolist()
        graph.add_node(node, x=round(x, 2), y=round(y, 2))
    for (x, y), (x2, y2) in nx.grid_2d_graph(side, side).edges:
        avenue = (x == x2 and x % 5 == 2) or (y == y2 and y % 5 == 2)
        time = rng.uniform(0.5, 1) if avenue else rng.uniform(1.5, 3)
        costs = {"time": round(time, 2), "toll": 1.0 * avenue, "risk": round(rng.uniform(0, 2), 2)}
        graph.add_edge(x * side + y, x2 * side + y2, **costs)
        graph.add_edge(x2 * side + y2, x * side + y, **costs)
    return graph


def drive(graph, trips, seed=0, weights=(1, 0.5, 0), misjudgement=0.7):
    """Routes between random nodes, by drivers who ignore risk and misjudge each street."""
    rng, nodes = np.random.default_rng(seed), len(graph)
    tails, heads, data = zip(*graph.edges(data=True), strict=True)
    lengths = np.array([[edge[cost] for cost in COSTS] for edge in data]) @ weights
    streets = sparse.csr_array((lengths, (np.int32(tails), np.int32(heads))), (nodes, nodes))
    routes = []
    for destination in rng.choice(nodes, trips, replace=trips > nodes).tolist():
        origin = (destination + int(rng.integers(1, nodes))) % nodes
        guess = streets.copy()
        guess.data *= rng.lognormal(0, misjudgement, guess.nnz)
        before = dijkstra(guess, indices=origin, return_predecessors=True)[1]
        route = [destination]
        while route[-1] != origin:
            route.append(int(before[route[-1]]))
        routes.append(route[::-1])
    return routes
