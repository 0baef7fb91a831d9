import runpy
import sys
from pathlib import Path

from tests.pictures import panels_with_data

SCRIPT = Path(__file__).parents[2] / "examples" / "estimation.py"


def test_a_quick_run_measures_every_environment_and_draws_the_figure(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "--quick", "--out", str(tmp_path)])
    names = runpy.run_path(str(SCRIPT), run_name="__main__")
    bundled = {names["gym"].spec(env_id).name for env_id in names["apprentice_envs"].ENV_IDS}
    assert bundled <= set(names["ratios"])
    assert min(names["coverage"].values()) == 1
    assert panels_with_data(tmp_path / "estimation.png", names["figure"]) == 3
