"""Training on a Dask cluster's workers.

A trial travels as a series of legs: its state goes out, and comes back a little further on. The
cluster keeps nothing in between, so it needs no shared disk, and Dask can repeat a lost leg.
"""

import logging
import pickle
import pkgutil
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle

from tui_rl.errors import InputError, quoted
from tui_rl.runs.model import STARTED, Update
from tui_rl.runs.weights import State
from tui_rl.training.session import JOBS
from tui_rl.training.trainer import Assignment
from tui_rl.training.workers import LocalWorker, TrialError, Worker, describe_failure
from tui_rl.version import __version__

CONNECT_SECONDS = 5.0
TRIALS_PER_THREAD = 3  # so that a thread has a leg to train while the others are travelling
SPARE_SLOTS = 256  # for workers that join later
RECOUNT_EVERY = 1.0

_this_thread = threading.local()  # on a Dask worker


class Leg(NamedTuple):
    update: Update
    state: State | None
    lost_ground: bool  # the state that came could not be restored, or the new one not saved
    overhead: float  # seconds spent on saving


def train_leg(version: str, packed_job: bytes, seconds: float) -> Leg:
    """This runs on the cluster. The job stays packed until the versions are known to agree."""
    if version != __version__:
        raise TrialError(_mismatch("A worker", __version__, version))
    if not hasattr(_this_thread, "worker"):
        _this_thread.worker = LocalWorker()  # whose child process keeps crashes away from Dask
    worker = _this_thread.worker
    try:
        job = pickle.loads(packed_job)
        worker.begin(job)
        restarted = bool(job.state) and not job.compiles and worker.checkpoint() is None
        update = worker.advance(seconds)
        saving = time.perf_counter()
        state = worker.checkpoint()
    except Exception as error:
        raise TrialError(describe_failure(error)) from None
    return Leg(update, state, restarted or state is None, time.perf_counter() - saving)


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
        self.threads = self._count_threads()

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
            while len(self._training) >= TRIALS_PER_THREAD * self.threads:
                if not self._left.wait(RECOUNT_EVERY) or not self.is_open:
                    self._check_connection()
                    self.threads = self._count_threads()
                self._left.clear()
            self._training.add(worker)

    def release(self, worker: Worker) -> None:
        self._training.discard(worker)
        self._left.set()

    def train(self, job: Assignment, seconds: float) -> Leg:
        try:
            packed = cloudpickle.dumps(job)
            future = self._client.submit(train_leg, __version__, packed, seconds, pure=False)
            return Leg(*future.result())
        except TrialError:
            raise
        except Exception:  # Dask's own errors rarely name the cause
            self._check_connection()
            self.check_versions()
            raise

    @property
    def is_open(self) -> bool:
        return bool(self._client.status == "running")

    def _check_connection(self) -> None:
        if not self.is_open:
            raise TrialError(f"Lost the Dask scheduler at {self.address}. Resume the run to go on.")

    def close(self) -> None:
        self._client.close()


class ClusterWorker:
    """One assignment's place on the cluster. Its legs may each go to a different machine."""

    slice_seconds = 0.5

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def begin(self, job: Assignment) -> None:
        self._cluster.admit(self)
        self._job, self._stretch = job, 1.0
        self._state: State | None = None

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
                job, trials=job.trials[current:], seeds=job.seeds[current:], state=leg.state.content
            )
        # A leg that has to cover old ground again only gets further by being longer.
        growth = 4 if leg.lost_ground and seconds else 1
        self._stretch = max(growth * self._stretch, 20 * leg.overhead / self.slice_seconds)
        return leg.update

    def checkpoint(self) -> State | None:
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
        slots = limit or TRIALS_PER_THREAD * cluster.threads + SPARE_SLOTS
        return [ClusterWorker(cluster) for _ in range(slots)]

    return connect
