"""The dashboard's keys: inspecting, replaying, and acting on the run that it shows."""

from collections.abc import Sequence
from typing import Any, ClassVar

from textual.binding import Binding, BindingType

from tui_rl.app import errands
from tui_rl.app.dashboard import Dashboard
from tui_rl.app.dialogs import Picker
from tui_rl.app.keys import key, pair
from tui_rl.views.sweeps import second_axis, sweep_axis
from tui_rl.views.text import metric_title
from tui_rl.views.view import AXES, CHARTS, SPREADS, metrics_of, scores_of, swept

WINDOWS = (1, 5, 10, 20, 50, 100, 200, 500, 1000, 5000, 20_000)
NARROWEST = 1e-7

CHART_KEYS = [
    *pair(
        "left", "right", "cursor", "←→", "Read", "Move a cursor that reads out values", show=True
    ),
    *pair(
        "minus",
        "plus,equals_sign",
        "zoom",
        "- +",
        "Zoom",
        "Zoom out and in, around the cursor",
        show=True,
    ),
    *pair(
        "shift+left,H", "shift+right,L", "pan", "H L", "Pan", "Pan a zoomed chart (also shift+←→)"
    ),
    key("z", "unzoom", "Whole", "Show the whole chart, with no cursor"),
    key("f", "enlarge('main')", "Full", "Full-screen chart", show=True),
    key("v", "cycle('chart')", "View", "Next view: curves, sweep, heat map", show=True),
    key("m", "metric", "Metric", "Pick the metric", show=True),
    key("x", "cycle('x')", "Axis", "Next x axis: episodes, steps, time", show=True),
    *pair("W", "w", "smooth", "W w", "Smooth", "Narrow or widen the moving average"),
    key("l", "log", "Log", "Log scale on or off"),
    key("b", "cycle('spread')", "Band", "Behind the mean: a 95% band, single seeds, nothing"),
    key("a", "cycle('against')", "Against", "Sweep: the next setting on the x axis"),
    key("A", "cycle('lines')", "Lines", "Sweep: the next setting with a line per value"),
    key("c", "cycle('score')", "Score", "Rank by the other score"),
    *pair("up", "down", "select", "↑↓", "Select", "Select a configuration"),
    key("s", "sort", "Sort", "Sort the table by its next column"),
    key("S", "reverse", "Reverse", "Reverse the table"),
    key("t", "enlarge('ranking')", "Table", "Full-screen table"),
    key(
        "d",
        "enlarge('differences')",
        "Differences",
        "Full-screen table of what differs between runs",
    ),
]
REPLAY_KEYS = [
    key("space", "play", "Play", "Play or pause the replay; pause or continue training", show=True),
    *pair("comma", "full_stop", "step", ", .", "Step", "Step one episode back or on"),
    *pair("j", "k", "scrub", "j k", "Scrub", "Scrub back or on by a twentieth", show=True),
    *pair("p", "n", "recorded", "p n", "Recorded", "Go to the previous or next recorded episode"),
    *pair("less_than_sign", "greater_than_sign", "speed", "< >", "Speed", "Play slower or faster"),
    key("home", "seek(0)", "Start", "Go to the first episode (1 to 9: to that tenth)"),
    key("end", "seek(10)", "End", "Go to the end"),
    *(Binding(str(tenth), f"seek({tenth})", show=False) for tenth in range(10)),
    key("g", "watch", "Watch", "Watch the agent, full screen", show=True),
]
RUN_KEYS = [
    key(
        "e", "evaluate(False)", "Evaluate", "Evaluate the last policy on fresh episodes", show=True
    ),
    key("E", "evaluate(True)", "Evaluate best", "Evaluate the best policy on fresh episodes"),
    key(
        "r",
        "confirm",
        "Fresh seeds",
        "Train the best configurations again on fresh seeds",
        show=True,
    ),
    key("R", "resume", "Resume", "Resume the run, or raise its budget"),
    key("enter", "load", "To form", "Load the selected configuration into the form"),
    key("y", "copy", "Copy", "Copy the command that reproduces the run"),
    key("o", "export", "Export", "Export: CSV, figure, study, policy or a copy"),
]


def following(options: Sequence[Any], current: Any) -> Any:
    return options[(options.index(current) + 1) % len(options) if current in options else 0]


