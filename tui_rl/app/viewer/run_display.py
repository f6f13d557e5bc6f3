"""Keeping the panes up to date with some runs, as they train or are replayed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from textual.timer import Timer

from tui_rl.app.messages import DashboardRedrawn, Evaluated
from tui_rl.app.run_source import RunSource
from tui_rl.app.tasks import Refresher
from tui_rl.app.viewer.contents import Contents, contents_of
from tui_rl.app.viewer.earlier_pokes import pokes_behind
from tui_rl.app.viewer.panes import Panes
from tui_rl.app.viewer.playhead import Playhead
from tui_rl.app.widgets.terminal_style import terminal_style
from tui_rl.experiment import Experiment
from tui_rl.runs.labels import identity
from tui_rl.runs.lengths import Length, whole_length
from tui_rl.runs.model import Configuration, Record
from tui_rl.views.charts import OF_SAMPLES
from tui_rl.views.samples import sample_to_show
from tui_rl.views.shown import Shown, shown_of
from tui_rl.views.tables.differences import code_diff, differences
from tui_rl.views.text import plain
from tui_rl.views.view import EPISODES_ENDED, View, opening_view

LIVE_EVERY, REPLAY_EVERY = 0.5, 0.25  # seconds between redraws; faster would flood a slow link
WAIT_FACTOR = 8  # a live run waits this many times what a redraw took, to leave training the cores
CHART_BYTES_A_SECOND = 25_000  # busier charts are redrawn less often
SIDE_CHART_WIDTH = 50
REPLAY_ACTIONS = ("play", "scrub(1)", "step(1)", "speed(1)", "watch")


def _is_same_configuration(one: Shown, other: Shown) -> bool:
    """A watched log's configurations are made anew as it grows, so they match by label."""
    if one.record.header.source and one.record.header.id == other.record.header.id:
        return one.label == other.label
    return one.config is other.config


