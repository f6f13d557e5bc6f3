"""How to show some runs: which chart, of what, and how far into them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tui_rl.experiment import Bounds
from tui_rl.runs.lengths import Length, common_axis
from tui_rl.runs.model import UNDER_WAY, WINDOW, Configuration, Record
from tui_rl.runs.scores import FINAL_REWARD, Score
from tui_rl.runs.stats import scores_of

AXES = ("episodes", "steps", "time")
SPREADS = ("band", "seeds", "none")
MOST_LINES = 10


@dataclass(frozen=True)
class View:
    chart: str = "curves"
    metric: str = "reward"
    x: str = "episodes"  # a series that cannot be placed on this axis keeps its own
    window: int = WINDOW
    log: bool = False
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
    y_range: tuple[float, float] | None = None  # of the chart that the run opens on
    upto: Length | None = None  # the playhead
    still: bool = False  # a figure or a printed chart, which needs no room for what is to come


def _opening_metric(records: Sequence[Record], configs: list[Configuration], wanted: str) -> str:
    """The score's series, unless the runs are over and only others have any rows."""
    filled = [
        name
        for c in configs
        for table in c.tables.values()
        if table.rows.any()
        for name in table.names
    ]
    over = all(record.header.status not in UNDER_WAY for record in records)
    return filled[0] if over and filled and wanted not in filled else wanted


def opening_view(records: Sequence[Record]) -> View:
    """The chart that answers the run's question."""
    configs = [config for record in records for config in record.configs[:]]
    score = scores_of(records)[0]
    metric = _opening_metric(records, configs, score.series)
    view = View(
        score=score,
        metric=metric,
        x="steps" if common_axis(configs, metric) == "step" else "episodes",
        window=1 if metric == "rms_error" else WINDOW,
    )
    if len(records) > 1:
        return view
    experiment = records[0].experiment
    chart = experiment.chart
    view = replace(
        view, against=chart.x, lines=chart.lines, panels=chart.panels, y_range=chart.y_range
    )
    crowded = len(configs) > MOST_LINES * max(len(experiment.env), 1) and not chart.panels
    sweep = chart.x or ((crowded or experiment.search) and metric == score.series)
    return replace(view, chart="sweep") if sweep else view
