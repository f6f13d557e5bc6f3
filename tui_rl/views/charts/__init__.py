"""Charts as data, which the terminal and matplotlib both draw. A new kind joins `CHARTS`."""

from collections.abc import Callable, Sequence

from tui_rl.views.charts.aggregates import aggregate_charts, profile_plots
from tui_rl.views.charts.axes import framed
from tui_rl.views.charts.curves import curve_plots
from tui_rl.views.charts.maps import state_maps
from tui_rl.views.charts.plot import Chart, Plot
from tui_rl.views.charts.sweeps import heat_maps, sweep_plots
from tui_rl.views.charts.tuning import importance_charts, setting_plots
from tui_rl.views.charts.values import value_charts
from tui_rl.views.charts.weights import weight_plots
from tui_rl.views.shown import Shown
from tui_rl.views.view import View

Charts = Sequence[Chart]
CHARTS: dict[str, Callable[[Sequence[Shown], View, Shown | None], Charts]] = {
    "curves": curve_plots,
    "sweep": sweep_plots,
    "settings": setting_plots,
    "importance": importance_charts,
    "heat": heat_maps,
    "map": state_maps,
    "values": value_charts,
    "weights": weight_plots,
    "aggregate": aggregate_charts,
    "profile": profile_plots,
}
OF_SAMPLES = ("map", "values", "weights")
OVER_ENVS = ("aggregate", "profile")
OF_A_SEARCH = ("settings", "importance")


def shorten_titles(found: Charts) -> list[str]:
    """Take out of the panels' titles the parts that they all share, and return those."""
    parts = [chart.title.split(" · ") for chart in found]
    shared = [part for part in parts[0] if all(part in own for own in parts)] if parts else []
    for chart, own in zip(found, parts, strict=True):
        chart.title = " · ".join(part for part in own if part not in shared)
    return shared


def charts(shown: Sequence[Shown], view: View, selected: Shown | None = None) -> Charts:
    """A chart for each panel. Plots that have not set their ranges are framed here."""
    made = CHARTS[view.chart](shown, view, selected) if shown else [Plot("")]
    unframed = [plot for plot in made if isinstance(plot, Plot) and not plot.x_range]
    return framed(unframed, view.zoom, view.y_zoom) if len(unframed) == len(made) else made
