"""The three experiments at their quick size, and the sweep that they share."""

import importlib
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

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
        # Axes and text are grey, so only plotted data has colour.
        assert (np.ptp(imread(tmp_path / f"{name}.png")[..., :3], axis=-1) > 0.3).sum() > 500
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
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
    rows, _, names = experiment("gridworld_timing")
    assert rows.query("met and goal == 'within 1%'").shortfall.max() <= 0.01
    assert not rows.query("method == 'one plan' and goal == 'within 0.001%'").met.any()

    def trial(limit):
        return pd.DataFrame(names["trial"]("exact", "side", [(8, 4), (12, 4)], limit, 0, 0))

    patient, hasty = trial(limit=600), trial(limit=-1)
    assert patient.met.all()
    assert patient.query("goal == 'within 0.001%'").shortfall.max() <= 1e-5
    assert not hasty.query("side == 12").tried.any()
    runs = pd.DataFrame({"met": [True, True, False], "seconds": [1, 2, np.nan]})
    assert names["cell"](runs) == "1.5 (2 of 3)"


def test_gridworld_samples(experiment):
    rows, *_ = experiment("gridworld_samples")
    assert rows.value.max() <= 1 + 1e-9
    values = rows.query("setting == 'compatible' and episodes == 16").set_index("method").value
    passing = values.index[values > values["expert"] + 0.02]
    assert set(passing) == {"exact", "hedge", "mwal", "equal weights"}


def test_a_budget_buys_whole_worlds_and_a_stopped_run_keeps_them(flags, monkeypatch):
    module, clock = importlib.import_module("sweep"), [0]
    monkeypatch.setattr(module, "time", SimpleNamespace(process_time=lambda: clock[0]))

    def trial(part, world, seed):
        clock[0] += 30
        if (world, part) == (4, 1):
            raise KeyboardInterrupt
        return [{}]

    def worlds(minutes):
        flags("--minutes", minutes)
        options = module.options("test", "", budgeted=True)
        options.size = "default"
        return list(module.run_worlds(trial, [{"part": 0}, {"part": 1}], options).world)

    assert worlds("2.5") == [0, 0, 1, 1]
    assert worlds("20") == worlds("0") == [0, 0, 1, 1, 2, 2, 3, 3]
    assert clock == [5 * 60]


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
