"""The built-in studies: what each one asks, and a key to start it."""

from collections.abc import Iterable
from typing import ClassVar

from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from tui_rl import studies
from tui_rl.api import read_study
from tui_rl.app.keys import STUDY_KEYS
from tui_rl.app.messages import StartStudy
from tui_rl.app.tasks import in_thread, task
from tui_rl.app.widgets.bars import KeyBar, TopBar
from tui_rl.app.widgets.dialogs import Prompt
from tui_rl.app.widgets.lines import Lines
from tui_rl.app.widgets.table import TableView
from tui_rl.planning.plan import Plan, plan
from tui_rl.views.tables.layout import Column
from tui_rl.views.terminal.picture import MUTED

COLUMNS: list[Column[Plan]] = [
    Column("study", lambda p: p.experiment.name or "", importance=10, left=True),
    Column("trials", lambda p: f"{p.configurations} × {len(p.seeds)}", importance=8),
    Column("episodes", lambda p: f"{max(p.budgets.values()).size:,}", importance=1),
    Column("asks", lambda p: p.experiment.question, importance=9, left=True, least=40),
]


class StudyText(Lines):
    study: Plan | None = None

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        if not self.study:
            return []
        experiment = self.study.experiment
        source = (
            studies.locate(experiment.name or "")
            .read_text("utf-8")
            .partition("\n\n")[2]
            .splitlines()
        )
        body = [Text(line, self.look.style(MUTED)) for line in source if line]
        lines = [*Text(experiment.question, "bold").wrap(self.app.console, width), *body]
        self.entitle(f"{experiment.name}.toml", "enter Run")
        return [self.text_line(line, width) for line in lines[:height]]


class StudyTable(TableView[Plan], can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [*STUDY_KEYS]


class StudiesScreen(Screen[None]):
    def compose(self) -> ComposeResult:
        self.table, self.text = StudyTable(), StudyText()
        yield from (TopBar(), self.table, self.text, KeyBar())

    @task(holds_keys=True)
    async def on_mount(self) -> None:
        plans = await in_thread(lambda: [plan(read_study(name)) for name in studies.built_in()])
        self.table.styles.height = len(plans) + 3
        self.table.entitle("Studies")
        self.table.show(COLUMNS, plans, 0)
        self.on_table_view_moved()

    def on_table_view_moved(self) -> None:
        self.text.study = self.table.selected
        self.text.redraw()

    def action_start(self, seeds: str | None = None) -> None:
        if self.table.selected:
            self.post_message(StartStudy(self.table.selected.experiment.name or "", seeds))

    @task()
    async def action_seeds(self) -> None:
        if study := self.table.selected:
            prompt = Prompt(
                "Seeds", "How many seeds for each configuration, or auto?", str(len(study.seeds))
            )
            if seeds := await self.app.push_screen_wait(prompt):
                self.action_start(seeds)

    @task()
    async def action_own(self) -> None:
        if path := await self.app.push_screen_wait(
            Prompt("Study file", "The path of a .toml file:")
        ):
            self.post_message(StartStudy(path))
