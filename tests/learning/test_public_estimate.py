import numpy as np
import pandas as pd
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


@pytest.mark.parametrize("estimator", ["model", "mean"])
def test_a_recording_is_valued_in_a_model_from_a_log(estimator):
    def log(*costs):  # each episode pays its cost twice
        rows = [(e, t, 0, t == 1, cost) for e, cost in enumerate(costs) for t in (0, 1)]
        return pd.DataFrame(rows, columns=["episode", "state", "action", "terminated", "cost"])

    mdp = ap.from_demos(log(1, 2, 6), less="cost", discount=0.5)
    assert ap.evaluate(mdp, log(1, 2, 6), estimator=estimator) == pytest.approx([-1.5 * 3])
    assert ap.evaluate(mdp, log(10, 20), estimator="mean") == pytest.approx([-1.5 * 15])
    with pytest.raises(ValueError, match=r"from_demos.* use ap\.evaluate"):
        ap.estimate(mdp, log(1, 2, 6), estimator=estimator)
