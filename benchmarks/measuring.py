"""What the benchmarks share. Importing it sends their runs to a temporary folder."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import tui_rl

COMMAND = [sys.executable, "-P", "-m", "tui_rl"]  # -P: not from the folder that it is run in
SCRATCH = tempfile.TemporaryDirectory()  # removed at exit


def start_afresh() -> None:
    """No saved runs and no remembered form, and the user's own are left alone."""
    folder = tempfile.mkdtemp(dir=SCRATCH.name)
    os.environ |= {"TUI_RL_DIR": f"{folder}/runs", "XDG_STATE_HOME": f"{folder}/state"}


start_afresh()


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def rate(per_second: float) -> str:
    return f"{float(f'{per_second:.3g}'):,.0f}"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextmanager
def cores(count: int) -> Iterator[None]:
    """Pin this thread, and the threads and processes that it starts."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def train(algorithm: str, **settings: object) -> tui_rl.Run:
    """A run whose kernels, and whose worker's, are already compiled."""
    tui_rl.run(algorithm, **settings | {"seeds": 1, "episodes": None, "steps": 300})
    return tui_rl.run(algorithm, **settings)


def speed(run: tui_rl.Run) -> float:
    return run.env_steps / run.train_seconds


def one_core_and_two(algorithm: str, **settings: object) -> list[float]:
    """The speed on each, as the best of three turns."""
    speeds = [0.0, 0.0]
    for count in (1, 2) * 3:
        with cores(count):
            speeds[count - 1] = max(speeds[count - 1], speed(train(algorithm, **settings)))
    return speeds


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at its peak


def cost_of(words: Sequence[str], environment: dict[str, str]) -> Cost:
    # A child's peak counts its parent's memory at the fork, so a small parent does the measuring.
    measure = (
        "import os, subprocess, sys, time; start = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "_, status, usage = os.wait4(child.pid, 0); assert status == 0;"
        "took, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime;"
        "print(took, cpu, usage.ru_maxrss * 1024 / 1e6)"
    )
    found = subprocess.check_output(
        [sys.executable, "-c", measure, *COMMAND, *words], env=os.environ | environment
    )
    return Cost(*map(float, found.split()))


def command(*words: str, **environment: str) -> tuple[float, float]:
    """A whole command's seconds, and its peak memory in MB."""
    cost = cost_of(words, environment)
    return cost.seconds, cost.megabytes
