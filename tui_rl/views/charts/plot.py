"""What a chart holds."""

from dataclasses import dataclass, field
from typing import Literal

from tui_rl.arrays import Floats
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


@dataclass
class Plot:
    title: str
    x_label: str = ""
    y_label: str = ""
    traces: list[Trace] = field(default_factory=list)
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    y_fixed: bool = False  # whether that range was chosen, rather than taken from the data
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
