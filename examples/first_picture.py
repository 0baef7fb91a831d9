"""Learn from a log of FrozenLake8x8, and draw the picture at the top of the README.

The log is a scripted expert's, who knows the way to the goal but acts at random one time in ten.
"""

import argparse
from pathlib import Path

import gymnasium as gym
import matplotlib.pyplot as plt

import apprentice as ap
import apprentice_envs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("output/first_picture"), help="a folder")
out = parser.parse_args().out

env = gym.make("FrozenLake8x8-v1")
mdp = ap.from_gym(env, apprentice_envs.features(env), discount=0.99)
result = ap.learn(mdp, Path(__file__).parent / "data" / "frozen_lake.csv")
print(result)
assert result.guarantee(0.95) > 0

figure, (before, after, frontier) = plt.subplots(1, 3, figsize=(11.5, 3.5), layout="constrained")
figure.get_layout_engine().set(wspace=0.05)
for who, ax in (("expert", before), ("apprentice", after)):
    goal, safety = getattr(result, who)
    ap.plot.occupancy(result, who, ax=ax).set(xticks=[], yticks=[])
    ax.set_xlabel(f"goal {goal:.2f}, safety {safety:.2f}".replace("-", "−"), fontsize=12)
ap.plot.tradeoff(result, "goal", "safety", ax=frontier)
frontier.text(0.5, 0.55, "better on both", ha="center", transform=frontier.transAxes)

out.mkdir(parents=True, exist_ok=True)
figure.savefig(out / "frozen_lake.png", dpi=130)
print(f"Wrote {out / 'frozen_lake.png'}")
