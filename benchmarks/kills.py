"""Kill training at random moments. No run may become unreadable, or end unlike its twin.

    python benchmarks/kills.py [KILLS]

Each victim is a fork of this process, so no kill is spent on start-up, and it saves far more often
than usual, so that many kills land in a write. Resumed runs are killed too.
"""

import json
import math
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from tui_rl.execution import launch, session
from tui_rl.execution.workers import LocalWorker
from tui_rl.experiment import Experiment, Search
from tui_rl.runs.model import Record
from tui_rl.runs.storage import document, store
from tui_rl.runs.storage.checkpoints import Checkpoints

EXPERIMENTS = [
    Experiment(grids=[{"algorithm": "a2c", "n_steps": "10,mc"}], steps=60_000, seeds=2),
    Experiment(grids=[{"algorithm": "ppo"}], steps=15_000),
    Experiment(grids=[{"algorithm": "dqn", "hidden": "32"}], steps=12_000),
    Experiment(grids=[{"algorithm": "sac", "hidden": "16", "batch_size": 16}], steps=4000),
    Experiment(grids=[{"algorithm": "sarsa-lambda"}], episodes=500, seeds=2),
    Experiment(grids=[{"algorithm": "td-lambda", "alpha": "0..1/11"}], episodes=20, seeds=300),
    *(
        Experiment(
            grids=[{"algorithm": "a2c"}], episodes=120, search=Search(trials=16, sampler=how)
        )
        for how in ("random", "tpe")
    ),
]
WORKERS = launch.workers_for(2)


def train(experiment: Experiment, folder: Path) -> None:
    """Start the folder's one run, or resume it."""
    if entries := store.Store(folder).entries():
        launch.resume(entries[0].path, WORKERS).ended.wait()
    else:
        launch.start(experiment, store.Store(folder), WORKERS).ended.wait()


def kill_after(seconds: float, experiment: Experiment, folder: Path) -> bool:
    """Whether the victim was still there to be killed."""
    if not (victim := os.fork()):
        train(experiment, folder)
        os._exit(0)
    time.sleep(seconds)
    os.kill(victim, signal.SIGKILL)
    return os.WIFSIGNALED(os.waitpid(victim, 0)[1])


def the_run(folder: Path) -> Record | None:
    """Raises Unreadable, which ends the benchmark."""
    return next((store.load(path) for path in folder.glob("*.json")), None)


def agent_in(checkpoint: bytes) -> Any:
    """The agent's outline, with each array's bytes in place of its type, shape and position."""
    parts = safetensors.numpy.load(checkpoint)

    def filled(node: Any) -> Any:
        match node:
            case [str(dtype), list(shape), int(start)] if dtype[0] in "<|":
                return np.frombuffer(parts["data"], dtype, math.prod(shape), start).tobytes()
            case dict():
                return {name: filled(value) for name, value in node.items()}
            case list():
                return list(map(filled, node))
        return node

    return filled(json.loads(parts["outline"].tobytes())["values"]["agent"])


def outcome(record: Record | None) -> Any:
    """Every episode and replay sample and, for control, every trial's weights. No times."""
    assert record and record.path
    stored = json.loads(b"".join(document.encode(record)))["configurations"]
    configs = [config | dict.fromkeys(("seconds", "clocks", "notes")) for config in stored]
    saved, weights = Checkpoints(record.path, record.header.id), {}
    for trial in saved.steps() if record.header.score_name == "final_reward" else ():
        checkpoint = saved.read(*trial)
        weights[trial] = checkpoint and agent_in(checkpoint.content)
    return record.header.status, configs, weights


def main(wanted: int, root: Path) -> int:
    session.TICK, session.FLUSH_EVERY, session.CHECKPOINT_EVERY = 0.005, 0.005, 0.01
    LocalWorker.slice_seconds = 0.005
    twins = []
    for place, experiment in enumerate(EXPERIMENTS):
        train(experiment, root / f"compiling {place}")
        started = time.monotonic()
        train(experiment, root / f"twin {place}")
        twins.append((time.monotonic() - started, outcome(the_run(root / f"twin {place}"))))

    rng, found, runs, unequal = random.Random(0), Counter[str](), 0, 0
    while found.total() < wanted:
        place, folder = runs % len(EXPERIMENTS), root / str(runs)
        (seconds, twin), experiment, status = twins[place], EXPERIMENTS[place], ""
        for _ in range(min(rng.randint(1, 3), wanted - found.total())):
            if status != "finished":
                killed = kill_after(rng.uniform(0, min(seconds, 1)), experiment, folder)
                status = record.header.status if (record := the_run(folder)) else "not yet saved"
                found[status] += killed
        if status != "finished":
            train(experiment, folder)
        if outcome(the_run(folder)) != twin:
            unequal += 1
            print(f"Run {runs} is unlike its twin: {experiment.grids}")
        runs += 1
    print(f"{wanted} kills left no run unreadable. Straight after them: {dict(+found)}")
    print(f"{runs - unequal} of {runs} runs ended equal to their twins.")
    return int(unequal > 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        status = main(int(sys.argv[1]) if sys.argv[1:] else 200, Path(scratch))
    sys.exit(status)
