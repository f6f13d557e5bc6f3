"""An idle app compiles ahead, in order, and only what it may."""

import asyncio
import os
import subprocess
import sys
import threading
from functools import partial
from types import SimpleNamespace

import pytest
from support.app import opened

from tui_rl.app import preparation
from tui_rl.app.preparation import LIKELY, Preparation
from tui_rl.app.train.form_state import FormState
from tui_rl.execution import preparing
from tui_rl.execution.preparing import Preparer
from tui_rl.experiment import Experiment


@pytest.fixture
def done(monkeypatch, tmp_path):
    """What is asked of the other process, and (with "here") what is compiled in this one."""
    asked = []

    def prepare(self, name, request):
        asked.append(name)
        self._stamp(name).touch()

    monkeypatch.setenv("TUI_RL_PREPARE", "1")
    monkeypatch.setattr(preparation, "SETTLE", 0.01)
    monkeypatch.setattr(preparation, "BUSY_EVERY", 0.01)
    monkeypatch.setattr(preparing, "_stamps", lambda: tmp_path / "stamps")
    monkeypatch.setattr(Preparer, "prepare", prepare)
    monkeypatch.setattr(preparing, "compile_ahead", lambda r: asked.append(f"{r.args[0]} here"))
    return asked


async def test_the_form_comes_first_then_the_highlight_and_a_later_launch_stays_idle(done):
    queue, form = SimpleNamespace(working=["a run"]), FormState("dqn", "Acrobot-v1")
    ahead = Preparation(queue, form)
    ahead.follow_form()
    for name in ("fig-12-3", "fig-12-6"):
        ahead.highlight_study(name)
    await asyncio.sleep(0.1)
    assert done == []
    queue.working = []
    await ahead._task
    assert done[:3] == ["dqn on Acrobot-v1", "dqn here", "study fig-12-6"]
    assert [name.split()[0] for name in done[3:]] == [*LIKELY]

    done.clear()
    later = Preparation(queue, form)
    later.highlight_study("fig-12-6")
    await later._task
    assert done == ["dqn here"]


async def test_own_code_is_compiled_only_once_it_is_chosen_and_never_elsewhere(done):
    form = FormState("remembered.py:Agent")
    ahead = Preparation(SimpleNamespace(working=[]), form)
    ahead.follow_form()
    await ahead._task
    form.algorithm = "chosen.py:Agent"
    ahead.follow_form()
    await ahead._task
    assert [name for name in done if ".py" in name] == [f"{form.algorithms[0]} here"]


async def test_the_app_follows_the_highlight_in_its_lists(done):
    async with opened() as user:
        await user.press("enter", *"reinforce")
        await user.until(lambda: "reinforce on CartPole-v1" in done)
        await user.press("escape", "f4")
        await user.until(lambda: f"study {user.app.screen.study.name}" in done)


def test_a_request_is_compiled_at_low_priority_and_gives_way_to_a_later_one(monkeypatch, tmp_path):
    monkeypatch.setattr(preparing, "_stamps", lambda: tmp_path / "stamps")
    monkeypatch.setenv("TUI_RL_CACHE", str(cache := tmp_path / "cache"))
    preparer, started = Preparer(), tmp_path / "started"
    os.mkfifo(started)

    def endless():
        started.write_text(str(os.nice(0)))
        threading.Event().wait()

    slow = threading.Thread(target=preparer.prepare, args=("slow", endless), daemon=True)
    slow.start()
    try:
        assert started.read_text() == "19"
        preparer.prepare("walk", partial(Experiment.of, "td-lambda"))
    finally:
        preparer.close()
    slow.join()
    assert preparer.is_needed("slow") and not preparer.is_needed("walk")

    compiled = {*cache.glob("*/*")}
    command = [sys.executable, "-m", "tui_rl", "run", "td-lambda", "--episodes=3", "--seeds=1"]
    subprocess.run(command, check=True, capture_output=True)
    assert compiled and {*cache.glob("*/*")} == compiled
