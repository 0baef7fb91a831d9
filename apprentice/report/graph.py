"""A policy as the graph of what it visits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from apprentice.labels import key
from apprentice.mdp.forms import PolicyLike
from apprentice.mdp.model import MDP
from apprentice.solvers.evaluation import occupancy

if TYPE_CHECKING:
    import networkx as nx

END = "(end)"
"""The node for an ending in a state that the model does not name."""
NEGLIGIBLE = 1e-12
MAX_EDGES = 2_000_000


def to_networkx(mdp: MDP, policy: PolicyLike) -> "nx.DiGraph[Any]":
    """The states that `policy` visits and the steps between them, with discounted counts.

    A node has `visits`, the steps taken from it, and `start`, its chance of being the first.
    An edge has `flow`, Σₐ x(s, a) P(s′ | s, a), and `actions`, a dict of that flow by action.

    Args:
        mdp: the model in which the policy acts.
        policy: in any form that `as_policy` takes.
    """
    import networkx as nx

    visits = occupancy(mdp, policy)
    (used,) = np.nonzero(visits.ravel() > NEGLIGIBLE)
    pair, there, chance = _steps(mdp, used)
    flow = visits.ravel()[pair] * chance
    kept = flow > NEGLIGIBLE
    if kept.sum() > MAX_EDGES:
        raise ValueError(
            f"The policy takes {kept.sum():,} different steps, and the limit for a graph is "
            f"{MAX_EDGES:,}. Build the model with a narrower `start`."
        )
    pair, there, flow = pair[kept], there[kept], flow[kept]
    state, action = np.divmod(pair, mdp.n_actions)

    graph: nx.DiGraph[Any] = nx.DiGraph()
    node = {s: _name(mdp.states[s]) if s >= 0 else END for s in np.union1d(state, there).tolist()}
    for s, name in node.items():
        leaving, start = (visits[s].sum(), mdp.start[s]) if s >= 0 else (0, 0)
        graph.add_node(name, visits=float(leaving), start=float(start))
    actions = list(map(_name, mdp.actions))
    for s, a, t, amount in zip(*(c.tolist() for c in (state, action, there, flow)), strict=True):
        if not graph.has_edge(node[s], node[t]):
            graph.add_edge(node[s], node[t], flow=0.0, actions={})
        edge = graph.edges[node[s], node[t]]
        edge["flow"] += amount
        edge["actions"][actions[a]] = edge["actions"].get(actions[a], 0.0) + amount
    return graph


def _steps(mdp: MDP, pairs: Any) -> list[Any]:
    """The pair, next state (−1 if unnamed) and probability of each outcome of these pairs."""
    rows = mdp.transitions[pairs].tocoo()
    onward = pairs[rows.row], rows.col, rows.data
    unnamed, endings = pairs, []
    if (listed := mdp.outcomes) is not None:
        ends = listed.terminated & np.isin(listed.pair, pairs[mdp.ending[pairs] > 0])
        endings = [(listed.pair[ends], listed.next_state[ends], listed.probability[ends])]
        unnamed = np.setdiff1d(pairs, listed.pair[ends])
    rest = unnamed, np.full(len(unnamed), -1), mdp.ending[unnamed]
    return [np.concatenate(column) for column in zip(onward, *endings, rest, strict=True)]


def _name(value: Any) -> Any:
    """The env's own value, unless it cannot be a node, as an array cannot."""
    try:
        hash(value)
    except TypeError:
        return key(value)
    return value
