"""The built-in studies: what each one asks, and a key to start it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from tui_rl import studies
from tui_rl.api import read_study
from tui_rl.app.bars import KeyBar, TopBar
from tui_rl.app.dialogs import Prompt
from tui_rl.app.keys import key, pair
from tui_rl.app.lines import Lines
from tui_rl.app.table import TableView
from tui_rl.training.plan import Plan, plan
from tui_rl.views.picture import MUTED
from tui_rl.views.tables import Column

if TYPE_CHECKING:
    from tui_rl.app.main import LabApp

COLUMNS: list[Column[Plan]] = [
    Column("study", lambda p: p.experiment.name or "", importance=10, left=True),
    Column("trials", lambda p: f"{p.configurations} × {len(p.seeds)}", importance=8),
    Column("episodes", lambda p: f"{p.episodes:,}", importance=1),
    Column("asks", lambda p: p.experiment.question, importance=9, left=True, least=40),
]


class StudyText(Lines):
    study: Plan | None = None

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        if not self.study:
            return []
        experiment = self.study.experiment
        source = studies.locate(experiment.name or "").read_text("utf-8").splitlines()[1:]
        body = [Text(line, self.app.look.style(MUTED)) for line in source if line]
        lines = [*Text(experiment.question, "bold").wrap(self.app.console, width), *body]
        self.entitle(f"{experiment.name}.toml", "enter Run")
        return [self.text_line(line, width) for line in lines[:height]]


class StudyTable(TableView[Plan], can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "screen.start", "Run study", "Run the study", show=True),
        key("s", "screen.seeds", "Seeds", "Run it with another number of seeds", show=True),
        key("o", "screen.own", "Open file", "Run a study file of your own", show=True),
        *pair("up", "down", "move", "↑↓", "Move", "Move"),
    ]


class StudiesScreen(Screen[None]):
    app: "LabApp"

    def compose(self) -> ComposeResult:
        self.table, self.text = StudyTable(), StudyText()
        yield from (TopBar(), self.table, self.text, KeyBar())

    def on_mount(self) -> None:
        plans = [plan(read_study(name)) for name in studies.built_in()]
        self.table.styles.height = len(plans) + 3
        self.table.entitle("Studies")
        self.table.show(COLUMNS, plans, 0)
        self.on_table_view_moved()

    def on_table_view_moved(self) -> None:
        self.text.study = self.table.selected
        self.text.redraw()

    def action_start(self, seeds: str | None = None) -> None:
        if self.table.selected:
            self.app.start_study(self.table.selected.experiment.name or "", seeds)

    def action_seeds(self) -> None:
        if study := self.table.selected:
            prompt = Prompt(
                "Seeds", "How many seeds for each configuration?", str(len(study.seeds))
            )
            self.app.push_screen(
                prompt, lambda answer: self.action_start(answer) if answer else None
            )

    def action_own(self) -> None:
        prompt = Prompt("Study file", "The path of a .toml file:")
        self.app.push_screen(
            prompt, lambda answer: self.app.start_study(answer) if answer else None
        )
