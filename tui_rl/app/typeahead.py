"""Handling keys one at a time, however fast they arrive.

A slow link delivers keys in bursts. Textual sends letters straight to a field, but Backspace and
Ctrl-R by other routes, so one could overtake another, and a run start before its value was typed.
"""

import asyncio
from collections import deque
from typing import Any

from textual import events
from textual.app import App

ROUNDS = 3  # a key, the message that it causes, and whatever that one opens
PATIENCE = 1.0  # for a widget that is removed with messages still waiting


class TypeaheadApp(App[str]):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._typed: deque[events.Event] = deque()  # the first is being handled
        self._feeding: asyncio.Task[None] | None = None

    async def on_event(self, event: events.Event) -> None:
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if is_typed and not (self._typed and self._typed[0] is event):
            self._typed.append(event)
            if len(self._typed) > 1:
                return
            self._feeding = asyncio.create_task(self._feed())
        await super().on_event(event)

    async def _feed(self) -> None:
        while self._typed and self.is_running:
            for _ in range(ROUNDS):
                await self._drain()
            self._typed.popleft()
            if self._typed:
                self.post_message(self._typed[0])

    async def _drain(self) -> None:
        """Wait for the messages that are now queued, from the focused widget up to the app."""
        start = (self.focused or self.screen) if self.screen_stack else self
        for node in start.ancestors_with_self:
            reached = asyncio.get_running_loop().create_future()
            if node.call_later(reached.set_result, None):
                await asyncio.wait([reached], timeout=PATIENCE)
