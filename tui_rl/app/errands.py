"""What can be done with a run, from whichever screen shows it."""

import os
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Group
from rich.text import Text

from tui_rl.app.dialogs import Ask, Notice, Prompt
from tui_rl.errors import InputError
from tui_rl.runs.model import Record, Results
from tui_rl.views.command import reproducing
from tui_rl.views.evaluation import evaluation_table
from tui_rl.views.view import Subject, View

if TYPE_CHECKING:
    from tui_rl.app.main import LabApp

FRESH_EPISODES = 50


def _if_trusted(app: "LabApp", record: Record, then: Callable[[], object]) -> None:
    """Training from a saved run checks it first, and asks before running any code that it names."""
    from tui_rl.training.trust import check_trainable, outside_code

    def proceed(answer: str | None) -> None:
        if answer == "y":
            app.trusted.update(names)
            with app.reporting():
                check_trainable(record, trust=True)
                then()

    names = [] if record.details.imported_from else outside_code(record)
    if set(names) <= app.trusted | {app.memory.draft.env, *app.memory.draft.algorithms}:
        return proceed("y")
    question = f"This run names outside code, which would be run: {', '.join(names)}"
    app.push_screen(Ask("Outside code", question, {"y": "I trust it: run it", "n": "No"}), proceed)


def load_into_form(app: "LabApp", record: Record, selected: Results | None = None) -> None:
    def load() -> None:
        source = Record(record.header, record.details, [selected]) if selected else record
        if not app.memory.draft.load(source, selected):
            app.tell("The form holds one grid, so it took this run's first configuration.")
        app.call_later(app.open_form)

    _if_trusted(app, record, load)


def confirm(app: "LabApp", record: Record) -> None:
    from tui_rl.training.launch import confirmation_of

    _if_trusted(
        app,
        record,
        lambda: app.launch(lambda: app.lab.start(confirmation_of(record)), app.open_viewer),
    )


def resume(app: "LabApp", record: Record) -> None:
    from tui_rl.training.trust import outside_code

    header, path, trust = record.header, record.path, bool(outside_code(record))
    unit = "episodes" if header.episodes else "steps"

    def start(total: str | None) -> None:
        if total and path:
            episodes, steps = (total, None) if header.episodes else (None, total)
            app.launch(lambda: app.lab.resume(path, episodes, steps, trust), app.open_viewer)

    total = (header.episodes or header.steps or 0) * (2 if header.status == "finished" else 1)
    prompt = Prompt("Resume", f"Train until each trial has how many {unit} in all?", str(total))
    _if_trusted(app, record, lambda: app.push_screen(prompt, start))


def evaluate(
    app: "LabApp", record: Record, config: Results, best: bool, watch: Callable[[Any], None]
) -> None:
    from tui_rl.training import evaluate as evaluation

    def show(result: evaluation.Evaluation) -> None:
        table = evaluation_table(record, result.config, result.greedy, result.sampled, best)
        app.push_screen(Notice("Evaluation", table), lambda _: watch(result.film))

    def start() -> None:
        place = record.configs.index(config)
        app.in_background(
            lambda: evaluation.evaluate(record, FRESH_EPISODES, place, best, trust=True),
            show,
            "evaluating…",
        )

    _if_trusted(app, record, start)


def copy_command(app: "LabApp", record: Record) -> None:
    if record.details.imported_from or not (record.configs or record.details.search):
        return app.complain(InputError("No tui-rl command trained this run."))
    command = reproducing(record)
    app.copy_to_clipboard(command)  # OSC 52, which the user's own terminal acts on, through SSH
    if os.environ.get("TMUX"):  # by default tmux drops that, but will send it for us
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                ["tmux", "load-buffer", "-w", "-"],
                input=command.encode(),
                capture_output=True,
                timeout=1,
            )
    hint = Text("\nIf your terminal did not take it, hold Shift and select it here.", "dim")
    app.push_screen(Notice("Copied to the clipboard", Group(Text(command), hint)))


def export(
    app: "LabApp",
    records: Sequence[Record],
    view: View | None = None,
    selected: Subject | None = None,
) -> None:
    options: dict[str, Any] = {"view": view}
    if selected and selected.record is records[0]:
        options["config"] = records[0].configs.index(selected.config)

    def write(path: Path) -> None:
        from tui_rl.exchange.export import export

        app.in_background(
            lambda: export(records, path, **options),
            lambda done: app.tell(f"Wrote {done.absolute()}"),
            "exporting…",
        )

    def named(answer: str | None) -> None:
        if not answer:
            return
        path = Path(answer).expanduser()
        options["trust"] = True  # only a policy runs code, and that asks first
        go = (
            (lambda: _if_trusted(app, records[0], lambda: write(path)))
            if path.suffix.lower() == ".pt"
            else lambda: write(path)
        )
        if os.path.isfile(path):
            app.push_screen(
                Ask("Export", f"{path} exists.", {"y": "Replace it", "n": "No"}),
                lambda key: key == "y" and go(),
            )
        else:
            go()

    hint = "To .png .svg .pdf .csv, .toml (study), .pt (policy), .json or a folder (TensorBoard):"
    app.push_screen(
        Prompt("Export", hint, f"{records[0].path.stem if records[0].path else 'run'}.png"), named
    )
