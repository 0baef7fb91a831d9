"""The three experiments at their quick size, and the sweep that they share."""

import importlib
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def flags(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return lambda *more: monkeypatch.setattr(
        sys, "argv", ["script", "--quick", "--out", str(tmp_path), "--jobs", "1", *more]
    )


@pytest.fixture
def experiment(flags, tmp_path):
    def run(name):
        flags()
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert imread(tmp_path / f"{name}.png").std() > 0
        table = (tmp_path / f"{name}.md").read_text(encoding="utf-8")
        return pd.read_csv(tmp_path / f"{name}.csv"), table, names

    return run


def test_driving(experiment, tmp_path):
    rows, table, _ = experiment("driving")
    crashes = rows.set_index(["expert", "driver"])["collisions a second"]
    assert crashes["fast", "expert"] == pytest.approx(10 / 9, abs=0.2)
    assert crashes["fast", "exact"] == pytest.approx(0.505, abs=0.15)
    assert crashes["bad", "expert"] == pytest.approx(3)
    assert crashes["bad", "exact"] == crashes["none", "exact"] == 0
    assert "9.75, 4.76064, 5" in table
    assert "mwal member, 44%" in table
    with Image.open(tmp_path / "driving.gif") as film:
        assert film.n_frames == 5


def test_gridworld_timing(experiment):
    rows, table, names = experiment("gridworld_timing")
    assert len(rows) == 2 * 6
    assert (rows.share[rows.reached] >= 0.95).all()
    assert ("late" in table) == (not rows.reached.all())

    late = pd.DataFrame(names["trial"](8, 4, number=0, limit=0, seed=0))
    assert not late.reached.any()
    assert names["cell"](late.assign(counted=3)) == "> 3 (6 of 6 late)"
    assert all(row["reached"] for row in names["trial"](8, 4, number=0, limit=600, seed=0))


def test_gridworld_samples(experiment):
    rows, *_ = experiment("gridworld_samples")
    assert rows.value.max() <= 1 + 1e-9
    values = rows.query("expert == 'imperfect' and episodes == 16").groupby("method").value.mean()
    passing = values.index[values > values["expert"] + 0.02]
    assert set(passing) == {"exact", "hedge", "mwal", "lpal"}


@pytest.fixture
def sweep(flags):
    module = importlib.import_module("sweep")

    def run(trial, seeds, *more):
        flags(*more)
        return module.run(trial, [{"seed": seed} for seed in seeds], module.options("test", ""))

    return run


def test_an_interrupted_sweep_keeps_its_trials_and_reuses_no_stale_one(sweep):
    calls = []

    def trial(seed):
        calls.append(seed)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return [{"square": seed**2}]

    with pytest.raises(KeyboardInterrupt):
        sweep(trial, [1, 2, 3, 4])
    assert list(sweep(trial, [1, 2, 3, 4]).square) == [1, 4, 9, 16]
    assert list(sweep(trial, [5, 2]).square) == [25, 4]
    assert calls == [1, 2, 3, 3, 4, 5]


def test_changed_code_runs_again(sweep, tmp_path):
    script = tmp_path / "script.py"
    for answer in (1, 2):
        script.write_text(f"def trial(seed):\n    return [{{'answer': {answer}}}]\n")
        assert list(sweep(runpy.run_path(str(script))["trial"], [0]).answer) == [answer]


@pytest.mark.parametrize("workers", [(), ("--cluster", "dask")], ids=["joblib", "dask"])
def test_workers_give_the_same_rows_in_the_same_order(sweep, workers):
    def trial(seed):
        return [{"draw": np.random.default_rng(seed).random()}]

    rows = sweep(trial, range(6), "--jobs", "2", *workers)
    assert list(rows.draw) == [trial(seed)[0]["draw"] for seed in range(6)]
