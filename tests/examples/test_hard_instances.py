import runpy
import sys
from pathlib import Path

import pytest

from tests.pictures import panels_with_data

SCRIPT = Path(__file__).parents[2] / "examples" / "hard_instances.py"


def test_the_claims_hold_and_the_figure_is_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "--out", str(tmp_path), "--trials", "4"])
    names = runpy.run_path(str(SCRIPT), run_name="__main__")
    assert names["constant"] == pytest.approx(1.2, abs=0.2)
    assert panels_with_data(tmp_path / "hard_instances.png", names["figure"]) == 3
