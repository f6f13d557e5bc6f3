"""Training on a Dask cluster's workers.

A trial travels as a series of legs: its state goes out, and comes back a little further on. The
cluster keeps nothing in between, so it needs no shared disk, and Dask can repeat a lost leg.
"""

import logging
import math
import pickle
import pkgutil
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle

from tui_rl.errors import InputError, TrialError, quoted
from tui_rl.execution.session import JOBS
from tui_rl.execution.workers import LocalWorker, Worker
from tui_rl.runs.model import STARTED, Update
from tui_rl.runs.storage.checkpoints import Checkpoint
from tui_rl.training.failures import describe_failure
from tui_rl.training.job import Job
from tui_rl.version import __version__

CONNECT_SECONDS = 5.0
TASKS_PER_THREAD = 2  # so that a thread has one to train while the other is travelling
SHORTEST_TASK, LARGEST_BATCH = 0.1, 32  # quicker legs go together, or the trip would outlast them
SPARE_SLOTS = 256  # for batches, and for workers that join later
LOOK_EVERY = 1.0

_this_thread = threading.local()  # on a Dask worker


class Leg(NamedTuple):
    update: Update
    state: Checkpoint | None
    lost_ground: bool  # the state that came could not be restored, or the new one not saved
    seconds: float
    seconds_saving: float


class Request(NamedTuple):
    packed_job: bytes
    seconds: float


def train_legs(version: str, batch: list[Request]) -> list[Leg | TrialError]:
    """This runs on the cluster. Jobs stay packed until the versions are known to agree."""
    if version != __version__:
        raise TrialError(_mismatch("A worker", __version__, version))
    if not hasattr(_this_thread, "worker"):
        _this_thread.worker = LocalWorker()  # whose child process keeps crashes away from Dask
    return [_train_leg(_this_thread.worker, job, seconds / len(batch)) for job, seconds in batch]


def _train_leg(worker: Worker, packed_job: bytes, seconds: float) -> Leg | TrialError:
    started = time.perf_counter()
    try:
        job = pickle.loads(packed_job)
        worker.begin(job)
        restarted = bool(job.checkpoint) and worker.checkpoint() is None
        update = worker.advance(seconds)
        trained = time.perf_counter()
        state = worker.checkpoint()
    except Exception as error:
        return TrialError(describe_failure(error))
    now = time.perf_counter()
    return Leg(update, state, restarted or state is None, now - started, now - trained)


def _mismatch(worker: str, theirs: object, ours: str) -> str:
    has = f"tui-rl {theirs}" if isinstance(theirs, str) else "no tui-rl"
    return f"{worker} has {has}, but this is tui-rl {ours}. Install the same version there."