class RunDisplay(Panes):
    """Holds the runs, the view and the playhead, and redraws when one of them changes."""

    def __init__(self) -> None:
        super().__init__()
        self.sources: list[RunSource] = []
        self.earlier_pokes: list[Record] = []
        self.shown: list[Shown] = []
        self.chosen: Shown | None = None  # the row that the user moved to; else the best
        self.view, self.playhead = View(), Playhead()
        self.key_words: dict[str, str] = {}  # the key bar reads this and the next
        self.leading_actions: Sequence[str] = ()
        self.refresher: Refresher[Contents] = Refresher(self, self._draw)
        self._poller: Refresher[object] = Refresher(self, self._after_poll)
        self._timer: tuple[float, Timer] | None = None
        # What the last redraw, `shown` and the playhead's length were each made from.
        self._drawn: Any = None
        self._listed: Any = None
        self._revisions: Any = None
        self._was_live = False
        self._cursor_leads = False  # whether the cursor has moved since the playhead did
        self._waited = 0.0  # seconds since the last redraw of a live run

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
    def experiment(self) -> Experiment | None:
        """That of the one run on display, or of the run whose forks are beside it."""
        if len(self.sources) == 1 or self.is_family:
            return min(self.records, key=lambda record: record.header.created).experiment
        return None

    @property
    def _own_training(self) -> list[RunSource]:
        return [source for source in self.sources if source.session and source.is_live]

    @property
    def point(self) -> Length | None:
        """Where a fork would start: at the playhead or the cursor, whichever moved last."""
        cursor, playhead = self.main.point, self.playhead.upto
        return (cursor or playhead) if self._cursor_leads else (playhead or cursor)

    def drop_point(self) -> None:
        self.main.clear_cursor()
        self.playhead.seek(self.playhead.length.size)
        self.update()

    def pin(self, point: Length) -> None:
        """Hold the cursor at the point, so that the next nudge forks there too."""
        self.main.pinned, self._cursor_leads, self.playhead.playing = point, True, False

    def show_family(self, family: Sequence[RunSource], newest: Configuration) -> None:
        """Show a run with its forks. Any that `newest` replaces are dimmed, as pokes are."""
        records = [source.record for source in family]
        forks = [r for r in (*self.records, *self.earlier_pokes) if r.header.parent]
        self.earlier_pokes = pokes_behind(records, forks)
        self.sources, self.playhead = list(family), Playhead(speed=self.playhead.speed)
        self._revisions = None
        self._relabel()
        self.chosen = next(one for one in self.shown if one.config is newest)
        axis = self.main.pinned.unit if self.main.pinned else self.view.x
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
        self.agent.stop()
        self.update()

    def on_mount(self) -> None:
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
        if record:
            self.agent.trusted.add(record)  # it has just been played
        self.agent.show(message.config, message.episode, "greedy episode", record)
        self.agent.play()

    # Drawing

    def _poll(self) -> None:
        sources = self.sources
        reads_files = any(source.reads_file for source in sources)
        self._poller.request(lambda: [source.poll() for source in sources], slow=reads_files)

    def _after_poll(self, _: object) -> None:
        """Redraw, unless a live run was drawn too recently for the CPU or for the link."""
        self.playhead.tick()
        self._waited += LIVE_EVERY
        sent = sum(pane.bytes_changed for pane in (self.main, self.side, self.table))
        is_training = any(s.is_live and not s.watch for s in self.sources)  # a watch paces itself
        factor = WAIT_FACTOR if is_training else 0
        due = self._waited >= max(factor * self.refresher.seconds, sent / CHART_BYTES_A_SECOND)
        if self.screen.is_current and ((due and not self.refresher.busy) or not self.is_live):
            self._waited = 0.0
            self.update()

    def _set_timers(self) -> None:
        """Run the redraw timer and the agent's animation only while something moves."""
        every = LIVE_EVERY if self.is_live else None
        if self.playhead.playing:
            every = REPLAY_EVERY
        if self._timer and self._timer[0] != every:
            self._timer[1].stop()
            self._timer = None
        if every and not self._timer:
            self._timer = (every, self.set_interval(every, self._poll))
        if self.playhead.playing or any(s.is_live and not s.is_paused for s in self.sources):
            self.agent.play(looping=True)
        else:
            self.agent.stop(only_if_looping=True)

    def _relabel(self) -> None:
        """Rebuild `shown` if the configurations or their timelines have changed."""
        listed = [
            [(r, len(r.configs), [(c, len(c.timeline)) for c in r.configs[:1]]) for r in records]
            for records in (self.records, self.earlier_pokes)
        ]
        if listed != self._listed:
            chosen = self.chosen
            self._listed, self.shown = listed, shown_of(self.records, self.earlier_pokes)
            self.chosen = chosen and next(
                (one for one in self.shown if _is_same_configuration(one, chosen)), None
            )

    def update(self, view: View | None = None) -> None:
        """Redraw what has changed."""
        records, everything = self.records, [*self.records, *self.earlier_pokes]
        self._relabel()
        if self._was_live and not self.is_live and not any(record.longest for record in records):
            opening = opening_view(records)  # no episode ended, so another series may have to lead
            view = opening if opening.metric != self.view.opening.metric else view
        self._was_live = self.is_live
        revisions = [(record, record.revision) for record in everything]
        if revisions != self._revisions:
            self._revisions = revisions
            self.playhead.set_length(whole_length(records))
        self.view = replace(view or self.view, upto=self.playhead.upto)
        self._set_timers()
        self._draw_progress()
        self._update_key_bar()

        sides = max(self.size.width // SIDE_CHART_WIDTH - 1, 1) if self.enlarged is None else 0
        inputs = (self.shown, self.view, self.chosen, terminal_style(self), self.is_live, sides)
        order = (self.table.sorted_by, self.table.reverse)
        state = (inputs, revisions, order, self.enlarged, self.size, self.has_focus)
        if state != self._drawn:
            self._drawn = state
            if self.shown:  # a live run is slow, as new episodes clear its cached statistics
                self.refresher.request(partial(contents_of, *inputs), slow=self.is_live)
            else:
                self._draw(Contents(self.shown))

    def _draw(self, contents: Contents) -> None:
        if contents.shown is not self.shown:  # another run has come meanwhile
            return
        self.show_notes(contents.notes, self.view.chart)
        if len(self.sources) > 1:
            self.differences.show(*differences(self.shown), self.differences.cursor)
        self._lay_out(contents)
        rows = self.table.in_order(contents.columns, contents.rows)
        selected = self.chosen if self.chosen in self.shown else contents.selected
        self.table.shows_cursor = len(rows) > 1 and self.has_focus
        # In the table of a search's settings, several rows can stand for one configuration.
        places = [place for place, row in enumerate(rows) if row.entry is selected]
        cursor = self.table.cursor if self.table.cursor in places else min(places, default=0)
        self.table.show(contents.columns, rows, cursor)
        if self.main.display and self.sources:
            experiment = self.experiment
            question = experiment.question if experiment else ""
            self.main.show(contents.main, plain(question), needed=contents.panel)
        if self._row.display and self.side.display:
            self.side.show(contents.side, brief=self.size.width < 80)
        sample = sample_to_show(selected.config, self.view.upto) if selected else None
        self.agent.trusted |= {source.record for source in self.sources if source.session}
        self.agent.is_watched, self.agent.is_live = self.enlarged == "agent", self.is_live
        config, record = (selected.config, selected.record) if selected else (None, None)
        self.agent.show(config, sample, record=record)
        self.post_message(DashboardRedrawn())

    def _lay_out(self, contents: Contents) -> None:
        is_family = self.is_family
        is_study = any(record.experiment.guide.has_text for record in self.records)
        has_room = self.has_room_for_row(self.view.chart, len(contents.main), is_family or is_study)
        has_scene = any(one.config.scene for one in self.shown)
        runs = 1 if is_family else len(self.sources)  # forks' labels already say what differs
        self.choose_panes(runs, bool(contents.side), has_scene, has_room)
        self.set_heights(len(contents.rows))

    def _draw_progress(self) -> None:
        if self.playhead.upto:
            playhead, one = self.playhead, self.selected
            text = playhead.describe(plain(one.config.step_name) if one else "step")
            self.progress.show(playhead.now / playhead.length.size, text)
        elif self.sources:
            resting = self.sources[-1 if self.is_family else 0]
            source = next((source for source in self.sources if source.is_live), resting)
            self.progress.show(source.record.progress, source.pace())

    def _update_key_bar(self) -> None:
        replaying = self.playhead.upto is not None
        if replaying or not (training := self._own_training):
            word = "Pause" if self.playhead.playing else "Play"
        else:
            word = "Continue" if training[0].is_paused else "Pause"
        keys = ({"play": word}, REPLAY_ACTIONS if replaying else ())
        if keys != (self.key_words, self.leading_actions):
            self.key_words, self.leading_actions = keys
            self.refresh_bindings()
