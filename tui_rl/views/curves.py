"""Learning curves: a metric against episodes, steps or time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs import stats
from tui_rl.runs.model import DIVERGED, UNDER_WAY, Results
from tui_rl.views.plot import MOST_LINES, MOST_PANELS, Plot, Series, grouped
from tui_rl.views.text import metric_title
from tui_rl.views.view import Subject, View, best_first

COMMON_POINTS = 2000  # where seeds have different x values, their mean is taken at this many
MOST_SEEDS = 10  # drawn singly behind the mean
X_LABELS = {"episodes": "episode", "steps": "environment steps", "time": "seconds"}


class Curve(NamedTuple):
    x: Floats
    mean: Floats
    low: Floats
    high: Floats


def positions(config: Results, trial: int, axis: str) -> Floats:
    """Where each of a trial's episodes ends on this axis."""

    def compute() -> Floats:
        if axis == "episodes":
            return np.arange(1.0, config.episodes[trial] + 1)
        steps = np.cumsum(np.clip(np.nan_to_num(config.series("length", trial), nan=1.0), 0, 1e15))
        if axis == "steps":
            return steps
        marks = np.array(
            [(0, 0), *config.clocks.get(trial, ()), (config.steps[trial], config.seconds[trial])]
        )
        return np.interp(steps, *np.maximum.accumulate(marks).T)

    return config.derived(("positions", axis), compute) if trial == 0 else compute()


def _window(subject: Subject, view: View) -> int:
    """Rows that are already averages are not smoothed again beside other runs."""
    return 1 if subject.record.details.averaged and view.window == stats.WINDOW else view.window


def mean_curve(subject: Subject, view: View) -> Curve:
    config, window = subject.config, _window(subject, view)
    aligned = view.x == "episodes" or len(config.seeds) == 1

    def compute() -> Curve:
        values = stats.smoothed(config, view.metric, window)
        x = np.arange(1.0, values.shape[1] + 1)
        if len(values) == 1:
            x = positions(config, 0, view.x)[: values.shape[1]]
            return Curve(x, *[values[0, : len(x)]] * 3)
        if not aligned:
            x, values = _on_common_axis(config, values[:, : view.upto], view.x)
        elif config.episodes.any():  # most seeds of a large run may still be waiting
            values = values[: np.flatnonzero(config.episodes)[-1] + 1]
        mean, margin = stats.mean_and_margin(values)
        margin[np.isfinite(values).sum(axis=0) < 3] = np.nan
        # The interval of a few seeds is wide, but the mean cannot be outside all that was seen.
        least, most = (f.reduce(values, axis=None, initial=np.nan) for f in (np.fmin, np.fmax))
        with np.errstate(all="ignore"):
            return Curve(x, mean, np.maximum(mean - margin, least), np.minimum(mean + margin, most))

    if view.upto is not None and not aligned:
        return compute()
    whole = config.derived(("curve", view.metric, window, view.x), compute)
    return Curve(*(part[: view.upto] for part in whole))


def _on_common_axis(config: Results, values: Floats, axis: str) -> tuple[Floats, Floats]:
    trials = [t for t in np.flatnonzero(config.episodes).tolist() if values.shape[1]]
    own = [positions(config, trial, axis)[: values.shape[1]] for trial in trials]
    if not own:
        return np.zeros(0), np.zeros((len(values), 0))
    x = np.linspace(min(p[0] for p in own), max(p[-1] for p in own), COMMON_POINTS)
    rows = [
        np.interp(x, p, values[t, : len(p)], right=np.nan) for t, p in zip(trials, own, strict=True)
    ]
    return x, np.array(rows)


def _diverged_at(config: Results, view: View) -> float | None:
    over = (config.statuses == DIVERGED) & (config.episodes > 0)
    if view.upto is not None:
        over &= config.episodes <= view.upto
    return min(
        (positions(config, trial, view.x)[-1] for trial in np.flatnonzero(over).tolist()),
        default=None,
    )


