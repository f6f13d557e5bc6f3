"""Learning curves: a series against episodes, steps or time."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tui_rl.runs.labels import Label
from tui_rl.runs.lengths import can_tell, common_axis, count_ended, counted_trials
from tui_rl.runs.model import DIVERGED, FAILED, PRUNED, UNDER_WAY, WINDOW, Configuration
from tui_rl.runs.series import EPISODE_TABLE, Axis, Table
from tui_rl.views.charts.axes import add_beside, axis_name, framed, styled
from tui_rl.views.charts.branches import branch_points, from_branch
from tui_rl.views.charts.changes import changes_of
from tui_rl.views.charts.means import MeanCurve, Placed, mean_curve
from tui_rl.views.charts.panels import Group, panels_of
from tui_rl.views.charts.plot import Plot, Trace
from tui_rl.views.overall import shared_colours
from tui_rl.views.shown import Shown, standings
from tui_rl.views.text import is_a_share, metric_title, plain
from tui_rl.views.view import EPISODES_ENDED, MOST_LINES, View

MOST_SEEDS = 10  # drawn singly behind the mean


def _table(config: Configuration, metric: str) -> Table | None:
    return config.tables.get(EPISODE_TABLE) if metric == EPISODES_ENDED else config.table_of(metric)


def _axis(shown: Sequence[Shown], view: View) -> tuple[Axis, bool]:
    """The axis asked for, if every series has it, or else a common one; and if it shows time."""
    configs = [one.config for one in shown]
    tables = [table for config in configs if (table := _table(config, view.metric))]
    asked: Axis = "episode" if view.x == "episodes" and view.metric != EPISODES_ENDED else "step"
    if not all(can_tell(table, asked) for table in tables):
        return common_axis(configs, view.metric), False
    return asked, view.x == "time" and any(config.seconds.any() for config in configs)


def _window(table: Table, view: View) -> int:
    """Rows that are not episodes are means already, and are smoothed only on request."""
    return 1 if table.axis != "episode" and view.window == WINDOW else view.window


def _trouble(one: Shown, curve: MeanCurve, view: View) -> str:
    """Why the curve ends early: diverged, failed, stuck or nothing."""
    for name, status in (("diverged", DIVERGED), ("failed", FAILED)):
        if count_ended(one.config, status, view.upto):
            return name
    settled = view.upto is None and one.record.header.status not in UNDER_WAY
    return "stuck" if curve.stuck and settled else ""


def _traces(one: Shown, placed: Placed, view: View, colour: int, detailed: bool) -> list[Trace]:
    """A configuration's band, raw values or single seeds, and last its mean."""
    seeds, trials = len(one.config.seeds), counted_trials(one.record, one.config)
    curve = mean_curve(placed, trials)
    ends = curve.ends if view.upto is None else placed.ends(view.upto)
    visible = slice(np.searchsorted(curve.x, ends[trials].min(initial=np.inf), "right"))
    x = curve.x[visible]
    end = float(x[-1]) if len(x) else 0.0
    line = Trace(x, curve.mean[visible], colour, faint=one.faint)
    line.changes = changes_of(placed, trials, end)
    if trouble := _trouble(one, curve, view):
        line.remark, line.trouble_at = f"✕ {trouble}", end
    elif count_ended(one.config, PRUNED, view.upto):
        line.remark = "(pruned)"
    elif 0 < len(trials) < seeds:
        line.remark = f"({len(trials)}/{seeds} seeds)"
    if one.faint or (view.spread == "none" and len(x)):
        return [line]

    if seeds == 1:
        if not detailed or placed.window == 1:
            return [line]
        raw = one.config.series(placed.metric)[: len(x)]
        return [Trace(x[: len(raw)], raw, colour, "raw", trouble_at=line.trouble_at), line]
    banded = len(trials) > 2 and view.spread == "band"  # two seeds' interval fills the chart
    behind = []
    if banded:
        behind.append(Trace(x, curve.low[visible], colour, "band", high=curve.high[visible]))
    if detailed or ends.max(initial=0.0) > 2 * end:
        # With a band, a single seed is drawn only where it goes on past the end of the mean.
        starts = np.zeros(seeds)
        if banded or len(trials) == 1:
            starts[trials] = end
        for trial in np.flatnonzero(ends > starts * 1.01)[:MOST_SEEDS].tolist():
            own, y = placed.seed_curve(trial)
            part = slice(
                np.searchsorted(own, starts[trial]), np.searchsorted(own, ends[trial], "right")
            )
            behind.append(Trace(own[part], y[part], colour, faint=True))
    if trouble:  # so that they do not set the y range
        for trace in behind:
            trace.trouble_at = float(trace.x.max(initial=0.0))
    return [*behind, line]


def _x_extent(one: Shown, placed: Placed) -> float:
    """Where the x axis ends. In training it doubles towards the budget, so it seldom moves."""
    curve = mean_curve(placed, counted_trials(one.record, one.config))
    reached, budget = float(curve.ends.max(initial=0.0)), one.config.budget
    on_budget = budget and budget.unit == f"{placed.axis}s" and not placed.timed
    if budget and on_budget and one.record.header.status in UNDER_WAY and reached < budget.size:
        return budget.size / 2 ** max(int(math.log2(budget.size / max(reached, 1))) - 1, 0)
    return reached


