import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from apprentice.regret import AdaHedge, Hedge

# Each sees the weights before it picks losses in [−1, 1]. The first two defeat a rate that is too
# high, and the last one a rate that is too low.
OPPONENTS = {
    "hit the leader": lambda q: np.where(np.arange(len(q)) == q.argmax(), 1.0, -1.0),
    "spare the laggard": lambda q: np.where(np.arange(len(q)) == q.argmin(), -1.0, 1.0),
    "one good expert": lambda q: np.where(np.arange(len(q)) == 0, -1.0, 1.0),
}


def regret(learner, opponent, horizon):
    total = 0
    for _ in range(horizon):
        weights = learner.weights
        loss = opponent(weights)
        total += weights @ loss - loss
        learner.update(loss)
    return total.max()


def theorem_3(experts, horizon):
    return 2 * math.sqrt(2 * horizon * math.log(experts)) + 2 * math.log(experts)


def test_weights_are_exponential_in_the_total_loss():
    hedge = Hedge(3, rate=math.log(2))
    hedge.update([5000, 5001, 5001])
    hedge.update([0, 0, 1])
    assert_allclose(hedge.weights, np.array([4, 2, 1]) / 7)


@pytest.mark.parametrize("opponent", OPPONENTS.values(), ids=OPPONENTS)
@pytest.mark.parametrize(("experts", "horizon"), [(1, 5), (2, 1), (2, 1000), (30, 1000)])
def test_regret_against_adaptive_losses(opponent, experts, horizon):
    bound = theorem_3(experts, horizon)
    assert regret(Hedge.tuned(experts, horizon), opponent, horizon) <= bound
    wide = Hedge.tuned(experts, horizon, bound=50)
    assert regret(wide, lambda q: 50 * opponent(q), horizon) <= 50 * bound
    log_n = math.log(experts)
    adaptive_bound = 2 * math.sqrt(horizon * log_n) + 2 * (4 / 3 * log_n + 2)
    assert regret(AdaHedge(experts), opponent, horizon) <= adaptive_bound


@pytest.mark.parametrize(("rate", "name"), [(10, "hit the leader"), (1e-3, "one good expert")])
def test_the_opponents_do_defeat_a_mistuned_hedge(rate, name):
    assert regret(Hedge(2, rate), OPPONENTS[name], 1000) > theorem_3(2, 1000)


@settings(deadline=None, derandomize=True, max_examples=60)
@given(
    arrays(float, st.tuples(st.integers(1, 40), st.integers(2, 5)), elements=st.integers(-999, 999))
)
def test_adahedge_regret_follows_the_ranges_of_the_losses(losses):
    horizon, experts = losses.shape
    rows, ranges, log_n = iter(losses), np.ptp(losses, axis=1), math.log(experts)
    bound = math.sqrt(ranges @ ranges * log_n) + ranges.max() * (4 / 3 * log_n + 2)
    assert regret(AdaHedge(experts), lambda q: next(rows), horizon) <= bound + 1e-9


@pytest.mark.parametrize("scale", [1e-9, 3, 1e9])
def test_adahedge_ignores_the_scale_and_offset_of_the_losses(scale):
    rng = np.random.default_rng(0)
    plain, scaled = AdaHedge(4), AdaHedge(4)
    for loss in rng.normal(size=(200, 4)):
        plain.update(loss)
        scaled.update(scale * (loss + rng.normal()))
        assert_allclose(scaled.weights, plain.weights, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hedge(2, -1), "rate"),
        (lambda: Hedge.tuned(2, 0), "horizon"),
        (lambda: AdaHedge(0), "at least one expert"),
        (lambda: AdaHedge(2).update([0, math.nan]), "2 finite numbers"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
