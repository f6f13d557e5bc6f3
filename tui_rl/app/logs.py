"""Importing and watching other tools' logs, and asking what only the user can say of them."""

import os
import shlex
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual.app import App

from tui_rl.api import importer_of
from tui_rl.app.run_source import RunSource
from tui_rl.app.tasks import in_thread, tell, waiting
from tui_rl.app.viewer.screen import ViewerScreen
from tui_rl.app.widgets.dialogs import Picker, Prompt
from tui_rl.errors import InputError, unknown

if TYPE_CHECKING:
    from tui_rl.exchange.importing.choices import WhichReward
    from tui_rl.exchange.importing.updating import Importer
    from tui_rl.exchange.importing.watch import Watch

HINT = (
    "A CSV, a TensorBoard event file, or a folder of logs. Options can follow it: "
    "--env, --seed, --algorithm, --reward, --step, --length, --name."
)
SUMMARY_SECONDS = 10


def _importer(typed: str, folder: Path) -> "Importer":
    from tui_rl.exchange.importing.choices import Choices

    path, dashes, rest = (typed, "", "") if os.path.exists(typed) else typed.partition(" --")
    try:
        words = iter(shlex.split(dashes + rest))
    except ValueError as error:
        raise InputError(f"{error} in the options.") from None
    known = [f"--{field.name}" for field in fields(Choices)] + ["--name"]
    options: dict[str, Any] = {"reward": []}
    for word in words:
        option, equals, value = word.partition("=")
        if option not in known:
            raise unknown("option", option, known)
        value = value if equals else next(words, "")
        if not value:
            raise InputError(f"{option} needs a value.")
        options[option[2:]] = [*options["reward"], value] if option == "--reward" else value
    return importer_of(path.strip(), options.pop("name", None), folder, **options)


async def ask_for_log(app: App[Any], title: str, folder: Path) -> "Importer | None":
    typed = await app.push_screen_wait(Prompt(title, HINT))
    return await in_thread(_importer, typed, folder) if typed else None


async def _pick_reward(app: App[Any], question: "WhichReward") -> str | None:
    picker = Picker("Which is the reward?", dict.fromkeys(question.candidates, ""), "")
    answer = await app.push_screen_wait(picker)
    return answer if answer in question.candidates else None


async def read_asking(app: App[Any], importer: "Importer", read: Callable[[], object]) -> bool:
    """Call `read`, asking which column is the reward if need be. Return False if cancelled."""
    from tui_rl.exchange.importing.choices import WhichReward

    while True:
        try:
            with waiting(app, "reading the log…"):
                await in_thread(read)
            return True
        except WhichReward as question:
            if not (answer := await _pick_reward(app, question)):
                return False
            importer.reader.answer(answer)


async def show_watch(app: App[Any], watch: "Watch", beside: list[RunSource]) -> None:
    """Open its runs, and keep the screen up with those that it finds later."""
    from tui_rl.exchange.importing.choices import NotYet, WhichReward

    screen = ViewerScreen([*map(RunSource, watch.runs), *beside])
    await app.push_screen(screen)
    shown, told, asked = _runs_and_scores(watch), "", None
    while not watch.ended.is_set():
        await in_thread(watch.news.wait)
        watch.news.clear()
        runs, summary = _runs_and_scores(watch), watch.runs[0].record.details.import_summary
        if runs != shown and screen.is_attached:
            screen.dashboard.show([*map(RunSource, watch.runs), *beside])
        if summary and summary != told:
            tell(app, summary, SUMMARY_SECONDS)
        shown, told, problem = runs, summary, watch.problem
        if not isinstance(problem, WhichReward) or isinstance(problem, NotYet):
            continue
        if problem.candidates != asked:
            asked = problem.candidates
            if answer := await _pick_reward(app, problem):
                watch.answer(answer)


def _runs_and_scores(watch: "Watch") -> object:
    return [(run.record.header.id, run.record.details.scores) for run in watch.runs]
