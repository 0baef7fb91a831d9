"""The best mixture of the rows seen so far: a small LP, warm-started as rows arrive."""

import numpy as np

from apprentice.arrays import Mask, Matrix, Vector

_OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "dual_feasibility_tolerance": 1e-10,
    "simplex_iteration_limit": 20_000,
    "small_matrix_value": 1e-12,
}


class Master:
    """Maximise t over mixtures p, with p·rows ≥ t on the free objectives and ≥ a floor on the held.

    A basic solution mixes at most one row more than there are objectives.
    """

    def __init__(self, scale: Vector) -> None:
        import highspy

        self.scale, n = scale, len(scale)
        self.rows: Matrix = np.empty((0, n))
        self.free: Mask = np.ones(n, dtype=bool)
        self.floors: Vector = np.zeros(n)
        self._optimal = highspy.HighsModelStatus.kOptimal
        self._lp = lp = highspy.Highs()
        for name, value in _OPTIONS.items():
            lp.setOptionValue(name, value)
        # A constraint for each objective, divided by its scale, and a last one for Σp = 1.
        self._constraints = np.arange(n + 1, dtype=np.int32)
        none = np.empty(0, np.int32)
        lp.addRows(n, np.zeros(n), np.full(n, np.inf), 0, none, none, np.empty(0))
        lp.addRow(1, 1, 0, none, np.empty(0))
        lp.addCol(-1, -np.inf, np.inf, n, self._constraints[:n], self._slopes())

    def add(self, row: Vector) -> None:
        self.rows = np.vstack([self.rows, row])
        self._lp.addCol(
            0, 0, np.inf, len(row) + 1, self._constraints, np.append(row / self.scale, 1)
        )

    def hold(self, objectives: Mask, floors: Vector) -> None:
        """From now on, keep these objectives at their floors, and raise the worst of the rest."""
        self.free, self.floors = self.free & ~objectives, np.where(objectives, floors, self.floors)
        bounds = self.floors / self.scale
        for i, (slope, floor) in enumerate(zip(self._slopes(), bounds, strict=True)):
            self._lp.changeCoeff(i, 0, slope)
            self._lp.changeRowBounds(i, floor, np.inf)

    def solve(self) -> tuple[Vector, Vector] | None:
        """The best mixture, and the weights under which no known row beats it.

        None if rounding defeats the LP solver.
        """
        # The floors leave no room at all, so rounding can make the LP look infeasible.
        for tolerance in (1e-10, 1e-9, 1e-8, 1e-7):
            self._lp.setOptionValue("primal_feasibility_tolerance", tolerance)
            self._lp.run()
            if self._lp.getModelStatus() == self._optimal:
                solution = self._lp.getSolution()
                mixture = np.array(solution.col_value[1:])
                mixture[mixture < 1e-13] = 0
                weights = np.maximum(solution.row_dual[:-1], 0) / self.scale
                return mixture / mixture.sum(), weights / weights.sum()
            self._lp.clearSolver()  # a warm start can fail where a cold one does not
        return None

    def _slopes(self) -> Vector:
        """The column of t, in the smallest free scale. HiGHS would drop a slope much below 1e-9."""
        slopes: Vector = -np.maximum(self.scale[self.free].min() / self.scale, 1e-9) * self.free
        return slopes
