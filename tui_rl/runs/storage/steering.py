"""Asking another process to change a setting of the run that it trains.

The one who asks creates `ID.steer`. The trainer puts its answer in that file's place, and the one
who asked then removes it. So requests take turns.
"""

import json
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tui_rl.errors import InputError, as_text
from tui_rl.experiment import Change
from tui_rl.runs.storage import document, journal, store
from tui_rl.runs.storage.files import (
    STEER,
    Unreadable,
    beside,
    open_for_reading,
    replacing,
    revision_of,
)
from tui_rl.runs.storage.streaming import dumps, loads

LOOK_EVERY = 0.05
ABANDONED = 5.0  # seconds, after which nobody is coming for an answer
PATIENCE = 600.0  # for a trainer that is suspended, or stuck in an env
LONGEST = 2**20
NOT_TRAINING = "That run is not training. Fork it instead."


def _read(file: Path) -> dict[str, Any]:
    with suppress(OSError, Unreadable), open_for_reading(file) as opened:
        if isinstance(content := loads(opened.read(LONGEST)), dict):
            return content
    return {}


def request(path: Path, settings: Mapping[str, Any]) -> Change:
    """Wait until the trainer has saved the change, and return it. The trainer checks it."""
    if store.read_header(path).source:
        raise InputError("Another tool trains that run, so its settings cannot be changed here.")
    file, deadline = beside(path, STEER), time.monotonic() + PATIENCE
    text = json.dumps({"settings": settings}, default=str)

    def wait() -> None:
        if not journal.is_locked(path, certain=True):
            raise InputError(NOT_TRAINING)
        if time.monotonic() > deadline:
            raise InputError("That run's trainer has not answered. Is its process suspended?")
        time.sleep(LOOK_EVERY)

    try:
        seen, since = None, time.monotonic()
        wait()
        while not _create(file, text):
            revision = revision_of(file)
            if revision != seen or "settings" in _read(file):  # another request is under way
                seen, since = revision, time.monotonic()
            elif time.monotonic() - since > ABANDONED:
                file.unlink(missing_ok=True)
            wait()
        try:
            with suppress(InputError):
                while "settings" in _read(file):
                    wait()
            if "settings" in (answer := _read(file)):  # it may have answered as it ended
                wait()
        finally:
            file.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot reach that run's trainer: {error.strerror}.") from None
    if "change" not in answer:
        raise InputError(as_text(str(answer.get("error", "The trainer did not take the change."))))
    return document.validate(Change, answer["change"])


def _create(file: Path, text: str) -> bool:
    with suppress(FileExistsError), file.open("x", encoding="utf-8") as opened:
        opened.write(text)
        return True
    return False


class Requests:
    """The trainer's side."""

    def __init__(self, path: Path) -> None:
        self._file = beside(path, STEER)
        self._file.unlink(missing_ok=True)  # it was meant for an earlier trainer
        self._taken: object = None

    def take(self) -> dict[str, Any] | None:
        """The settings of a request that is new."""
        if (revision := revision_of(self._file)) in (None, self._taken):
            return None
        self._taken, settings = revision, _read(self._file).get("settings")
        return settings if isinstance(settings, dict) else None

    def answer(self, made: Future[Change]) -> None:
        error = made.exception()
        content = {"error": str(error)} if error else {"change": asdict(made.result())}
        if revision_of(self._file) == self._taken:  # else whoever asked has left
            with suppress(OSError), replacing(self._file) as file:
                file.write(dumps(content))
