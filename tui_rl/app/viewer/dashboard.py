"""A run's charts, agent, table and progress. Live view, attach and replay are all this."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from textual.binding import BindingType

from tui_rl.app.keys import CHART_KEYS, REPLAY_KEYS, RUN_KEYS
from tui_rl.app.messages import DashboardRedrawn, RunAction, RunActionName, TogglePause, Trust
from tui_rl.app.tasks import task
from tui_rl.app.viewer import view_changes
from tui_rl.app.viewer.run_display import RunDisplay
from tui_rl.app.widgets.dialogs import Picker, Prompt
from tui_rl.experiment import SCORE_BOUNDS, bounds_text
from tui_rl.runs.lengths import positions
from tui_rl.runs.model import Record
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.views.charts import OF_SAMPLES
from tui_rl.views.charts.heights import y_moved
from tui_rl.views.charts.plot import Plot
from tui_rl.views.options import checked_view
from tui_rl.views.samples import sample_times
from tui_rl.views.shown import curve_metrics
from tui_rl.views.text import metric_title


class Dashboard(RunDisplay, can_focus=True, can_focus_children=False):
    """A `RunDisplay` with the keys that act on it."""

    # The key bar keeps this order, so Play comes first.
    BINDINGS: ClassVar[list[BindingType]] = [
        REPLAY_KEYS[0],
        *CHART_KEYS,
        *REPLAY_KEYS[1:],
        *RUN_KEYS,
    ]

    def choose_point(self) -> None:
        """Put the fork's point halfway along the chart, unless the user has picked one."""
        if self.point:
            return
        if self.view.chart in ("map", "values"):  # they have no axis of time
            self.action_seek(5)
        else:
            self.main.cursor = 0.5
            self.main.redraw()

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
        self.post_message(DashboardRedrawn())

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
        self.main.clear_cursor()
        self.post_message(DashboardRedrawn())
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
        if self.enlarged == "code":
            self.code.action_move(direction)
        elif self.enlarged == "differences":
            self.differences.action_move(direction)
        else:
            self.table.action_move(direction)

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
        """Move the playhead by one. Along steps, that is to the next sample, episode or row."""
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
