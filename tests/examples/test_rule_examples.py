import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch):
    def run(name, *arguments):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    return run


def test_routing(run, tmp_path):
    names = run("routing", "--out", tmp_path)
    assert names["margin"] == pytest.approx(names["best"], abs=1e-5)
    assert names["rule"].held_out.verdict.outcome == names["fresh"].verdict.outcome == "win"
    assert (tmp_path / "routing.png").exists()


def test_unseen_lakes(run):
    names = run("unseen_lakes")
    assert (names["truth"].advantage > names["rule"].held_out.least).all()
    assert names["rule"].held_out.verdict.outcome == "win"


@pytest.mark.parametrize(
    ("case", "runs"),
    [("placebo: a rare jackpot, 30 tasks", 2), ("placebo: the best mentor, 30 noisy scores", 8)],
)
def test_a_placebo_is_no_win(case, runs, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    names = runpy.run_path(str(EXAMPLES / "rule_audit.py"))
    claimed, _, bounds_hold, covers = names["audit"](names["CASES"][case], runs)
    assert claimed == 0
    assert min(bounds_hold, covers) > 0.7
