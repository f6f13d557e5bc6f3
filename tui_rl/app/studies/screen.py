"""The built-in studies as a table of contents: what each one asks, and a key to start it."""

from collections.abc import Iterable
from itertools import groupby
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen

from tui_rl import studies
from tui_rl.app.keys import GUIDE_KEY, STUDY_KEYS, STUDY_SEARCH_KEYS
from tui_rl.app.messages import LoadStudy, StartStudy, StudyHighlighted
from tui_rl.app.tasks import task, tell
from tui_rl.app.widgets.bars import KeyBar, TopBar
from tui_rl.app.widgets.dialogs import Notice, Prompt, TextInput
from tui_rl.app.widgets.lines import Lines
from tui_rl.app.widgets.table import TableView
from tui_rl.experiment import Experiment
from tui_rl.studies.contents import PROSE, contents, heading, label_of, title_of
from tui_rl.views.guide import paragraphs, whole_text
from tui_rl.views.tables.layout import Column, aligned
from tui_rl.views.terminal.picture import MUTED
from tui_rl.views.text import dotted, plural


class Row(NamedTuple):
    label: str
    title: str
    study: Experiment | None = None  # none in a chapter's heading


def _settings_text(study: Experiment) -> str:
    """Its file, without the prose that it starts with."""
    source = studies.locate(study.name or "").read_text("utf-8")
    keys = ("chapter", *PROSE)
    lines = [line for line in source.splitlines() if line.partition(" =")[0] not in keys]
    return "\n".join(lines).strip()


class StudyText(Lines):
    study: Experiment | None = None

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        if not (study := self.study):
            self.entitle("")
            return []
        text = whole_text(study)
        if len(text.wrap(self.app.console, width)) > height:
            text = Text("\n").join(paragraphs(study).values())
        is_cut = len(text.wrap(self.app.console, width)) > height
        lines = self.wrapped(text, width, height)
        settings = ["", *_settings_text(study).splitlines()]
        if len(lines) + len(settings) <= height:
            lines += [Text(line, self.look.style(MUTED)) for line in settings]
        full = "F Full scale" if study.is_scaled_down else ""
        self.entitle(study.name or "", dotted("enter Run", full, "^l More" if is_cut else ""))
        return [self.text_line(line, width) for line in lines]


class StudyTable(TableView[Row], can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [*STUDY_KEYS]

    def list_studies(self, found: list[Experiment]) -> None:
        rows = []
        for chapter, own in groupby(found, key=lambda study: study.guide.chapter):
            rows.append(Row(*heading(chapter)))
            rows += [Row(f"  {label_of(study)}", study.guide.title, study) for study in own]
        width = max((len(row.label) for row in rows), default=0)

        def cell(row: Row, text: str) -> Text:
            return Text(text, Style() if row.study else self.look.style(1) + Style(bold=True))

        columns: list[Column[Row]] = [
            Column("study", lambda row: cell(row, row.label.ljust(width)), None, 10, left=True),
            Column("title", lambda row: cell(row, row.title), None, 9, left=True, least=10),
        ]
        selected = self.selected
        self.show(columns, rows, rows.index(selected) if selected in rows else 1)

    def action_move(self, rows: int) -> None:
        """Move the cursor, skipping the chapters' headings."""
        place = max(min(self.cursor + rows, len(self.rows) - 1), 1)
        if self.rows and not self.rows[place].study:
            place += -1 if rows < 0 else 1
        self._top = min(self._top, place - 1)  # so that a chapter's first study shows its heading
        super().action_move(place - self.cursor)

    def action_chapter(self, direction: int) -> None:
        firsts = [place + 1 for place, row in enumerate(self.rows) if not row.study]
        ahead = [first for first in firsts[::direction] if (first - self.cursor) * direction > 0]
        if ahead:
            self._top = ahead[0] - 1
            self.action_move(ahead[0] - self.cursor)


class StudiesScreen(Screen[None]):
    AUTO_FOCUS = "StudyTable"
    BINDINGS: ClassVar[list[BindingType]] = [*STUDY_SEARCH_KEYS, GUIDE_KEY]

    def compose(self) -> ComposeResult:
        self.table, self.text = StudyTable(aligned), StudyText()
        self.search = TextInput(placeholder="/ to search, such as: sarsa cliff, 6.5, or 8")
        yield from (TopBar(), self.search, Container(self.table, self.text), KeyBar())

    def on_mount(self) -> None:
        self.on_input_changed()
        self.app.theme_changed_signal.subscribe(self, lambda _: self.on_input_changed())

    @property
    def study(self) -> Experiment | None:
        return self.table.selected.study if self.table.selected else None

    def on_input_changed(self) -> None:
        found = contents(self.search.value)
        title = "Sutton and Barto, 2nd edition"
        self.table.entitle(title, plural(len(found), "study", "studies") if found else "No match")
        self.table.list_studies(found)
        self.on_table_view_moved()

    def on_input_submitted(self) -> None:
        self.table.focus()

    def on_table_view_moved(self) -> None:
        self.text.study = self.study
        self.text.redraw()
        if self.study:
            self.post_message(StudyHighlighted(self.study.name or ""))

    def action_move(self, rows: int) -> None:
        """Move the table's cursor, even while the search field has the focus."""
        self.table.action_move(rows)

    def action_search(self) -> None:
        self.search.focus()

    def action_clear(self) -> None:
        self.search.value = ""
        self.table.focus()

    def action_guide(self) -> None:
        if study := self.study:
            text = Text.assemble(whole_text(study), "\n\n", (_settings_text(study), "dim"))
            self.app.push_screen(Notice(title_of(study), text, "↑↓ Scroll · esc Close"))

    def action_start(self, seeds: str | None = None, full: bool = False) -> None:
        if study := self.study:
            if full and not study.is_scaled_down:
                tell(self, "This study always runs at its full scale.")
            self.post_message(StartStudy(study.name or "", seeds, full))

    def action_load(self) -> None:
        if study := self.study:
            self.post_message(LoadStudy(study.name or ""))

    @task()
    async def action_seeds(self) -> None:
        if study := self.study:
            prompt = Prompt(
                "Seeds", "How many seeds for each configuration, or auto?", str(study.seeds)
            )
            if seeds := await self.app.push_screen_wait(prompt):
                self.action_start(seeds)

    @task()
    async def action_own(self) -> None:
        prompt = Prompt("Study file", "The path of a .toml file:")
        if path := await self.app.push_screen_wait(prompt):
            self.post_message(StartStudy(path))
