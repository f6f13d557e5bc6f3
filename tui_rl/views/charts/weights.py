"""An agent's few weights, over time."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from tui_rl.runs.labels import Label
from tui_rl.runs.lengths import can_tell, count_ended
from tui_rl.runs.model import DIVERGED
from tui_rl.views.charts import sampled
from tui_rl.views.charts.axes import add_beside, axis_name, framed, styled
from tui_rl.views.charts.means import Placed
from tui_rl.views.charts.panels import MOST_PANELS
from tui_rl.views.charts.plot import Plot, Trace
from tui_rl.views.samples import final_sample, samples_upto, time_of
from tui_rl.views.shown import Shown
from tui_rl.views.text import dotted
from tui_rl.views.view import MOST_LINES, View


@sampled.noting_if_empty("Weights", "It takes an agent with at most 32 weights")
def weight_plots(shown: Sequence[Shown], view: View, selected: Shown | None) -> list[Plot]:
    drawn = sampled.drawable(shown, "weights", view, selected, MOST_PANELS)
    plots = [_weights(one, sampled.name_among(one, shown), view) for one in drawn]
    return framed([styled(plot, view) for plot in plots], view.zoom, view.y_zoom)


def _weights(one: Shown, name: str, view: View) -> Plot:
    """Nothing is trimmed as an outlier: divergence is what there is to see."""
    config = one.config
    axis, end = time_of(config, final_sample(config))
    timed = {time_of(config, s): s.weights for s in samples_upto(config, view.upto) if s.weights}
    x = np.array([time.size for time in timed if time.axis == axis], float)
    rows = [weights for time, weights in timed.items() if time.axis == axis]
    plot = Plot(dotted(name, "Weights"), axis_name([config], axis), "Weight", axis=axis)
    plot.x_range, plot.x_whole, plot.env = (0.0, end), True, name
    columns = enumerate(zip(*rows, strict=True), 1)
    for y, alike in groupby(columns, key=lambda column: column[1]):
        first, *others = (place for place, _ in alike)
        label = Label(f"w{first}" + (f"–w{others[-1]}" if others else ""))
        plot.traces.append(Trace(x, np.array(y, float), (first - 1) % MOST_LINES, label=label))
    if plot.traces and config.statuses[0] == DIVERGED and count_ended(config, DIVERGED, view.upto):
        plot.traces[-1].remark, plot.traces[-1].trouble_at = "✕ diverged", float(x[-1])
    for series in view.styling.also if plot.traces else ():
        if (table := config.table_of(series)) and can_tell(table, axis):
            own, y = Placed(config, table, series, 1, axis).seed_curve(0)
            past = own <= x.max(initial=0.0)
            add_beside(plot, series, [Trace(own[past], y[past], 0)])
    plot.y_range = sampled.whole_range(plot)
    return plot
