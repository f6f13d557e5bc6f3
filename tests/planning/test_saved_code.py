"""A run goes on with the code that made it, however that code was reached."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import tui_rl
from tui_rl import user_code

ENV = """
import tui_rl
{at_the_top}

class Paid(tui_rl.FrozenLake):
    def step(self, action):
        {inside}
        return 0, WAGE, True
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("code").mkdir()
    Path("code/wages.py").write_text("WAGE = 1.0")


def python(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True)


def rewards_after_resuming():
    done = python("-m", "tui_rl", "resume", "last", "--episodes", "4", "--trust")
    assert done.returncode == 0, done.stderr
    return tui_rl.load("last").configs[0].series("reward").tolist()


@pytest.mark.parametrize("line", ["from wages import WAGE", "import wages; WAGE = wages.WAGE"])
def test_a_helper_that_a_function_imports_is_saved(line):
    Path("code/paid.py").write_text(ENV.format(at_the_top="", inside=line))
    tui_rl.run("q-learning", env="code/paid.py", episodes=2)
    Path("code/wages.py").write_text("WAGE = 20.0")
    assert rewards_after_resuming() == [1, 1, 1, 1]
    assert (
        tui_rl.run("q-learning", env="code/paid.py", episodes=1).configs[0].series("reward") == 20
    )


def test_a_class_that_a_script_imports_is_saved():
    Path("code/paid.py").write_text(ENV.format(at_the_top="from wages import WAGE", inside=""))
    start = "import tui_rl\nfrom paid import Paid\n"
    Path("code/train.py").write_text(start + "tui_rl.run('q-learning', env=Paid, episodes=2)")
    Path("code/more.py").write_text(start + "tui_rl.resume('last', episodes=3, trust=True)")
    assert python("code/train.py").returncode == 0
    Path("code/wages.py").write_text("WAGE = 20.0")
    assert "wages.py has changed since this run" in python("code/more.py").stderr
    assert rewards_after_resuming() == [1, 1, 1, 1]


def test_an_imported_class_is_kept_whatever_its_folder_is_called(tmp_path, monkeypatch):
    file = tmp_path / "my__init__lab" / "lab_agent.py"
    file.parent.mkdir()
    file.write_text("class Mine: ...\n")
    monkeypatch.syspath_prepend(file.parent)
    sources = user_code.Sources()
    try:
        sources.keep(importlib.import_module("lab_agent").Mine)
    finally:
        del sys.modules["lab_agent"]
    assert sources.texts == {str(file): "class Mine: ...\n"}
