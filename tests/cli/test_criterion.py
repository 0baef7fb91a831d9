import gymnasium as gym
import pytest

import apprentice as ap
import apprentice_envs

LAKE = "learn FrozenLake8x8-v1 --discount 0.99"


def test_the_flags_ask_what_the_keywords_do(shell):
    demos = ap.read_demos("demos.csv")
    experts = {"day": demos[:100], "night": demos[100:]}
    for name, part in experts.items():
        ap.write_demos(part, f"{name}.csv")
    env = gym.make("FrozenLake8x8-v1")
    mdp = ap.from_gym(env, apprentice_envs.features(env), discount=0.99)
    rates = {("goal", "safety"): (10, None)}
    expected = ap.learn(mdp, experts=experts, rates=rates, floors={"safety": 0.2})
    flags = "--expert day=day.csv --expert night=night.csv --rate Goal/safety=10: --floor safety=.2"
    assert shell.json(f"{LAKE} {flags}")["margin"] == pytest.approx(expected.margin)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rate goal=10:50", "as in goal/safety=10:50"),
        ("--rate goal/safety=10", "as in goal/safety=10:50"),
        ("--rate goal/safety=2: --rate safety/goal=2:", "contradict"),
        ("--rate goal/safety=2: --rate goal/safety=:5", "twice"),
        ("--floor goal=1", "the most is 0.4146 on 'goal'"),
        ("--floor goal=0 --method mwal", "cannot honour --floor. Use --method exact"),
        ("--expert a=demos.csv --expert a=demos.csv", "twice"),
        ("--expert a=demos.csv --policy-table demos.csv", "would overwrite"),
    ],
)
def test_bad_flags(shell, flags, message):
    assert message in shell.error(f"{LAKE} {flags}")


def test_a_method_of_ones_own_is_compared(shell):
    shell.write(
        "mine.py",
        """
        import apprentice as ap

        class Greedy:
            name = "greedy"

            def solve(self, problem):
                return ap.methods.Solution(ap.plan(problem.mdp, [1, 0]))
        """,
    )
    line = "compare FrozenLake8x8-v1 --discount 0.99 --method mine.py:Greedy --method exact"
    mine, _ = shell.json(line)["methods"]
    assert mine["method"] == "greedy"
    assert mine["features"][0]["apprentice"] == pytest.approx(0.414640, abs=1e-6)
