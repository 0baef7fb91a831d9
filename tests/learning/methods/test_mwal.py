import numpy as np
import pytest

import apprentice as ap
from apprentice.learning.methods import MWAL
from apprentice_envs.highway import HighwayEnv
from tests.support import all_policies, lp_margin, random_mdp

PLANNERS = [None, "value-iteration", "policy-iteration", "lp"]


@pytest.mark.parametrize("planner", PLANNERS)
def test_it_is_the_papers_algorithm_on_the_enumerated_matrix(planner):
    mdp, rounds = random_mdp(2, states=5), 40
    _, rows = all_policies(mdp)
    target = rows.mean(axis=0)
    beta, weights, played = 1 / (1 + np.sqrt(2 * np.log(3) / rounds)), np.ones(3), []
    for _ in range(rounds):
        last = weights / weights.sum()
        played.append(rows[(rows @ last).argmax()])
        weights = weights * beta ** (((1 - 0.9) * (played[-1] - target) + 2) / 4)

    result = ap.learn(mdp, target=target, method=MWAL(rounds, planner))
    assert len(result.policy.members) > 1
    assert result.apprentice == pytest.approx(np.mean(played, axis=0))
    assert result.weights == pytest.approx(last)
    gap = 4 * (np.sqrt(2 * np.log(3) / rounds) + np.log(3) / rounds) / (1 - 0.9)
    assert result.margin <= lp_margin(mdp, target) <= result.upper_bound <= result.margin + gap


@pytest.mark.parametrize("planner", PLANNERS[:3])
@pytest.mark.parametrize(
    ("target", "fast"), [((9.75, 4.55166, 5), 500), ((5.25, 4.15, 5), 360), (None, 280)]
)
def test_the_driving_game_mixes_fast_and_medium_dodgers(planner, target, fast):
    mdp = ap.from_gym(HighwayEnv(), discount=0.9)
    result = ap.learn(mdp, target=target, method=MWAL(planner=planner))
    dodgers = np.array([(9.75, 4.76064, 5), (7.5, 5, 5)])
    assert result.apprentice == pytest.approx([fast / 500, 1 - fast / 500] @ dodgers, abs=1e-5)


def test_a_tolerance_that_its_rounds_do_not_reach_is_reported():
    with pytest.warns(RuntimeWarning, match="short of `tol`"):
        assert not ap.learn(random_mdp(2), method=MWAL(5), tol=1e-6).converged
    assert ap.learn(random_mdp(2), method=MWAL(5), tol=10).converged


def test_only_value_iteration_plans_to_a_horizon():
    mdp = random_mdp(0, horizon=4)
    result = ap.learn(mdp, method=MWAL(200, "value-iteration"))
    assert result.policy.horizon == 4
    assert result.apprentice == pytest.approx(ap.learn(mdp, method=MWAL(200)).apprentice)
    for planner in PLANNERS[2:]:
        with pytest.raises(ValueError, match="no horizon"):
            ap.learn(mdp, method=MWAL(planner=planner))


def test_an_unknown_planner_is_refused():
    with pytest.raises(ValueError, match="value-iteration"):
        MWAL(planner="vi")
