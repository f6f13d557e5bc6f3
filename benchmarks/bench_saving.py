"""What saving costs, and how a run's cost grows with its episodes."""

import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from measuring import command, heading, row, train

import tui_rl
from tui_rl.execution.recorder import Recorder
from tui_rl.training.trainer import Trainer


def bytes_written() -> int:
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def main() -> None:
    spent: list[float] = []

    def timed(method: Callable) -> Callable:
        def wrapper(*args: object) -> object:
            start = time.perf_counter()
            result = method(*args)
            spent.append(time.perf_counter() - start)
            return result

        return wrapper

    heading("Run", "Training, s", "Saving, share of that", "Written, MB", "Peak MB")
    for algorithm, unit, budget in (
        ("a2c", "episodes", 50_000),
        ("dqn", "steps", 500_000),
        ("td-lambda", "episodes", 100_000),
        ("td-lambda", "episodes", 1_000_000),
    ):
        train(algorithm, steps=1)
        spent.clear()
        before = bytes_written()
        methods = {name: timed(getattr(Recorder, name)) for name in ("__init__", "flush", "finish")}
        with (
            patch.multiple(Recorder, **methods),
            patch.object(Trainer, "checkpoint", timed(Trainer.checkpoint)),
        ):
            run = tui_rl.run(algorithm, **{unit: budget})
        written = (bytes_written() - before) / 1e6
        _, peak = command("run", algorithm, f"--{unit}={budget}", "--json")
        row(
            f"{algorithm}, {budget:,} {unit}",
            f"{run.train_seconds:.2f}",
            f"{sum(spent) / run.train_seconds:.1%}",
            f"{written:.1f}",
            f"{peak:.0f}",
        )
