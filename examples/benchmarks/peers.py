"""Other solvers, each given its best sparse input. Building that input is not timed."""

from itertools import pairwise

import mdpsolver
import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse
from scipy.optimize import linprog

EPSILON = 1e-6


def pair_rewards(work):
    """The hidden weights' reward, as (S, A)."""
    pairs, states = work.transitions.shape
    reward = (work.features @ work.weights).reshape(states, -1)
    return np.broadcast_to(reward, (states, pairs // states))


def quantecon(work, sweeps):
    """Modified policy iteration in the pair layout. The job returns each state's action."""
    reward = pair_rewards(work)
    states, actions = np.indices(reward.shape).reshape(2, -1)
    transitions = sparse.csr_matrix(work.transitions)
    solver = DiscreteDP(reward.flatten(), transitions, work.discount, states, actions)
    return lambda: solver.solve("mpi", epsilon=EPSILON, k=sweeps, max_iter=100_000).sigma


def mdp_solver(work, sweeps):
    """Parallel modified policy iteration. A solved model stays warm, so each job has its own."""
    reward, rows = pair_rewards(work), work.transitions
    actions, bounds = reward.shape[1], rows.indptr.tolist()

    def nested(values):
        flat = [values[a:b] for a, b in pairwise(bounds)]
        return [flat[i : i + actions] for i in range(0, len(flat), actions)]

    solver = mdpsolver.model()
    solver.mdp(
        discount=work.discount,
        rewards=reward.tolist(),
        tranMatProbs=nested(rows.data.tolist()),
        tranMatColumns=nested(rows.indices.tolist()),
    )

    def job():
        solver.solve("mpi", EPSILON, parIterLim=sweeps, makeFinalCheck=False, postProcessing=False)
        return np.array(solver.getPolicy())

    return job


def lpal(work, target):
    """The occupancy LP on HiGHS's interior point. The job returns the best margin."""
    pairs, states = work.transitions.shape
    leaving = sparse.kron(sparse.eye_array(states), np.ones((1, pairs // states)), format="csr")
    flow = sparse.hstack([leaving - work.discount * work.transitions.T, np.zeros((states, 1))])
    worst = sparse.hstack([-sparse.csr_array(work.features.T) @ leaving, np.ones((len(target), 1))])
    cost = np.append(np.zeros(pairs), -1)
    bounds = np.array([(0, np.inf)] * pairs + [(-np.inf, np.inf)])
    flow, worst = flow.tocsc(), worst.tocsc()

    def job():
        found = linprog(cost, worst, -target, flow, work.start, bounds, method="highs-ipm")
        if found.status != 0:
            raise RuntimeError(f"HiGHS failed: {found.message}")
        return -found.fun

    return job
