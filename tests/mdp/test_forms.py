"""Every form of a policy, wherever a policy is taken; and our policies on batches."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import apprentice as ap
from apprentice.labels import Labels
from apprentice.mdp.policies import Deterministic, Mixture, Randomised
from tests.support import dense_expectations, random_arrays

ENV = gym.make("FrozenLake-v1")
LAKE = ap.from_gym(ENV, discount=0.9)
CHOICES = np.array([0, 3, 0, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0])
ACTIONS = Labels(range(2), "action")


class Agent:
    """Like Stable-Baselines' policies: random unless told, and callable for another purpose."""

    def __call__(self, tensor):
        raise AssertionError("This is the forward pass.")

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.array(CHOICES[observation] if deterministic else 1), None


FORMS = {
    "numbers": CHOICES.tolist(),
    "probabilities": np.eye(4)[CHOICES],
    "function": lambda state: CHOICES[state],
    "dict": dict(enumerate(CHOICES)),
    "agent": Agent(),
}


@pytest.mark.parametrize("policy", FORMS.values(), ids=FORMS)
def test_each_form_serves_everywhere(policy, tmp_path):
    assert ap.evaluate(LAKE, policy) == pytest.approx(dense_expectations(LAKE, np.eye(4)[CHOICES]))
    steps = [step for episode in ap.rollout(ENV, policy, episodes=5, seed=0) for step in episode]
    assert all(step.action == CHOICES[step.state] for step in steps)
    assert ap.to_networkx(LAKE, policy).edges[14, 15]["actions"].keys() == {1}
    ap.write_policy(policy, tmp_path / "policy.csv", mdp=LAKE)
    assert pd.read_csv(tmp_path / "policy.csv").action.tolist() == CHOICES.tolist()
    assert ap.as_policy(LAKE, policy)(np.arange(16)).tolist() == CHOICES.tolist()


def test_a_function_that_is_no_table_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="different actions in state"):
        ap.evaluate(LAKE, lambda state: int(rng.random() < 0.01))
    with pytest.raises(ValueError, match=r"failed in state 0.*no action 7"):
        ap.evaluate(LAKE, lambda state: 7)
    with pytest.raises(ValueError, match="no action for state 1"):
        ap.evaluate(LAKE, {0: 1})

    class Recurrent:
        def predict(self, observation, deterministic):
            return 0, np.zeros(8)

    with pytest.raises(ValueError, match="depends on the past"):
        ap.evaluate(LAKE, Recurrent())


def test_a_function_needs_no_action_where_the_model_never_goes():
    live = {s: a for s, a in enumerate(CHOICES) if s not in (5, 7, 11, 12, 15)}
    assert ap.evaluate(LAKE, live) == pytest.approx(ap.evaluate(LAKE, CHOICES))


@pytest.mark.parametrize(
    ("states", "batch"),
    [
        ([3, 7], np.array([7, 3, 7])),
        (["a", "b"], ["b", "a", "b"]),
        ([(0, 1), (1, 0)], np.array([[1, 0], [0, 1], [1, 0]])),
        ([(0, 1), (1, 0)], (np.array([1, 0, 1]), np.array([0, 1, 0]))),
        ([{"x": 0, "y": 1}, {"x": 1, "y": 0}], {"x": np.array([1, 0, 1]), "y": np.eye(3)[1]}),
    ],
)
def test_a_batch_in_each_of_the_vector_envs_forms(states, batch):
    policy = Deterministic(np.arange(2), Labels(states, "state"), ACTIONS)
    assert policy(batch).tolist() == policy.predict(batch)[0].tolist() == [1, 0, 1]
    assert policy.predict(states[1])[0] == 1


def test_a_batch_is_told_from_one_observation_with_a_state_function_and_unseen_states():
    states = Labels([(0,), (1,), None], "state", 2, lambda seen: (int(seen[0] > 0) + int(seen[1]),))
    policy = Deterministic(np.array([0, 1, 1]), states, ACTIONS)
    assert policy(np.array([-0.5, 0])) == 0
    assert policy(np.array([-0.5, 9])) == 1
    assert policy(np.array([[-0.5, 0], [-0.5, 9]])).tolist() == [0, 1]
    assert policy(np.array([[-0.5, 9]])).tolist() == [1]


def test_a_batch_draws_each_row_and_deterministic_takes_the_likeliest():
    policy = Randomised(np.array([[0.3, 0.7], [1, 0]]), Labels(range(2), "state"), ACTIONS)
    policy.reset(0)
    batch = np.tile([0, 1], 3000)
    assert policy(batch).reshape(-1, 2).mean(axis=0) == pytest.approx([0.7, 0], abs=0.03)
    assert (policy.predict(batch, deterministic=True)[0] == 1 - batch).all()
    with pytest.raises(ValueError, match="no state 5"):
        policy(np.array([0, 5]))


def test_each_row_keeps_its_member_and_its_time_until_its_episode_starts_again():
    states = Labels(range(1), "state")
    members = [Deterministic(np.array([[a], [1 - a]]), states, ACTIONS) for a in (0, 1)]
    policy, batch = Mixture(members, np.array([0.25, 0.75])), np.zeros(4000, dtype=int)
    with pytest.warns(RuntimeWarning, match="episode_start"):
        policy.predict(batch)
    policy.reset(0)
    first, state = policy.predict(batch, episode_start=np.ones(4000))
    assert first.mean() == pytest.approx(0.75, abs=0.03)
    assert (policy(batch) == 1 - first).all()
    with pytest.raises(ValueError, match="horizon of 2"):
        policy(batch)
    again = np.arange(4000) < 2000
    second, _ = policy.predict(batch, state, episode_start=again)
    assert (second == 1 - first)[~again].all()
    assert (second == first)[again].mean() == pytest.approx(0.25**2 + 0.75**2, abs=0.04)


def test_the_features_have_one_shape():
    transitions, table, start = random_arrays(0)
    by_state = np.repeat(table[:, :1], 3, axis=1)
    given = [(table, table), (table[:, 0], by_state), (sparse.csr_array(table[:, 0]), by_state)]
    for features, expected in given:
        mdp = ap.from_arrays(transitions, features, start, discount=0.9, feature_names=list("abc"))
        assert np.array_equal(mdp.feature_array(), expected)
