"""Value by state: along a line at chosen times, along a plane's rows, or for a bandit's arms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tui_rl.runs import layout
from tui_rl.runs.labels import Label
from tui_rl.runs.model import Configuration, Sample
from tui_rl.views.charts import sampled
from tui_rl.views.charts.axes import framed, styled
from tui_rl.views.charts.maps import policy_maps
from tui_rl.views.charts.panels import MOST_PANELS
from tui_rl.views.charts.plot import Chart, Plot, Trace
from tui_rl.views.samples import caption, chosen_samples, final_sample, scene_of, time_words
from tui_rl.views.shown import Shown
from tui_rl.views.text import dotted, number, plain
from tui_rl.views.view import MOST_LINES, View

MOST_ROWS = 6  # of a large plane, each as a line
SHARES_HEIGHT = 0.9  # of the chart, at the largest share of time


class Line(NamedTuple):
    label: Label
    sample: Sample
    faint: bool = False


@sampled.noting_if_empty(
    "Values", "It takes an env with a line or a plane, and an agent with values"
)
def value_charts(shown: Sequence[Shown], view: View, selected: Shown | None) -> list[Chart]:
    """At a single time, configurations with the same states and true values share a panel."""
    first = shown[0].config
    together = len(view.at) < 2 and layout.shape_of(first.scene) == "line"
    together &= all(
        (one.config.scene, one.config.true_values) == (first.scene, first.true_values)
        for one in shown
    )
    room = MOST_LINES if together else MOST_PANELS
    drawn = sampled.drawable(shown, "values", view, selected, room)
    drawn += [one for one in shown if one.faint and together]  # earlier pokes go behind
    timed = {one: past for one in drawn if (past := chosen_samples(one.config, view.at, view.upto))}
    if together and len(timed) > 1:
        lines = [Line(one.label, past[-1], one.faint) for one, past in timed.items()]
        values = _values(first, lines, caption(first, lines[0].sample))
        return _framed_together([values], _policy(first, lines), view)
    found: list[Chart] = []
    for one, samples in timed.items():
        config, last = one.config, samples[-1]
        own = _framed_together(
            value_plots(config, samples), _policy(config, [Line(Label(), last)]), view
        )
        if len(timed) == len(own) == 1 and layout.shape_of(config.scene) == "plane":
            own += policy_maps(config, last)
        for chart in own:
            chart.title = dotted(sampled.name_among(one, shown), chart.title)
        found += own
    return found


def _framed_together(values: list[Plot], policies: list[Plot], view: View) -> list[Chart]:
    styled_values = [styled(plot, view) for plot in values]
    return [*framed(styled_values, view.zoom, view.y_zoom), *framed(policies, view.zoom)]


def value_plots(config: Configuration, samples: list[Sample]) -> list[Plot]:
    """Plots of values, not yet framed. Only a line of states shows more than one sample."""
    shape, last = layout.shape_of(config.scene), samples[-1]
    if shape == "arms":
        return [_arms(config, last)]
    if shape == "plane":
        return _rows_of_plane(config, last)
    if len(samples) == 1:
        return [_values(config, [Line(Label("estimate"), last)], caption(config, last))]
    return [_values(config, [Line(Label("", dict([time_words(config, s)])), s) for s in samples])]


def _empty_plot(axis: layout.Quantity, what: str, *about: str) -> Plot:
    plot = Plot(dotted(what, *about), plain(axis.name), what)
    plot.x_whole, plot.x_names = not axis.is_continuous, axis.labels and [*map(plain, axis.labels)]
    return plot


def _inner_states(scene: layout.Scene) -> tuple[layout.Quantity, slice]:
    """A line's axis without any terminal ends, and which of its states that leaves."""
    (axis,) = layout.quantities(scene)
    if not layout.has_ends(scene):
        return axis, slice(None)
    if axis.labels:  # these stand at 0, 1 and so on
        return axis._replace(positions=axis.positions[:-2], labels=axis.labels[1:-1]), slice(1, -1)
    return axis._replace(positions=axis.positions[1:-1]), slice(1, -1)


