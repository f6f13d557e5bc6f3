"""Driving the real app, by keyboard, without a terminal."""

import asyncio
import sys
import time
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from tui_rl.app.main import TuiRlApp
from tui_rl.app.run_queue import RunQueue
from tui_rl.runs.storage.store import Store
from tui_rl.views.text import needs_ascii


def _character(key):
    return key if len(key) == 1 else " " if key == "space" else None


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    async def press(self, *keys):
        for key in keys:
            self.send(key)
            await self.until(lambda: self.has_quit or not self.app.message_queue_size)
            await self.until(self._has_answered)

    def _has_answered(self):
        keys, dashboard = self.app.key_queue, self.app.dashboard
        drawing = dashboard and not dashboard.is_live and dashboard.refresher.busy
        return self.has_quit or not (keys.keys or keys.is_held or drawing)

    def send(self, *keys):
        """In one burst, as a slow link or a key that is held down delivers them."""
        for key in keys:
            event = events.Key(key if len(key) > 1 else _character_to_key(key), _character(key))
            self.app.post_message(event)

    @property
    def has_quit(self):
        return self.app._exit or not self.app.is_running

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def dashboard(self):
        return self.app.screen.dashboard

    async def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert not self.app._exception and time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.005)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def type(self, text):
        await self.press("end", "ctrl+u", *text)

    async def go_to(self, name):
        for _ in range(40):
            if self.app.screen.form.current == name:
                return
            await self.press("down")
        raise AssertionError(f"no field {name}")

    async def fill(self, **fields):
        for name, text in fields.items():
            await self.go_to(name.rstrip("_").replace("env_", "env "))
            if name in ("algorithm", "env"):
                await self.press("enter", *text, "enter")
                await self.sees(f"{text[:12]}")
                await self.pilot.pause()
            else:
                await self.type(text)

    async def trained(self, *keys):
        """Press keys that start a run, and return it once it has ended."""
        before = self.app.train_screen.dashboard.records
        await self.press(*keys)

        def has_ended():
            shown = self.app.dashboard
            return (
                shown and shown.records and shown.records != before and not self.app.queue.working
            )

        await self.until(has_ended)
        await self.pilot.pause()
        await self.until(self._has_answered)
        return self.dashboard.records[0]


@asynccontextmanager
async def opened(size=(80, 24), **opening):
    queue = RunQueue(Store())
    app = TuiRlApp(queue, ascii=needs_ascii(sys.__stderr__), **opening)
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            yield User(app, pilot)
    finally:
        queue.stop_all()
        queue.close(leave_running=False)