class Cluster:
    """A connection to the scheduler, which lets in as many trials as keep its workers busy."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "A cluster needs Dask: pip install 'tui-rl[cluster]'.", "cluster"
            ) from None
        warnings.filterwarnings("ignore", "Sending large graph")  # a replay memory is large
        self.address = address
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {quoted(address)}: {error.__cause__ or error}",
                "cluster",
            ) from None
        self._door, self._left = threading.Lock(), threading.Event()
        self._training: set[Worker] = set()
        self._task_ended = threading.Condition()
        self._waiting: dict[Future[Leg], Request] = {}
        self._tasks, self._batch_size = 0, 1
        self.threads = self._count_threads()

    @property
    def capacity(self) -> int:
        """Trials enough for every task, and for the next batch to be waiting."""
        return (TASKS_PER_THREAD + 1) * self.threads * self._batch_size

    def _count_threads(self) -> int:
        return sum(self._client.nthreads().values())

    def check_versions(self) -> None:
        # A function of the standard library, so that a worker without tui-rl can answer too.
        name = "tui_rl.version:__version__"
        found = self._client.run(pkgutil.resolve_name, name, on_error="return")
        for worker, version in found.items():
            if version != __version__ and not isinstance(version, OSError):  # or it has just left
                raise InputError(_mismatch(f"Worker {worker}", version, __version__), "cluster")

    def admit(self, worker: Worker) -> None:
        with self._door:
            while len(self._training) >= self.capacity:
                self._check_connection()
                if not self._left.wait(LOOK_EVERY):
                    with suppress(OSError):  # if the scheduler has gone, the next turn says so
                        self.threads = self._count_threads()
                self._left.clear()
            self._training.add(worker)

    def release(self, worker: Worker) -> None:
        self._training.discard(worker)
        self._left.set()

    def train(self, job: Job, seconds: float) -> Leg:
        """Whichever thread finds room for a task sends its own leg, and others that are waiting."""
        mine: Future[Leg] = Future()
        request, batch = Request(cloudpickle.dumps(job), seconds), {}
        with self._task_ended:
            self._waiting[mine] = request
            while mine in self._waiting and self._tasks >= TASKS_PER_THREAD * (self.threads or 1):
                self._task_ended.wait()
            if mine in self._waiting:
                batch[mine] = self._waiting.pop(mine)
                for other in list(self._waiting)[: self._batch_size - 1]:
                    batch[other] = self._waiting.pop(other)
                self._tasks += 1
        if batch:
            self._deliver(batch)
        return mine.result()

    def _deliver(self, batch: dict[Future[Leg], Request]) -> None:
        outcomes: Sequence[Leg | Exception]
        try:
            outcomes = self._submit(list(batch.values()))
        except Exception as error:
            outcomes = [error] * len(batch)
        for (future, request), outcome in zip(batch.items(), outcomes, strict=True):
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
                continue
            if request.seconds:  # a leg that was given no time says nothing of its trial's size
                self._batch_size = min(math.ceil(SHORTEST_TASK / outcome.seconds), LARGEST_BATCH)
            future.set_result(outcome)
        with self._task_ended:
            self._tasks -= 1
            self._task_ended.notify_all()

    def _submit(self, batch: list[Request]) -> list[Leg | TrialError]:
        try:
            task = self._client.submit(train_legs, __version__, batch, pure=False)
            while True:  # Dask never answers for a task that was sent as the scheduler died
                with suppress(TimeoutError):
                    return task.result(LOOK_EVERY)
                self._check_connection()
        except TrialError:
            raise
        except Exception:  # Dask's own errors rarely name the cause
            self._check_connection()
            self.check_versions()
            raise

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise TrialError(f"Lost the Dask scheduler at {self.address}. Resume the run to go on.")

    def close(self) -> None:
        self._client.close()


class ClusterWorker:
    """One job's place on the cluster. Its legs may each go to a different machine."""

    slice_seconds = 0.5

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def begin(self, job: Job) -> None:
        self._cluster.admit(self)
        self._job, self._stretch = job, 1.0
        self._state: Checkpoint | None = None

    def advance(self, seconds: float) -> Update:
        try:
            leg = self._cluster.train(self._job, seconds * self._stretch)
        except Exception:
            self._cluster.release(self)
            raise
        job, self._state = self._job, leg.state
        if leg.update.statuses[-1] != STARTED:
            self._cluster.release(self)
        elif leg.state:
            current = job.trials.index(leg.update.trials[-1])
            self._job = replace(
                job,
                trials=job.trials[current:],
                seeds=job.seeds[current:],
                checkpoint=leg.state.content,
                notes=[],
            )
        # A leg that has to cover old ground again only gets further by being longer.
        growth = 4 if leg.lost_ground and seconds else 1
        self._stretch = max(growth * self._stretch, 20 * leg.seconds_saving / self.slice_seconds)
        return leg.update

    def checkpoint(self) -> Checkpoint | None:
        return self._state

    def close(self) -> None:
        self._cluster.close()


def cluster_workers(address: str, jobs: Any = None) -> Callable[[], list[Worker]]:
    """Checks the cluster now, before anything is saved. Each run then has its own connection."""
    limit = None if jobs is None else JOBS.one(jobs)
    if not address.strip():
        raise InputError("Give the scheduler's address, such as tcp://HOST:8786.", "cluster")
    probe = Cluster(address)
    try:
        probe.check_versions()
    finally:
        probe.close()
    if not probe.threads:
        logging.getLogger(__name__).warning(
            "The cluster at %s has no workers yet. Training starts when one joins.", address
        )

    def connect() -> list[Worker]:
        cluster = Cluster(address)
        slots = limit or cluster.capacity + SPARE_SLOTS
        return [ClusterWorker(cluster) for _ in range(slots)]

    return connect
