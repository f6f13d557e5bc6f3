"""A run on display: a session or a watch of this process, or a file that another may write."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from tui_rl.app.tasks import in_thread
from tui_rl.runs.model import UNDER_WAY, Record
from tui_rl.runs.storage import steering, store
from tui_rl.runs.storage.files import Unreadable
from tui_rl.views.progress import pace
from tui_rl.views.text import plain

if TYPE_CHECKING:
    from tui_rl.exchange.importing.watch import Watch, WatchedRun
    from tui_rl.execution.session import Session


class RunSource:
    def __init__(self, origin: "Session | WatchedRun | Path | Record") -> None:
        self.watch: Watch | None = getattr(origin, "watch", None)
        is_session = not (self.watch or isinstance(origin, Path | Record))
        self.session = cast("Session", origin) if is_session else None
        self._holder = store.Follower(origin) if isinstance(origin, Path) else origin

    @property
    def record(self) -> Record:
        return self._holder if isinstance(self._holder, Record) else self._holder.record

    @property
    def is_live(self) -> bool:
        return self.record.header.status in UNDER_WAY

    @property
    def is_paused(self) -> bool:
        return bool(self.session and self.session.paused)

    @property
    def reads_file(self) -> bool:
        return isinstance(self._holder, store.Follower) and self.is_live

    def poll(self) -> Record:
        if isinstance(self._holder, store.Follower) and self.is_live:
            with suppress(Unreadable):  # deleted meanwhile: keep showing what there is
                self._holder.poll()
        return self.record

    async def steer(self, changes: dict[str, str]) -> None:
        """Change the run's live settings, whichever process trains it."""
        if self.session:
            made = await in_thread(self.session.steer, changes)
            await asyncio.shield(asyncio.wrap_future(made))  # it is made even if the screen closes
        elif path := self.record.path:
            await in_thread(steering.request, path, changes)
            await in_thread(self.poll)

    def pace(self) -> str:
        if self.watch and self.is_live:
            return plain(self.watch.status)
        if session := self.session:
            return pace(
                self.record,
                session.compiling,
                session.paused,
                session.seconds_left,
                session.waiting,
            )
        return pace(self.record)
