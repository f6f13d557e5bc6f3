"""Kill training at random moments. No run may become unreadable, or end unlike its twin.

    python benchmarks/kills.py [KILLS]

Each victim is a fork of this process, so no kill is spent on start-up, and it saves far more often
than usual, so that many kills land in a write. Resumed runs are killed too. A steered run's twin is
its rerun, and it must have kept every change that its trainer had confirmed.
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
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from tui_rl.errors import InputError
from tui_rl.execution import dispatcher, launch, session
from tui_rl.execution.workers import LocalWorker
from tui_rl.experiment import Experiment, Search
from tui_rl.planning.forks import fork_of
from tui_rl.planning.repeats import repeat_of
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import Record
from tui_rl.runs.storage import document, store
from tui_rl.runs.storage.checkpoints import Checkpoints

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
WORKERS = launch.workers_for(2)


class Case(NamedTuple):
    experiment: Experiment
    fork: dict[str, Any] = {}  # the changes, made a third of the way through that experiment's run
    steers: str = ""  # a setting to change while it trains


def search(**how: Any) -> Case:
    return Case(Experiment.of("a2c", episodes=120, search=Search(trials=16, **how)))


CASES = {
    "grid": Case(Experiment.of("a2c", {"n_steps": "10,mc"}, steps=60_000, seeds=2)),
    "ppo": Case(Experiment.of("ppo", steps=15_000)),
    "dqn": Case(Experiment.of("dqn", {"hidden": "32"}, steps=12_000)),
    "sac": Case(Experiment.of("sac", {"hidden": "16", "batch_size": 16}, steps=4000)),
    "tiles": Case(Experiment.of("sarsa-lambda", episodes=500, seeds=2)),
    "many seeds": Case(Experiment.of("td-lambda", {"alpha": "0..1/11"}, episodes=20, seeds=300)),
    "random search": search(),
    "tpe search": search(sampler="tpe"),
    "pruned search": search(prune=True),
    "fork": Case(Experiment.of("a2c", steps=90_000, seeds=2), fork={"lr": [0.001, 0.01]}),
    "fork with a replay": Case(
        Experiment.of("dqn", {"hidden": "32"}, steps=18_000), fork={"lr": 0.0001}
    ),
    "steering": Case(Experiment.of("a2c", steps=150_000, seeds=2), steers="lr"),
    "own agent": Case(Experiment.of(str(EXAMPLES / "kl_ppo.py"), steps=15_000)),
    "own env": Case(Experiment.of("ppo", env=str(EXAMPLES / "inventory.py"), steps=15_000)),
}


def begin(case: Case, folder: Path) -> session.Session:
    """Start the folder's one run, or resume it."""
    if entries := store.Store(folder).entries():
        return launch.resume(entries[0].path, WORKERS, trust=True)
    if not case.fork:
        return launch.start(case.experiment, store.Store(folder), WORKERS)
    parents = folder.parent / "parent"
    if not parents.exists():
        begin(Case(case.experiment), parents).ended.wait()
    point = Length("step", (case.experiment.steps or 0) // 3)
    return launch.start(fork_of(the_run(parents), point, case.fork), store.Store(folder), WORKERS)


def train(case: Case, folder: Path) -> None:
    training = begin(case, folder)
    if case.steers and not training.ended.wait(random.uniform(0.01, 0.05)):
        with suppress(InputError):  # it has just ended
            value = random.uniform(0.001, 0.004)
            training.steer({case.steers: value}).result()
            (folder / "confirmed").write_text(repr(value))
    training.ended.wait()


def kill_after(seconds: float, case: Case, folder: Path) -> bool:
    """Whether the victim was still there to be killed."""
    if not (victim := os.fork()):
        train(case, folder)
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


def kept_its_change(folder: Path) -> bool:
    """The one that its latest trainer confirmed, if any."""
    if not (confirmed := folder / "confirmed").exists():
        return True
    value, record = confirmed.read_text(), the_run(folder)
    confirmed.unlink()
    return bool(record) and value in repr(record.experiment.timeline)


def rerun_of(folder: Path) -> Any:
    launch.start(repeat_of(the_run(folder)), store.Store(folder / "rerun"), WORKERS).ended.wait()
    return outcome(the_run(folder / "rerun"))


def main(wanted: int, root: Path) -> int:
    dispatcher.TICK, dispatcher.FLUSH_EVERY, dispatcher.CHECKPOINT_EVERY = 0.005, 0.005, 0.01
    LocalWorker.slice_seconds = 0.005
    twins = {}
    for name, case in CASES.items():
        train(case, root / name / "compiling")
        started = time.monotonic()
        train(case, root / name / "twin")
        twins[name] = time.monotonic() - started, outcome(the_run(root / name / "twin"))

    rng, found, runs, unequal = random.Random(0), Counter[str](), 0, 0
    while found.total() < wanted:
        name = [*CASES][runs % len(CASES)]
        (seconds, twin), case, folder, status = (
            twins[name],
            CASES[name],
            root / name / str(runs),
            "",
        )
        for _ in range(min(rng.randint(1, 3), wanted - found.total())):
            if status != "finished":
                killed = kill_after(rng.uniform(0, min(seconds, 1)), case, folder)
                status = record.header.status if (record := the_run(folder)) else "not yet saved"
                found[status] += killed
                assert kept_its_change(folder), f"Run {runs} lost a change."
        if status != "finished":
            train(case, folder)
        if outcome(the_run(folder)) != (rerun_of(folder) if case.steers else twin):
            unequal += 1
            print(f"Run {runs} ({name}) is unlike its twin.")
        runs += 1
    print(f"{wanted} kills left no run unreadable. Straight after them: {dict(+found)}")
    print(f"{runs - unequal} of {runs} runs ended equal to their twins.")
    return int(unequal > 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        status = main(int(sys.argv[1]) if sys.argv[1:] else 200, Path(scratch))
    sys.exit(status)
