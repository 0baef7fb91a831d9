"""Other solvers, each given its best sparse input. Building that input is not timed."""

from itertools import pairwise

import clarabel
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


def occupancy_lp(work):
    """LPAL's constraints on the occupancy and the margin: flow·x = start, and worst·x ≤ −target."""
    pairs, states = work.transitions.shape
    leaving = sparse.kron(sparse.eye_array(states), np.ones((1, pairs // states)), format="csr")
    features = sparse.csr_array(work.features.T)
    if features.shape[1] == states:
        features = features @ leaving
    flow = sparse.hstack([leaving - work.discount * work.transitions.T, np.zeros((states, 1))])
    worst = sparse.hstack([-features, np.ones((features.shape[0], 1))])
    return np.append(np.zeros(pairs), -1), flow.tocsc(), worst.tocsc()


def lp_on_clarabel(work, target, seconds):
    """At its default settings. The job returns the best margin, or None if time runs out."""
    cost, flow, worst = occupancy_lp(work)
    size = len(cost)
    rows = sparse.csc_matrix(sparse.vstack([flow, worst, -sparse.eye_array(size - 1, size)]))
    limits = np.concatenate([work.start, -target, np.zeros(size - 1)])
    cones = [clarabel.ZeroConeT(flow.shape[0]), clarabel.NonnegativeConeT(len(target) + size - 1)]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.time_limit = False, seconds

    def job():
        none = sparse.csc_matrix((size, size))
        found = clarabel.DefaultSolver(none, cost, rows, limits, cones, settings).solve()
        if found.status == clarabel.SolverStatus.MaxTime:
            return None
        if found.status != clarabel.SolverStatus.Solved:
            raise RuntimeError(f"Clarabel failed: {found.status}")
        return -found.obj_val

    return job


def lp_on_highs(work, target, seconds):
    """The same, on HiGHS's interior point. Its simplex is slower on these LPs, or fails."""
    cost, flow, worst = occupancy_lp(work)
    bounds = np.array([(0, np.inf)] * (len(cost) - 1) + [(-np.inf, np.inf)])

    def job():
        options = {"time_limit": seconds}
        found = linprog(
            cost, worst, -target, flow, work.start, bounds, "highs-ipm", options=options
        )
        if found.status not in (0, 1):
            raise RuntimeError(f"HiGHS failed: {found.message}")
        return None if found.status else -found.fun

    return job
