"""The occupancy LP with one action in each state (Dolgov and Durfee 2005).

A binary z(s, a) marks each state's action, and x(s, a) ≤ M z(s, a) shuts the others.
"""

import math
import time
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices
from apprentice.game.criterion import Criterion
from apprentice.jit import interruptibly
from apprentice.mdp.model import MDP
from apprentice.solvers.lp import Flows
from apprentice.solvers.planning import duration, longest

OPTIONS = {
    "output_flag": False,
    "mip_rel_gap": 1e-9,
    "mip_abs_gap": 1e-9,
    "mip_feasibility_tolerance": 1e-9,
}
LOOPS = 100
"""Where loops leave the visits unbounded, M is this many times an episode's usual length."""


class IntegerProgram:
    """Its variables are x, z, the λ of the criterion's constraints, and last the margin t."""

    def __init__(self, mdp: MDP, criterion: Criterion) -> None:
        import highspy

        self.flows = flows = Flows(mdp)
        self.upper = math.inf
        """What the solver has proven of the best margin. It is −∞ if the floors cannot be met."""
        self.size = size = flows.balance.shape[1]
        most = 1.0 if mdp.horizon else longest(mdp)
        self.complete = math.isfinite(most)
        most = most if self.complete else LOOPS * duration(mdp)

        rules, features = criterion.constraints(), flows.features()
        # Each of the criterion's rows is divided by its size, as the tolerances are absolute.
        largest = abs(features).max(axis=1).toarray().ravel()[rules.objectives]
        scale = np.where(rules.levels != 0, abs(rules.levels), np.where(largest > 0, largest, 1))
        scale = np.maximum(scale, 1e-6 * largest)
        self.unit = float((scale / rules.units)[~rules.is_floor].min())
        per, each = sparse.diags_array(1 / scale), sparse.eye_array(size)
        rows = per @ features[rules.objectives]
        states = sparse.eye_array(mdp.n_states, format="csr")[flows.pairs // mdp.n_actions].T
        trades = np.column_stack([rules.rates.T, rules.slopes * self.unit])
        matrix = sparse.block_array(
            [
                [flows.balance, None, None],
                [None, sparse.kron(sparse.eye_array(flows.times), states), None],
                [each, -most * each, None],
                [rows, None, sparse.csr_array(-per @ trades)],
            ],
            format="csr",
        )
        ones = np.tile(states.sum(axis=1) > 0, flows.times)  # unreachable states have no variables
        infinite = np.full(size, np.inf)
        low = np.concatenate([flows.source, ones, -infinite, rules.levels / scale])
        high = np.concatenate([flows.source, ones, np.zeros(size), np.full(len(scale), np.inf)])
        self.total = np.asarray(rows.sum(axis=0)).ravel()

        self.solver = solver = highspy.Highs()
        for name, value in OPTIONS.items():
            solver.setOptionValue(name, value)
        self.t = matrix.shape[1] - 1
        solver.addVars(
            self.t + 1, np.append(np.zeros(self.t), -np.inf), np.full(self.t + 1, np.inf)
        )
        solver.addRows(len(low), low, high, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
        integer = np.full(size, highspy.HighsVarType.kInteger)
        solver.changeColsIntegrality(size, np.arange(size, 2 * size), integer)

    def solutions(self, deadline: float) -> Iterator[Indices]:
        """The choices with the best margin, and then the best of those by the sum of advantages."""
        solver = self.solver
        solver.changeColCost(self.t, -1)
        status = self._run(deadline)
        if self.complete and status == "Infeasible":
            self.upper = -math.inf
        elif self.complete and status in ("Optimal", "Time limit reached"):
            self.upper = -solver.getInfo().mip_dual_bound * self.unit
        yield from self._choices()
        if status == "Optimal":
            solver.changeColBounds(self.t, solver.getSolution().col_value[self.t] - 1e-8, np.inf)
            solver.changeColCost(self.t, 0)
            solver.changeColsCost(self.size, np.arange(self.size), -self.total)
            self._run(min(deadline, time.monotonic() + 1 + solver.getRunTime()))
            yield from self._choices()

    def _run(self, deadline: float) -> str:
        self.solver.setOptionValue("time_limit", max(deadline - time.monotonic(), 0.01))
        interruptibly(self.solver.run)
        return str(self.solver.modelStatusToString(self.solver.getModelStatus()))

    def _choices(self) -> Iterator[Indices]:
        if (solution := self.solver.getSolution()).value_valid:
            marks = np.array(solution.col_value[self.size : 2 * self.size])
            yield (self.flows.table(marks) + self.flows.mdp.allowed).argmax(axis=-1)
