import gymnasium as gym
import numpy as np
import pytest

import apprentice as ap
from tests.support import random_mdp


def lake():
    return gym.make("FrozenLake-v1")


@pytest.mark.parametrize(
    "build",
    [
        lambda: random_mdp(0, ending=0.3),
        lambda: ap.from_gym(lake(), discount=0.9),
        lambda: ap.explore(lake(), discount=0.9, steps=20, seed=0),
    ],
)
def test_flow_is_conserved(build):
    mdp = build()
    graph = ap.to_networkx(mdp, np.full(mdp.allowed.shape, 1 / mdp.n_actions))
    endings = 0
    for node, data in graph.nodes(data=True):
        arriving = data["start"] + 0.9 * graph.in_degree(node, weight="flow")
        assert graph.out_degree(node, weight="flow") == pytest.approx(data["visits"])
        if data["visits"]:
            assert arriving == pytest.approx(data["visits"])
        else:
            endings += arriving
    assert endings + 0.1 * graph.size(weight="flow") == pytest.approx(1)


def test_the_flow_into_the_goal_is_the_value():
    mdp = ap.from_gym(lake(), discount=0.99)
    graph = ap.to_networkx(mdp, ap.plan(mdp, [1]))
    assert graph.in_degree(15, weight="flow") == pytest.approx(0.542026, abs=1e-6)
