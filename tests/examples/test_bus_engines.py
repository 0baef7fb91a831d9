import importlib.util
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.skipif(not importlib.util.find_spec("econirl"), reason="pip install --no-deps econirl")
def test_the_long_run_rate_of_replacement_is_that_of_a_simulated_fleet(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", ["script", "--out", str(tmp_path), "--fleets", "1"])
    names = runpy.run_path(str(EXAMPLES / "bus_engines.py"))
    buses, world, policy = names["buses"], names["world"], names["policy"]
    rise = world.transitions[[0]].toarray()[0] @ np.arange(buses.BINS)
    assert rise == pytest.approx(1.2 * (2527 + 2 * 55) / 4292)
    fleet = buses.scripted(world, policy.probabilities, seed=0, buses=50, months=3000)
    replaced = np.array(fleet.actions)[fleet.action].mean()
    assert names["yearly"][1] == pytest.approx(1200 * replaced, rel=0.04)
