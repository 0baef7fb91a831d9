import runpy
import sys
from pathlib import Path

from tests.pictures import panels_with_data

SCRIPT = Path(__file__).parents[2] / "examples" / "first_picture.py"


def test_the_claim_holds_and_the_picture_is_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "--out", str(tmp_path)])
    names = runpy.run_path(str(SCRIPT), run_name="__main__")
    assert names["result"].margin > 0.1
    assert panels_with_data(tmp_path / "frozen_lake.png", names["figure"]) == 3
