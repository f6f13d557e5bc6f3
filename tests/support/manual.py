"""The examples in docs/own-code.md, and a way to compare runs."""

import re
from pathlib import Path

import numpy as np

PAGE = (Path(__file__).parents[2] / "docs" / "own-code.md").read_text("utf-8")
FILES = dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", PAGE, re.S))
COMMANDS = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)).splitlines()


def write_examples(folder):
    for name, source in FILES.items():
        (folder / name).write_text(source, "utf-8")


def assert_same_episodes(run, expected):
    assert (run.status, run.record.header.error) == ("finished", None)
    for mine, theirs in zip(run.configs, expected.configs, strict=True):
        for metric in theirs.metrics:
            np.testing.assert_array_equal(mine.grid(metric), theirs.grid(metric), metric)
