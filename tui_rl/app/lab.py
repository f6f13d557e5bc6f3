"""The app's work under way. Nothing here touches the screen."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tui_rl.errors import InputError
from tui_rl.runs import journal, store
from tui_rl.runs.model import UNDER_WAY, Record
from tui_rl.runs.store import Follower, Store
from tui_rl.training.plan import Experiment, new_record, plan
from tui_rl.views.progress import pace

if TYPE_CHECKING:
    from tui_rl.training.session import Session

HANDOVER_WAIT = 10.0


class Source:
    """A run on display: one of this process's sessions, or a file that another may be training."""

    def __init__(self, origin: "Session | Path") -> None:
        self.session = None if isinstance(origin, Path) else origin
        self._follower = Follower(origin) if isinstance(origin, Path) else None

    @property
    def record(self) -> Record:
        holder = self.session or self._follower
        assert holder
        return holder.record

    @property
    def is_live(self) -> bool:
        return self.record.header.status in UNDER_WAY

    def poll(self) -> None:
        if self._follower and self.is_live:
            with suppress(store.Unreadable):  # deleted meanwhile: keep showing what there is
                self._follower.poll()

    def stop(self) -> None:
        if self.session:
            self.session.stop()
        elif self.record.path:
            store.request_stop(self.record.path)

    def pace(self) -> str:
        if session := self.session:
            return pace(self.record, session.compiling, session.paused, session.seconds_left)
        return pace(self.record)


class Lab:
    def __init__(
        self,
        folder: Store,
        jobs: Any = None,
        cluster: str | None = None,
        sessions: "list[Session] | None" = None,
    ) -> None:
        self.store, self.jobs, self.cluster = folder, jobs, cluster
        self.sessions = [] if sessions is None else sessions
        self.warming: str | None = None  # the algorithm whose kernels are being got ready
        self._poke: Session | None = None
        self._poke_group = secrets.token_hex(4)
        self._starting = threading.Lock()
        self._warmed: set[tuple[str, str]] = set()
        self._closed = False

    @property
    def working(self) -> "list[Session]":
        return [session for session in self.sessions if not session.ended.is_set()]

    def _add(self, make: "Callable[[Any], Session]") -> "Session":
        from tui_rl.training.launch import workers_for

        with self._starting:
            if self._closed:
                raise InputError("The app is closing.")
            session = make(workers_for(self.jobs, self.cluster))
            # Forget what is safely saved, or a day of runs would all stay in memory.
            self.sessions[:] = [
                s for s in self.sessions if not s.ended.is_set() or s.recorder.problem
            ] + [session]
        return session

    def start(self, experiment: Experiment) -> "Session":
        """Queue a run behind the others."""
        from tui_rl.training import launch

        return self._add(
            lambda workers: launch.start(experiment, self.store, workers, self.working)
        )

    def poke(self, experiment: Experiment) -> "Session":
        """Train at once, in place of any poke that has not finished."""
        from tui_rl.training import launch

        def make(workers: Any) -> "Session":
            if self._poke:
                self._poke.stop()
            self._poke = launch.start(experiment, self.store, workers, group=self._poke_group)
            return self._poke

        return self._add(make)

    def resume(self, path: Path, episodes: str | None, steps: str | None, trust: bool) -> "Session":
        from tui_rl.training import launch

        return self._add(
            lambda workers: launch.resume(path, workers, episodes, steps, trust, self.working)
        )

    def warm(self, algorithms: list[str], env: str) -> None:
        """Compile what a run will need. It is only a head start, so errors wait for the run."""
        for algorithm in algorithms:
            if (algorithm, env) not in self._warmed:
                self.warming = algorithm
                with suppress(Exception):
                    _compile(Experiment(grids=[{"algorithm": algorithm}], env=env))
                self._warmed.add((algorithm, env))
                self.warming = None if self.warming == algorithm else self.warming

    def stop_all(self) -> None:
        with self._starting:
            self._closed = True
        for session in self.working:
            session.stop()

    def close(self, leave_running: bool) -> bool:
        """Wait for the work to end, or hand it to another process. Return whether it did."""
        with self._starting:
            self._closed = True
        working = self.working
        for session in working:
            session.paused = False
            if leave_running:
                session.stop()
        for session in working:
            session.ended.wait()
        unfinished = [
            s.record.path
            for s in working
            if s.record.path and s.record.header.status == "stopped" and s is not self._poke
        ]
        if not (leave_running and unfinished):
            return False

        from tui_rl.training import launch

        options = {"--jobs": self.jobs, "--cluster": self.cluster}
        launch.leave_running(
            unfinished, [f"{name}={value}" for name, value in options.items() if value]
        )
        deadline = time.monotonic() + HANDOVER_WAIT
        while not journal.is_locked(unfinished[-1]) and time.monotonic() < deadline:
            time.sleep(0.02)
        return True


def _compile(experiment: Experiment) -> None:
    from tui_rl.training.schedule import Share, assign
    from tui_rl.training.trainer import Trainer

    job = assign(new_record(plan(experiment)), Share(0, [0]), None)
    if job.compiles:
        Trainer(job).advance(0.0)
