"""Envs as others wrote them: for the old gym, with options, or with attributes of their own."""

from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import apprentice as ap


def best(mdp):
    (value,) = ap.evaluate(mdp, ap.plan(mdp, [1]))
    return value


class Discrete(SimpleNamespace):
    """The old package's space, as far as its attributes go."""


class Ladder:
    """Two steps at −1 reach the end. It has the interface of gym before 0.26."""

    observation_space, action_space = Discrete(n=3), Discrete(n=2)
    isd = (1.0, 0.0, 0.0)

    def __init__(self):
        self.isd, self.seeds = list(self.isd), []
        self.P = {
            s: {0: [(1.0, s, -1.0, False)], 1: [(1.0, min(s + 1, 2), -1.0, s >= 1)]}
            for s in range(3)
        }

    def seed(self, seed):
        self.seeds.append(seed)

    def reset(self):
        self.s = 0
        return self.s

    def step(self, action):
        ((_, self.s, reward, done),) = self.P[self.s][action]
        return self.s, reward, done, {}


class TimeLimit:
    _max_episode_steps = 3

    def __init__(self, env):
        self.env = self.unwrapped = env

    def __getattr__(self, name):
        return getattr(object.__getattribute__(self, "env"), name)

    def reset(self):
        self.time = 0
        return self.env.reset()

    def step(self, action):
        state, reward, done, info = self.env.step(action)
        self.time += 1
        if self.time == self._max_episode_steps:
            done, info = True, {"TimeLimit.truncated": not done}
        return state, reward, done, info


def test_an_old_env_is_read_by_its_attributes():
    env = TimeLimit(Ladder())
    mdp = ap.from_gym(env, discount=0.9)
    assert (best(mdp), mdp.origin["max_episode_steps"]) == (pytest.approx(-1.9), 3)
    assert not hasattr(env.unwrapped, "s")
    assert best(ap.explore(env, discount=0.9, steps=50, seed=0)) == pytest.approx(-1.9)
    assert ap.check(env, steps=50, seed=0)


def test_an_old_time_out_is_no_ending():
    env = TimeLimit(Ladder())
    for action, flags in (0, [False] * 3), (1, [False, True]):
        (episode,) = ap.rollout(env, lambda _, action=action: action, episodes=1, seed=7)
        assert [step.terminated for step in episode] == flags
    assert env.seeds == [7, 7]


def test_an_unknown_old_wrapper_is_not_trusted():
    class Shaped(TimeLimit):
        pass

    with pytest.raises(ValueError, match="old gym wrapper Shaped"):
        ap.from_gym(Shaped(Ladder()), discount=0.9)


class Hall(gym.Env):
    """The goal is on either side, unless an option fixes it."""

    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.goal = 1, (options or {}).pop("goal", 2 * self.np_random.integers(2))
        return self.at, {}

    def step(self, action):
        self.at = min(2, max(0, self.at + 2 * action - 1))
        return self.at, float(self.at == self.goal), self.at == self.goal, False, {}


def test_options_reach_every_reset():
    options = {"goal": 2}
    mdp = ap.explore(Hall(), discount=0.9, steps=200, seed=0, options=options)
    assert (best(mdp), mdp.origin["options"]) == (pytest.approx(1), {"goal": 2})
    demos = ap.rollout(Hall(), lambda _: 1, episodes=20, seed=0, options=options)
    assert [len(episode) for episode in demos] == [1] * 20

    moves = np.eye(3)[[[0, 1], [0, 2], [1, 2]]] * [1, 1, 0]
    exact = ap.from_arrays(moves, np.zeros(3), 1, discount=0.9, substochastic=True)
    assert ap.check(Hall(), exact, steps=200, seed=0, options=options)
    assert not ap.check(Hall(), exact, steps=200, seed=0)


@pytest.mark.parametrize(
    "features", [lambda self, s, a, t: 0, lambda self, state: [0, 0], ["a", "b"], 7, np.ones(4)]
)
def test_unrelated_features_are_not_ours(features):
    env = type("Other", (Hall,), {"features": features})()
    assert ap.explore(env, discount=0.9, steps=20, seed=0).feature_names == ("reward",)


def test_four_room_has_its_three_rewards():
    env = pytest.importorskip("mo_gymnasium").make("four-room-v0")
    assert ap.explore(env, discount=0.9, steps=100, seed=0).n_features == 3


def test_a_start_that_reset_never_takes_is_refused():
    pytest.importorskip("seals")
    with pytest.raises(ValueError, match="never starts in state 1, but 200 of 200 resets did"):
        ap.from_gym(gym.make("seals/InitShiftTest-v0"), discount=0.9)
    assert ap.from_gym(gym.make("seals/InitShiftTest-v0"), discount=0.9, start=1).start[1] == 1
    assert ap.from_gym(gym.make("seals/InitShiftTrain-v0"), discount=0.9).start[0] == 1


def test_a_start_with_the_wrong_odds_is_refused():
    class Coin(Ladder):
        def reset(self):
            return int(self.rng.random() < 0.5)

    env = Coin()
    env.isd, env.rng = [0.5, 0.5, 0], np.random.default_rng(0)
    assert best(ap.from_gym(env, discount=0.9)) == pytest.approx(-1.45)
    env.isd = [0.9, 0.1, 0]
    with pytest.raises(
        ValueError, match=r"starts in state 1 with probability 0\.1, but \d+ of 200"
    ):
        ap.from_gym(env, discount=0.9)


def test_an_interrupted_rollout_keeps_its_finished_episodes():
    def climber(steps):
        left = iter(range(steps))

        def act(state):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return 1

        return act

    with pytest.warns(RuntimeWarning, match="only 2 of 10 episodes"):
        assert [len(e) for e in ap.rollout(Ladder(), climber(5), episodes=10)] == [2, 2]
    with pytest.raises(KeyboardInterrupt):
        ap.rollout(Ladder(), climber(1), episodes=10)
