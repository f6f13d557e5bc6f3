"""How to show some runs: which chart, of what, and how far into them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tui_rl.experiment import Bounds, Chart
from tui_rl.runs import layout
from tui_rl.runs.lengths import Length, common_axis
from tui_rl.runs.model import UNDER_WAY, WINDOW, Configuration, Record
from tui_rl.runs.scores import FINAL_REWARD, Score
from tui_rl.runs.stats import scores_of

AXES = ("episodes", "steps", "time")
SPREADS = ("band", "seeds", "none")
MOST_LINES = 10
EPISODES_ENDED = "episodes"  # a metric that every run has, though none records it
OF_SCORES = ("sweep", "heat")


@dataclass(frozen=True)
class View:
    chart: str = "curves"
    metric: str = "reward"
    beside: tuple[str, ...] = ()  # more metrics, each in a panel, while the opening one is shown
    x: str = "episodes"  # a series that cannot be placed on this axis keeps its own
    window: int = WINDOW
    # These three follow `styling` until the user sets them.
    log: bool | None = None
    x_log: bool | None = None
    total: bool | None = None
    spread: str = "band"  # how seeds show behind their mean
    zoom: tuple[float, float] = (0.0, 1.0)  # the visible share of the x axis
    y_zoom: tuple[float, float] = (0.0, 1.0)  # in shares of the y range that a chart opens on
    y_bounds: tuple[float, float] | None = None  # that range, if the user gave one
    score: Score = FINAL_REWARD
    score_bounds: Bounds = field(default_factory=dict)  # these replace the runs' own
    overview: bool = True  # whether a figure of several envs' curves has the aggregates below
    against: str | None = None  # the setting on a sweep's x axis
    lines: str | None = None
    panels: str | None = None
    at: tuple[Length, ...] = ()  # the times whose values are drawn; by default, the latest
    opening: Chart = field(default_factory=Chart)  # the run's own, with its kind, metric and axis
    upto: Length | None = None  # the playhead
    still: bool = False  # a figure or a printed chart, which needs no room for what is to come

    @property
    def styling(self) -> Chart:
        """The run's own scales, ranges and labels, as far as they still fit what is shown."""
        own = self.opening
        if self.chart in OF_SCORES:
            fits = own.kind in OF_SCORES and self.score.series == own.metric
            same_x = self.against == own.x
        elif self.chart == "curves":
            same_total = self.total in (None, bool(own.total))
            fits = own.kind == "curves" and self.metric == own.metric and same_total
            same_x = self.x == own.axis
        else:
            fits, same_x = own.kind == self.chart, True
        if not fits:
            return Chart()
        return own if same_x else replace(own, x_range=None, x_label=None, x_log=None)

    @property
    def is_y_log(self) -> bool:
        return bool(self.styling.y_log if self.log is None else self.log)

    @property
    def is_x_log(self) -> bool | None:
        """Whether x has a log scale. None leaves it to the chart."""
        return self.styling.x_log if self.x_log is None else self.x_log

    @property
    def is_total(self) -> bool:
        return bool(self.styling.total if self.total is None else self.total)

    @property
    def y_range(self) -> tuple[float, float] | None:
        own = self.styling
        return self.y_bounds or (own.y_range if self.is_y_log == bool(own.y_log) else None)


def _opening_metric(records: Sequence[Record], configs: list[Configuration], wanted: str) -> str:
    """The wanted series, unless the runs are over and only others have any rows."""
    filled = [
        name
        for c in configs
        for table in c.tables.values()
        if table.rows.any()
        for name in table.names
    ]
    over = all(record.header.status not in UNDER_WAY for record in records)
    return filled[0] if over and filled and wanted not in (*filled, EPISODES_ENDED) else wanted


def _shared_chart(records: Sequence[Record]) -> Chart:
    """Runs that are compared keep what their charts have in common."""
    first, *others = (record.experiment.chart for record in records)
    if not others:
        return first
    first = first.without_settings()
    return first if all(chart.without_settings() == first for chart in others) else Chart()


def _opening_kind(records: Sequence[Record], chart: Chart, is_scored: bool) -> str:
    if chart.kind or len(records) > 1:
        return chart.kind or "curves"
    record, configs = records[0], records[0].configs[:]
    crowded = len(configs) > MOST_LINES * max(len(record.experiment.env), 1) and not chart.panels
    if chart.x or ((crowded or record.experiment.search) and is_scored and not chart.metric):
        return "sweep"
    if len(configs) == 1 and configs[0].step_name != "step" and not chart.metric:  # a planner
        shape = layout.shape_of(configs[0].scene)
        return {"grid": "map", "plane": "map", "line": "values"}.get(shape, "curves")
    return "curves"


def times_in(configs: Sequence[Configuration], times: Sequence[int]) -> list[Length]:
    """The times as lengths in the unit of the budget."""
    by_step = any(config.budget and config.budget.unit == "steps" for config in configs[:1])
    return [Length("step" if by_step else "episode", time) for time in times]


def opening_view(records: Sequence[Record]) -> View:
    """The chart that answers the run's question."""
    configs = [config for record in records for config in record.configs[:]]
    score, chart = scores_of(records)[0], _shared_chart(records)
    wanted, *beside = (name.strip() for name in (chart.metric or score.series).split(","))
    metric = _opening_metric(records, configs, wanted)
    kind = _opening_kind(records, chart, metric == score.series)
    by_step = metric == EPISODES_ENDED or common_axis(configs, metric) == "step"
    axis = chart.axis or ("steps" if by_step else "episodes")
    on_curves = wanted if chart.metric else metric
    drawn = score.series if kind in OF_SCORES else on_curves
    return View(
        chart=kind,
        score=score,
        metric=metric,
        beside=tuple(beside),
        x=axis,
        window=chart.window or (1 if metric == "rms_error" else WINDOW),
        spread=chart.spread or View.spread,
        against=chart.x,
        lines=chart.lines,
        panels=chart.panels,
        at=(*(Length("step", step) for step in chart.at_steps), *times_in(configs, chart.at)),
        opening=replace(chart, kind=kind, metric=drawn, axis=axis),  # type: ignore[arg-type]
    )
