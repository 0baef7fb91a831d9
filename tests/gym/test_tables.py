import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from scipy import sparse

import apprentice as ap
import apprentice_envs
from apprentice.gym import tables
from tests.support import random_arrays


def make(name, **kwargs):
    """The installed release's version of a toy-text env."""
    if name == "CliffWalkingSlippery" and f"{name}-v1" not in gym.registry:
        pytest.skip("this Gymnasium has no slippery cliff")
    try:
        return gym.make(max(i for i in gym.registry if i.split("-")[0] == name), **kwargs)
    except TypeError:
        pytest.skip(f"this Gymnasium's {name} takes no {kwargs}")


def best(mdp):
    return ap.evaluate(mdp, ap.plan(mdp, [1]))[0]


TOY_TEXT = [
    ("FrozenLake", {}, 0.542026, 0.744190),
    ("FrozenLake8x8", {}, 0.414640, 0.913220),
    ("CliffWalking", {}, -12.247898, None),
    ("CliffWalkingSlippery", {}, -46.352672, None),
    ("Taxi", {}, 6.327464, 7.93),
    ("Taxi", {"is_rainy": True}, 2.247629, 3.954575),
]


@pytest.mark.parametrize(("name", "kwargs", "discounted", "timed"), TOY_TEXT)
def test_reference_values(name, kwargs, discounted, timed):
    env = make(name, **kwargs)
    mdp = ap.from_gym(env, discount=0.99)
    assert best(mdp) == pytest.approx(discounted, abs=1e-6)
    assert mdp.allowed.all()
    if timed:
        mdp = ap.from_gym(env, discount=1, horizon=env.spec.max_episode_steps)
        assert best(mdp) == pytest.approx(timed, abs=1e-6)


@pytest.mark.parametrize(("name", "kwargs"), [case[:2] for case in TOY_TEXT])
def test_real_steps_agree_with_evaluate(name, kwargs):
    env = make(name, **kwargs).unwrapped

    # Two opposed features make the answer a true mixture.
    def features(step):
        odd = int(step.action) % 2
        return {**apprentice_envs.features(env)(step), "odd": odd, "even": 1 - odd}

    mdp = ap.from_gym(env, features, discount=0.8)
    ends = [ap.evaluate(mdp, ap.plan(mdp, w)) for w in np.eye(mdp.n_features)[-2:] + 0.01]
    result = ap.learn(mdp, target=np.average(ends, axis=0, weights=[0.37, 0.63]))
    assert len(result.policy.members) > 1
    for policy in (result.policy, result.stationary):
        episodes = ap.rollout(env, policy, episodes=150, seed=0, max_steps=35)
        scores = np.array([
            0.8 ** np.arange(len(steps)) @ [list(features(step).values()) for step in steps]
            for steps in episodes
        ])  # fmt: skip
        error = abs(scores.mean(axis=0) - ap.evaluate(mdp, policy))
        assert (error <= 4 * scores.std(axis=0) / np.sqrt(150) + 0.02).all()


class Lake(gym.Env):
    """FrozenLake in other spaces. `state` and `action` turn numbers into their values."""

    def __init__(self, states, state, actions, action, lists=False):
        self.lake = gym.make("FrozenLake-v1").unwrapped
        self.observation_space, self.action_space, self.state = states, actions, state
        self.numbers = {spell(action(a)): a for a in range(4)}
        self.initial_state_distrib = {spell(state(0)): 1}
        self.P = {
            spell(state(s)): {
                spell(action(a)): [(p, state(t), r, end) for p, t, r, end in entries]
                for a, entries in row.items()
            }
            for s, row in self.lake.P.items()
        }
        if lists:
            self.P = [list(row.values()) for row in self.P.values()]

    def reset(self, *, seed=None, options=None):
        return self.state(self.lake.reset(seed=seed)[0]), {}

    def step(self, action):
        assert action in self.action_space
        s, *rest = self.lake.step(self.numbers[spell(action)])
        return self.state(s), *rest


def spell(value):
    if isinstance(value, dict):
        return tuple(value.values())
    return tuple(value.tolist()) if isinstance(value, np.ndarray) else value


