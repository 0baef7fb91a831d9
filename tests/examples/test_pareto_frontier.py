import runpy
import sys
from pathlib import Path

from tests.pictures import panels_with_data

SCRIPT = Path(__file__).parents[2] / "examples" / "pareto_frontier.py"


def test_the_claims_hold_and_the_figure_is_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "--out", str(tmp_path)])
    names = runpy.run_path(str(SCRIPT), run_name="__main__")
    safety, comfort, speed = names["suffered"][-1]
    assert 0 < safety < comfort < speed
    assert panels_with_data(tmp_path / "pareto_frontier.png", names["figure"]) == 2
