"""Episodes drawn from a small model, one step at a time."""

import numpy as np

import apprentice as ap

recorded = ap.Demonstrations.from_steps


def simulate(mdp, expert, episodes, limit, rng):
    """Lists of steps for an (S, A) table of probabilities, cut after `limit` steps."""
    rows, found = mdp.transitions, []

    def draw(chances):
        return int(chances.cumsum().searchsorted(rng.random()))

    for _ in range(episodes):
        state, steps = draw(mdp.start), []
        while state is not None and len(steps) < limit:
            action = draw(expert[state])
            row = slice(*rows.indptr[state * mdp.n_actions + action :][:2])
            there = [*rows.indices[row].tolist(), None][draw(rows.data[row])]
            steps.append((state, action, None, there, there is None))
            state = there
        found.append(steps)
    return found


def chain(horizon=None):
    """Twenty states in a row. Action 1 goes on, and pays 1 at the far end. Action 0 stays."""
    transitions = np.stack([np.eye(20), np.eye(20, k=1)], axis=1)
    features = np.zeros((20, 2, 1))
    features[19, 1] = 1
    return ap.from_arrays(
        transitions, features, np.eye(20)[0], discount=0.95, horizon=horizon, substochastic=True
    )
