"""A new environment in 15 lines: when to service a machine, learned from a scripted operator."""

import argparse
from pathlib import Path

import numpy as np

import apprentice as ap

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/custom_env"))
out = parser.parse_args().out


class Machine(ap.TabularEnv):
    actions = ("run", "rush", "service")
    start = (0, 0)  # wear, and days since the last service

    def outcomes(self, state, action):
        wear, days = state
        if action == "service":
            yield 1.0, (0, 0), 0, False
        elif wear < 4:  # a worn-out machine can only be serviced
            output, risk = (2, 0.6) if action == "rush" else (1, 0.1)
            yield risk, (wear + 1, min(days + 1, 5)), output - wear / 4, False
            yield 1 - risk, (wear, min(days + 1, 5)), output - wear / 4, False

    def features(self, step):
        return {"output": step.reward, "upkeep": -float(step.action == "service")}


def operator(state):
    """Rushes a worn machine to make up for lost output, and services it by the calendar."""
    wear, days = state
    return "service" if days == 5 or wear == 4 else "rush" if wear else "run"


env = Machine()
mdp = ap.from_gym(env, discount=0.95)
print(mdp)
print(verdict := ap.check(env, mdp, steps=5_000, seed=0))
assert verdict

demos = ap.rollout(env, operator, episodes=50, max_steps=200, seed=0)
result = ap.learn(mdp, demos)
print(result)

# The claim: in the real env, the apprentice makes more than the operator, with fewer services.
driven = ap.rollout(env, result.stationary, episodes=50, max_steps=200, seed=1)
days = 0.95 ** np.arange(200)
real = np.mean([days @ [list(env.features(s).values()) for s in steps] for steps in driven], axis=0)
print(f"In the real env: output {real[0]:.2f}, upkeep {real[1]:.2f}")
assert result.margin > 0
assert (real > result.expert).all()

out.mkdir(parents=True, exist_ok=True)
ap.write_demos(demos, out / "operator.csv")
