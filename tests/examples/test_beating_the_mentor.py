import runpy
import sys
from pathlib import Path

import pytest

from tests.pictures import panels_with_data

SCRIPT = Path(__file__).parents[2] / "examples" / "beating_the_mentor.py"


def test_the_claims_hold_and_the_figure_is_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "--out", str(tmp_path)])
    names = runpy.run_path(str(SCRIPT), run_name="__main__")
    assert names["learned"]["hedge"][-1] == pytest.approx(1 / 3, abs=0.03)
    assert panels_with_data(tmp_path / "beating_the_mentor.png", names["figure"]) == 2