def chosen_colours(shown: Sequence[Shown], view: View, selected: Shown | None) -> dict[Shown, int]:
    """The colour of each configuration that gets a curve: all, or the best and the selected."""
    panels, shared = panels_of(shown, view.panels), {} if view.panels else shared_colours(shown)
    if shared and all(len({shared[one] for one in p.members}) == len(p.members) for p in panels):
        return shared
    colours: dict[Shown, int] = {}
    for _, _, members in panels:
        if len(members) > MOST_LINES:
            rows = sorted(standings(members, view), key=lambda row: row.rank)
            best = [row.entry for row in rows[: MOST_LINES // 2]]
            members = best + [one for one in members if one is selected and one not in best]
        colours |= {one: colour for colour, one in enumerate(members)}
    return colours


def _placed(
    shown: Sequence[Shown], view: View, metric: str, axis: Axis, timed: bool
) -> dict[Shown, Placed]:
    total = view.is_total or metric == EPISODES_ENDED
    placed = {}
    for one in shown:
        if (table := _table(one.config, metric)) and can_tell(table, axis):
            window = 1 if total else _window(table, view)
            placed[one] = Placed(one.config, table, metric, window, axis, timed, total)
    return placed


def _labels(drawn: list[Shown], view: View, *in_title: str | None) -> dict[Shown, Label]:
    """The curves' labels, cut down to the settings in `view.lines` if those tell them apart."""
    if len(drawn) == 1 and view.styling.also:
        return {drawn[0]: Label(metric_title(view.metric))}
    whole = {one: one.label.without(*in_title, view.panels) for one in drawn}
    named = [name.strip() for name in (view.lines or "").split(",")]
    short = {one: label.without(*label.settings.keys() - named) for one, label in whole.items()}
    return short if view.lines and len({*map(str, short.values())}) == len(drawn) else whole


def _y_title(view: View) -> str:
    title = metric_title(view.metric.removeprefix("train/"))
    if view.is_total and view.metric != EPISODES_ENDED:
        return f"Total {title[:1].lower()}{title[1:]}".removesuffix(" per step")
    return title


def _plot(panel: Group, view: View, colours: dict[Shown, int], selected: Shown | None) -> Plot:
    drawn = [one for one in panel.members if one in colours]
    axis, timed = _axis(drawn, view)
    placed = _placed(drawn, view, view.metric, axis, timed)
    window = max((own.window for own in placed.values()), default=1)
    title, is_share = plain(view.styling.y_label or _y_title(view)), is_a_share(view.metric)
    plot = Plot(
        panel.heading(title, f"moving average {window}" if window > 1 else ""),
        axis_name((one.config for one in drawn), "time" if timed else axis),
        title,
        x_range=(0.0, max((_x_extent(*pair) for pair in placed.items()), default=0.0) or 1.0),
        y_range=(0.0, 1.0) if is_share and not (view.is_total or view.is_y_log) else None,
        best="high" if "reward" in view.metric else None,
        x_whole=not timed,
        axis="time" if timed else axis,
        percent=is_share and not view.is_total,
        env=panel.env,
    )
    thresholds = {one.config.threshold for one in placed} - {None}
    if view.metric == "reward" and len(thresholds) == 1 and not view.is_total:
        plot.threshold = thresholds.pop()
    if len(panel.members) > MOST_LINES:
        plot.note = f"best of {len(panel.members):,}"
    tables = [own.table for own in placed.values()]
    if tables and all(table.axis == "episode" and not table.rows.any() for table in tables):
        has_begun = any(one.config.steps.any() for one in placed)
        plot.note = "no episode has ended" if has_begun else ""

    alone = sum(not one.faint for one in placed) == 1
    labels = _labels([*placed], view, "env" if panel.title else None)
    starts = {} if timed else branch_points(placed)
    for one, own in placed.items():
        traces = _traces(one, own, view, colours[one], alone or one is selected)
        plot.traces += [from_branch(t, starts[one]) for t in traces] if starts.get(one) else traces
        plot.traces[-1].label = labels[one]
    for series in view.styling.also:
        others = _placed([one for one in placed if not one.faint], view, series, axis, timed)
        bare = replace(view, spread="none")
        means = [_traces(one, own, bare, colours[one], False)[-1] for one, own in others.items()]
        add_beside(plot, series, [Trace(mean.x, mean.y, mean.colour) for mean in means])
    if view.still and view.zoom == (0.0, 1.0):
        ends = (trace.x.max(initial=0.0, where=~np.isnan(trace.y)) for trace in plot.traces)
        marks = (trace.trouble_at or 0.0 for trace in plot.traces if trace.label)
        plot.x_range = (0.0, float(max([*ends, *marks], default=0.0)) or 1.0)
    return plot


def curve_plots(shown: Sequence[Shown], view: View, selected: Shown | None = None) -> list[Plot]:
    beside = view.beside if view.metric == view.opening.metric else ()
    views = [view, *(replace(view, metric=name, y_bounds=None) for name in beside)]
    return [plot for own in views for plot in _of_one_metric(shown, own, selected)]


def _of_one_metric(shown: Sequence[Shown], view: View, selected: Shown | None) -> list[Plot]:
    colours = chosen_colours(shown, view, selected)
    plots = [_plot(panel, view, colours, selected) for panel in panels_of(shown, view.panels)]
    ranges = [max(p.x_range or (0, 1) for p in plots if p.env == plot.env) for plot in plots]
    for plot, x_range in zip(plots, ranges, strict=True):
        plot.x_range = x_range
    return framed([styled(plot, view) for plot in plots], view.zoom, view.y_zoom)
