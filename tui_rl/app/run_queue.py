"""The app's training: what runs, what waits, and what becomes of both when the app closes."""

import secrets
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tui_rl.errors import InputError
from tui_rl.experiment import Experiment
from tui_rl.runs.model import UNDER_WAY, Record
from tui_rl.runs.storage import journal, store
from tui_rl.runs.storage.store import Store

if TYPE_CHECKING:  # importing the training code would delay the first frame
    from tui_rl.exchange.importing.watch import Watch, WatchedRun
    from tui_rl.execution.session import Session

HANDOVER_WAIT = 10.0
INSTANT = 0.04  # a run that ends this soon is drawn once, whole, not first empty
KEY_REPEAT = 0.15  # pokes that are closer than this, in seconds, come from a key that is held down


class RunQueue:
    """Runs start in the order asked, on a thread that never touches the screen."""

    def __init__(
        self,
        folder: Store,
        jobs: Any = None,
        cluster: str | None = None,
        sessions: "list[Session] | None" = None,
    ) -> None:
        self.store, self.jobs, self.cluster = folder, jobs, cluster
        self.sessions = [] if sessions is None else sessions
        self.watches: list[Watch] = []
        self._starter = ThreadPoolExecutor(1)
        self._stopped = False
        self._poke: Session | None = None
        self._poke_group, self._poked_at = secrets.token_hex(4), -KEY_REPEAT
        self._poke_replaced = threading.Event()

    @property
    def working(self) -> "list[Session]":
        """The sessions that have not made their last save."""
        return [session for session in self.sessions if not session.ended.is_set()]

    @property
    def continuing(self) -> "list[Session]":
        """The sessions that have more to train, and that nobody has stopped."""
        return [
            session
            for session in self.working
            if session.record.header.status in UNDER_WAY and not session.stopping
        ]

    def session_of(self, path: Path) -> "Session | None":
        return next((session for session in self.working if session.record.path == path), None)

    def origin_of(self, path: Path) -> "Session | WatchedRun | Path":
        """Where the run's latest results are: its session, its watch, or else its file."""
        watched = (run for watch in self.watches if not watch.ended.is_set() for run in watch.runs)
        return self.session_of(path) or next((r for r in watched if r.record.path == path), path)

    def follow(self, watch: "Watch") -> None:
        self.watches = [*(other for other in self.watches if not other.ended.is_set()), watch]
        watch.start()

    def _add(self, make: "Callable[[Any, Any], Session]") -> "Session":
        from tui_rl.execution import launch

        if self._stopped:
            raise InputError("The app is closing.")
        session = make(launch, launch.workers_for(self.jobs, self.cluster))
        # Forget what is safely saved, or a day of runs would all stay in memory.
        kept = [s for s in self.sessions if not s.ended.is_set() or s.recorder.problem]
        self.sessions[:] = [*kept, session]
        if self._stopped:  # while it was being made
            session.stop()
        session.ended.wait(INSTANT if session.record.header.status == "running" else 0)
        return session

    def start(self, experiment: Callable[[], Experiment | Record]) -> "Future[Session]":
        """Queue a run behind the others."""
        return self._starter.submit(
            self._add,
            lambda launch, workers: launch.start(experiment(), self.store, workers, self.working),
        )

    def resume(
        self, path: Path, episodes: str | None, steps: str | None, trust: bool
    ) -> "Future[Session]":
        return self._starter.submit(
            self._add,
            lambda launch, workers: launch.resume(
                path, workers, episodes, steps, trust, self.working
            ),
        )

    def poke(
        self,
        experiment: Callable[[], Experiment | Record],
        group: str | None = None,
        spared: Sequence[Record] = (),
    ) -> "Future[Session | None]":
        """Train at once, in place of the last poke. Of a quick series, the first and last train."""
        delay = KEY_REPEAT if time.monotonic() - self._poked_at < KEY_REPEAT else 0.0
        self._poke_replaced.set()
        self._poke_replaced = replaced = threading.Event()
        self._poked_at = time.monotonic()

        def start() -> "Session | None":
            if self._poke and self._poke.record not in spared:
                self._poke.stop()
            if replaced.wait(delay):
                return None
            self._poke = self._add(
                lambda launch, workers: launch.start(
                    experiment(), self.store, workers, group=group or self._poke_group
                )
            )
            return self._poke

        return self._starter.submit(start)

    def all_started(self) -> Future[None]:
        """Done when every run asked for so far is among the sessions."""
        return self._starter.submit(lambda: None)

    def pause(self, paused: bool) -> None:
        for session in self.working:
            session.paused = paused

    def stop(self, path: Path) -> None:
        """Stop a run, whichever process trains it."""
        if session := self.session_of(path):
            session.stop()
        else:
            store.request_stop(path)

    def stop_all(self) -> None:
        self._stopped = True
        for session in self.working:
            session.stop()

    def close(self, leave_running: bool) -> bool:
        """Wait for the work to end, or hand it to another process. Return whether it did."""
        self._starter.shutdown()
        for watch in self.watches:
            watch.stop()
            watch.ended.wait()
        self.store.trash.tidy(closing=True)
        handed_over = self.continuing if leave_running else []
        if leave_running:
            self.stop_all()
        self.pause(False)
        for session in self.working:
            session.ended.wait()
        records = [session.record for session in handed_over]
        paths = [r.path for r in records if r.path and r.header.status == "stopped"]
        if not paths:
            return False

        from tui_rl.execution import launch

        options = {"--jobs": self.jobs, "--cluster": self.cluster}
        launch.leave_running(paths, [f"{name}={value}" for name, value in options.items() if value])
        deadline = time.monotonic() + HANDOVER_WAIT
        while not journal.is_locked(paths[-1]) and time.monotonic() < deadline:
            time.sleep(0.02)
        return True
