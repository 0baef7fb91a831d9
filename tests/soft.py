"""Soft-optimal experts and their records, made without the library's solvers."""

import gymnasium as gym
import numpy as np
import pandas as pd

import apprentice as ap
import apprentice_envs
from tests.support import dense_arrays


def soft_log_policy(mdp, weights):
    """ln π as (horizon or 1, S, A), by soft value iteration."""
    transitions, features = dense_arrays(mdp)
    reward, values, tables = np.where(mdp.allowed, features @ weights, -np.inf), 0 * mdp.start, []
    for _ in range(mdp.horizon or 300):
        q = reward + mdp.discount * transitions @ values
        values = np.logaddexp.reduce(q, axis=1)
        tables.append(q - values[:, None])
    return np.array(tables[::-1][: mdp.horizon or 1])


def recorded(mdp, weights, episodes, seed, steps=10):
    """A table of episodes, each cut after `steps` unless it has ended."""
    rng, transitions = np.random.default_rng(seed), dense_arrays(mdp)[0]
    policy = np.exp(soft_log_policy(mdp, weights))

    def draw(rows):
        return (rows.cumsum(axis=1) < rng.random((len(rows), 1))).sum(axis=1)

    episode, state, rows = np.arange(episodes), draw(np.tile(mdp.start, (episodes, 1))), []
    for step in range(mdp.horizon or steps):
        action = draw(policy[step % len(policy), state])
        rows.append(np.column_stack([episode, np.full(len(state), step), state, action]))
        state = draw(transitions[state, action])
        episode, state = episode[state < mdp.n_states], state[state < mdp.n_states]
    table = pd.DataFrame(np.vstack(rows), columns=["episode", "step", "state", "action"])
    return table.sort_values(["episode", "step"], ignore_index=True)


def lake():
    """FrozenLake's goal, safety and speed, which obey a linear identity."""
    env = gym.make("FrozenLake-v1")
    ready = apprentice_envs.features(env)
    return ap.from_gym(env, lambda step: {**ready(step), "speed": -1}, discount=0.95)
