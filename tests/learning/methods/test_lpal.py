import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import apprentice as ap
from apprentice_envs.gridworld import GridworldEnv
from apprentice_envs.highway import HighwayEnv
from tests.support import all_policies, random_mdp


@settings(deadline=None, derandomize=True, max_examples=20)
@given(st.integers(0, 10_000), st.sampled_from([1e-6, 1, 1e6]), st.floats(-5, 5))
def test_it_solves_the_enumerated_game_at_any_scale(seed, unit, level):
    mdp = random_mdp(seed, states=4)
    gains = all_policies(mdp)[1] - level
    game = optimize.linprog(
        [0, 0, 0, 1], np.c_[gains, -np.ones(len(gains))], np.zeros(len(gains)), [[1, 1, 1, 0]], [1],
        [(0, 1)] * 3 + [(None, None)],
    )  # fmt: skip
    result = ap.learn(mdp, target=[level] * 3, method="lpal", units=[unit] * 3)
    assert result.converged
    assert result.margin * unit == pytest.approx(game.fun, abs=1e-6)
    assert (gains @ result.weights).max() == pytest.approx(game.fun, abs=1e-6)


@pytest.mark.parametrize(("target", "value"), [((5.25, 4.15, 5), 0), (None, 5)])
def test_the_driving_games_value(target, value):
    result = ap.learn(ap.from_gym(HighwayEnv(), discount=0.9), target=target, method="lpal")
    assert result.converged
    assert result.margin == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("number", [0, 1, 4])
def test_gridworlds_on_which_a_badly_scaled_lp_is_called_infeasible(number):
    rng = np.random.default_rng([0, number])
    env = GridworldEnv(24, seed=rng)
    mdp = ap.from_gym(env, discount=0.99)
    demos = ap.rollout(
        env, ap.plan(mdp, env.true_weights), episodes=1, seed=int(rng.integers(2**31))
    )
    result = ap.learn(mdp, demos, method="lpal", estimator="mean")
    assert result.upper_bound - result.margin < 1e-6


@pytest.mark.parametrize("seed", range(5))
def test_features_a_million_times_apart(seed):
    mdp, units = random_mdp(seed, states=20), [1e-3, 1, 1e3]
    result = ap.learn(mdp, method="lpal", units=units)
    assert result.converged
    assert result.margin == pytest.approx(ap.learn(mdp, units=units).margin, rel=1e-4)


def test_a_failure_of_the_solver_is_not_taken_for_an_answer(monkeypatch):
    failure = optimize.OptimizeResult(status=4, message="Numerical difficulties.", x=None)
    monkeypatch.setattr(optimize, "linprog", lambda *_, **__: failure)
    with pytest.raises(RuntimeError, match="Numerical difficulties"):
        ap.learn(random_mdp(0), method="lpal")


def test_an_lp_too_large_to_build_is_refused():
    mdp = ap.from_gym(GridworldEnv(64), discount=1, horizon=500)
    with pytest.raises(ValueError, match="limit is 20,000,000"):
        ap.learn(mdp, method="lpal")
