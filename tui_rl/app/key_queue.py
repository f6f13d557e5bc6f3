"""Handling keys one at a time, however fast they arrive.

A slow link delivers keys in bursts. Textual sends letters straight to a field, but Backspace and
Ctrl-R by other routes, so one could overtake another, and a run start before its value was typed.
"""

import asyncio
import time
from collections import deque
from typing import Any

from textual import events
from textual.app import App

from tui_rl.app.tasks import HOLDS_KEYS

ROUNDS = 3  # a key, the message that it causes, and whatever that one opens
LONGEST_WAIT = 1.0  # in seconds, for a slow task or a widget that is being removed


def _reach(future: "asyncio.Future[None]") -> None:
    """Faster than passing `set_result`, whose signature Textual would inspect at every call."""
    future.set_result(None)


class KeyQueue:
    def __init__(self, app: App[Any]) -> None:
        self.keys: deque[events.Event] = deque()
        self._app = app
        self._admitted: events.Event | None = None
        self._feeding: asyncio.Task[None] | None = None

    @property
    def is_held(self) -> bool:
        return any(w.group == HOLDS_KEYS and not w.is_finished for w in self._app.workers)

    def admits(self, event: events.Event) -> bool:
        """Whether to handle the event now. If not, it is posted again in its turn."""
        if isinstance(event, events.InputEvent | events.Paste) and not self._app.screen_stack:
            return False  # the app is closing
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if not is_typed or event is self._admitted:
            return True
        self.keys.append(event)
        if len(self.keys) == 1:
            self._admitted = None if self.is_held else event
            self._feeding = asyncio.create_task(self._feed())
        return event is self._admitted

    async def _feed(self) -> None:
        while self.keys and self._app.is_running:
            if (key := self.keys[0]) is not self._admitted:
                while self.is_held and time.monotonic() < key.time + LONGEST_WAIT:
                    await asyncio.sleep(0.002)
                    await self._drain()
                self._admitted = key
                self._app.post_message(key)
            for _ in range(ROUNDS):
                await self._drain()
            self.keys.popleft()

    async def _drain(self) -> None:
        """Wait for the messages that are now queued, from the focused widget up to the app."""
        app = self._app
        start = (app.focused or app.screen) if app.screen_stack else app
        for node in start.ancestors_with_self:
            reached = asyncio.get_running_loop().create_future()
            if node.call_later(_reach, reached):
                await asyncio.wait([reached], timeout=LONGEST_WAIT)
