import runpy
import sys
from pathlib import Path

from matplotlib.image import imread

SCRIPT = Path(__file__).parents[2] / "examples" / "first_picture.py"


def test_the_claim_holds_and_the_picture_is_drawn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), "--out", str(tmp_path)])
    assert runpy.run_path(str(SCRIPT), run_name="__main__")["result"].margin > 0.1
    assert imread(tmp_path / "frozen_lake.png").std() > 0
