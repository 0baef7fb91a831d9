"""How often a rule's verdict is false, by simulation against a known truth."""

import argparse
from functools import cache

import numpy as np
import pandas as pd
from city import COSTS, city, drive

import apprentice as ap


def lottery(chance):
    """A sure 1, or a ticket that is worth the same. The mentor buys it: there is nothing to win."""
    transitions = np.zeros((3, 2, 3))
    transitions[0, 0, 1] = 1
    transitions[0, 1, 2] = chance
    features = [[0], [1], [1 / chance]]
    mdp = ap.from_arrays(transitions, features, [1, 0, 0], discount=1, substochastic=True)

    def case(rng):
        won = rng.random(30) < chance
        return ap.fit([mdp] * 30, demos=[[(0, 1), (2, 0)][: 1 + w] for w in won]), np.zeros(1)

    return case


def options(draw, situations, mentor):
    """`mentor` gives its scores, in a way that may be beyond any rule."""

    def case(rng):
        seen, new = draw(rng, situations), draw(rng, 20_000)
        rule = ap.fit(seen, mentor(rng, seen))
        return rule, ap.performance(rule, new, mentor(rng, new)).advantage

    return case


def normal(rng, situations):
    return rng.normal(size=(situations, 4, 3))


def skewed(rng, situations):
    return -rng.lognormal(size=(situations, 4, 3))


def careless(rng, matrices):
    return matrices[np.arange(len(matrices)), rng.integers(4, size=len(matrices))]


def lucky(rng, matrices):
    """The best mentor there is, whose scores are seen through noise: a placebo."""
    best = matrices[np.arange(len(matrices)), matrices.sum(axis=2).argmax(axis=1)]
    return best + rng.normal(size=best.shape)


def people(rng):
    """Twelve people, each of whom meets one situation twenty times."""

    def table(count, repeats):
        matrices = normal(rng, count).repeat(repeats, axis=0)
        frame = pd.DataFrame(matrices.reshape(-1, 3), columns=list("abc"))
        row = np.arange(len(frame))
        frame = frame.assign(situation=row // 4, who=row // (4 * repeats), chosen=row % 4 == 0)
        return ap.read_choices(frame, more=list("abc"), person="who")

    rule = ap.fit(table(12, 20))
    return rule, ap.performance(rule, table(5_000, 1)).advantage


def routes(trips, **drivers):
    @cache
    def population():
        streets = city(8)
        return ap.Roads(streets, COSTS).trips(drive(streets, 3_000, **drivers))

    def case(rng):
        rule = ap.fit(population().take(rng.integers(3_000, size=trips)))
        return rule, ap.performance(rule, population()).advantage

    return case


CASES = {
    "placebo: a fair lottery, 30 tasks": lottery(0.5),
    "placebo: a rare jackpot, 30 tasks": lottery(0.03),
    "placebo: the best mentor, 30 noisy scores": options(normal, 30, lucky),
    "placebo: perfect drivers, 30 trips": routes(30, weights=(1, 1, 1), misjudgement=0),
    "a careless mentor, 30 situations": options(normal, 30, careless),
    "the same, 100 with skewed costs": options(skewed, 100, careless),
    "the same, 12 people who repeat": people,
    "drivers who misjudge, 200 trips": routes(200),
}


def audit(case, runs):
    """The shares of runs with a win claimed, a false win, true bounds, and a true ±."""
    found = []
    for seed in range(runs):
        rule, truth = case(np.random.default_rng(seed))
        held_out = rule.held_out
        won = held_out.verdict.outcome == "win"
        missed = abs(held_out.advantage - truth) > held_out.error  # an unknown error misses nothing
        bounds = not (held_out.least > truth + 1e-9).any()
        found.append([won, won and truth.min() <= 1e-9, bounds, 1 - missed.mean()])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    titles = ["wins claimed", "false wins", "bounds hold", "± covers"]
    shares = pd.DataFrame([audit(case, runs) for case in CASES.values()], list(CASES), titles)
    print(shares.to_string(float_format="{:.0%}".format))
