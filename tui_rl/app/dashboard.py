"""A run's charts, agent, table and progress. Live view, attach and replay are all this."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.timer import Timer

from tui_rl.app.agent_pane import AgentPane
from tui_rl.app.chart_pane import ChartPane
from tui_rl.app.frame import Frame, make_frame
from tui_rl.app.lab import Source
from tui_rl.app.lines import Lines
from tui_rl.app.playhead import Playhead
from tui_rl.app.table import TableView
from tui_rl.runs.model import Record
from tui_rl.views import ranking
from tui_rl.views.picture import ALERT, MUTED
from tui_rl.views.ranking import Standing
from tui_rl.views.scenes import sample_to_show
from tui_rl.views.text import plain
from tui_rl.views.view import Subject, View, opening_view, subjects_of

if TYPE_CHECKING:
    from tui_rl.app.main import LabApp

LIVE_EVERY, REPLAY_EVERY = 0.5, 0.25  # seconds between redraws; faster would flood a slow link
THRIFT = 8  # a live run waits this many times what a frame cost, so that training keeps the cores
CHART_BYTES_A_SECOND = 25_000  # busier charts are redrawn less often
SIDE_CHART_WIDTH = 50
ERROR_LINES = 4


class Progress(Lines):
    share, words, problem = 0.0, "", ""

    def problem_lines(self, width: int) -> list[Text]:
        text = Text(self.problem, self.app.look.style(ALERT))
        return list(text.wrap(self.app.console, max(width - 1, 1)))

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        look = self.app.look
        if self.problem:
            lines = self.problem_lines(width)
            lines[height - 1 :] = [Text(" ", look.style(ALERT)).join(lines[height - 1 :])]
            return [self.text_line(Text.assemble(" ", line), width) for line in lines]
        length = max(width - max(len(self.words), min(40, width // 2)) - 3, 0) if self.words else 0
        done = round(self.share * length)
        rest = ("." if look.ascii else "─") * (length - done)
        return [
            self.text_line(
                Text.assemble(
                    " ", ("━" * done, look.style(0)), (rest, look.style(MUTED)), f" {self.words}"
                ),
                width,
            )
        ]


class Dashboard(Vertical, can_focus=True, can_focus_children=False):
    app: "LabApp"

    def __init__(self) -> None:
        super().__init__()
        self.sources: list[Source] = []
        self.behind: list[Record] = []  # earlier pokes
        self.subjects: list[Subject] = []
        self.view, self.playhead = View(), Playhead()
        self.replaying = False  # then the replay's keys lead the key bar
        self.enlarged: str | None = None  # the id of the pane that fills the screen
        self.main, self.side, self.agent = (
            ChartPane("main"),
            ChartPane("side", keyed=False),
            AgentPane(),
        )
        self.table: TableView[Standing] = TableView(id="ranking")
        self.differences: TableView[str] = TableView(id="differences")
        self.progress = Progress()
        self.chosen: Subject | None = None  # the row that the user moved to; else the best
        self._row = Horizontal(self.side, self.agent, self.differences, id="row")
        self._timer: tuple[float, Timer] | None = None
        self._drawn: Any = None
        self._listed: Any = None
        self._making = False  # whether a thread is making the next frame
        self._cost = self._waited = 0.0  # of the last one, and since, in seconds

    def compose(self) -> ComposeResult:
        yield from (self.main, self._row, self.table, self.progress)

    @property
    def records(self) -> list[Record]:
        return [source.record for source in self.sources]

    @property
    def selected(self) -> Subject | None:
        return self.table.selected.subject if self.table.selected else None

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources)

    def show(self, sources: Sequence[Source], behind: Sequence[Record] = ()) -> None:
        """With earlier pokes `behind`, the view stays as the user left it."""
        self.sources, self.behind, self.chosen = list(sources), list(behind), None
        self.playhead = Playhead(speed=self.playhead.speed)
        if sources and not behind:
            self.view, self.main.cursor = opening_view(self.records), None
        self._making, self._cost = False, 0.0
        self.agent.rest()
        self.update()

    def change(self, **view: Any) -> None:
        self.view = replace(self.view, **view)
        self.update()

    def on_mount(self) -> None:
        self.differences.shows_cursor = False
        self.differences.entitle("Settings that differ")
        self.app.theme_changed_signal.subscribe(self, lambda _: self.update())

    def on_resize(self) -> None:
        self.update()

    def on_table_view_moved(self) -> None:
        self.chosen = self.selected
        self.update()

    def _tick(self) -> None:
        for source in self.sources:
            source.poll()
        self.playhead.tick()
        self._waited += LIVE_EVERY
        sent = sum(pane.bytes_changed for pane in (self.main, self.side, self.table))
        rested = self._waited >= max(THRIFT * self._cost, sent / CHART_BYTES_A_SECOND)
        if self.screen.is_current and (rested or not self.is_live):
            self._waited = 0.0
            self.update()

    def _keep_time(self) -> None:
        """A timer runs only while something moves."""
        every = REPLAY_EVERY if self.playhead.playing else LIVE_EVERY if self.is_live else None
        if self._timer and self._timer[0] != every:
            self._timer[1].stop()
            self._timer = None
        if every and not self._timer:
            self._timer = (every, self.set_interval(every, self._tick))
        if self.playhead.playing or any(
            s.is_live and not (s.session and s.session.paused) for s in self.sources
        ):
            self.agent.play(looping=True)
        else:
            self.agent.rest(only_if_looping=True)

    def update(self) -> None:
        """Redraw what has changed."""
        records, everything = self.records, [*self.records, *self.behind]
        listed = [(record, len(record.configs)) for record in everything]
        if listed != self._listed:
            self._listed, self.subjects = listed, subjects_of(records, self.behind)
        self.playhead.length = max((record.longest for record in records), default=0)
        self.view = replace(self.view, upto=self.playhead.episode)
        self._keep_time()
        self._draw_progress()

        sides = max(self.size.width // SIDE_CHART_WIDTH - 1, 1) if self.enlarged is None else 0
        inputs = (self.subjects, self.view, self.chosen, self.app.look, self.is_live, sides)
        layout = (
            self.enlarged,
            self.size,
            self.table.sorted_by,
            self.table.reverse,
            self.has_focus,
        )
        state = (inputs, layout, [record.revision for record in everything])
        if state == self._drawn or (self.is_live and self._making):
            return
        self._drawn = state
        if not self.is_live:
            self._draw(make_frame(*inputs) if self.subjects else None)
            return

        # New episodes void every cached statistic, and a large run takes a while to sum up again.
        def made(frame: Frame) -> None:
            self._making, self._cost = False, time.monotonic() - began
            if self._drawn is state and self.is_attached:
                self._draw(frame)
            if self.view != inputs[1] or self.subjects is not inputs[0]:
                self.update()

        self._making, began = True, time.monotonic()
        self.app.in_background(lambda: make_frame(*inputs), made)

    def _draw(self, frame: Frame | None) -> None:
        self.table.footnote = frame.verdict if frame else ""
        self._arrange(len(self.subjects))
        if frame is None:
            return
        rows, selected = self.table.in_order(frame.columns, frame.standings), frame.selected
        self.table.shows_cursor = len(rows) > 1 and self.has_focus
        cursor = next((place for place, row in enumerate(rows) if row.subject is selected), 0)
        self.table.show(frame.columns, rows, cursor)
        if self.main.display:
            alone = len(self.sources) == 1
            self.main.show(frame.main, plain(self.records[0].details.question) if alone else "")
        if self._row.display and self.side.display:
            self.side.show(frame.side, brief=self.size.width < 80)
        if len(self.sources) > 1:
            self.differences.show(*ranking.differences(self.subjects), self.differences.cursor)
        self.agent.show(
            selected, sample_to_show(selected.config, self.view.upto) if selected else None
        )

    def _arrange(self, rows: int) -> None:
        height, only = self.size.height, self.enlarged
        has_scene = any(record.details.scene for record in self.records)
        roomy = height >= (19 if self.view.chart == "curves" and not self.view.panels else 36)
        self.main.display = only in (None, "main")
        self._row.display = only in ("agent", "differences") or (
            only is None and roomy and bool(self.sources)
        )
        self.side.display = only is None and (len(self.sources) == 1 or self.size.width >= 120)
        self.agent.display = only == "agent" or (
            only is None and len(self.sources) == 1 and has_scene
        )
        self.differences.display = only == "differences" or (only is None and len(self.sources) > 1)
        self.table.display = only in (None, "ranking") and bool(self.sources)
        self.progress.display = bool(self.sources)
        self._row.styles.height = "1fr" if only else max(7, round(height * 0.3))
        most = max(height // 6, 2) + 2 * (not self._row.display and height > 26)
        self.table.styles.height = (
            "1fr" if only else 1 + min(rows, most) + bool(self.table.footnote)
        )

    def _draw_progress(self) -> None:
        progress, playhead = self.progress, self.playhead
        progress.problem = ""
        if playhead.episode is not None:
            state = "playing" if playhead.playing else "paused"
            progress.share = playhead.episode / playhead.length
            progress.words = (
                f"{state} {playhead.speed:g}× · episode {playhead.episode:,} of {playhead.length:,}"
            )
        elif self.sources:
            source = next((source for source in self.sources if source.is_live), self.sources[0])
            progress.share, progress.words = source.record.progress, source.pace()
            progress.problem = plain(source.record.header.error or "")
        progress.styles.height = min(len(progress.problem_lines(self.size.width)), ERROR_LINES)
        progress.redraw()
        if (replaying := playhead.episode is not None) != self.replaying:
            self.replaying = replaying
            self.refresh_bindings()
