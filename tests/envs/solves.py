"""Answers from scipy alone, to check the environments without the library's solvers."""

from types import SimpleNamespace

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import spsolve


class Table:
    """Transitions (S·A, S), expected features (S, A, n) and start of an env that has `P`."""

    def __init__(self, env, features, discount):
        table = env.unwrapped.P
        self.states, self.actions = len(table), len(table[0])
        self.start, self.discount = env.unwrapped.initial_state_distrib, discount
        transitions = sparse.dok_array((self.states * self.actions, self.states))
        expected = []
        for pair, (s, a) in enumerate(np.ndindex(self.states, self.actions)):
            expected.append(0)
            for p, after, reward, ended in table[s][a]:
                step = SimpleNamespace(
                    state=s, action=a, reward=reward, next_state=after, terminated=ended
                )
                expected[-1] += p * np.array(features(step), dtype=float)
                transitions[pair, after] += p * (not ended)
        self.transitions = transitions.tocsr()
        self.features = np.reshape(expected, (self.states, self.actions, -1))

    def one_hot(self, policy):
        return np.eye(self.actions)[[policy(s) for s in range(self.states)]]

    def occupancy(self, probabilities, discount):
        """The (S, A) discounted visits of a policy."""
        rows = np.repeat(np.arange(self.states), self.actions)
        choose = sparse.csr_array((probabilities.ravel(), (rows, np.arange(len(rows)))))
        system = sparse.eye_array(self.states) - discount * (choose @ self.transitions)
        return spsolve(system.T.tocsc(), self.start)[:, None] * probabilities

    def mu(self, probabilities):
        return np.tensordot(self.occupancy(probabilities, self.discount), self.features, 2)

    def best(self, weights):
        """An optimal (S, A) policy for weights · features, by plain value iteration."""
        rewards = self.features @ np.asarray(weights, dtype=float)
        values = np.zeros(self.states)
        for _ in range(round(30 / (1 - self.discount))):
            q = rewards + self.discount * (self.transitions @ values).reshape(rewards.shape)
            values = q.max(axis=1)
        return np.eye(self.actions)[q.argmax(axis=1)]

    def best_margin(self, target, columns=slice(None)):
        """The most by which any policy beats `target` on all these features: the occupancy LP."""
        features = self.features.reshape(self.states * self.actions, -1)[:, columns]
        leave = sparse.kron(sparse.eye_array(self.states), np.ones((1, self.actions)))
        flow = leave - self.discount * self.transitions.T
        solution = linprog(
            np.r_[np.zeros(len(features)), -1],
            A_ub=np.c_[-features.T, np.ones(len(target))],
            b_ub=-np.asarray(target),
            A_eq=sparse.hstack([flow, sparse.csr_array((self.states, 1))]),
            b_eq=self.start,
            bounds=[(0, None)] * len(features) + [(None, None)],
            method="highs-ipm",
        )
        assert solution.success, solution.message
        return -solution.fun
