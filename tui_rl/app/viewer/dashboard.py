"""A run's charts, agent, table and progress. Live view, attach and replay are all this."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.timer import Timer

from tui_rl.app.keys import CHART_KEYS, REPLAY_KEYS, RUN_KEYS
from tui_rl.app.messages import Evaluated, RunAction, RunActionName, TogglePause, Trust
from tui_rl.app.run_source import RunSource
from tui_rl.app.tasks import Refresher, task
from tui_rl.app.viewer import view_changes
from tui_rl.app.viewer.agent_pane import AgentPane
from tui_rl.app.viewer.chart_pane import ChartPane
from tui_rl.app.viewer.code_pane import CodePane
from tui_rl.app.viewer.contents import Contents, contents_of
from tui_rl.app.viewer.earlier_pokes import pokes_behind
from tui_rl.app.viewer.playhead import Playhead
from tui_rl.app.viewer.progress import Notes, Progress
from tui_rl.app.widgets.dialogs import Picker, Prompt
from tui_rl.app.widgets.table import TableView
from tui_rl.app.widgets.terminal_style import terminal_style
from tui_rl.experiment import SCORE_BOUNDS, bounds_text
from tui_rl.runs.labels import identity
from tui_rl.runs.lengths import Length, positions, whole_length
from tui_rl.runs.model import Configuration, Record
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.views.charts import OF_SAMPLES
from tui_rl.views.charts.heights import y_moved
from tui_rl.views.charts.plot import Plot
from tui_rl.views.options import checked_view
from tui_rl.views.samples import sample_times, sample_to_show
from tui_rl.views.shown import Row, Shown, curve_metrics, shown_of
from tui_rl.views.tables.differences import code_diff, differences
from tui_rl.views.text import metric_title, plain
from tui_rl.views.view import EPISODES_ENDED, View, opening_view

LIVE_EVERY, REPLAY_EVERY = 0.5, 0.25  # seconds between redraws; faster would flood a slow link
REST = 8  # a live run waits this many times what a redraw took, so that training keeps the cores
CHART_BYTES_A_SECOND = 25_000  # busier charts are redrawn less often
SIDE_CHART_WIDTH = 50
REPLAY_ACTIONS = ("play", "scrub(1)", "step(1)", "speed(1)", "watch")


def _same(one: Shown, other: Shown) -> bool:
    """A watched log's configurations are made anew as it grows."""
    if one.record.header.source and one.record.header.id == other.record.header.id:
        return one.label == other.label
    return one.config is other.config


