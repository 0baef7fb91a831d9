import numpy as np
import pytest

import apprentice as ap
from tests.soft import recorded, soft_log_policy
from tests.support import dense_expectations, random_mdp


def test_the_estimate_is_what_learn_uses_and_near_the_truth():
    mdp, weights = random_mdp(0, ending=0.5), np.ones(3)
    table = recorded(mdp, weights, 300, seed=0, steps=1000)
    found = ap.estimate(mdp, table)
    assert found.mean == pytest.approx(ap.learn(mdp, table, method="cloning").expert)
    truth = dense_expectations(mdp, np.exp(soft_log_policy(mdp, weights)[0]))
    assert (abs(found.mean - truth) < 1.5 * found.error).all()

    paid = mdp.feature_array()[table.state, table.action] * 0.9 ** table[["step"]].to_numpy()
    plain = ap.estimate(mdp, table, estimator="mean")
    assert plain.scores[0] == pytest.approx(paid[table.episode == 0].sum(axis=0))
    with pytest.raises(ValueError, match="no estimator 'median'"):
        ap.estimate(mdp, table, estimator="median")
