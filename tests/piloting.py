"""Driving the real app, by keyboard, without a terminal."""

import time
from contextlib import asynccontextmanager

from tui_rl.app.lab import Lab
from tui_rl.app.main import LabApp
from tui_rl.runs.store import Store


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.until(lambda: not self.app._typed)

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def dashboard(self):
        return self.app.screen.dashboard

    async def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await self.pilot.pause(0.02)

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
            shown = getattr(self.app.screen, "dashboard", None)
            return shown and shown.records and shown.records != before and not self.app.lab.working

        await self.until(has_ended)
        await self.pilot.pause()
        return self.dashboard.records[0]


@asynccontextmanager
async def opened(size=(80, 24), **opening):
    lab = Lab(Store())
    app = LabApp(lab, **opening)
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            yield User(app, pilot)
    finally:
        lab.stop_all()
        lab.close(leave_running=False)
