import runpy
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "examples" / "audit.py"


def test_a_small_audit_misses_no_standard(capsys, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    assert runpy.run_path(str(SCRIPT))["main"](["--quick"]) == []
    assert "starts 80/20" in capsys.readouterr().out