def coded(kind, n):
    """A space of n × n values, and the value for each number."""
    two, bits = spaces.Discrete(n), n.bit_length() * 2 - 2
    return {
        "shifted": (spaces.Discrete(n * n, start=-3), lambda i: i - 3),
        "multi": (spaces.MultiDiscrete([n, n], start=[1, 1]), lambda i: np.add(divmod(i, n), 1)),
        "binary": (spaces.MultiBinary(bits), lambda i: np.int8(i >> np.arange(bits)[::-1] & 1)),
        "box": (spaces.Box(0, n - 1, (2,), np.int32), lambda i: np.array(divmod(i, n), np.int32)),
        "tuple": (spaces.Tuple([two, two]), lambda i: divmod(i, n)),
        "dict": (spaces.Dict([("y", two), ("x", two)]), lambda i: {"y": i // n, "x": i % n}),
    }[kind]  # fmt: skip


@pytest.mark.parametrize("lists", [False, True])
@pytest.mark.parametrize("kind", ["shifted", "multi", "binary", "box", "tuple", "dict"])
def test_other_spaces_give_the_answer_of_their_zero_based_twin(kind, lists):
    def run(env):
        mdp = ap.from_gym(env, lambda step: [step.reward, -0.01], discount=0.95)
        demos = ap.rollout(env, ap.plan(mdp, [1, 0]), episodes=5, seed=0)
        result = ap.learn(mdp, demos)
        return result, ap.rollout(env, result.policy, episodes=5, seed=1)

    result, walked = run(Lake(*coded(kind, 4), *coded(kind, 2), lists))
    twin, twin_walked = run(gym.make("FrozenLake-v1").unwrapped)
    assert result.advantage == pytest.approx(twin.advantage)
    assert result.stationary.probabilities == pytest.approx(twin.stationary.probabilities)
    assert walked.offsets.tolist() == twin_walked.offsets.tolist()


class Table(gym.Env):
    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def __init__(self, **attributes):
        vars(self).update(attributes)


STAY, LEAVE, TOLL = [(1, 0, -1, False)], [(1, 1, 0, True)], [(1, 1, -5, True)]


@pytest.mark.parametrize(
    "attributes",
    [
        {"P": {0: {0: STAY}}},
        {"P": [[STAY, []], []]},
        {"P": [[STAY, LEAVE]], "action_mask": lambda state: [1, 0]},
        {"P": [[STAY, LEAVE]], "action_mask": np.array([[1, 0], [1, 1]])},
    ],
)
def test_a_forbidden_action_is_no_exit(attributes):
    assert best(ap.from_gym(Table(**attributes), discount=0.5, start=0)) == pytest.approx(-2)


def test_the_start_is_asked_for_and_taken_in_three_forms():
    env = Table(P=[[TOLL], [LEAVE]])
    with pytest.raises(ValueError, match="`start`"):
        ap.from_gym(env, discount=1)
    for start, value in (0, -5), (1, 0), ({0: 0.2, 1: 0.8}, -1), ([0.4, 0.6], -2):
        assert best(ap.from_gym(env, discount=1, start=start)) == pytest.approx(value)
    with pytest.raises(ValueError, match="no state 7"):
        ap.from_gym(env, discount=1, start=7)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "explore"),
        ({"P": [[[(1, 0, 0)]]]}, r"P\[0\]\[0\] holds"),
        ({"P": [[(1, 0, 0, False)]]}, "must be a list"),
        ({"P": [[[(1, 5, 0, False)]]]}, "no state 5"),
        ({"P": {0: {2: STAY}}}, "no action 2"),
        ({"P": [[STAY] * 3]}, "lists 3 actions"),
        ({"P": [[[(0.5, 0, 0, False)]]]}, "sum to 0.5"),
        ({"P": [[[(1, 1, 0, False)]]]}, "no allowed action"),
        ({"P": [[STAY]], "action_space": spaces.Box(0, 1)}, "cannot be listed"),
        ({"P": [[STAY]], "action_space": spaces.MultiBinary(60)}, "limit"),
        ({"P": [[STAY]], "observation_space": spaces.Discrete(10**12)}, "too large"),
        ({"transition_matrix": np.ones((2, 2, 3))}, "transition_matrix"),
        ({"transition_matrix": np.ones((2, 2, 2)) / 2}, "Pass `features`"),
        ({"transition_matrix": np.ones((2, 2, 2)) / 2, "reward_matrix": [1]}, "reward_matrix"),
    ],
)
def test_bad_tables_are_refused(attributes, message):
    with pytest.raises(ValueError, match=message):
        ap.from_gym(Table(**attributes), discount=0.9, start=0)


