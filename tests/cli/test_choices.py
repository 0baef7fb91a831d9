import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import apprentice as ap
from apprentice.cli.choices import app

TRIPS = Path(__file__).parents[2] / "examples" / "data" / "trips.csv"
FIT = "fit", TRIPS, "--less", "price", "--less", "hours", "--more", "legroom"


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def rule(tmp_path):
    assert "Held out" in run(*FIT, "--out", tmp_path / "trips.rule")
    return tmp_path / "trips.rule"


def test_fit_reports_what_the_library_finds():
    report = json.loads(run(*FIT, "--unit", "Price=20", "--json", "--seed", 3))
    table = ap.read_choices(TRIPS, less=["price", "hours"], more="legroom")
    rule = ap.fit(table, units={"price": 20})
    assert report["margin"] == rule.margin > 0
    assert report["objectives"]["price"]["advantage"] == rule.advantage[1]
    assert report["held_out"]["margin"] == rule.cross_validate(seed=3).margin


def test_fit_takes_a_prior():
    priors = "--prior", "price=1", "--prior", "hours=98", "--prior", "legroom=1"
    report = json.loads(run(*FIT, "--method", "hedge", *priors, "--folds", 0, "--json"))
    assert report["shortfall"]["hours"] < report["shortfall"]["price"]
    assert report["held_out"] is None


def test_apply_keeps_the_users_columns_and_needs_no_choice(rule, tmp_path):
    new, out = tmp_path / "new.csv", tmp_path / "advice.csv"
    new.write_text(
        "Hours,flight,Situation,price,legroom,seats,note\n"
        "2,007,1,90,80,3,=1+1\n3,BA 12,2,50,70,,\n2,815,1,100,80,-4,a\x1bb\n"
    )
    printed = run("apply", rule, new, "--out", out)
    with out.open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:3] == ["Hours", "flight", "Situation"]
    assert [row["flight"] for row in rows] == ["007", "BA 12", "815"]
    assert [row["price"] for row in rows] == ["90", "50", "100"]
    assert [row["seats"] for row in rows] == ["3", "", "-4"]
    assert [float(row["probability"]) for row in rows] == [1, 1, 0]
    assert not rows[0]["note"].startswith("=")
    assert "BA 12" in printed
    assert "815" not in printed
    records = json.loads(run("apply", rule, new, "--json"))
    assert [record["recommended"] for record in records] == [True, True, False]


def test_faults_reach_the_caller(rule, tmp_path):
    with pytest.raises(ValueError, match="--unit takes"):
        run(*FIT, "--unit", "cost=3")
    with pytest.raises(ValueError, match="would overwrite"):
        run("apply", rule, TRIPS, "--out", rule)
    with pytest.raises(ValueError, match="not a file that apprentice saved"):
        run("apply", TRIPS, rule)
    with pytest.raises(FileNotFoundError):
        run("apply", rule, tmp_path / "missing.csv")


@pytest.mark.parametrize("command", ["fit", "apply"])
def test_help_has_an_example(command):
    assert f"apprentice choices {command} trips" in run(command, "--help")
