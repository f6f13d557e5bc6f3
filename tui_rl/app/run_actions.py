"""What can be done with a run, from whichever screen shows it."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.console import Group
from rich.text import Text
from textual.app import App

from tui_rl.app.messages import Evaluated, FormLoaded, Launched, RunAction
from tui_rl.app.run_queue import RunQueue
from tui_rl.app.tasks import in_thread, tell, waiting
from tui_rl.app.train.form_state import FormState
from tui_rl.app.widgets.dialogs import Notice, Prompt, Question
from tui_rl.errors import InputError
from tui_rl.exchange.export import OF_A_POLICY, export
from tui_rl.planning.plan import plan
from tui_rl.runs.model import Record
from tui_rl.views.command import reproducing
from tui_rl.views.tables.evaluation import evaluation_table

FRESH_EPISODES = 50
EXPORTS = (
    "To .png .svg .pdf .csv, .values.csv, .tex or .md (results), .toml (study), .pt (policy), "
    ".gif, .json or a folder (TensorBoard):"
)


class RunActions:
    """A method for each `RunActionName`. They run in workers, so they can wait for dialogs."""

    def __init__(self, app: App[Any], queue: RunQueue, form: FormState) -> None:
        self._app, self._queue, self._form = app, queue, form
        self._ask = app.push_screen_wait
        self._trusted: set[str] = set()  # outside code that the user has agreed to run

    async def may_train(self, record: Record) -> bool:
        """Check a saved run, and ask before running any code that it names."""
        from tui_rl.planning.trust import check_trainable, outside_code

        names = [] if record.details.imported_from else outside_code(record)
        if not set(names) <= self._trusted | {*self._form.envs, *self._form.algorithms}:
            question = f"This run names outside code, which would be run: {', '.join(names)}"
            answers = {"y": "I trust it: run it", "n": "No"}
            if await self._ask(Question("Outside code", question, answers)) != "y":
                return False
        self._trusted.update(names)
        check_trainable(record, trust=True)
        return True

    async def load(self, request: RunAction) -> None:
        record, config = request.record, request.config
        if await self.may_train(record):
            self._form.load(record, config)
            has_changes = any(change.settings for change in (config or record.experiment).timeline)
            if (has_changes or record.header.parent) and not self._form.study:
                tell(self._app, "The form holds no timeline, so it took the opening settings.")
            self._app.post_message(FormLoaded(request.nudge))

    async def confirm(self, request: RunAction) -> None:
        from tui_rl.planning.repeats import confirmation_of

        if await self.may_train(request.record):
            starting = self._queue.start(lambda: confirmation_of(request.record))
            self._app.post_message(Launched(starting))

    async def resume(self, request: RunAction) -> None:
        from tui_rl.planning.trust import outside_code

        record = request.record
        if not (record.path and await self.may_train(record)):
            return
        budgets = [config.budget for config in record.configs if config.budget]
        unit, size = max(budgets or plan(record.experiment).budgets.values())
        suggested = 2 * size if record.header.status == "finished" else size
        question = f"Train until each trial has how many {unit} in all?"
        if total := await self._ask(Prompt("Resume", question, str(suggested))):
            if total == str(size):  # each env keeps its own budget
                total = None
            episodes, steps = (total, None) if unit == "episodes" else (None, total)
            starting = self._queue.resume(record.path, episodes, steps, bool(outside_code(record)))
            self._app.post_message(Launched(starting))

    async def evaluate(self, request: RunAction, best: bool = False) -> None:
        from tui_rl.execution.evaluation import evaluate

        record = request.record
        if not (request.config and await self.may_train(record)):
            return
        place = record.configs.index(request.config)
        with waiting(self._app, "evaluating…"):
            result = await in_thread(evaluate, record, FRESH_EPISODES, place, best, trust=True)
        table = evaluation_table(
            record, result.config, result.greedy, result.sampled, result.metrics, best
        )
        await self._ask(Notice("Evaluation", table))
        if result.sample:
            request.origin.post_message(Evaluated(request.config, result.sample))

    async def evaluate_best(self, request: RunAction) -> None:
        await self.evaluate(request, best=True)

    async def copy(self, request: RunAction) -> None:
        record = request.record
        if record.details.imported_from or not (record.configs or record.experiment.search):
            raise InputError("No tui-rl command trained this run.")
        command = reproducing(record)
        self._app.copy_to_clipboard(command)  # OSC 52, which passes through SSH
        hint = Text("\nIf your terminal did not take it, hold Shift and select it here.", "dim")
        self._app.push_screen(Notice("Copied to the clipboard", Group(Text(command), hint)))
        if os.environ.get("TMUX"):  # by default tmux drops OSC 52, but will send it for us
            with suppress(OSError, subprocess.TimeoutExpired):
                await in_thread(
                    subprocess.run,
                    ["tmux", "load-buffer", "-w", "-"],
                    input=command.encode(),
                    capture_output=True,
                    timeout=1,
                )

    async def export(self, request: RunAction) -> None:
        record = request.record
        suggested = f"{record.path.stem if record.path else 'run'}.png"
        if not (answer := await self._ask(Prompt("Export", EXPORTS, suggested))):
            return
        path = Path(os.path.expanduser(answer))
        if os.path.isfile(path):
            question = Question("Export", f"{path} exists.", {"y": "Replace it", "n": "No"})
            if await self._ask(question) != "y":
                return
        if path.suffix.lower() in OF_A_POLICY and not await self.may_train(record):
            return  # of the exports, only a policy runs the run's code
        options: dict[str, Any] = {"view": request.view, "trust": True}
        if request.config in record.configs:
            options["config"] = record.configs.index(request.config)

        def write() -> Path:
            return export(request.records, path, **options)

        with waiting(self._app, "exporting…"):
            tell(self._app, f"Wrote {(await in_thread(write)).absolute()}")
