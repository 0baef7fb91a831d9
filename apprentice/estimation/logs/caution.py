"""Keeping to the expert where the data are thin, as a change of model.

SPIBB (Laroche, Trichelair and Tachet des Combes 2019) keeps the expert's probabilities on each pair
seen fewer than N times. Here trust grows with the visits instead: the option for a pair seen n
times takes its action with probability n/N, and otherwise does as the expert does.
"""

import numpy as np
from scipy import sparse

from apprentice.arrays import Matrix
from apprentice.estimation.logs.empirical import Empirical
from apprentice.estimation.logs.experience import totals
from apprentice.mdp.options import Options


def cautious(counts: Empirical, clone: Matrix, caution: float) -> Options:
    """Option a leans toward action a, and one more option does as `clone` does."""
    size, width = clone.shape
    advised = counts.stand_in == np.arange(size)
    visits = counts.steps.visits * advised[:, None]
    trust = np.minimum(visits / caution, 1) if caution else np.sign(visits)
    steps = counts.steps
    if steps.frame.undiscounted and (steps.features[~steps.ended] > 0).any():
        # Pairs that were never seen to end could form a false cycle, and pay without end.
        endings = np.bincount(steps.pair, steps.ended, clone.size).reshape(size, width)
        trust = np.minimum(trust, np.where(endings > 0, 1, visits / (visits + 1)))
    trust = np.column_stack([trust, np.zeros(size)])
    offered = trust > 0
    offered[:, -1] = True
    state, option = np.nonzero(offered)
    rows, share = state * (width + 1) + option, trust[state, option]

    own = totals(rows, state * width + option % width, share, (trust.size, clone.size))
    handed_back = totals(rows, state, 1 - share, (trust.size, size))
    choices = sparse.csr_array(own + handed_back @ counts.on_pairs(clone))
    choices.eliminate_zeros()
    return Options(counts.model((clone > 0) & advised[:, None]), choices)
