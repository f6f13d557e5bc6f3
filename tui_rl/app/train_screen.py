"""The form, beside the run that it started last."""

from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from tui_rl.app.bars import KeyBar, TopBar
from tui_rl.app.form import Form
from tui_rl.app.inspector import Inspector
from tui_rl.app.keys import key, pair
from tui_rl.app.lab import Source
from tui_rl.runs.model import Record

if TYPE_CHECKING:
    from tui_rl.app.main import LabApp

MOST_BEHIND = 3
WELCOME = {
    "Ctrl-R": "train what the form shows",
    "↑ ↓": "pick a field; Enter opens a list",
    "[ ]": "nudge a value and train again",
    "Esc": "go to the charts and back",
    "F3": "replay an example or a saved run",
    "F4": "run a published study",
    "?": "see every key",
}


class TrainScreen(Screen[None]):
    app: "LabApp"
    AUTO_FOCUS = "#algorithm"
    # By default each move between fields would send the whole screen again, charts and all.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)
    BINDINGS: ClassVar[list[BindingType]] = [
        *pair(
            "left_square_bracket,pagedown",
            "right_square_bracket,pageup",
            "poke",
            "[ ]",
            "Poke",
            "Nudge the field down or up, and train again (also PgDn, PgUp)",
            True,
            True,
        ),
        key("escape", "cross", "Form/chart", "Go between the form and the charts", show=True),
        key("ctrl+n", "reset", "Defaults", "Reset the form to its defaults", show=True),
    ]

    def compose(self) -> ComposeResult:
        self.form, self.dashboard = Form(self.app.memory.draft), Inspector()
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

    def show_if_empty(self, source: Source | None) -> None:
        if source and not self.dashboard.sources:
            self.show(source)

    def show(self, source: Source, poked: bool = False) -> None:
        behind: list[Record] = []
        seen = {_identity(source.record)}
        for record in [*self.dashboard.records, *self.dashboard.behind] if poked else []:
            comparable = record.header.env == source.record.header.env and len(record.configs) <= 3
            if (
                comparable
                and record.header.status in ("finished", "diverged")
                and _identity(record) not in seen
            ):
                behind.append(record)
                seen.add(_identity(record))
        self.dashboard.show([source], behind[:MOST_BEHIND])
        self.refresh_bindings()

    def action_poke(self, direction: int) -> None:
        if self.form.current in ("algorithm", "env"):
            self.app.tell("Move down to a setting to nudge it.")
        elif self.form.nudge(direction):
            self.app.train(poke=True)

    def action_cross(self) -> None:
        if self.dashboard.enlarged:
            self.dashboard.action_enlarge(None)
        elif self.dashboard.has_focus:
            self.form.focus_current()
        else:
            self.dashboard.focus()

    def action_choose(self) -> None:
        with self.app.reporting():
            self.form.choose()

    def action_reset(self) -> None:
        self.form.draft.edited.clear()
        self.form.sync()


def _identity(record: Record) -> str:
    header = record.header
    configs = [(config.algorithm, config.settings) for config in record.configs]
    return repr((configs, header.episodes, header.steps, header.seeds, header.first_seed))