class Dashboard(Vertical, can_focus=True, can_focus_children=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        REPLAY_KEYS[0],
        *CHART_KEYS,
        *REPLAY_KEYS[1:],
        *RUN_KEYS,
    ]

    class Redrawn(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.sources: list[RunSource] = []
        self.earlier_pokes: list[Record] = []
        self.shown: list[Shown] = []
        self.chosen: Shown | None = None  # the row that the user moved to; else the best
        self.view, self.playhead = View(), Playhead()
        self.enlarged: str | None = None  # the id of the pane that fills the screen
        self.key_words: dict[str, str] = {}  # for the key bar, as is `leading_actions`
        self.leading_actions: Sequence[str] = ()
        self.main, self.side = ChartPane("main"), ChartPane("side", keyed=False)
        self.agent, self.notes, self.progress = AgentPane(), Notes(), Progress()
        self.table: TableView[Row] = TableView(id="ranking")
        self.differences: TableView[str] = TableView(id="differences")
        self.code = CodePane()
        self.refresher: Refresher[Contents] = Refresher(self, self._draw)
        self._poller: Refresher[object] = Refresher(self, self._advance)
        self._row = Horizontal(self.side, self.agent, self.differences, self.code, id="row")
        self._timer: tuple[float, Timer] | None = None
        self._drawn: Any = None
        self._listed: Any = None
        self._revisions: Any = None
        self._was_live = False
        self._cursor_leads = False  # whether the cursor has moved since the playhead did
        self._rested = 0.0  # seconds since the last redraw of a live run

    def compose(self) -> ComposeResult:
        yield from (self.main, self._row, self.table, self.notes, self.progress)

    @property
    def records(self) -> list[Record]:
        return [source.record for source in self.sources]

    @property
    def selected(self) -> Shown | None:
        return self.table.selected.entry if self.table.selected else None

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources)

    @property
    def is_family(self) -> bool:
        """Whether it shows forks of one run, with or without that run and the forks between."""
        records = self.records
        if len(records) < 2 or sum(not record.header.parent for record in records) > 1:
            return False
        openings = [{identity(c.algorithm, c.env, c.settings) for c in r.configs} for r in records]
        return bool(set.intersection(*openings))

    @property
    def _own_training(self) -> list[RunSource]:
        return [source for source in self.sources if source.session and source.is_live]

    @property
    def point(self) -> Length | None:
        """Where a fork would start: at the playhead or the cursor, whichever moved last."""
        cursor, playhead = self.main.point, self.playhead.upto
        return (cursor or playhead) if self._cursor_leads else (playhead or cursor)

    def choose_point(self) -> None:
        """Halfway along the chart, if the user has picked none."""
        if self.point:
            return
        if self.view.chart in ("map", "values"):  # they have no axis of time
            self.action_seek(5)
        else:
            self.main.cursor = 0.5
            self.main.redraw()

    def drop_point(self) -> None:
        self.main.cursor = self.main.pinned = None
        self.main.redraw()
        self.playhead.seek(self.playhead.length.size)
        self.update()

    def pin(self, point: Length) -> None:
        """Hold the cursor there, so that the next nudge forks at the same point."""
        self.main.pinned, self._cursor_leads, self.playhead.playing = point, True, False

    def show_family(self, family: Sequence[RunSource], newest: Configuration) -> None:
        """The forks that the newest one replaces go behind it, like pokes."""
        records = [source.record for source in family]
        forks = [r for r in (*self.records, *self.earlier_pokes) if r.header.parent]
        self.earlier_pokes = pokes_behind(records, forks)
        self.sources, self.playhead = list(family), Playhead(speed=self.playhead.speed)
        self._revisions = None
        self._list()
        self.chosen = next(one for one in self.shown if one.config is newest)
        axis = f"{self.main.pinned.axis}s" if self.main.pinned else self.view.x
        chart = self.view.chart if self.view.chart in OF_SAMPLES else "curves"
        self.update(replace(self.view, chart=chart, x=axis))

    def show(self, sources: Sequence[RunSource], earlier_pokes: Sequence[Record] = ()) -> None:
        """With earlier pokes, the view stays as the user left it, unless its metric is gone."""
        self.sources, self.earlier_pokes, self.chosen = list(sources), list(earlier_pokes), None
        self.playhead = Playhead(speed=self.playhead.speed)
        configs = [config for record in self.records for config in record.configs]
        has_metric = not configs or any(
            self.view.metric in (*c.metrics, EPISODES_ENDED) for c in configs
        )
        if sources and not (earlier_pokes and has_metric):
            self.view, self.main.cursor = opening_view(self.records), None
        self.main.pinned = None
        self._revisions = None
        self.code.show(code_diff([*self.records, *self.earlier_pokes[:1]]))
        self.agent.rest()
        self.update()

    def on_mount(self) -> None:
        self.differences.shows_cursor = False
        self.app.theme_changed_signal.subscribe(self, lambda _: self.update())

    def on_resize(self) -> None:
        self.update()

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.call_later(self.update)

    def on_table_view_moved(self) -> None:
        self.chosen = self.selected
        self.update()

    def on_evaluated(self, message: Evaluated) -> None:
        record = next((r for r in self.records if message.config in r.configs), None)
        self.agent.trusted |= {record} if record else set()  # it has just been played
        self.agent.show(message.config, message.episode, "greedy episode", record)
        self.agent.play()

    # Drawing

    def _tick(self) -> None:
        sources = self.sources
        reads_files = any(source.reads_file for source in sources)
        self._poller.request(lambda: [source.poll() for source in sources], slow=reads_files)

    def _advance(self, _: object) -> None:
        self.playhead.tick()
        self._rested += LIVE_EVERY
        sent = sum(pane.bytes_changed for pane in (self.main, self.side, self.table))
        rest = REST * any(s.is_live and not s.watch for s in self.sources)  # a watch paces itself
        due = self._rested >= max(rest * self.refresher.seconds, sent / CHART_BYTES_A_SECOND)
        if self.screen.is_current and ((due and not self.refresher.busy) or not self.is_live):
            self._rested = 0.0
            self.update()

    def _keep_time(self) -> None:
        """A timer runs only while something moves."""
        every = REPLAY_EVERY if self.playhead.playing else LIVE_EVERY if self.is_live else None
        if self._timer and self._timer[0] != every:
            self._timer[1].stop()
            self._timer = None
        if every and not self._timer:
            self._timer = (every, self.set_interval(every, self._tick))
        if self.playhead.playing or any(s.is_live and not s.is_paused for s in self.sources):
            self.agent.play(looping=True)
        else:
            self.agent.rest(only_if_looping=True)

    def _list(self) -> None:
        listed = [
            [(r, len(r.configs), [(c, len(c.timeline)) for c in r.configs[:1]]) for r in records]
            for records in (self.records, self.earlier_pokes)
        ]
        if listed != self._listed:  # labels follow the configurations and their timelines
            chosen = self.chosen
            self._listed, self.shown = listed, shown_of(self.records, self.earlier_pokes)
            self.chosen = chosen and next((one for one in self.shown if _same(one, chosen)), None)

    def update(self, view: View | None = None) -> None:
        """Redraw what has changed."""
        records, everything = self.records, [*self.records, *self.earlier_pokes]
        self._list()
        if self._was_live and not self.is_live and not any(record.longest for record in records):
            opening = opening_view(records)  # no episode ended, so another series may have to lead
            view = opening if opening.metric != self.view.opening.metric else view
        self._was_live = self.is_live
        revisions = [(record, record.revision) for record in everything]
        if revisions != self._revisions:
            self._revisions = revisions
            self.playhead.set_length(whole_length(records))
        self.view = replace(view or self.view, upto=self.playhead.upto)
        self._keep_time()
        self._draw_progress()
        self._name_keys()

        sides = max(self.size.width // SIDE_CHART_WIDTH - 1, 1) if self.enlarged is None else 0
        inputs = (self.shown, self.view, self.chosen, terminal_style(self), self.is_live, sides)
        layout = (
            self.enlarged,
            self.size,
            self.table.sorted_by,
            self.table.reverse,
            self.has_focus,
        )
        state = (inputs, layout, revisions)
        if state != self._drawn:
            self._drawn = state
            if self.shown:  # new episodes void every cached statistic, so a live run is slow
                self.refresher.request(partial(contents_of, *inputs), slow=self.is_live)
            else:
                self._draw(Contents(self.shown))

    def _draw(self, contents: Contents) -> None:
        if contents.shown is not self.shown:  # another run has come meanwhile
            return
        share = 2 if self.enlarged else 3 if self.view.chart == "aggregate" else 7
        most_lines = max(self.size.height // share, 4)
        self.notes.show(contents.notes, self.size.width - 2, most_lines)
        if len(self.sources) > 1:
            self.differences.show(*differences(self.shown), self.differences.cursor)
        self._arrange(len(contents.rows), len(contents.main), bool(contents.side))
        rows = self.table.in_order(contents.columns, contents.rows)
        selected = self.chosen if self.chosen in self.shown else contents.selected
        self.table.shows_cursor = len(rows) > 1 and self.has_focus
        # In the table of a search's settings, several rows can stand for one configuration.
        places = [place for place, row in enumerate(rows) if row.entry is selected]
        cursor = self.table.cursor if self.table.cursor in places else min(places, default=0)
        self.table.show(contents.columns, rows, cursor)
        if self.main.display and self.sources:
            question = self.records[0].experiment.question if len(self.sources) == 1 else ""
            self.main.show(contents.main, plain(question), needed=contents.panel)
        if self._row.display and self.side.display:
            self.side.show(contents.side, brief=self.size.width < 80)
        sample = sample_to_show(selected.config, self.view.upto) if selected else None
        self.agent.trusted |= {source.record for source in self.sources if source.session}
        self.agent.is_watched, self.agent.is_live = self.enlarged == "agent", self.is_live
        config, record = (selected.config, selected.record) if selected else (None, None)
        self.agent.show(config, sample, record=record)
        self.post_message(self.Redrawn())

    def _arrange(self, rows: int, charts: int, has_side: bool) -> None:
        height, only, runs = self.size.height, self.enlarged, len(self.sources)
        if is_family := self.is_family:  # the labels say what differs, and the futures need room
            runs = 1
        has_scene = any(one.config.scene for one in self.shown)
        one_curve_chart = self.view.chart == "curves" and charts == 1
        roomy = height - len(self.notes.lines) >= (19 if one_curve_chart else 34)
        is_study = any(record.experiment.guide.has_text for record in self.records)
        roomy &= height >= 28 or not (is_family or is_study)
        roomy &= not (self.view.chart == "map" and charts > 1)  # maps need the height
        self.main.display = only in (None, "main")
        in_row = only in ("agent", "differences", "code")
        self._row.display = in_row or (not only and roomy and (runs > 1 or has_side or has_scene))
        self.code.display = only == "code" or (not only and runs > 1 and bool(self.code.diff))
        has_room = self.size.width >= 120 and not self.code.display
        self.side.display = not only and has_side and (runs == 1 or has_room)
        self.agent.display = only == "agent" or (not only and runs == 1 and has_scene)
        only_code_differs = self.code.display and not self.differences.rows
        compares = not only and runs > 1 and not only_code_differs
        self.differences.display = only == "differences" or compares
        self.table.display = self.notes.display = only in (None, "ranking") and runs > 0
        self.progress.display = runs > 0
        row_height, needed = max(7, round(height * 0.3)), len(self.differences.rows) + 3
        if compares and not (self.side.display or self.code.display):
            row_height = min(row_height, needed)  # the chart gets what the differences leave
        self._row.styles.height = "1fr" if only else row_height
        hidden = 0 if only else max(needed - row_height, 0)
        self.differences.entitle("Settings that differ", f"d shows {hidden} more" * bool(hidden))
        most = max(height // 6, 2) + 2 * (not self._row.display and height > 26)
        self.table.styles.height = "1fr" if only else 1 + min(rows, most)

    def _draw_progress(self) -> None:
        if self.playhead.upto:
            playhead, one = self.playhead, self.selected
            text = playhead.describe(plain(one.config.step_name) if one else "step")
            self.progress.show(playhead.now / playhead.length.size, text)
        elif self.sources:
            resting = self.sources[-1 if self.is_family else 0]
            source = next((source for source in self.sources if source.is_live), resting)
            self.progress.show(source.record.progress, source.pace())

    def _name_keys(self) -> None:
        replaying = self.playhead.upto is not None
        if replaying or not (training := self._own_training):
            word = "Pause" if self.playhead.playing else "Play"
        else:
            word = "Continue" if training[0].is_paused else "Pause"
        keys = ({"play": word}, REPLAY_ACTIONS if replaying else ())
        if keys != (self.key_words, self.leading_actions):
            self.key_words, self.leading_actions = keys
            self.refresh_bindings()

    # The charts' keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if parameters == ("differences",):
            return len(self.sources) > 1
        if parameters == ("at",):
            return bool(self.view.opening.at or self.view.opening.at_steps)
        if parameters == ("code",):
            return bool(self.code.diff) or self.enlarged == "code"
        if parameters == ("confirm",):
            return len(self.sources) == 1 and len(self.records[0].configs) > 1
        return bool(self.shown)

    def action_cursor(self, direction: int) -> None:
        if self.view.chart == "map":  # its cells show their values already
            return self.action_step(direction)
        if not self.main.move_cursor(direction):
            self.action_pan(direction)
        self._cursor_leads = True
        self.post_message(self.Redrawn())

    def action_zoom(self, direction: int) -> None:
        anchor = 0.5 if self.main.cursor is None else self.main.cursor
        self.update(view_changes.zoomed(self.view, direction, anchor))

    def action_pan(self, direction: int) -> None:
        self.update(view_changes.panned(self.view, direction))

    def action_zoom_y(self, direction: int) -> None:
        self.update(y_moved(self.view, self.main.charts, zoom=direction))

    def action_pan_y(self, direction: int) -> None:
        self.update(y_moved(self.view, self.main.charts, pan=direction))

    def action_unzoom(self) -> None:
        self.main.cursor = self.main.pinned = None
        self.main.redraw()
        self.post_message(self.Redrawn())
        self.update(replace(self.view, zoom=view_changes.WHOLE, y_zoom=view_changes.WHOLE))

    def action_cycle(self, option: str) -> None:
        self.update(view_changes.cycled(self.view, option, self.shown))

    def action_smooth(self, direction: int) -> None:
        self.update(view_changes.smoothed(self.view, direction))

    def action_toggle_view(self, option: str) -> None:
        view = self.view
        if option == "x_log" and (plots := [c for c in self.main.charts if isinstance(c, Plot)]):
            view = replace(view, x_log=plots[0].x_log)  # a sweep chooses its own
        self.update(view_changes.toggled(view, option, self.records))

    @task()
    async def action_metric(self) -> None:
        names = {name: metric_title(name) for name in curve_metrics(self.shown)}
        name = await self.app.push_screen_wait(Picker("Metric", names, self.view.metric))
        if name and name in curve_metrics(self.shown):
            self.update(replace(self.view, metric=name, chart="curves", y_zoom=view_changes.WHOLE))

    @task()
    async def action_score_bounds(self) -> None:
        prompt = Prompt("Score bounds", SCORE_BOUNDS.help, bounds_text(self.view.score_bounds))
        if (text := await self.app.push_screen_wait(prompt)) is not None:
            bounds = checked_view(self.records, score_bounds=text).score_bounds
            self.update(replace(self.view, score_bounds=bounds, chart="aggregate"))

    def action_enlarge(self, pane: str | None) -> None:
        self.enlarged = None if pane == self.enlarged else pane
        self.screen.set_class(self.enlarged is not None, "enlarged")
        self.update()

    def action_select(self, direction: int) -> None:
        table = self.differences if self.enlarged == "differences" else self.table
        (self.code if self.enlarged == "code" else table).action_move(direction)

    def action_sort(self) -> None:
        self.table.sort_by_next()
        self.update()

    def action_reverse(self) -> None:
        self.table.reverse = not self.table.reverse
        self.update()

    # The replay's keys

    def action_play(self) -> None:
        if self.playhead.upto is None and self._own_training:
            self.post_message(TogglePause())
        else:
            self.playhead.toggle()
            self._follow_playhead()

    def _follow_playhead(self) -> None:
        self._cursor_leads = False
        self.update()
        if not self.playhead.playing:
            self.agent.play()

    def action_step(self, direction: int) -> None:
        """Along steps, to the first seed's next sample, episode or row, as the chart shows."""
        playhead, config = self.playhead, self.selected.config if self.selected else None
        ends: Any = [playhead.now + direction]
        if config and playhead.length.axis == "step" and self.view.chart in OF_SAMPLES:
            ends = [*sample_times(config, "step"), playhead.length.size]
        elif config and playhead.length.axis == "step" and config.step_name == "step":
            table = config.tables.get(EPISODE_TABLE) if config.episodes.any() else None
            if table := table or config.table_of(self.view.metric):
                ends = np.append(positions(config, table, "step", 0), playhead.length.size)
        playhead.jump(ends, direction)
        self._follow_playhead()

    def action_scrub(self, direction: int) -> None:
        self.playhead.seek(self.playhead.now + direction * max(self.playhead.length.size // 20, 1))
        self._follow_playhead()

    def action_recorded(self, direction: int) -> None:
        if self.selected:
            times = sample_times(self.selected.config, self.playhead.length.axis)
            self.playhead.jump(times, direction)
            self._follow_playhead()

    def action_seek(self, tenths: int) -> None:
        self.playhead.seek(self.playhead.length.size * tenths // 10)
        self._follow_playhead()

    def action_speed(self, direction: int) -> None:
        self.playhead.change_speed(direction)
        self.update()

    def action_watch(self) -> None:
        self.action_enlarge("agent")
        if self.enlarged and not self.is_live:
            self.agent.play()
        if self.enlarged and (record := self.agent.awaits_trust):
            self._ask_to_draw(record)

    @task()
    async def _ask_to_draw(self, record: Record) -> None:
        self.post_message(asking := Trust(record))
        if await asking.outcome:
            self.agent.trusted.add(record)
            self.agent.ask_for_film()

    def action_request(self, action: RunActionName) -> None:
        if selected := self.selected:
            records = self.records if action in ("export", "confirm") else [selected.record]
            self.post_message(RunAction(action, self, records, selected.config, self.view))
