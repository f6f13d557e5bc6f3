"""What a chart holds."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs.bootstrap import Estimate
from tui_rl.runs.labels import Label


@dataclass
class Trace:
    """`x` ascends. In `y`, NaN is a gap and ±inf is off the chart."""

    x: Floats
    y: Floats
    colour: int
    kind: Literal["line", "points", "raw", "band"] = "line"  # raw and band go behind the others
    label: Label | None = None
    faint: bool = False
    high: Floats | None = None  # a band's upper edge; `y` is its lower
    remark: str = ""  # for the legend: what it stands on, or why it ends
    trouble_at: float | None = None  # where a seed diverged, failed or got stuck
    whole: "Trace | None" = None  # what this was thinned from, for a cursor to read exactly
    changes: dict[float, str] = field(default_factory=dict)  # the settings that changed, by x

    @property
    def is_dim(self) -> bool:
        return self.faint or self.kind in ("raw", "band")

    @property
    def is_detail(self) -> bool:
        """Whether it only backs up another trace: as a band, raw values or a single seed."""
        return self.is_dim and self.label is None

    @property
    def unlabelled_changes(self) -> dict[float, str]:
        """Those that its label does not already name, as a fork's does."""
        named = (
            set(re.sub(r"@\d+=", "=", str(self.label)).split()) if "@" in str(self.label) else set()
        )
        return {x: text for x, text in self.changes.items() if not set(text.split()) <= named}

    def change_points(self) -> tuple[Floats, Floats]:
        """Where its changes lie on it."""
        whole, x = self.whole or self, np.array(list(self.changes))
        known = np.isfinite(whole.y)
        return x, np.interp(x, whole.x[known], whole.y[known]) if known.any() else x * np.nan


@dataclass
class Plot:
    title: str
    x_label: str = ""
    y_label: str = ""
    traces: list[Trace] = field(default_factory=list)
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    y_fixed: bool = False  # whether that range was chosen, rather than taken from the data
    # As shares of the range that it opens on: how far its data goes, and the height of its result.
    y_limits: tuple[float, float] = (0.0, 1.0)
    y_focus: float = 0.5
    best: Literal["low", "high"] | None = None  # the end of the y axis that is never cut off
    is_sweep: bool = False
    x_log: bool = False
    y_log: bool = False
    x_names: list[str] | None = None  # if x counts categories
    threshold: float | None = None
    note: str = ""
    env: str = ""  # panels of one env share their y axis


@dataclass
class HeatMap:
    title: str
    x_label: str
    y_label: str
    x_names: list[str]
    y_names: list[str]
    cells: Floats  # by y, then x; inf where a seed diverged, failed or got stuck
    limits: tuple[float, float]
    lower_is_better: bool


class Interval(NamedTuple):
    name: str
    colour: int
    estimate: Estimate
    remark: str = ""  # why it has no value


@dataclass
class Intervals:
    """Estimates with their intervals, one below another."""

    title: str
    x_label: str
    rows: list[Interval]
    x_range: tuple[float, float]
    reference: float | None = None  # the value that means no difference
    note: str = ""  # shown if there are no rows
    y_label: str = ""
    bars: bool = False  # the values are shares, drawn from 0, with no intervals


Chart = Plot | HeatMap | Intervals
