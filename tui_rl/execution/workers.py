"""Where a trainer runs: on the calling thread, or in a process of its own."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Protocol

from tui_rl import limits
from tui_rl.errors import TrialError
from tui_rl.execution import gpus
from tui_rl.execution.old_kernels import delete_old_kernels
from tui_rl.experiment import Experiment
from tui_rl.runs.model import Update
from tui_rl.runs.storage.checkpoints import Checkpoint, Fetched
from tui_rl.settings import Count
from tui_rl.training.job import Job

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
JOBS = Count("jobs", None, "How many trials train at once.", high=limits.JOBS)
LOWEST_PRIORITY = 19
SPARE_BYTES = 2**27


class Terminated(TrialError):
    """A worker's process got SIGTERM before it was ready to ignore it."""


class Worker(Protocol):
    """Runs one job at a time."""

    slice_seconds: float
    job_seconds: float  # what a job of many quick trials should take
    host: object  # the same for workers that share their compiled code
    cores: int  # that its trial may use, as other workers have nothing to do

    @property
    def is_waiting(self) -> bool: ...
    def reserve(self) -> None: ...
    def begin(self, job: Job) -> None: ...
    def advance(self, seconds: float) -> Update: ...
    def checkpoint(self) -> Checkpoint | None: ...
    def release(self) -> None: ...
    def close(self) -> None: ...


MakeWorkers = Callable[[Experiment], list[Worker]]


class LocalWorker:
    """Compiled jobs run on this thread. The others hold the GIL, may print and may crash, so they
    go to a child process, which is kept for the next one."""

    slice_seconds, job_seconds, cores = 0.05, 0.04, 1
    is_waiting = False  # for a machine to train on

    def __init__(self, number: int = 0) -> None:
        self._number, self.host = number, object()
        self._child: ChildProcess | None = None
        self._trainer: Any = None
        self._spares: dict[object, Any] = {}  # finished trainers, by the kind of job

    def begin(self, job: Job) -> None:
        from tui_rl.jit.cache import cache_folder
        from tui_rl.training.trainer import Trainer, compiled_trainer

        delete_old_kernels(cache_folder())
        last, self._trainer = self._trainer, None
        if isinstance(last, Trainer) and last.is_worth_reusing:
            self._spares[last.job.kind] = last
            spares, size = self._spares, sum(t.size for t in self._spares.values())
            while size > SPARE_BYTES:
                size -= spares.pop(next(iter(spares))).size
        del last  # let go of a large job's memory before taking more
        if spare := self._spares.pop(job.kind, None):
            spare.take(job)
        self._trainer = spare or compiled_trainer(job)
        if not self._trainer:
            self._begin_in_child(replace(job, settings=gpus.on_own_gpu(job.settings, self._number)))

    def _begin_in_child(self, job: Job, may_spread: bool = True) -> None:
        from tui_rl.training.spreading import SpreadingTrainer

        if self._child is None or not self._child.is_alive():
            self._child = ChildProcess()
        self._child.call("begin", SpreadingTrainer, job, may_spread)
        self._trainer, self._job = self._child, job

    @property
    def uses_process(self) -> bool:
        return isinstance(self._trainer, ChildProcess)

    def advance(self, seconds: float) -> Update:
        from tui_rl.training.spreading import advance_on

        if not self.uses_process:
            return advance_on(self.cores, self._trainer, seconds)
        found = self._trainer.call("advance_with", self.cores, seconds)
        if isinstance(found, Update):
            return found
        self._trainer.close()
        self._begin_in_child(replace(self._job, **found._asdict()), may_spread=False)
        return self.advance(seconds)

    def checkpoint(self) -> Checkpoint | None:
        return self._trainer.checkpoint()

    def reserve(self) -> None:
        """Wait for a place to train a job. Only a cluster has fewer places than workers."""

    def release(self) -> None:
        """Give that place up."""

    def close(self) -> None:
        self._spares.clear()
        if self._child:
            self._child.close()


def python_command(module: str) -> tuple[list[str], dict[str, str]]:
    """The arguments and environment that run a module with exactly this process's imports."""
    paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    return [sys.executable, "-P", "-m", module], os.environ | {"PYTHONPATH": paths}


class ChildProcess:
    def __init__(self, variables: Mapping[str, str] = {}, in_background: bool = False) -> None:
        ours, theirs = socket.socketpair()
        command, environment = python_command("tui_rl.execution.child")
        with theirs, open(os.environ.get("TUI_RL_WORKER_LOG") or os.devnull, "ab") as log:
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                env=environment | ONE_THREAD | {"PYTHONUNBUFFERED": "1", **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                # Ctrl-C and hang-ups are for the parent to handle. Linux may give each session an
                # equal share of the processor, whatever its priority.
                start_new_session=not in_background,
                process_group=0 if in_background else None,
            )
        if in_background:
            os.setpriority(os.PRIO_PROCESS, self._process.pid, LOWEST_PRIORITY)
        self._connection = Connection(ours.detach())
        self._busy = False

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, method: str, *args: Any) -> Any:
        result, failure = pickle.loads(self._exchange(method, *args))
        if failure:
            raise TrialError(failure)
        return result

    def _exchange(self, method: str, *args: Any) -> bytes:
        import cloudpickle

        request, self._busy = cloudpickle.dumps((method, args)), True
        try:
            self._connection.send_bytes(request)
            reply = self._connection.recv_bytes()
        except (EOFError, OSError):
            status = self._process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            kind = Terminated if status == -signal.SIGTERM else TrialError
            raise kind(f"its process ended ({cause})") from None
        self._busy = False
        return reply

    def checkpoint(self) -> Checkpoint | None:
        found = self.call("checkpoint")
        if found and found.borrowed:
            fetch = partial(self._exchange, "piece")
            return found._replace(content=fetch(-1), buffers=Fetched(fetch, len(found.buffers)))
        return found

    def close(self) -> None:
        if not self._busy:  # let it close its envs
            self._connection.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.3)
        self._process.kill()
        self._process.wait()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_workers(jobs: object = None) -> MakeWorkers:
    asked = None if jobs is None else JOBS.one(jobs)

    def make(experiment: Experiment) -> list[Worker]:
        count = asked or min(usable_cores(), gpus.most_trials(experiment))
        return [LocalWorker(number) for number in range(count)]

    return make
