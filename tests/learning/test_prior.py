import dataclasses

import numpy as np
import pytest

import apprentice as ap
from tests.support import lp_margin, random_mdp

METHODS = [{}, {"adversary": "hedge"}, {"prior": [0.9, 0.09, 0.01]}]


def solve(mdp, target=None, units=None, demos=None, tol=None, **settings):
    method = ap.methods.Hedge(**settings)
    result = ap.learn(mdp, demos, target=target, units=units, tol=tol, method=method)
    return ap.evaluate(mdp, result.policy) - result.expert, result.shortfall


def bandit():
    """Each action earns one feature, in an episode of one step."""
    return ap.from_arrays(np.ones((1, 3, 1)), np.eye(3)[None], [1], discount=1, horizon=1)


@pytest.mark.parametrize("settings", METHODS)
@pytest.mark.parametrize(("seed", "tol"), [(0, None), (1, None), (2, 0.5)])
def test_the_shortfall_holds(settings, seed, tol):
    mdp = random_mdp(seed, discount=0.5)
    target = ap.evaluate(mdp, np.full((6, 3), 1 / 3))
    advantage, shortfall = solve(mdp, target, tol=tol, passes=200, **settings)
    assert (advantage >= lp_margin(mdp, target) - shortfall).all()
    assert shortfall.max() < 0.6 + 2 * (tol or 0)


def test_a_prior_protects_its_favourite_in_its_own_units():
    units = np.array([1, 2, 4])
    advantage, shortfall = solve(bandit(), np.zeros(3), units, passes=400, prior=[0.01, 0.09, 0.9])
    behind = units / 7 - advantage
    assert (behind <= shortfall).all()
    assert behind[0] > shortfall[0] / 10
    promised = ap.regret.ParetoRegret(400, [0.01, 0.09, 0.9]).bounds / 400
    assert shortfall == pytest.approx(promised * units)


@pytest.mark.parametrize("settings", METHODS)
def test_the_shortfall_holds_when_trajectories_differ(settings):
    # The weights chase each run of like episodes, which regret alone does not pay for.
    mdp, actions = bandit(), np.repeat([0, 1, 2], [300, 200, 100])
    demos = ap.Demonstrations.from_steps([[(0, int(a), 0.0, 0, False)] for a in actions])
    advantage, shortfall = solve(mdp, demos=demos, **settings)
    assert (advantage >= -shortfall).all()
    assert (shortfall < -advantage + 0.8).all()


def test_learn_takes_a_prior_by_name_and_says_what_it_promises():
    mdp = bandit()
    named = dict(zip(mdp.feature_names[::-1], np.array([1, 9, 90]), strict=True))
    result = ap.learn(mdp, method=ap.methods.Hedge(passes=100, prior=named))
    in_order = ap.learn(mdp, method=ap.methods.Hedge(passes=100, prior=(90, 9, 1)))
    assert (result.advantage == in_order.advantage).all()
    assert result.advantage[0] > result.advantage[2]
    promised = ap.regret.ParetoRegret(100, [90, 9, 1]).bounds[0] / 100
    assert f"{promised:.3g} on {mdp.feature_names[0]}" in " ".join(result.notes)
    with pytest.raises(ValueError, match="`prior` names"):
        ap.learn(mdp, method=ap.methods.Hedge(prior={"safety": 1}))
    with pytest.raises(ValueError, match="its own adversary"):
        dataclasses.replace(ap.methods.Hedge(prior=[1, 1]), adversary="hedge")


def test_hedge_trains_on_completed_episodes():
    """Cut after one step, these would score (1, 0), and leave the second feature looking needy."""
    mdp = ap.from_arrays(np.ones((1, 2, 1)), np.eye(2)[None], [1], discount=0.9)
    result = ap.learn(mdp, [[(0, 0)]] * 200, method="hedge")
    assert result.expert[0] > 9.9
    assert result.margin > -0.3
