"""Training on a Dask cluster's workers.

A trial travels as a series of legs: its checkpoint goes out, and comes back a little further on. So
the cluster needs no shared disk, and Dask can repeat a lost leg. A trial that is slow to restore
is also pinned to a worker's thread, where it stays alive between legs.
"""

import logging
import math
import pkgutil
import secrets
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

import cloudpickle

from tui_rl.errors import InputError, TrialError, quoted
from tui_rl.execution.legs import Leg, Request, mismatch, train_legs, unpack
from tui_rl.execution.workers import JOBS, MakeWorkers, Worker
from tui_rl.runs.model import STARTED, Update
from tui_rl.runs.storage.checkpoints import Checkpoint
from tui_rl.training.job import Job
from tui_rl.version import __version__

CONNECT_SECONDS = 5.0
TASKS_PER_THREAD = 2  # so that a thread has one to train while the other is travelling
SHORTEST_TASK, LARGEST_BATCH = 0.1, 32  # quicker legs go together, or the trip would outlast them
SPARE_SLOTS = 256  # for batches, and for workers that join later
LOOK_EVERY = 1.0

log = logging.getLogger(__name__)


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
        self._room = threading.Condition()
        self._training: set[Worker] = set()
        self._pinned: dict[Worker, str] = {}  # to the address of a Dask worker
        self._sending = threading.Lock()
        self._waiting: dict[Future[Leg], Request] = {}
        self._tasks, self.batch_size = 0, 1
        self.seed_seconds = 0.0  # what each trial of the latest leg took
        self._looking, self._looked = threading.Lock(), time.monotonic()
        self._threads: dict[str, int] = self._client.nthreads()  # by address

    @property
    def threads(self) -> int:
        return sum(self._threads.values())

    @property
    def capacity(self) -> int:
        """Trials enough for every free thread's tasks, and for the next batch to be waiting."""
        free = max(self.threads - len(self._pinned), 0)
        return len(self._pinned) + (TASKS_PER_THREAD + 1) * free * self.batch_size

    def _look(self) -> None:
        """Notice workers that have come or gone, and a scheduler that has."""
        self._check_connection()
        with self._looking, suppress(OSError):  # if the scheduler has gone, the next look says so
            if time.monotonic() - self._looked >= LOOK_EVERY:
                had_workers = self.threads
                self._threads, self._looked = self._client.nthreads(), time.monotonic()
                if had_workers and not self.threads:
                    message = (
                        "The cluster at %s has no workers left. Training goes on when one joins."
                    )
                    log.warning(message, self.address)

    def _wait_for(self, has_room: Callable[[], object]) -> None:
        while not has_room():
            self._room.wait(LOOK_EVERY)
            self._look()

    def check_versions(self) -> None:
        # A function of the standard library, so that a worker without tui-rl can answer too.
        name = "tui_rl.version:__version__"
        found = self._client.run(pkgutil.resolve_name, name, on_error="return")
        for worker, version in found.items():
            if version != __version__ and not isinstance(version, OSError):  # or it has just left
                raise InputError(mismatch(f"Worker {worker}", version, __version__), "cluster")

    def admit(self, worker: Worker) -> None:
        with self._room:
            self._wait_for(lambda: len(self._training) < self.capacity)
            self._training.add(worker)

    def pin(self, worker: Worker, preferred: str | None) -> str:
        """Reserve a thread for a trial, at the preferred address if one is free. Return where."""

        def free() -> Counter[str]:
            return Counter(self._threads) - Counter(self._pinned.values())

        with self._room:
            self._pinned.pop(worker, None)
            self._wait_for(free)
            found = free()
            address = preferred if preferred and preferred in found else found.most_common(1)[0][0]
            self._pinned[worker] = address
            self._training.add(worker)
            return address

    def release(self, worker: Worker) -> None:
        with self._room:
            self._training.discard(worker)
            was_pinned = self._pinned.pop(worker, None)
            self._room.notify(
                SPARE_SLOTS if was_pinned else 1 + self.capacity - len(self._training)
            )

    def train(self, request: Request, address: str | None) -> Leg:
        """A leg for any worker waits until there is room for a task, and may then share one."""
        leg: Future[Leg] = Future()
        with self._sending:
            if address:
                self._send({leg: request}, address)
            else:
                self._waiting[leg] = request
                self._send_waiting()
        return leg.result()

    def _send_waiting(self) -> None:
        while self._waiting and self._tasks < TASKS_PER_THREAD * (self.threads or 1):
            batch: dict[Future[Leg], Request] = {}
            seeds = 0
            for leg in list(self._waiting)[: self.batch_size]:
                seeds += self._waiting[leg].seeds
                if batch and seeds * self.seed_seconds > 2 * SHORTEST_TASK:  # others would idle
                    break
                batch[leg] = self._waiting.pop(leg)
            self._send(batch, None)

    def _send(self, batch: dict[Future[Leg], Request], address: str | None) -> None:
        self._tasks += 1
        threading.Thread(target=self._deliver, args=(batch, address), daemon=True).start()

    def _deliver(self, batch: dict[Future[Leg], Request], address: str | None) -> None:
        outcomes: Sequence[Leg | Exception]
        try:
            outcomes = self._submit(list(batch.values()), address)
        except Exception as error:
            outcomes = [error] * len(batch)
        for future, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
        with self._sending:
            self._tasks -= 1
            self._send_waiting()

    def _submit(self, batch: list[Request], address: str | None) -> list[Leg | TrialError]:
        where = {"workers": [address], "allow_other_workers": True} if address else {}
        try:
            task = self._client.submit(train_legs, __version__, batch, pure=False, **where)
            # Not `result(timeout)`: a timeout cancels the transfer that other threads share.
            is_done = threading.Event()
            task.add_done_callback(lambda _: is_done.set())
            while True:  # Dask never answers for a task that was sent as the scheduler died
                self._look()
                if is_done.wait(LOOK_EVERY):
                    return unpack(task.result())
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

    slice_seconds, job_seconds = 0.5, 0.2
    cores = 1  # unused: another machine's idle cores are Dask's to give out

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.host: object = cluster

    @property
    def is_waiting(self) -> bool:
        return not self._cluster.threads

    def begin(self, job: Job) -> None:
        job = replace(job, pauses_in_evaluations=False)  # the next leg would begin it again
        job.buffers = tuple(job.buffers)  # the workers may not see the run's files
        self._job, self._id, self._legs = job, secrets.token_hex(8), 0
        self._stretch, self._seconds = 1.0, 0.0
        self._checkpoint: Checkpoint | None = None
        self._address: str | None = None
        needs_process = job.env.uses_gymnasium or job.agent.calls_python(job.settings)
        self._is_pinned = needs_process and self._cluster.batch_size == 1

    def advance(self, seconds: float) -> Update:
        job, cluster = self._job, self._cluster
        try:
            address = cluster.pin(self, self._address) if self._is_pinned else None
            sent, packed = time.monotonic(), cloudpickle.dumps(job)
            request = Request(packed, seconds * self._stretch, self._id, self._legs, len(job.seeds))
            leg = cluster.train(request, address)
        except Exception:
            cluster.release(self)
            raise
        self._legs, self._checkpoint, self._address = self._legs + 1, leg.checkpoint, leg.kept_at
        if seconds:  # a leg that was given no time says nothing of its trial's size
            self._seconds += leg.seconds_training + leg.seconds_saving
            cluster.batch_size = min(math.ceil(SHORTEST_TASK / self._seconds), LARGEST_BATCH)
            cluster.seed_seconds = leg.seconds_training / len(leg.update.trials)
            self._is_pinned |= bool(leg.kept_at)
        if leg.update.statuses[-1] != STARTED:
            cluster.release(self)
        elif leg.checkpoint:
            left = slice(job.trials.index(leg.update.trials[-1]), None)
            trials, seeds, content = job.trials[left], job.seeds[left], leg.checkpoint.content
            self._job = replace(job, trials=trials, seeds=seeds, checkpoint=content, notes=[])
            self._job.buffers = leg.checkpoint.buffers

        # A leg lasts 20 times its overhead. A pinned trial's thread also idles during the trip.
        trip = time.monotonic() - sent - leg.seconds_training if address else 0.0
        overhead = max(leg.seconds_saving, min(trip, 0.2 * self.slice_seconds))
        # A trial that restarts from its seed in each leg gets further only if legs grow.
        growth = 4 if leg.restarted and seconds else 1
        self._stretch = max(growth * self._stretch, 20 * overhead / self.slice_seconds)
        return leg.update

    def checkpoint(self) -> Checkpoint | None:
        return self._checkpoint

    def reserve(self) -> None:
        self._cluster.admit(self)

    def release(self) -> None:
        self._cluster.release(self)

    def close(self) -> None:
        self._cluster.close()


def cluster_workers(address: str, jobs: Any = None) -> MakeWorkers:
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
        log.warning(
            "The cluster at %s has no workers yet. Training starts when one joins.", address
        )

    def connect(_: object) -> list[Worker]:
        cluster = Cluster(address)
        slots = limit or cluster.capacity + SPARE_SLOTS
        return [ClusterWorker(cluster) for _ in range(slots)]

    return connect