def _values(config: Configuration, lines: list[Line], when: str = "") -> Plot:
    scene, (axis, inner) = config.scene, _inner_states(config.scene)
    x, states = axis.positions, layout.place_count(scene)
    plot = _empty_plot(axis, sampled.value_name(scene), when)
    plot.traces = [
        Trace(x, sampled.values_of(scene, sample)[inner], colour, label=label, faint=faint)
        for colour, (label, sample, faint) in enumerate(lines)
    ]
    if truth := scene.get("true_values") or config.true_values:
        own_x, y = x, sampled.padded(truth, states)[inner]
        if axis.is_continuous:
            own_x, y = np.linspace(x[0], x[-1], len(truth)), np.array(truth, float)
        plot.traces.append(Trace(own_x, y, len(lines), label=Label("true"), dashed=True))
    final = sampled.values_of(scene, final_sample(config))[inner]
    low, high = plot.y_range = sampled.whole_range(plot, final)
    shares = np.nan_to_num(sampled.padded(scene.get("shares") or [], states))[inner]
    if shares.any() and not axis.labels:  # on a scale of their own
        tops = low + shares / shares.max() * (high - low) * SHARES_HEIGHT
        bottoms, colour = np.full(len(x), low), len(plot.traces)
        plot.traces.append(Trace(x, bottoms, colour, "band", high=tops, outlined=True))
        plot.note = f"shaded: share of time, up to {number(100 * shares.max(), 3)}%"
    return plot


def _policy(config: Configuration, lines: list[Line]) -> list[Plot]:
    """The greedy action by state, if the states lie on a line and the scene names actions."""
    scene, last = config.scene, lines[0].sample
    is_named = scene.get("action_name") or scene.get("actions")
    if not (layout.shape_of(scene) == "line" and is_named and last.actions):
        return []
    axis, inner = _inner_states(scene)
    plot = _empty_plot(axis, sampled.action_name(scene), caption(config, last))
    for colour, (label, sample, faint) in enumerate(lines):
        actions = sampled.actions_of(scene, sample)[0][inner]
        named = label if str(label) else None
        plot.traces.append(Trace(axis.positions, actions, colour, label=named, faint=faint))
    # A constant action would get an axis such as 0.9 to 1.1.
    if all(np.ptp(trace.y) == 0 for trace in plot.traces):
        plot.y_range = sampled.whole_range(plot, [0, 5])
    return [plot]


def _rows_of_plane(config: Configuration, sample: Sample) -> list[Plot]:
    scene, plots = scene_of(config, sample), []
    x, y, sheets = sampled.plane_of(scene, sampled.values_of(scene, sample))
    count = len(y.positions)
    rows = np.linspace(0, count - 1, count if count <= MOST_LINES else MOST_ROWS).round()
    names = y.labels or [number(position, 3) for position in y.positions]
    labels = [Label("", {plain(y.name): plain(name)}) for name in names]
    for sheet, cells in sheets.items():
        plot = _empty_plot(x, sampled.value_name(scene), sheet, caption(config, sample))
        plot.traces = [
            Trace(x.positions, cells[row], colour, label=labels[row])
            for colour, row in enumerate(rows.astype(int).tolist())
        ]
        plots.append(plot)
    return plots


def _arms(config: Configuration, sample: Sample) -> Plot:
    means = scene_of(config, sample).get("means") or []
    named = {"estimate or preference": sample.weights, "true mean": means}
    plot = Plot(dotted("Arms", caption(config, sample)), "arm", "Reward")
    plot.x_names = [str(arm + 1) for arm in range(max(map(len, named.values())))]
    plot.traces = [
        Trace(np.arange(len(y), dtype=float), np.array(y, float), colour, "points", Label(name))
        for colour, (name, y) in enumerate(named.items())
        if y
    ]
    plot.y_range = sampled.whole_range(plot, final_sample(config).weights)
    return plot