def _series(subject: Subject, view: View, colour: int, label: str, detailed: bool) -> list[Series]:
    config, curve = subject.config, mean_curve(subject, view)
    diverged_at = _diverged_at(config, view)
    if diverged_at is not None:  # the surviving seeds alone would flatter it
        curve = Curve(*(part[: np.searchsorted(curve.x, diverged_at, "right")] for part in curve))
    line = Series(
        curve.x, curve.mean, colour, "line", label, subject.faint, diverged_at=diverged_at
    )
    if subject.faint or view.spread == "none":
        return [line]

    behind = []
    if len(config.seeds) == 1 and detailed and _window(subject, view) > 1:
        raw = config.series(view.metric)[: len(curve.x)]
        behind = [Series(curve.x[: len(raw)], raw, colour, "raw", diverged_at=diverged_at)]
    elif len(config.seeds) > 2 and view.spread == "band":  # two seeds' interval fills the chart
        behind = [Series(curve.x, curve.low, colour, "band", high=curve.high)]
    elif len(config.seeds) > 1 and detailed:
        values = stats.smoothed(config, view.metric, _window(subject, view))[:, : view.upto]
        for trial in range(min(len(values), MOST_SEEDS)):
            x = positions(config, trial, view.x)[: values.shape[1]]
            behind.append(
                Series(x, values[trial, : len(x)], colour, faint=True, diverged_at=diverged_at)
            )
    return [*behind, line]


def _x_extent(subjects: Sequence[Subject], view: View) -> float:
    """The whole run. While it trains, the axis doubles towards the budget, so it seldom moves."""
    ends = [0.0]
    for subject in subjects:
        config, header = subject.config, subject.record.header
        progress = {"episodes": config.episodes, "steps": config.steps, "time": config.seconds}
        reached = float(progress[view.x].max())
        budget = {"episodes": header.episodes, "steps": header.steps}.get(view.x)
        if budget and header.status in UNDER_WAY and reached < budget:
            reached = budget / 2 ** max(int(math.log2(budget / max(reached, 1))) - 1, 0)
        ends.append(reached)
    return max(ends) or 1.0


def chosen_colours(
    subjects: Sequence[Subject], view: View, selected: Subject | None
) -> dict[Subject, int]:
    """The colour of each configuration that gets a curve: all, or the best and the selected."""
    colours: dict[Subject, int] = {}
    for group in list(grouped(subjects, view.panels).values())[:MOST_PANELS]:
        if len(group) > MOST_LINES:
            best = best_first(group, view)[: MOST_LINES // 2]
            group = best + [
                subject for subject in group if subject is selected and subject not in best
            ]
        colours |= {subject: colour for colour, subject in enumerate(group)}
    return colours


def curve_plots(
    subjects: Sequence[Subject], view: View, selected: Subject | None = None
) -> list[Plot]:
    colours = chosen_colours(subjects, view, selected)
    extent, metric = _x_extent(list(colours), view), metric_title(view.metric)
    title = f"{metric} · moving average {view.window}" if view.window > 1 else metric
    thresholds = {s.record.details.threshold for s in subjects if view.metric == "reward"}
    plots = []
    for panel, group in list(grouped(subjects, view.panels).items())[:MOST_PANELS]:
        shown = [s for s in group if s in colours and view.metric in s.config.metrics]
        plot = Plot(
            f"{panel} · {title}" if panel else title,
            X_LABELS[view.x],
            metric,
            x_range=(view.zoom[0] * extent, view.zoom[1] * extent),
            y_log=view.log,
            threshold=next(iter(thresholds)) if len(thresholds) == 1 else None,
            note=f"best of {len(group):,}" if len(group) > MOST_LINES else "",
        )
        foreground = [subject for subject in shown if not subject.faint]
        for subject in shown:
            label = (
                " ".join(word for word in subject.label.split(" ") if word != panel)
                or subject.label
            )
            detailed = len(foreground) == 1 or subject is selected
            plot.series += _series(subject, view, colours[subject], label, detailed)
        plots.append(plot)
    return plots
