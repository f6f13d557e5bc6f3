"""A chart as data, which both plotext and matplotlib draw."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs.labels import short_name
from tui_rl.settings import show
from tui_rl.views.text import plain
from tui_rl.views.view import Subject

MOST_LINES, MOST_PANELS = 10, 4


@dataclass
class Series:
    """`x` ascends. In `y`, NaN is a gap and ±inf is off the chart."""

    x: Floats
    y: Floats
    colour: int
    kind: Literal["line", "points", "raw", "band"] = "line"  # raw and band go behind the others
    label: str = ""
    faint: bool = False
    high: Floats | None = None  # a band's upper edge; `y` is its lower
    diverged_at: float | None = None
    whole: "Series | None" = None  # what this was thinned from, for a cursor to read exactly


@dataclass
class Plot:
    title: str
    x_label: str = ""
    y_label: str = ""
    series: list[Series] = field(default_factory=list)
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    y_fixed: bool = False  # whether that range was chosen, rather than taken from the data
    x_log: bool = False
    y_log: bool = False
    x_names: list[str] | None = None  # if x counts categories
    threshold: float | None = None
    note: str = ""


@dataclass
class HeatMap:
    title: str
    x_label: str
    y_label: str
    x_names: list[str]
    y_names: list[str]
    cells: Floats  # by y, then x; inf where diverged
    limits: tuple[float, float]
    lower_is_better: bool


def value_of(subject: Subject, name: str | None) -> Any:
    return (
        subject.config.algorithm if name == "algorithm" else subject.config.settings.get(name or "")
    )


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def value_name(value: Any) -> str:
    return plain(short_name(f"{value:.4g}" if type(value) is float else show(value)))


def grouped(subjects: Sequence[Subject], name: str | None) -> dict[str, list[Subject]]:
    """By the value of one setting, under titles such as `lambda=0.8`. Numbers come in order."""
    values = [value_of(subject, name) for subject in subjects]
    order = sorted(range(len(values)), key=lambda i: values[i] if is_number(values[i]) else np.inf)
    groups: dict[str, list[Subject]] = {}
    for i in order:
        text = plain(short_name(show(values[i])))
        title = "" if name is None else text if name == "algorithm" else f"{plain(name)}={text}"
        groups.setdefault(title, []).append(subjects[i])
    return groups


def thinned(series: Series, low: float, high: float, bins: int) -> Series:
    """At most two points for each of `bins` slices of the visible range: its lowest and highest.

    So one 0 among 100,000 rewards of 500 is still there.
    """
    first, last = np.searchsorted(series.x, [low, high])
    visible = slice(max(first - 1, 0), last + 1)  # one beyond each edge, so lines reach it
    x, y = series.x[visible], series.y[visible]
    top = y if series.high is None else series.high[visible]
    if len(x) > 2 * bins and series.kind != "points":
        starts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], bins, endpoint=False)))
        ends = np.append(starts[1:], len(x)) - 1
        least, most = np.minimum.reduceat(y, starts), np.maximum.reduceat(top, starts)
        if np.isnan(least).any():  # the slower pair skips gaps
            least, most = np.fmin.reduceat(y, starts), np.fmax.reduceat(top, starts)
        x = np.column_stack([x[starts], x[ends]]).ravel()
        if series.high is None:
            falls = (y[ends] < y[starts])[:, None]
            y = np.where(
                falls, np.column_stack([most, least]), np.column_stack([least, most])
            ).ravel()
        else:
            y, top = least.repeat(2), most.repeat(2)
    return replace(series, x=x, y=y, high=None if series.high is None else top, whole=series)
