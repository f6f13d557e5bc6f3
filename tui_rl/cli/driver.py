"""Seeing a command's training through: its progress, its signals, and its result."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import typer

from tui_rl.api import load
from tui_rl.cli import output, screen
from tui_rl.execution import launch
from tui_rl.execution.session import Session
from tui_rl.execution.signals import Guard
from tui_rl.experiment import Experiment, checked_text
from tui_rl.planning.repeats import first_difference
from tui_rl.planning.trust import check_trainable, outside_code
from tui_rl.runs.model import Record
from tui_rl.runs.storage import store
from tui_rl.runs.storage.store import Store
from tui_rl.views.progress import bar, pace
from tui_rl.views.text import plain

REDRAW_EVERY = 0.25


def ask_trust(record: Record, trust: bool) -> bool:
    """On a terminal, ask before running code that a saved run names. Elsewhere it needs --trust."""
    names = [] if trust or record.details.imported_from else outside_code(record)
    if names and screen.has_terminal():
        output.warn(f"This run names outside code: {', '.join(names)}")
        return typer.confirm("Run it?", err=True)
    return trust


class Driver:
    """Start sessions inside the block. Leaving it waits for them and reports."""

    def __init__(
        self, folder: Path | None, jobs: str | None, cluster: str | None, as_json: bool, tui: bool
    ) -> None:
        if tui:
            screen.require_terminal()
        self.store, self.guard = Store(folder), Guard()
        self.original: Record | None = None  # the run that is being repeated
        self._jobs, self._cluster, self._as_json, self._tui = jobs, cluster, as_json, tui
        self._failed = False
        self._workers = launch.workers_for(jobs, cluster)

    def trusted(self, run: str, trust: bool) -> Record:
        record = load(run, dir=self.store.folder).record
        check_trainable(record, ask_trust(record, trust))
        return record

    def start(self, what: Experiment | Record, name: str | None = None) -> None:
        if name and isinstance(what, Record):
            what.header.name = what.experiment.name = checked_text("name", name)
        self.guard.add(launch.start(what, self.store, self._workers))

    def train(self, experiment: Experiment) -> Record:
        """One of many in turn: wait for it, and keep it no longer than the caller does."""
        self.start(experiment)
        self._finish(session := self.guard.sessions[-1])
        self.guard.sessions.remove(session)
        return session.record

    def fail(self, message: str) -> None:
        """Say what is wrong and go on, but end with a failure."""
        output.warn(message)
        self._failed = True

    def _finish(self, session: Session) -> None:
        _wait(session)
        _rescue(session, may_ask=self.guard.signal != signal.SIGTERM)
        self._failed |= not session.recorder.saved or session.record.header.status == "failed"

    def resume(
        self, path: Path, episodes: str | None, steps: str | None, name: str | None, trust: bool
    ) -> None:
        trust = ask_trust(load(path).record, trust)
        name = name and checked_text("name", name)
        session = launch.resume(path, self._workers, episodes, steps, trust, self.guard.sessions)
        self.guard.add(session)
        if name:
            store.edit(path, name=name)
            session.record.header.name = name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: Any, *_: Any) -> None:
        sessions = self.guard.sessions[:]
        if failure:
            return
        if self._tui:
            screen.open_screen(self.store.folder, self._jobs, self.guard, cluster=self._cluster)
        for session in sessions:
            self._finish(session)
        if sessions:
            with suppress(OSError, SystemExit):  # nobody is reading any more; Rich exits on that
                self._report([session.record for session in sessions])
        raise typer.Exit(self.guard.exit_status or int(self._failed))

    def _report(self, records: list[Record]) -> None:
        extra: dict[str, Any] = {}
        if self.original:
            difference = first_difference(self.original, records[0])
            extra = {"matched": difference is None, "difference": difference}
        if self._as_json or self._tui or self.guard.signal == signal.SIGTERM:
            output.print_outcome(records, self._as_json, extra)
        else:
            for record in records:
                output.print_runs([record], as_json=False)
        if self.original and not self._as_json:
            old = self.original.header.id
            output.say(
                f"Did not match {old}: {difference}."
                if difference
                else f"Matched {old} in every {'episode' if self.original.longest else 'step'}."
            )


def _wait(session: Session) -> None:
    drawn = False
    while not session.ended.wait(REDRAW_EVERY):
        if os.isatty(2):
            with suppress(OSError):
                width = os.get_terminal_size(2).columns or 80
                status = pace(
                    session.record,
                    session.compiling,
                    session.paused,
                    session.seconds_left,
                    session.waiting,
                )
                line = f"{bar(session.record.progress, width // 3)} {plain(status)}"
                drawn = output.write_error(f"\r{line[: width - 1]}\x1b[K")
    if drawn:
        output.write_error("\r\x1b[K")


def _rescue(session: Session, may_ask: bool) -> None:
    recorder = session.recorder
    if recorder.problem:
        output.warn(recorder.problem)
    while not recorder.saved and may_ask and screen.has_terminal() and sys.stdin:
        try:
            folder = typer.prompt("Save it in which folder?", err=True)
            recorder.save_in(Path(os.path.expanduser(folder)))
        except OSError as error:
            output.warn(f"That failed too: {error.strerror or error}.")
