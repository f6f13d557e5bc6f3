"""Value by state at chosen times, and weights over time."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs import layout
from tui_rl.runs.labels import Label
from tui_rl.runs.lengths import can_tell, count_ended
from tui_rl.runs.model import DIVERGED, Configuration, Sample
from tui_rl.views.charts import sampled
from tui_rl.views.charts.axes import add_beside, axis_name, framed, styled
from tui_rl.views.charts.maps import policy_maps
from tui_rl.views.charts.means import Placed
from tui_rl.views.charts.panels import MOST_PANELS
from tui_rl.views.charts.plot import Chart, Plot, Trace
from tui_rl.views.samples import (
    caption,
    chosen_samples,
    samples_upto,
    scene_of,
    time_of,
    time_words,
)
from tui_rl.views.shown import Shown
from tui_rl.views.text import number, plain
from tui_rl.views.view import MOST_LINES, View

MOST_ROWS = 6  # of a plane, each as a line
SHARES_HEIGHT = 0.9  # of the chart, at the largest share of time


@sampled.declining("Values", "It takes an env with a line or a plane, and an agent with values")
def value_plots(shown: Sequence[Shown], view: View, selected: Shown | None) -> list[Chart]:
    """At one time, the configurations on one line of states share a panel."""
    scenes = [one.config.scene for one in shown]
    share_a_panel = len(view.at) < 2 and scenes.count(scenes[0]) == len(scenes)
    share_a_panel &= layout.shape_of(scenes[0]) == "line"
    room = MOST_LINES if share_a_panel else MOST_PANELS
    drawn, plots = sampled.drawable(shown, "values", view, selected, room), list[Plot]()
    if share_a_panel:  # earlier pokes go behind
        drawn += [one for one in shown if one.faint and "values" in sampled.kinds_of(one.config)]
    timed = {one: own for one in drawn if (own := chosen_samples(one.config, view.at, view.upto))}
    if share_a_panel and len(timed) > 1:
        first = next(iter(timed))
        lines = [(one.label, own[-1], one.faint) for one, own in timed.items()]
        plots = _line_plots(first.config, lines, caption(first.config, timed[first][-1]))
    else:
        for one, samples in timed.items():
            name = sampled.name_among(one, shown)
            own = state_plots(one.config, samples)
            plots += [replace(plot, title=sampled.joined(name, plot.title)) for plot in own]
    for plot in plots:
        if plot.env == "values":
            styled(plot, view)
    found: list[Chart] = [with_shares(p, scenes[0]) for p in framed(plots, view.zoom, view.y_zoom)]
    for one, samples in timed.items() if len(plots) == 1 else ():  # there is room for the policy
        is_plane = layout.shape_of(one.config.scene) == "plane"
        found += policy_maps(one.config, samples[-1]) if is_plane else []
    return found


def state_plots(config: Configuration, samples: list[Sample]) -> list[Plot]:
    """The values first, then any policy. They are yet to be framed."""
    shape, last = layout.shape_of(config.scene), samples[-1]
    if shape == "arms":
        return [_arms(config, last)]
    if shape == "plane":
        return _rows_of_plane(config, last)
    if len(samples) == 1:
        return _line_plots(config, [(Label("estimate"), last, False)], caption(config, last))
    lines = [(Label("", dict([time_words(config, s)])), s, False) for s in samples]
    return _line_plots(config, lines, "")


def _along(axis: layout.Quantity, title: str, y_label: str, kept: slice = slice(None)) -> Plot:
    plot = Plot(title, plain(axis.name), y_label, x_whole=not axis.is_continuous, env="values")
    plot.x_names = axis.labels and [plain(label) for label in axis.labels[kept]]
    return plot


def _x_of(axis: layout.Quantity, kept: slice = slice(None)) -> Floats:
    return axis.positions[kept] - (kept.start or 0) * bool(axis.labels)


def _line_plots(
    config: Configuration, lines: list[tuple[Label, Sample, bool]], when: str
) -> list[Plot]:
    """Each line is a label, a sample, and whether it is faint."""
    scene, (axis,) = config.scene, layout.quantities(config.scene)
    inner = slice(1, -1) if scene.get("ends") or scene.get("kind") == "walk" else slice(None)
    x, what = _x_of(axis, inner), sampled.value_name(scene)
    values = _along(axis, sampled.joined(what, when), what, inner)
    values.traces = [
        Trace(x, sampled.values_of(scene, sample)[inner], colour, label=label, faint=faint)
        for colour, (label, sample, faint) in enumerate(lines)
    ]
    if truth := scene.get("true_values") or config.true_values:
        own_x, y = x, sampled.padded(truth, len(axis.positions))[inner]
        if axis.is_continuous:
            own_x, y = np.linspace(x[0], x[-1], len(truth)), np.array(truth, float)
        values.traces.append(Trace(own_x, y, len(lines), label=Label("true"), dashed=True))
    values.y_range = _steady_range(values, sampled.values_of(scene, _last(config))[inner])

    name, policies = sampled.action_name(scene), [*enumerate(lines)][0 if when else -1 :]
    policy = _along(axis, sampled.joined(name, when or caption(config, lines[-1][1])), name, inner)
    policy.env, policy.traces = (
        "policy",
        [
            Trace(x, sampled.actions_of(scene, sample)[0][inner], colour, label=label, faint=faint)
            for colour, (label, sample, faint) in policies
            if sample.actions
        ],
    )
    has_choice = bool(scene.get("action_name") or scene.get("actions"))
    return [values, policy] if has_choice and policy.traces else [values]


def _last(config: Configuration) -> Sample:
    return (samples_upto(config, None) or [Sample(episode=0)])[-1]


def _steady_range(plot: Plot, final: Floats) -> tuple[float, float]:
    """It takes in the final values, so that the axis holds still through a replay."""
    return sampled.limits_of(np.concatenate([final, *(trace.y for trace in plot.traces)]))


def with_shares(plot: Plot, scene: layout.Scene) -> Plot:
    """With the share of time in each state shaded, on a scale of its own."""
    if scene.get("shares") and plot.env == "values" and plot.y_range and not plot.x_names:
        (axis,), (low, high) = layout.quantities(scene), plot.y_range
        shares = np.nan_to_num(sampled.padded(scene["shares"], len(axis.positions)))
        tops = low + shares / shares.max() * (high - low) * SHARES_HEIGHT
        bottoms, colour = np.full(len(tops), low), len(plot.traces)
        plot.traces.insert(
            0, Trace(axis.positions, bottoms, colour, "band", high=tops, outlined=True)
        )
        plot.note = f"shaded: share of time, up to {number(100 * shares.max(), 3)}%"
    return plot


def _rows_of_plane(config: Configuration, sample: Sample) -> list[Plot]:
    scene, plots = scene_of(config, sample), []
    x, y, sheets = sampled.plane_of(scene, sampled.values_of(scene, sample))
    count, what = len(y.positions), sampled.value_name(scene)
    rows = np.linspace(0, count - 1, count if count <= MOST_LINES else MOST_ROWS).round()
    names = y.labels or [number(position, 3) for position in y.positions]
    for name, cells in sheets.items():
        plots.append(plot := _along(x, sampled.joined(what, name, caption(config, sample)), what))
        plot.traces = [
            Trace(_x_of(x), cells[row], colour, label=Label("", {plain(y.name): plain(names[row])}))
            for colour, row in enumerate(rows.astype(int).tolist())
        ]
    return plots


def _arms(config: Configuration, sample: Sample) -> Plot:
    means = scene_of(config, sample).get("means") or []
    plot = Plot(sampled.joined("Arms", caption(config, sample)), "arm", "Reward", env="values")
    named = {"true mean": means, "estimate": sample.weights}
    plot.x_names = [str(arm + 1) for arm in range(max(map(len, named.values())))]
    plot.traces = [
        Trace(np.arange(len(y)) * 1.0, np.array(y, float), 1 - place, "points", Label(name))
        for place, (name, y) in enumerate(named.items())
        if y
    ]
    plot.y_range = _steady_range(plot, np.array(_last(config).weights, float))
    return plot


@sampled.declining("Weights", "It takes an agent with at most 32 weights")
def weight_plots(shown: Sequence[Shown], view: View, selected: Shown | None) -> list[Plot]:
    drawn = sampled.drawable(shown, "weights", view, selected, MOST_PANELS)
    plots = [_weights(one, sampled.name_among(one, shown), view) for one in drawn]
    return framed([styled(plot, view) for plot in plots], view.zoom, view.y_zoom)


def _weights(one: Shown, name: str, view: View) -> Plot:
    """Nothing is trimmed as an outlier: divergence is what there is to see."""
    config = one.config
    axis, end = time_of(config, _last(config))
    timed = {time_of(config, s): s.weights for s in samples_upto(config, view.upto) if s.weights}
    x = np.array([time.size for time in timed if time.axis == axis], float)
    rows = [weights for time, weights in timed.items() if time.axis == axis]
    plot = Plot(sampled.joined(name, "Weights"), axis_name([config], axis), "Weight", axis=axis)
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
    plot.y_range = _steady_range(plot, np.zeros(0))
    return plot
