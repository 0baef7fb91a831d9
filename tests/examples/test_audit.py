import runpy
from pathlib import Path

import numpy as np
import pytest

import apprentice as ap
from apprentice.estimation.estimate import estimate
from apprentice.estimation.steps import locate

SCRIPT = Path(__file__).parents[2] / "examples" / "audit.py"


def test_a_small_audit_misses_no_standard(capsys, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    assert runpy.run_path(str(SCRIPT))["main"](["--quick"]) == []
    assert "starts 80/20" in capsys.readouterr().out


@pytest.mark.parametrize("discount", [0.99, 0.9999])
@pytest.mark.parametrize(("buses", "months"), [(37, 117), (1, 4329)])
def test_cut_records_of_buses_have_a_bias_under_three_percent(discount, buses, months, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    from situations.recordings import operator, record

    (mdp, expert), logs = operator(discount), 100
    demos = record(mdp, expert, logs * buses, months, np.random.default_rng(2))
    found = [estimate(locate(mdp, demos[i::logs])).mean for i in range(logs)]
    assert np.mean(found, axis=0) == pytest.approx(ap.evaluate(mdp, expert), rel=0.03)
