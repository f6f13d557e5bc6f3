"""The examples in the manual, and a way to compare runs."""

import re
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/data/v1-manual"  # the code blocks of the first release's pages
OWN_CODE = [ROOT / "docs" / page for page in ("own-code.md", "own-envs.md", "policies.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def files_in(page):
    """The Python blocks whose first line names a file."""
    return dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page.read_text("utf-8"), re.S))


def commands_in(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [line for line in lines if line.startswith("tui-rl ")]


FILES = {name: source for page in OWN_CODE for name, source in files_in(page).items()}
COMMANDS = [command for page in OWN_CODE for command in commands_in(page)]


def write_examples(folder, page=None):
    for name, source in (files_in(page) if page else FILES).items():
        (folder / name).write_text(source, "utf-8")


def assert_same_episodes(run, expected):
    assert (run.status, run.record.header.error) == ("finished", None)
    for mine, theirs in zip(run.configs, expected.configs, strict=True):
        for metric in theirs.metrics:
            np.testing.assert_array_equal(mine.grid(metric), theirs.grid(metric), metric)
