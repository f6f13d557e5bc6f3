"""Helpers are compiled with their callers, and no edit is answered by code from before it."""

import os
import subprocess
import sys
import traceback

import pytest

from tui_rl.jit import kernel, link
from tui_rl.jit.compiler import NotCompilable
from tui_rl.jit.dependencies import forget_fingerprints
from tui_rl.maths.vectors import require

HELPERS = """\
OFFSET, FACTOR = 1000, 2

def inner(x):
    return FACTOR * x

def outer(x):
    return inner(x)

def imported(x, extra=10000):
    return extra
"""
MAIN = """\
import numpy as np

import sum_helpers
from sum_helpers import imported
from tui_rl.jit import Compiled

RATE, TABLE, PAIR = 10, np.array([0, 100]), (0, 100000)

def local(x):
    return x + 3

class Sum(Compiled):
    BONUS = 20

    def part(self):
        return 300

    def total(self, x):
        found = local(x) + RATE + TABLE[x] + PAIR[x] + self.BONUS + self.part()
        return found + sum_helpers.outer(x) + sum_helpers.OFFSET + imported(x)
"""
TOTAL = 111_436


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write the two files and run them anew, as each run of a user's code does."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(main=MAIN, helpers=HELPERS):
        (tmp_path / "sum_helpers.py").write_text(helpers)
        (tmp_path / "main.py").write_text(main)
        forget_fingerprints()
        names = {"__name__": "main"}
        try:
            exec(compile(main, tmp_path / "main.py", "exec"), names)
        finally:
            sys.modules.pop("sum_helpers", None)
        return names

    return load


def compiled_total(names):
    return kernel(names["Sum"].total)(names["Sum"](), 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x + 3", "x + 4"),
        ("x + 3", "x - 3"),
        ("= 10,", "= 11,"),
        ("[0, 100]", "[0, 101]"),
        ("(0, 100000)", "(0, 100001)"),
        ("BONUS = 20", "BONUS = 21"),
        ("return 300", "return 301"),
        ("1000, 2", "1001, 2"),
        ("1000, 2", "1000, 3"),
        ("FACTOR * x", "FACTOR + x"),
        ("extra=10000", "extra=10001"),
    ],
)
def test_an_edit_changes_the_compiled_result(load, old, new):
    assert compiled_total(load()) == TOTAL
    edited = load(MAIN.replace(old, new), HELPERS.replace(old, new))
    assert compiled_total(edited) == edited["Sum"]().total(1) != TOTAL


def test_a_global_that_a_notebook_changes_is_read_again_by_the_next_run(load):
    names = load()
    assert compiled_total(names) == TOTAL
    names["RATE"] += 1
    names["TABLE"][1] += 1
    forget_fingerprints()
    assert compiled_total(names) == TOTAL + 2


def test_advice_follows_a_line_that_has_moved(load):
    faulty = MAIN.replace("return 300", "print(300)")
    line = faulty.splitlines().index("        print(300)") + 1
    for added in (0, 2):
        with pytest.raises(NotCompilable, match=f"main.py, line {line + added}: it prints"):
            link(load("\n" * added + faulty)["Sum"]().part).compile()


def test_an_error_names_the_copy_of_the_file_that_raised_it(tmp_path):
    text = "def fails(x):\n    require(x < 2)\n    if x:\n        raise ValueError('one')\n"
    for folder in ("first", "second"):
        names, path = {"require": require}, str(tmp_path / folder / "copy.py")
        exec(compile(text, path, "exec"), names)
        with pytest.raises(ValueError) as raised:
            kernel(names["fails"])(1)
        assert traceback.extract_tb(raised.tb)[-1][:2] == (path, 4)
    with pytest.raises(IndexError) as raised:  # our own code may be cached by another install
        kernel(names["fails"])(2)
    assert not any("vectors.py" in frame.filename for frame in traceback.extract_tb(raised.tb))


SCRIPT = """\
import cached_helpers
from tui_rl.jit import kernel

kernels = [kernel(lambda x, k=k: cached_helpers.scaled(x) + k) for k in range(5)]
print(*(run(10) for run in kernels))
"""


def test_the_cache_on_disk_serves_only_intact_and_current_code(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(factor):
        (tmp_path / "cached_helpers.py").write_text(f"def scaled(x):\n    return {factor} * x\n")
        environment = os.environ | {"TUI_RL_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-B", tmp_path / "script.py"]
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert run(factor=2) == "20 21 22 23 24"
    intact, *damaged = (tmp_path / "cache").glob("*/*")
    damages = (
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content[:1000] + bytes(1000) + content[2000:],
    )
    for path, damage in zip(damaged, damages, strict=True):
        path.write_bytes(damage(path.read_bytes()))
    before, written = [path.read_bytes() for path in damaged], intact.stat().st_mtime_ns

    assert run(factor=2) == "20 21 22 23 24"
    assert intact.stat().st_mtime_ns == written
    assert all(path.read_bytes() != old for path, old in zip(damaged, before, strict=True))
    assert run(factor=3) == "30 31 32 33 34"
