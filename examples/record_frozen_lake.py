"""Record a scripted, imperfect expert on FrozenLake8x8: the source of data/frozen_lake.csv.

The expert knows the best way to the goal, but acts at random one time in ten.
"""

import argparse
from pathlib import Path

import gymnasium as gym

import apprentice as ap
import apprentice_envs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "data", help="a folder")
out = parser.parse_args().out

env = gym.make("FrozenLake8x8-v1")
expert = apprentice_envs.experts(env, seed=0)["noisy"]
demos = ap.rollout(env, expert, episodes=200, seed=0)

out.mkdir(parents=True, exist_ok=True)
ap.write_demos(demos, out / "frozen_lake.csv")
print(f"Wrote {out / 'frozen_lake.csv'}")

# The recording leaves room to do better on every feature at once.
result = ap.learn(ap.from_gym(env, apprentice_envs.features(env), discount=0.99), demos)
print(result)
assert result.margin > 0.05
