import io
from pathlib import Path

import gymnasium as gym
import pytest

import apprentice as ap
import apprentice_envs
from apprentice.cli.app import execute

INFER = "infer FrozenLake8x8-v1 demos.csv --discount 0.99"


def test_it_gives_the_librarys_answer_and_writes_its_files(shell):
    data = shell.json(f"{INFER} --prior Goal=30 --prior 10 --out fit.zip --plot fit.pdf")
    env = gym.make("FrozenLake8x8-v1")
    mdp = ap.from_gym(env, apprentice_envs.features(env), discount=0.99)
    fit = ap.infer(mdp, "demos.csv", prior=[30, 10])
    assert [feature["weight"] for feature in data["features"]] == pytest.approx(fit.weights)
    assert str(ap.load("fit.zip")) == str(fit)
    assert Path("fit.pdf").read_bytes().startswith(b"%PDF")
    # This expert slips at random, whatever the stakes, so it is not soft-optimal.
    assert "Cloning predicts held-out actions clearly better" in data["notes"][0]


def test_bad_flags_are_refused(shell):
    assert "--prior is the standard deviation" in shell.error(f"{INFER} --prior 0")
    assert "would overwrite" in shell.error(f"{INFER} --out demos.csv")
    assert ".png" in shell.error(f"{INFER} --plot fit.txt")


def test_a_plot_that_fails_leaves_the_old_file(shell, monkeypatch):
    def fail(figure, path, **_):
        Path(path).write_text("half a picture")
        raise OSError("The disk is full.")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fail)
    shell.write("fit.png", "the old picture")
    assert execute(f"{INFER} --plot fit.png".split(), io.StringIO()) == 1
    assert Path("fit.png").read_text() == "the old picture"
