"""The best margin for each share of the expert's decisions that may change."""

import numpy as np

from apprentice.arrays import Matrix
from apprentice.game.criterion import Criterion
from apprentice.game.floors import Conflict
from apprentice.learning.methods import Exact
from apprentice.learning.restrictions import Restrictions
from apprentice.mdp.model import MDP
from apprentice.mdp.options import Options
from apprentice.results.details import ChangeCurve
from apprentice.solvers.proper import Unbounded

SHARES = (0.75, 0.5, 0.35, 0.2, 0.1, 0.04, 0.0)
"""Of the changes that the best policy makes. The curve bends most near 0."""
ROUNDS = 200


def change_curve(
    model: MDP | Options, counts: Matrix | None, criterion: Criterion
) -> ChangeCurve | None:
    """None if the expert's actions are unknown. It stops where too few changes meet no floors."""
    if isinstance(model, MDP) and counts is None:
        return None

    def point(limit: float) -> tuple[float, float]:
        _, run = Restrictions(limit).solve(model, counts, criterion, Exact(max_rounds=ROUNDS))
        return run.changed or 0.0, criterion.margin(run.apprentice)

    try:
        points = [point(1)]
    except Unbounded:  # going round a loop dilutes any changes, so only low limits mean anything
        points = []
    most = points[0][0] if points else 1
    for share in SHARES:
        try:
            points.append(point(share * most))
        except Unbounded:
            continue
        except ValueError as error:
            if isinstance(error.__context__, Conflict):
                break
            raise
    return ChangeCurve(np.array(points[::-1])) if points else None
