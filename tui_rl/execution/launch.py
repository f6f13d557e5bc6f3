"""The ways to start training: afresh, from where a run stopped, or in a lasting process."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tui_rl.errors import InputError
from tui_rl.execution.session import Session
from tui_rl.execution.workers import MakeWorkers, local_workers, python_command
from tui_rl.experiment import Budget, Experiment
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.planning.repeats import reopen
from tui_rl.planning.trust import check_trainable, outside_code
from tui_rl.runs.model import Record
from tui_rl.runs.storage import store
from tui_rl.runs.storage.checkpoints import Checkpoints
from tui_rl.runs.storage.journal import JournalWriter
from tui_rl.runs.storage.store import Store


def workers_for(jobs: Any = None, cluster: str | None = None) -> MakeWorkers:
    if cluster is None:
        return local_workers(jobs)
    from tui_rl.execution.cluster import cluster_workers

    return cluster_workers(cluster, jobs)


def start(
    what: Experiment | Record,
    folder: Store,
    workers: MakeWorkers,
    after: Sequence[Session] = (),
    group: str | None = None,
) -> Session:
    record = what if isinstance(what, Record) else new_record(plan(what))
    record.header.group = group
    path = folder.place(record)
    if record.origin and record.header.parent:
        (source, places), record.origin = record.origin, None
        parents = Checkpoints(source, record.header.parent.id)
        with suppress(OSError, InputError):  # without them, the fork trains from its seeds
            Checkpoints(path, record.header.id).inherit(parents, places, record.configs)
    return Session(record, workers, after)


def resume(
    path: Path,
    workers: MakeWorkers,
    episodes: Any = None,
    steps: Any = None,
    trust: bool = False,
    after: Sequence[Session] = (),
) -> Session:
    if path.parent == store.EXAMPLES:
        raise InputError("An example cannot be changed. Load it into the form to train it again.")
    try:
        journal = JournalWriter(path)  # before reading, so that nobody else changes it in between
    except OSError as error:
        raise store.unwritable(path.parent, error) from None
    try:
        record = store.load(path)
        check_trainable(record, trust)
        reopen(record, Budget.read(episodes, steps), Checkpoints(path, record.header.id).steps())
    except BaseException:
        journal.close(remove=journal.is_empty)
        raise
    return Session(record, workers, after, journal)


def leave_running(paths: list[Path], options: list[str]) -> None:
    """Resume stopped runs, in turn, in a process that outlives this one and its terminal."""
    command, environment = python_command("tui_rl")
    if any(outside_code(store.load(path)) for path in paths):  # this process was already running it
        options = [*options, "--trust"]
    subprocess.Popen(
        [*command, "resume", *map(str, paths), "--json", *options],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
