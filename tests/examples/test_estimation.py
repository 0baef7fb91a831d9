import runpy
import sys
from pathlib import Path

import gymnasium as gym

import apprentice_envs
from tests.pictures import panels_with_data

SCRIPT = Path(__file__).parents[2] / "examples" / "estimation.py"


def test_a_quick_run_measures_every_environment_and_draws_the_figure(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "--quick", "--out", str(tmp_path)])
    names = runpy.run_path(str(SCRIPT), run_name="__main__")
    bundled = {gym.spec(env_id).name for env_id in apprentice_envs.ENV_IDS}
    assert bundled <= set(names["ratios"])
    assert names["ratios"]["FrozenLake, cut at 15"].max() < 0.5
    assert panels_with_data(tmp_path / "estimation.png", names["figure"]) == 3
