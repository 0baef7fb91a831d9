import multiprocessing
import pickle

import gymnasium as gym
import numpy as np
import pytest

import apprentice as ap
import apprentice_envs


def ready(env_id, **arguments):
    env = gym.make(env_id, **arguments)
    return env.unwrapped, ap.from_gym(env, apprentice_envs.features(env), discount=0.9)


def ring():
    return ap.from_arrays(np.eye(3)[[[0, 1], [1, 2], [2, 0]]], [0, 0, 1], 0, discount=0.9)


@pytest.mark.parametrize("env_id", apprentice_envs.ENV_IDS)
def test_every_bundled_env_has_distinct_words_that_survive_pickling(env_id):
    _, mdp = ready(env_id, **({"size": 8} if "Gridworld" in env_id else {}))
    mdp = pickle.loads(pickle.dumps(mdp))
    for labels in mdp.states, mdp.actions:
        names = {labels.name(i) for i in range(len(labels))}
        assert len(names) == len(labels)
        assert all(" " in name for name in names)
    assert tuple(mdp.origin["meanings"]) == mdp.feature_names


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "CliffWalking-v1", "apprentice/Gridworld-v0"])
def test_a_move_goes_where_its_name_says(env_id):
    settings = {"FrozenLake-v1": {"is_slippery": False}, "CliffWalking-v1": {}}
    _, mdp = ready(env_id, **settings.get(env_id, {"size": 8, "noise": 0}))
    names = [mdp.states.name(state) for state in range(mdp.n_states)]
    here = names.index("row 1, column 2")
    after = {
        mdp.actions.name(a): names[mdp.transitions[[4 * here + a]].indices[0]]
        for a in range(4)
        if not mdp.ending[4 * here + a]  # the lake has a hole on each side
    }
    expected = {"up": (0, 2), "down": (2, 2), "left": (1, 1), "right": (1, 3)}
    assert len(after) >= 2
    for action, there in after.items():
        assert there == "row {}, column {}".format(*expected[action.removeprefix("go ")])


def test_the_taxi_and_the_highway_in_words():
    taxi, mdp = ready(next(name for name in apprentice_envs.ENV_IDS if "Taxi" in name))
    state = taxi.encode(1, 2, 4, 1)
    assert mdp.states.name(state) == "taxi at row 1, column 2, passenger aboard, bound for Green"
    after = {mdp.actions.name(a): taxi.P[state][a][0][1] for a in range(6)}
    assert after["go east"] == taxi.encode(1, 3, 4, 1)
    assert after["go north"] == taxi.encode(0, 2, 4, 1)

    highway, mdp = ready("apprentice/Highway-v0")
    assert mdp.actions.name(2) == "steer right"
    assert mdp.actions.name(2, state=0) == "drive at fast speed"
    first = highway.P[0][2][0][1]
    assert mdp.states.name(first) == "fast, in the middle lane, a car 160 ahead in the left lane"


def test_meanings_go_with_the_features_that_they_describe():
    env = gym.make("apprentice/Highway-v0")
    assert "meanings" not in ap.from_gym(env, lambda step: {"speed": 1}, discount=0.9).origin


def test_a_user_names_by_list_dict_or_function():
    assert ring().states.name(2) == "2"
    mdp = ap.with_names(
        ring(), states={2: "home"}, actions=["stay", "go"], meanings={"reward": "x"}
    )
    assert [mdp.states.name(s) for s in range(3)] == ["0", "1", "home"]
    assert (mdp.actions.name(1), mdp.origin["meanings"]) == ("go", {"reward": "x"})
    mdp = ap.with_names(mdp, states=lambda s: f"stop {s}", actions=lambda a, s: f"to {s + a}")
    assert (mdp.actions.name(1, state=1), mdp.actions.name(1)) == ("to 2", "1")
    assert pickle.loads(pickle.dumps(mdp)).states.name(1) == "stop 1"


def test_a_failing_name_costs_only_itself():
    mdp = ap.with_names(ring(), states=lambda s: f"{2 // s}")
    with pytest.warns(UserWarning, match="Naming 0 failed"):
        assert [mdp.states.name(s) for s in range(3)] == ["0", "2", "1"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"states": ["a"]}, "each of the 3 states"),
        ({"actions": {"stay": 0}}, "no action 'stay'"),
        ({"meanings": {"rewrd": ""}}, r"\['reward'\]"),
    ],
)
def test_names_that_do_not_fit_are_refused(names, message):
    with pytest.raises(ValueError, match=message):
        ap.with_names(ring(), **names)


def lake_result(discount):
    env = gym.make("FrozenLake-v1")
    mdp = ap.from_gym(env, apprentice_envs.features(env), discount=discount)
    demos = ap.rollout(env, apprentice_envs.experts(env, seed=0)["noisy"], episodes=20, seed=0)
    return ap.learn(mdp, demos)


def test_a_result_with_the_ready_features_comes_back_from_a_pool():
    here = lake_result(0.9)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        (there,) = pool.map(lake_result, [0.9])
    assert str(there) == str(here)
    assert there.policy.states.name(5) == "row 1, column 1 (hole)"
