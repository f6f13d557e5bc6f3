"""Which configurations to show, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from tui_rl.runs import stats
from tui_rl.runs.labels import distinct, labels, short_name, varied
from tui_rl.runs.model import WINDOW, Record, Results, Score
from tui_rl.settings import Choice, Count, Switch
from tui_rl.views.text import plain

CHARTS = ("curves", "sweep", "heat")
AXES = ("episodes", "steps", "time")
SPREADS = ("band", "seeds", "none")


@dataclass(frozen=True)
class View:
    chart: str = "curves"
    metric: str = "reward"
    x: str = "episodes"
    window: int = WINDOW
    log: bool = False
    spread: str = "band"  # how seeds show behind their mean
    zoom: tuple[float, float] = (0.0, 1.0)  # the visible share of the x axis
    score: Score = "final_reward"
    against: str | None = None  # the setting on a sweep's x axis
    lines: str | None = None
    panels: str | None = None
    y_range: tuple[float, float] | None = None  # of the chart that the run opens on
    upto: int | None = None  # the playhead, in episodes


@dataclass(frozen=True, eq=False)
class Subject:
    """A configuration on display."""

    record: Record
    config: Results
    label: str
    faint: bool = False  # an earlier poke, behind the current one

    def summary(self, view: View) -> stats.Summary:
        return stats.summarise(self.record, self.config, view.score, view.upto)


def subjects_of(records: Sequence[Record], behind: Sequence[Record] = ()) -> list[Subject]:
    """Labelled by what differs. Where that does not tell runs apart, by their names too."""
    everything = [*records, *behind]
    pairs = [(record, config) for record in everything for config in record.configs[:]]
    names = labels([config for _, config in pairs])
    for fact in ("env", "seeds", "first_seed", "episodes", "steps"):
        values = [getattr(record.header, fact) for record, _ in pairs]
        if len(set(values)) > 1 and (fact == "env" or len(set(names)) < len(names)):
            title = fact.removeprefix("first_")
            names = [
                f"{n} {title}={short_name(str(v))}" if v is not None else n
                for n, v in zip(names, values, strict=True)
            ]
    ambiguous = len(set(names)) < len(names) and len(everything) > 1
    namesakes = len({record.header.name for record in everything}) < len(everything)
    found = []
    for (record, config), label in zip(pairs, names, strict=True):
        header = record.header
        if ambiguous or record.details.imported_from:
            run = f"{header.name} ({header.id[:4]})" if namesakes else header.name
            label = (
                run
                if len(record.configs) == 1
                else f"{run}: {label}"
                if len(everything) > 1
                else label
            )
        found.append(Subject(record, config, plain(label), faint=record in behind))
    return found


def best_first(subjects: Sequence[Subject], view: View) -> list[Subject]:
    return sorted(subjects, key=lambda s: stats.rank_key(s.record, s.summary(view), view.score))


def metrics_of(subjects: Sequence[Subject]) -> list[str]:
    names = distinct(name for subject in subjects for name in subject.config.metrics)
    return sorted(names, key=lambda name: name == "length")


def is_measured(subject: Subject, metric: str) -> bool:
    """RMS error, for one, is empty where there are no exact values to measure it against."""
    if metric not in subject.config.metrics:
        return False
    values = subject.config.series(metric)
    return not len(values) or not np.isnan(values[:: len(values) // 20 + 1]).all()


def swept(subjects: Sequence[Subject]) -> list[str]:
    """The settings that a sweep can be plotted against."""
    configs = [subject.config for subject in subjects]
    several = len({config.algorithm for config in configs}) > 1
    return varied(configs) + ["algorithm"] * several


def scores_of(records: Sequence[Record]) -> tuple[Score, ...]:
    predicts = all(stats.lower_is_better(record.header.score_name) for record in records)
    return ("mean_rms", "pooled_rms") if predicts else ("final_reward", "mean_reward")


def opening_view(records: Sequence[Record]) -> View:
    """The chart that answers the run's question."""
    header, chart = records[0].header, records[0].details.chart
    view = View(
        score=header.score_name if header.score_name in scores_of(records) else "final_reward"
    )
    if stats.lower_is_better(view.score):
        view = replace(view, metric="rms_error", window=1)
    if any(record.details.averaged for record in records):
        view = replace(view, x="steps", window=1 if len(records) == 1 else WINDOW)
    elif header.steps:
        view = replace(view, x="steps")
    if len(records) > 1:
        return view
    view = replace(
        view, against=chart.x, lines=chart.lines, panels=chart.panels, y_range=chart.y_range
    )
    crowded = len(records[0].configs) > 10 and not chart.panels
    return replace(view, chart="sweep") if chart.x or crowded or records[0].details.search else view


def checked_view(records: Sequence[Record], **asked: Any) -> View:
    """The opening view, changed as a user asks."""
    subjects = subjects_of(records)
    settings = tuple(swept(subjects)) or ("none",)
    allowed = {
        "chart": Choice("chart", None, "", options=CHARTS),
        "metric": Choice("metric", None, "", options=tuple(metrics_of(subjects)) or ("reward",)),
        "x": Choice("x", None, "", options=AXES),
        "window": Count("window", None, "", high=1e7),
        "log": Switch("log", None, ""),
        "spread": Choice("spread", None, "", options=SPREADS),
        "score": Choice("score", None, "", options=get_args(Score)),
        "against": Choice("against", None, "", options=settings),
        "lines": Choice("lines", None, "", options=settings),
    }
    option = Choice("a chart option", None, "", options=tuple(allowed))
    changes = {k: allowed[option.one(k)].one(v) for k, v in asked.items() if v is not None}
    if "chart" not in changes and changes.keys() & {"against", "lines", "metric", "x"}:
        changes["chart"] = "sweep" if changes.keys() & {"against", "lines"} else "curves"
    return replace(opening_view(records), **changes)