def test_too_many_outcomes_are_refused(monkeypatch):
    monkeypatch.setattr(tables, "MAX_OUTCOMES", 100)
    with pytest.raises(ValueError, match="limit of 100"):
        ap.from_gym(make("FrozenLake"), discount=0.9)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_seals_arrays(axes):
    from seals.base_envs import TabularModelMDP

    transitions, _, start = random_arrays(0)
    reward = np.random.default_rng(0).normal(size=transitions.shape[:axes])
    env = TabularModelMDP(
        transition_matrix=transitions, reward_matrix=reward, horizon=5, initial_state_dist=start
    )
    values = np.zeros(6)
    for _ in range(5):
        paid = reward.reshape(reward.shape + (1,) * (3 - axes))
        values = (transitions * (paid + values)).sum(axis=2).max(axis=1)
    mdp = ap.from_gym(env, discount=1)
    assert best(mdp) == pytest.approx(start @ values)
    assert best(ap.from_gym(env, lambda step: step.reward, discount=1)) == pytest.approx(best(mdp))
    demos = ap.rollout(env, lambda state: 0, episodes=3, seed=0)
    assert np.diff(demos.offsets).tolist() == [5, 5, 5]
    assert not demos.terminated.any()
    assert ap.check(env, steps=500, seed=0)
    with pytest.raises(ValueError, match="stops after 5"):
        ap.from_gym(env, discount=1, horizon=6)


@pytest.mark.parametrize("name", ["EarlyTermPos", "CliffWorld7x4", "RiskyPath"])
def test_seals_envs_with_endings_and_observation_vectors(name):
    from seals.base_envs import ExposePOMDPStateWrapper

    env = gym.make(f"seals:seals/{name}-v0")
    assert ap.check(env, ap.from_gym(env, discount=0.9), steps=600, seed=0)
    exposed = ExposePOMDPStateWrapper(env.unwrapped)
    assert list(ap.from_gym(exposed, discount=0.9).states)[:2] == [0, 1]


def test_a_large_env_is_shared_and_never_listed():
    env = gym.make("apprentice/Gridworld-v0", size=300)
    mdp = ap.from_gym(env, discount=0.9)
    assert np.shares_memory(mdp.transitions.indices, env.unwrapped.transition_matrix.indices)
    assert sparse.issparse(mdp.features)
    assert (mdp.outcomes, mdp.states.values) == (None, range(90_000))
    assert mdp.feature_names == env.unwrapped.feature_names
    assert mdp.origin["grid_shape"] == [300, 300]


@pytest.mark.parametrize(
    ("name", "kwargs"), [("FrozenLake", {"is_slippery": False}), ("CliffWalking", {})]
)
def test_origin_is_json_and_its_moves_are_the_envs(name, kwargs):
    env = make(name, max_episode_steps=50, **kwargs)
    origin = ap.from_gym(env, discount=0.9).origin
    assert json.loads(json.dumps(origin)) == origin
    assert origin["max_episode_steps"] == 50
    assert gym.make(origin["env"], **origin["kwargs"]).unwrapped.P == env.unwrapped.P
    width = origin["grid_shape"][1]
    for action, (down, right) in enumerate(origin["moves"]):
        assert env.unwrapped.P[width + 2][action][0][1] == (1 + down) * width + 2 + right


def test_origin_leaves_out_what_json_cannot_hold():
    env = gym.make("apprentice/Gridworld-v0", size=np.int64(4), seed=np.random.default_rng(0))
    assert ap.from_gym(env, discount=0.9).origin["kwargs"] == {"size": 4}
