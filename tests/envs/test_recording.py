import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

import apprentice as ap
import apprentice_envs
from tests.envs.solves import Table

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_script_makes_a_recording_that_is_beaten_on_every_feature(tmp_path):
    script = EXAMPLES / "record_frozen_lake.py"
    subprocess.run([sys.executable, script, "--out", tmp_path], check=True)
    env = gym.make("FrozenLake8x8-v1")
    features = apprentice_envs.features(env)
    mdp = ap.from_gym(env, features, discount=0.99)
    table = Table(env, lambda step: list(features(step).values()), 0.99)
    for folder in (tmp_path, EXAMPLES / "data"):
        result = ap.learn(mdp, ap.read_demos(folder / "frozen_lake.csv"), tol=1e-5)
        assert result.margin > 0.05
        assert result.margin == pytest.approx(table.best_margin(result.expert), abs=1e-4)
