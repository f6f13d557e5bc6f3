"""What saving costs, and how a run's cost grows with its episodes."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measuring import command, heading, row, train

import tui_rl
from tui_rl.execution.recorder import Recorder
from tui_rl.training.trainer import Trainer


def bytes_written() -> int:
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.thread_time()])


def main() -> None:
    spent: dict[str, list[np.ndarray]] = {"saving": [], "training": []}
    busy = threading.local()

    def timed(method: Callable, kind: str = "saving") -> Callable:
        """By the clock and in CPU time. A call within another is counted once."""

        def wrapper(*args: object) -> object:
            was_busy, busy.now = getattr(busy, "now", False), True
            start = clocks()
            result = method(*args)
            busy.now = was_busy
            spent[kind] += [] if was_busy else [clocks() - start]
            return result

        return wrapper

    heading("Run", "Training, s", "Saving, share of that", "In CPU time", "Written, MB", "Peak MB")
    for algorithm, unit, budget, seeds in (
        ("a2c", "episodes", 50_000, 1),
        ("dqn", "steps", 500_000, 1),
        ("td-lambda", "episodes", 100_000, 1),
        ("td-lambda", "episodes", 1_000_000, 1),
        ("q-learning", "episodes", 500, 2000),
    ):
        train(algorithm, steps=1)
        spent["saving"], spent["training"] = [], []
        before = bytes_written()
        methods = {name: timed(getattr(Recorder, name)) for name in ("__init__", "flush", "finish")}
        with (
            patch.multiple(Recorder, **methods),
            patch.object(Trainer, "checkpoint", timed(Trainer.checkpoint)),
            patch.object(Trainer, "advance", timed(Trainer.advance, "training")),
        ):
            tui_rl.run(algorithm, seeds=seeds, **{unit: budget})
        written = (bytes_written() - before) / 1e6
        _, peak = command("run", algorithm, f"--{unit}={budget}", f"--seeds={seeds}", "--json")
        row(
            f"{algorithm}, {budget:,} {unit}" + f", {seeds:,} seeds" * (seeds > 1),
            f"{sum(spent['training'])[0]:.2f}",
            *(f"{share:.1%}" for share in sum(spent["saving"]) / sum(spent["training"])),
            f"{written:.1f}",
            f"{peak:.0f}",
        )
