import numpy as np
import pytest

from apprentice.game.loop import play
from apprentice.learning.matrix import PolicyMatrix
from apprentice.regret import AdaHedge, Hedge
from tests.support import ExplicitMatrix, all_policies, random_mdp


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("adversary", [lambda: AdaHedge(3), lambda: Hedge.tuned(3, 40, 20)])
def test_the_implicit_matrix_plays_as_the_matrix_of_all_policies(seed, adversary):
    mdp = random_mdp(seed, states=4)
    policies, entries = all_policies(mdp)
    scores = np.random.default_rng(seed).normal(size=(40, 3))
    explicit = play(adversary(), ((ExplicitMatrix(entries), score) for score in scores))
    matrix = PolicyMatrix(mdp, np.ones(3))
    implicit = play(adversary(), ((matrix, score) for score in scores))
    for built, unbuilt in zip(explicit, implicit, strict=True):
        assert np.array_equal(policies[built.choice], unbuilt.choice.choices)
        assert unbuilt.weights == pytest.approx(built.weights, abs=1e-9)
        assert unbuilt.row == pytest.approx(built.row, abs=1e-9)
        assert unbuilt.ceiling == pytest.approx(built.ceiling, abs=1e-9)