class Inspector(Dashboard):
    BINDINGS: ClassVar[list[BindingType]] = [
        *REPLAY_KEYS[:1],
        *CHART_KEYS,
        *REPLAY_KEYS[1:],
        *RUN_KEYS,
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if parameters == ("differences",):
            return len(self.sources) > 1
        if action == "confirm":
            return len(self.sources) == 1 and len(self.subjects) > 1 + len(self.behind)
        return bool(self.subjects)

    def on_focus(self) -> None:
        self.call_later(self.update)

    def on_blur(self) -> None:
        self.call_later(self.update)

    def action_cursor(self, direction: int) -> None:
        cursor, step = self.main.cursor, 1 / (self.main.columns - 1)
        moved = (1.0 if direction < 0 else 0.0) if cursor is None else cursor + direction * step
        self.main.cursor = min(max(moved, 0.0), 1.0)
        if abs(moved - self.main.cursor) > step / 2:
            self.action_pan(direction)
        self.main.redraw()

    def _show_range(self, start: float, width: float) -> None:
        start = min(max(start, 0.0), 1 - width)
        self.change(zoom=(start, start + width))

    def action_zoom(self, direction: int) -> None:
        low, high = self.view.zoom
        anchor = 0.5 if self.main.cursor is None else self.main.cursor
        width = min(max((high - low) / 2**direction, NARROWEST), 1.0)
        self._show_range(low + anchor * (high - low - width), width)

    def action_pan(self, direction: int) -> None:
        low, high = self.view.zoom
        self._show_range(low + direction * (high - low) / 4, high - low)

    def action_unzoom(self) -> None:
        self.main.cursor = None
        self.main.redraw()
        self.change(zoom=(0.0, 1.0))

    def action_enlarge(self, pane: str | None) -> None:
        self.enlarged = None if pane == self.enlarged else pane
        self.screen.set_class(self.enlarged is not None, "enlarged")
        self.update()

    def action_cycle(self, option: str) -> None:
        view, settings = self.view, swept(self.subjects)
        against = sweep_axis(self.subjects, view)
        if option in ("against", "lines"):
            options: list[Any] = [
                name for name in settings if option == "against" or name != against
            ] or [None]
            current = (
                against if option == "against" else second_axis(self.subjects, view, against or "")
            )
            chart = "sweep" if view.chart == "curves" else view.chart
            return self.change(
                chart=chart, zoom=(0.0, 1.0), **{option: following(options or [None], current)}
            )
        choices = {"chart": CHARTS, "x": AXES, "spread": SPREADS, "score": scores_of(self.records)}[
            option
        ]
        whole = {"zoom": (0.0, 1.0)} if option in ("chart", "x") else {}
        self.change(**{option: following(choices, getattr(view, option))}, **whole)

    def action_metric(self) -> None:
        def picked(name: str | None) -> None:
            if name in names:
                self.change(metric=name, chart="curves")

        names = {name: metric_title(name) for name in metrics_of(self.subjects)}
        self.app.push_screen(Picker("Metric", names, self.view.metric), picked)

    def action_smooth(self, direction: int) -> None:
        options = [w for w in WINDOWS[::direction] if (w - self.view.window) * direction > 0]
        self.change(window=options[0] if options else self.view.window)

    def action_log(self) -> None:
        self.change(log=not self.view.log)

    def action_select(self, direction: int) -> None:
        (self.differences if self.enlarged == "differences" else self.table).move(direction)

    def action_sort(self) -> None:
        self.table.sort_by_next()
        self.update()

    def action_reverse(self) -> None:
        self.table.reverse = not self.table.reverse
        self.update()

    def action_play(self) -> None:
        if self.playhead.position is None and any(s.session and s.is_live for s in self.sources):
            return self.app.action_pause()
        self.playhead.toggle()
        self._follow_playhead()

    def _follow_playhead(self) -> None:
        self.update()
        if not self.playhead.playing:
            self.agent.play()

    def action_step(self, direction: int) -> None:
        self.playhead.playing = False
        self.playhead.step(direction)
        self._follow_playhead()

    def action_scrub(self, direction: int) -> None:
        self.playhead.step(direction * max(self.playhead.length // 20, 1))
        self._follow_playhead()

    def action_recorded(self, direction: int) -> None:
        now = self.playhead.episode or self.playhead.length
        recorded = sorted(self.selected.config.samples) if self.selected else []
        self.playhead.playing = False
        self.playhead.seek(
            next((e for e in recorded[::direction] if (e - now) * direction > 0), now)
        )
        self._follow_playhead()

    def action_seek(self, tenths: int) -> None:
        self.playhead.seek(self.playhead.length * tenths // 10)
        self._follow_playhead()

    def action_speed(self, direction: int) -> None:
        self.playhead.change_speed(direction)
        self.update()

    def action_watch(self) -> None:
        self.action_enlarge("agent")
        if self.enlarged and not self.is_live:
            self.agent.play()

    def action_evaluate(self, best: bool) -> None:
        def watch(film: Any) -> None:
            self.agent.show(subject, film, "greedy episode")
            self.agent.play()

        if subject := self.selected:
            errands.evaluate(self.app, subject.record, subject.config, best, watch)

    def action_confirm(self) -> None:
        errands.confirm(self.app, self.records[0])

    def action_resume(self) -> None:
        if self.selected:
            errands.resume(self.app, self.selected.record)

    def action_load(self) -> None:
        if self.selected:
            errands.load_into_form(self.app, self.selected.record, self.selected.config)

    def action_copy(self) -> None:
        if self.selected:
            errands.copy_command(self.app, self.selected.record)

    def action_export(self) -> None:
        errands.export(self.app, self.records, self.view, self.selected)
