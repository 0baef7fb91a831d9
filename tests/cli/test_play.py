import io
import os
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest

import apprentice as ap
from apprentice_envs import ENV_IDS

UP, DOWN, RIGHT, LEFT = (f"\x1b[{letter}" for letter in "ABCD")
LAKE = "play FrozenLake-v1 --env-arg is_slippery=false --out mine.csv"
TO_THE_GOAL = DOWN * 2 + RIGHT + DOWN + RIGHT * 2


@pytest.fixture
def press(monkeypatch):
    return lambda keys: monkeypatch.setattr(sys, "stdin", io.StringIO(keys))


def paths():
    return [[step.next_state for step in episode] for episode in ap.read_demos("mine.csv")]


def test_arrows_and_numbers_walk_the_lake_and_an_unfinished_episode_is_dropped(shell, press):
    press(f"{TO_THE_GOAL}\n2 x\x1b[15~1\n{DOWN}q{TO_THE_GOAL}")
    assert "Episodes: 2; cut: 0; steps: 8" in shell.text(LAKE)
    assert paths() == [[4, 8, 9, 13, 14, 15], [1, 5]]
    assert re.search(r"← or 0 +go left", shell.err)
    learned = shell.json("learn FrozenLake-v1 mine.csv --env-arg is_slippery=false --discount 0.9")
    assert learned["features"][0]["apprentice"] == pytest.approx(0.9**5)


def test_a_persons_episodes_are_never_overwritten(shell, press):
    press(DOWN)
    assert shell(LAKE) == 1
    assert "No episode was finished" in shell.err
    assert not Path("mine.csv").exists()
    press("21")
    shell.text(LAKE)
    assert "Add to it with --append" in shell.error(LAKE)
    press("12" * 3)
    shell.text(f"{LAKE} --append --episodes 1")
    assert paths() == [[1, 5], [4, 5]]


def test_the_taxi_has_letters(shell, press):
    taxi = next(env for env in ENV_IDS if "Taxi" in env)
    press(f"{DOWN}{UP}{RIGHT}{LEFT}pD")
    shell.text(f"play {taxi} --max-steps 6 --out mine.csv")
    (episode,) = ap.read_demos("mine.csv")
    assert [step.action for step in episode] == [0, 1, 2, 3, 4, 5]


def test_a_script_drives_a_step_for_each_key(shell, press):
    press(f"{RIGHT} {LEFT}0")
    assert shell.json("play apprentice/Highway-v0 --max-steps 4 --out mine.csv")["cut"] == 1
    assert [step.action for step in ap.read_demos("mine.csv")[0]] == [2, 0, 1, 0]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_in_a_terminal_the_car_drives_on_by_itself_and_each_episode_is_saved_at_once(shell):
    import termios

    person, terminal = os.openpty()
    settings = termios.tcgetattr(terminal)
    line = "-m apprentice play apprentice/Highway-v0 --max-steps 5 --fps 100 --out mine.csv"
    ends = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.PIPE}

    def wait_for(text):
        shown = ""
        while text not in shown:
            assert select.select([person], [], [], 120)[0], shown
            shown += os.read(person, 4096).decode(errors="ignore")
        return shown

    with subprocess.Popen([sys.executable, *line.split()], **ends) as game:
        try:
            assert "drive at fast speed" in wait_for("quit")
            os.write(person, RIGHT.encode())
            assert "steer left" in wait_for("Saved.")
            assert [step.action for step in ap.read_demos("mine.csv")[0]] == [2, 0, 0, 0, 0]
            game.terminate()
            wait_for("Interrupted.")
            assert b"Episodes: 1;" in game.stdout.read()
        finally:
            game.kill()
    assert termios.tcgetattr(terminal) == settings
    os.close(person)
    os.close(terminal)
