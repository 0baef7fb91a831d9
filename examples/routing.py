"""Routes through a made-up city that beat scripted commuters on time, toll and risk at once."""

import argparse
from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

import apprentice as ap
from apprentice_envs import RoutingEnv

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/routing"))
out = parser.parse_args().out
rng = np.random.default_rng(0)

# A grid of streets. The avenues through the middle are quick, and charge a toll.
city, home, work = nx.grid_2d_graph(9, 7), (0, 0), (8, 6)
for (x, y), (x2, y2), street in city.edges(data=True):
    avenue = x == x2 == 4 or y == y2 == 3
    street["time"] = rng.uniform(0.5, 1) if avenue else rng.uniform(1.5, 3)
    street["risk"] = rng.uniform(0, 2)
    if avenue:
        street["toll"] = 1.0


def commute():
    """The quickest route, by a commuter who misjudges each street and ignores toll and risk."""
    guess = {frozenset(e): city.edges[e]["time"] * rng.lognormal(0, 0.7) for e in city.edges}
    return nx.shortest_path(city, home, work, lambda u, v, _: guess[frozenset((u, v))])


routes = [commute() for _ in range(40)]
env = RoutingEnv(city, home, work, ["time", "toll", "risk"], defaults={"toll": 0})
mdp = ap.from_gym(env, discount=1, horizon=40)
result = ap.learn(mdp, env.demonstrations(routes))
print(result)

# The claim: it always arrives, as the commuters do, and is better on each of the three costs.
*savings, arrival = result.advantage
assert abs(arrival) < 1e-3
assert min(savings) > 0.5

commuters = nx.MultiDiGraph(edge for route in routes for edge in nx.utils.pairwise(route))
flows = {
    "Commuters": {
        edge: commuters.number_of_edges(*edge) / len(routes) for edge in commuters.edges()
    },
    "Apprentice": nx.get_edge_attributes(ap.to_networkx(mdp, result.policy), "flow"),
}
figure = Figure(figsize=(10, 4.2), layout="constrained")
scores = result.expert, result.apprentice
for axes, (name, flow), score in zip(figure.subplots(1, 2), flows.items(), scores, strict=True):
    for u, v, toll in city.edges(data="toll"):
        axes.plot(
            *zip(u, v, strict=True), color="orange" if toll else "0.85", zorder=2 if toll else 0
        )
    for (u, v), share in flow.items():
        axes.plot(*zip(u, v, strict=True), color="C0", linewidth=10 * share, zorder=1)
    axes.set_title("{}: time {:.1f}, toll {:.1f}, risk {:.1f}".format(name, *-score[:3]))
    axes.axis("off")
figure.supxlabel("From bottom left to top right. Width is the share of trips; orange is tolled.")
out.mkdir(parents=True, exist_ok=True)
figure.savefig(out / "routing.png", dpi=80)
