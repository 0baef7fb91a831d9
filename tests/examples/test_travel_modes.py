import runpy
import sys
from pathlib import Path

import pytest

from tests.pictures import panels_with_data

SCRIPT = Path(__file__).parents[2] / "examples" / "travel_modes.py"


def test_the_claims_hold_and_the_figure_is_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "--out", str(tmp_path), "--repeats", "1"])
    names = runpy.run_path(str(SCRIPT), run_name="__main__")
    assert names["held_out"]["exact"].min() == pytest.approx(0.15, abs=0.04)
    assert panels_with_data(tmp_path / "travel_modes.png", names["figure"]) == 1
