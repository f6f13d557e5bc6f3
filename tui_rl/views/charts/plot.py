"""What a chart holds."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs.bootstrap import Estimate
from tui_rl.runs.labels import Label
from tui_rl.runs.layout import Quantity


@dataclass
class Trace:
    """`x` ascends. In `y`, NaN is a gap and ±inf is off the chart."""

    x: Floats
    y: Floats
    colour: int
    kind: Literal["line", "points", "raw", "band"] = "line"  # raw and band go behind the others
    label: Label | None = None
    faint: bool = False
    dashed: bool = False  # an exact answer, or another series, to set the results against
    high: Floats | None = None  # a band's upper edge; `y` is its lower
    outlined: bool = False  # a band whose narrowest spike must show
    remark: str = ""  # for the legend: how many seeds it has so far, or why it ends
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
        """The changes that its label does not name. A fork's label names its own."""
        label = str(self.label)
        named = set(re.sub(r"@\d+=", "=", label).split()) if "@" in label else set()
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
    # As shares of the y range that it opens on: how far its data goes, and where a zoom centres.
    y_limits: tuple[float, float] = (0.0, 1.0)
    y_focus: float = 0.5
    best: Literal["low", "high"] | None = None  # the end of the y axis that is never cut off
    is_sweep: bool = False
    x_log: bool = False
    y_log: bool = False
    x_names: list[str] | None = None  # if x counts categories
    x_whole: bool = False  # whether x has only whole numbers
    x_powers: bool = False  # whether its ticks are powers of two
    axis: str = ""  # if x is how far training has got: "episode", "step" or "time"
    percent: bool = False  # whether y is a share, which is written as a percentage
    threshold: float | None = None
    levels: dict[str, float] = field(default_factory=dict)  # more level lines, by name
    note: str = ""
    env: str = ""  # panels with the same one share their y axis

    @property
    def level_lines(self) -> dict[str, float]:
        return self.levels | ({} if self.threshold is None else {"solved": self.threshold})

    @property
    def named_ticks(self) -> dict[float, str]:
        """Tick labels by x, for categories or powers of two. Otherwise it is empty."""
        if self.x_powers and self.x_log and self.x_range:
            low, high = (round(math.log2(end)) for end in self.x_range)
            return {2.0**k: f"1/{2**-k}" if k < 0 else str(2**k) for k in range(low, high + 1)}
        return {float(place): name for place, name in enumerate(self.x_names or ())}


@dataclass
class HeatMap:
    title: str
    x_label: str
    y_label: str
    x_names: list[str]
    y_names: list[str]
    cells: Floats  # by y, then x; inf where a seed diverged, failed or got stuck
    limits: tuple[float, float]
    lower_is_better: bool = False


@dataclass(kw_only=True)
class PlaneMap(HeatMap):
    """Values or actions, over two quantities of a state."""

    x: Quantity
    y: Quantity
    is_policy: bool = False
    words: list[str] = field(default_factory=list)  # what cells of 0, 1 and so on stand for
    here: tuple[int, int] | None = None  # the agent's y and x


@dataclass
class GridMap:
    """A gridworld. Its cells are by row and column, from the top left."""

    title: str
    ground: list[str]  # its map
    values: Floats
    limits: tuple[float, float]
    moves: dict[tuple[int, int], str]  # the greedy ones; none where they all tie
    wind: list[str]  # by column
    path: list[tuple[int, int]] = field(default_factory=list)
    here: tuple[int, int] | None = None  # the agent's cell
    x_label: str = ""
    y_label: str = ""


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


Chart = Plot | HeatMap | GridMap | Intervals
