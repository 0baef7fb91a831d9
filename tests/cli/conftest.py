import json
import shutil
import sys
import textwrap
from pathlib import Path

import gymnasium as gym
import pytest

import apprentice_envs  # noqa: F401  (its envs outlive each test's registry)
from apprentice.cli.app import execute

DATA = Path(__file__).parents[2] / "examples" / "data"


def refuse(constant):
    raise ValueError(f"{constant} is not JSON")


class Shell:
    """Runs command lines in this process, from a scratch folder that holds demos.csv."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, line, *more):
        status = execute([*line.split(), *more], sys.stdout)
        self.out, err = self.capsys.readouterr()
        self.err = "".join(x for x in err.splitlines(True) if not x.startswith("Compiling"))
        return status

    def text(self, line, *more):
        assert self(line, *more) == 0, self.err
        return self.out

    def json(self, line, *more):
        return json.loads(self.text(line, *more, "--json"), parse_constant=refuse)

    def error(self, line, *more):
        """The one line of a failure."""
        assert self(line, *more) == 1
        assert self.out == ""
        (message,) = self.err.splitlines()
        return message

    @staticmethod
    def write(name, text):
        Path(name).write_text(textwrap.dedent(text).lstrip())


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    shutil.copy(DATA / "frozen_lake.csv", tmp_path / "demos.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    registered = set(gym.registry)
    yield Shell(capsys)
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(getattr(module, "__dict__", {}).get("__file__")):
            del sys.modules[name]
    for name in set(gym.registry) - registered:
        if name.startswith("Mine"):
            del gym.registry[name]


@pytest.fixture
def mine(shell):
    """A user's module, in which waiting pays 1 of `rest`, and leaving pays `prize` and ends."""
    shell.write(
        "mine.py",
        """
        import pathlib
        import gymnasium as gym
        import apprentice as ap

        pathlib.Path("imported").touch()

        class Door(ap.TabularEnv):
            actions, start = ("wait", "leave"), "in"

            def __init__(self, prize=2):
                self.prize = prize
                super().__init__()

            def outcomes(self, state, action):
                leaves = action == "leave"
                yield 1.0, "out" if leaves else "in", self.prize * leaves, leaves

            def features(self, step):
                return {"prize": step.reward, "rest": float(step.action == "wait")}

        gym.register("Mine-v0", Door, max_episode_steps=50)

        def goal(step):
            return {"goal": step.reward}

        def down(observation):
            return 1

        def bins(observation):
            return int(observation[2] > 0), int(observation[3] > 0)
        """,
    )
