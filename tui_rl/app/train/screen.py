"""The form, beside the run that it started last."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from tui_rl.app.keys import TRAIN_KEYS
from tui_rl.app.messages import Train
from tui_rl.app.run_source import RunSource
from tui_rl.app.tasks import show_error, tell
from tui_rl.app.train.form import Form
from tui_rl.app.train.form_state import FormState
from tui_rl.app.viewer.dashboard import Dashboard
from tui_rl.app.widgets.bars import KeyBar, TopBar
from tui_rl.runs.model import Record

MOST_EARLIER_POKES = 3
WELCOME = {
    "Ctrl-R": "train what the form shows",
    "↑ ↓": "pick a field; Enter opens a list",
    "[ ]": "nudge a value and train again",
    "Ctrl-G": "copy the algorithm, to edit it",
    "Esc": "go to the charts and back",
    "F3": "replay an example or a saved run",
    "F4": "run a published study",
    "?": "see every key",
}


class TrainScreen(Screen[None]):
    AUTO_FOCUS = "#algorithm"
    # By default each move between fields would send the whole screen again, charts and all.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)
    BINDINGS: ClassVar[list[BindingType]] = [*TRAIN_KEYS]

    def __init__(self, state: FormState, code: Sequence[Path]) -> None:
        super().__init__()
        self.form, self.dashboard = Form(state, code), Dashboard()
        self._has_new_code = False

    def compose(self) -> ComposeResult:
        self.dashboard.main.message = [Text("Welcome to tui-rl", "bold"), Text()]
        self.dashboard.main.message += [
            Text.assemble((f"{keys:>6}", "bold"), f"  {meaning}")
            for keys, meaning in WELCOME.items()
        ]
        yield TopBar()
        yield Horizontal(self.form, self.dashboard)
        yield KeyBar()

    def on_screen_resume(self) -> None:
        self.dashboard.update()
        self._train_saved_code()

    def on_form_code_saved(self) -> None:
        self._has_new_code = True
        self._train_saved_code()

    def _train_saved_code(self) -> None:
        """Only in view: an app that is showing something else starts no runs by itself."""
        if self._has_new_code and self.is_current:
            self._has_new_code = False
            if not (problem := self.form.code.problem):
                self.app.clear_notifications()
                self.post_message(Train(poke=True))
            elif self.dashboard.enlarged:  # the form, which says so too, is hidden
                show_error(self, problem)

    def show(self, source: RunSource, poked: bool = False) -> None:
        """A poke keeps the last few different runs behind it, if they are small and complete."""
        earlier = {_identity(source.record): source.record}
        for record in [*self.dashboard.records, *self.dashboard.earlier_pokes] if poked else []:
            comparable = record.header.env == source.record.header.env and len(record.configs) <= 3
            if comparable and record.header.status in ("finished", "diverged"):
                earlier.setdefault(_identity(record), record)
        self.dashboard.show([source], list(earlier.values())[1 : 1 + MOST_EARLIER_POKES])
        self.refresh_bindings()
        if source.session:
            self.form.watch_settings_code(source.record.details.sources)

    async def open_form(self) -> None:
        self.dashboard.action_enlarge(None)
        await self.form.rebuild()
        self.form.focus_current()

    def action_poke(self, direction: int) -> None:
        if self.form.current in ("algorithm", "env"):
            tell(self, "Move down to a setting to nudge it.")
        elif self.form.nudge(direction):
            self.post_message(Train(poke=True))

    def action_cross(self) -> None:
        if self.dashboard.enlarged:
            self.dashboard.action_enlarge(None)
        elif self.dashboard.has_focus:
            self.form.focus_current()
        else:
            self.dashboard.focus()

    def action_reset(self) -> None:
        self.form.reset()

    def action_copy_code(self) -> None:
        self.form.copy_code()


def _identity(record: Record) -> str:
    header = record.header
    configs = [(config.algorithm, config.settings) for config in record.configs]
    size = (header.episodes, header.steps, header.seeds, header.first_seed)
    return repr((configs, size, record.details.sources))
