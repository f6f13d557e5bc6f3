"""Opening the app from the command line."""

import gc
import os
import sys
from pathlib import Path
from typing import Any

import typer

from tui_rl.errors import InputError


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(2) and os.environ.get("TERM") != "dumb"


def require_terminal() -> None:
    if not has_terminal():
        raise InputError(
            "The app needs a terminal as its input and standard error (with ssh, add -t). Without "
            "one, use `tui-rl run a2c`, `tui-rl list` and `tui-rl show last`; `tui-rl --help` has "
            "the rest."
        )


def open_screen(
    folder: Path | None, jobs: str | None = None, guard: Any = None, **opening: Any
) -> None:
    require_terminal()
    os.environ.setdefault("TEXTUAL_FPS", "200")  # how soon a change is painted, not how often
    gc.disable()  # until the first frame: starting up makes many objects, and little garbage
    from tui_rl.app.main import TuiRlApp
    from tui_rl.app.run_queue import RunQueue
    from tui_rl.cli.output import is_ascii, say, warn
    from tui_rl.execution.signals import Guard
    from tui_rl.runs.storage.store import Store

    sys.setswitchinterval(0.001)  # a key should not wait 5 ms, many times over, on a compiler
    guard = guard or Guard()
    queue = RunQueue(Store(folder), jobs, opening.pop("cluster", None), guard.sessions)
    app = TuiRlApp(queue, ascii=is_ascii(sys.__stderr__), **opening)
    guard.leave = app.exit_from_anywhere
    try:
        app.run()
    finally:  # even if the app crashed, the work goes on
        gc.enable()
        left_running = queue.close(leave_running=bool(app.return_value))
    for session in queue.sessions:
        if session.recorder.problem:
            warn(session.recorder.problem)
    if left_running:
        say("Training goes on. `tui-rl attach` shows it, and `tui-rl stop last` stops it.")
    if status := guard.exit_status or app.return_code:
        raise typer.Exit(status)
