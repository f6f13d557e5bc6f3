"""Drawing a `Plot` in character cells: its axes, its traces, and the marks on them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.views.charts.heights import Overflow, overflows, value_at
from tui_rl.views.charts.plot import Plot, Trace
from tui_rl.views.terminal.areas import Area, by_column, paint
from tui_rl.views.terminal.picture import (
    ALERT,
    BAND,
    FAINT,
    GOOD,
    HEAT,
    MUTED,
    Look,
    Picture,
    line_ink,
    message,
    symbol_of,
)
from tui_rl.views.terminal.ticks import SLACK, height_axis, round_ticks, tick_labels
from tui_rl.views.text import compact, percentage, to_ascii

SMALLEST = (16, 4)
JAGGED = 6  # dots: a line whose columns are taller than this, on average, goes behind the others
RAW_DOTS = 4  # in a column, besides its highest and its lowest
# Lines that overlap take turns to colour blocks of this many rows and columns.
DASH, STRIPE = (2, 4), (1000, 6)  # for smooth lines, and for jagged ones


@dataclass(frozen=True)
class Scale:
    """From values to dots."""

    low: float
    high: float
    dots: int
    log: bool = False

    def place(self, values: Any) -> Floats:
        with np.errstate(all="ignore"):
            if self.log:
                share = np.log(np.maximum(values, 0) / self.low) / math.log(self.high / self.low)
            else:
                share = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return np.clip(share, -3, 4) * (self.dots - 1)  # far enough out to leave steeply

    def value(self, share: float) -> float:
        return value_at(share, (self.low, self.high), self.log)

    @property
    def edges(self) -> tuple[float, float]:
        """The values beyond which one no longer rounds to a dot of the axis."""
        half_a_dot = 0.5 / (self.dots - 1)
        return self.value(-half_a_dot), self.value(1 + half_a_dot)

    def cells(self, values: Any, count: int) -> Any:
        """Which of `count` cells each value is in, or is nearest to."""
        dots = np.clip(np.rint(self.place(values)), 0, self.dots - 1)
        return dots.astype(int) * count // self.dots


@dataclass
class Drawing:
    picture: Picture
    x: Scale | None = None
    y: Scale | None = None
    left: int = 0
    rows: int = 0

    def column_of(self, at: Any) -> Any:
        assert self.x
        return self.left + self.x.cells(at, self.picture.width - self.left)

    def row_of(self, height: Any) -> Any:
        assert self.y
        return self.rows - 1 - self.y.cells(height, self.rows)

    def is_background(self, row: int, column: int) -> bool:
        """Whether a cell holds nothing that a mark may not cover."""
        character, ink = self.picture.characters[row][column], self.picture.inks[row][column]
        return character in " ┄" or (FAINT <= ink < HEAT and character not in "◆!▲▼")

    def with_cursor(self, at: float) -> Picture:
        picture, column = self.picture.copy(), self.column_of(at)
        for row in range(self.rows):
            if self.is_background(row, column):
                picture.write(row, column, "│")
        return picture


def draw(plot: Plot, width: int, height: int, look: Look) -> Drawing:
    """`plot` must have been through `framed`."""
    has_data = any(not np.isnan(trace.y).all() or trace.trouble_at for trace in plot.traces)
    if not has_data:
        return Drawing(message(to_ascii(plot.note) or "no data yet", width, height))
    if width < SMALLEST[0] or height < SMALLEST[1]:
        return Drawing(Picture(width, height))
    if plot.y_log and not any((trace.y > 0).any() for trace in plot.traces):
        return Drawing(message("log scale: no value is above 0", width, height))
    drawing = _axes(plot, width, height, look)
    _draw_traces(drawing, plot, look)
    _mark_overflows(drawing, plot)
    _annotate(drawing, plot, look)
    return drawing


def _axes(plot: Plot, width: int, height: int, look: Look) -> Drawing:
    assert plot.x_range and plot.y_range
    rows = height - (2 if height >= 8 else 1)  # a small chart gives up its x axis line
    bottom, rise, ticks = height_axis(*plot.y_range, rows, plot.y_log)
    labels = dict(zip(ticks, _y_labels(plot, [*ticks.values()]), strict=True))
    left = min(max(map(len, labels.values())), width // 3) + 1
    slack = 0 if look.ascii else SLACK
    low, high = (bottom + rise * row for row in (-slack, rows - 1 + slack))
    low, high = (10**low, 10**high) if plot.y_log else (low, high)
    x = Scale(*plot.x_range, (width - left) * look.dots[0], plot.x_log)
    y = Scale(low, high, rows * look.dots[1], plot.y_log)

    picture = Picture(width, height)
    for row in range(rows):
        text = labels[row][: left - 1] + "┤" if row in labels else "│"
        picture.write(rows - 1 - row, 0, text.rjust(left), MUTED)
    x_ticks = _x_ticks(plot, x, width - left)
    if height - rows > 1:
        line = "".join("┬" if column in x_ticks else "─" for column in range(width - left))
        picture.write(rows, left - 1, "└" + line, MUTED)
    for column, label in x_ticks.items():
        start = min(left + column - len(label) // 2, width - len(label))
        picture.write(height - 1, max(start, 0), label, MUTED)
    return Drawing(picture, x, y, left, rows)


def _y_labels(plot: Plot, ticks: list[float]) -> list[str]:
    return [percentage(tick) for tick in ticks] if plot.percent else tick_labels(ticks)


def _x_ticks(plot: Plot, x: Scale, width: int) -> dict[int, str]:
    """Labels by column. If they would touch, every second is kept, or every third, and so on."""
    for most in range(width // 9, width // 9 + 4):
        if len(ticks := round_ticks(x.low, x.high, most, x.log)) > 1:  # one tick gives no scale
            break
    if plot.x_whole:
        ticks = [tick for tick in ticks if tick % 1 == 0]
    labels = tick_labels(ticks)
    if named := plot.named_ticks:
        ticks = [at for at in named if x.low <= at <= x.high]
        labels = [to_ascii(named[at])[:12] for at in ticks]
    columns, sizes = x.cells(ticks, width), np.array([len(label) for label in labels])
    starts = np.minimum(columns - sizes // 2, width - sizes)
    for every in range(1, len(ticks) + 1):
        if (starts[::every][1:] >= (starts + sizes + 2)[::every][:-1]).all():
            return dict(zip(columns[::every].tolist(), labels[::every], strict=True))
    return {}


def _ink(trace: Trace) -> int:
    return BAND + trace.colour if trace.kind == "band" else line_ink(trace.colour, trace.is_dim)


def _raw_dots(trace: Trace, x: Scale, y: Scale) -> tuple[Floats, Floats]:
    """A few values for each column, evenly spaced. All of a long run's would fill the chart."""
    whole = trace.whole or trace
    picks = np.searchsorted(whole.x, np.linspace(x.low, x.high, RAW_DOTS * x.dots))
    picks = picks[picks < len(whole.x)]
    return x.place(whole.x[picks]), y.place(whole.y[picks])


def _draw_traces(drawing: Drawing, plot: Plot, look: Look) -> None:
    """Lines share their cells. Single seeds, raw values and bands get what is left."""
    x, y = drawing.x, drawing.y
    assert x and y
    lines: list[Area] = []
    jagged: list[Area] = []
    behind: list[Area] = []
    for trace in plot.traces:
        if trace.kind != "points":
            low = y.place(trace.y)
            high = low if trace.high is None else y.place(trace.high)
            least, most = by_column(x.place(trace.x), low, high, x.dots, trace.kind != "raw")
            if trace.dashed:
                gaps = np.arange(x.dots) // look.dots[0] % 2 == 1
                least[gaps] = most[gaps] = np.nan
            if trace.is_detail:
                layer, symbol = behind, "."
            else:
                is_jagged = np.nansum(most - least) > JAGGED * x.dots
                layer, symbol = jagged if is_jagged else lines, symbol_of(trace.colour)
            dots = _raw_dots(trace, x, y) if trace.kind == "raw" else None
            layer.append(Area(least, most, _ink(trace), symbol, trace.kind, dots))
    named = look.needs_symbols and len(lines) + len(jagged) > 1
    place = (drawing.left, drawing.rows, look)
    paint(drawing.picture, lines, *place, DASH, named)
    paint(drawing.picture, jagged, *place, STRIPE, named)
    paint(drawing.picture, sorted(behind, key=lambda area: area.fill != "line"), *place)


def _mark_overflows(drawing: Drawing, plot: Plot) -> None:
    """Arrows where traces leave the chart, and how far the furthest goes."""
    assert drawing.y
    picture, found = drawing.picture, overflows(plot, *drawing.y.edges)
    for row, arrow, above in ((0, "▲", True), (drawing.rows - 1, "▼", False)):
        own, taken = [one for one in found if one.above == above], set[int]()
        for one in sorted(own, key=lambda one: one.trace.is_dim):
            for column in np.unique(drawing.column_of(one.x)).tolist():
                if one.trace.is_detail:
                    if drawing.is_background(row, column):
                        picture.write(row, column, arrow, _ink(one.trace))
                    continue
                free = set(range(drawing.left, picture.width)) - taken
                column = min(free, key=lambda other: abs(other - column), default=column)
                picture.write(row, column, arrow, _ink(one.trace))
                taken.add(column)
        if own and not plot.y_fixed:
            _write_furthest(drawing, row, max(own, key=lambda one: one.distance))


def _write_furthest(drawing: Drawing, row: int, overflow: Overflow) -> None:
    """Write how far a trace goes off the chart, in the free cells nearest to that point."""
    text, at = f" to {compact(overflow.furthest)} ", drawing.column_of(overflow.furthest_at)
    free = [drawing.is_background(row, column) for column in range(drawing.picture.width)]
    starts = range(drawing.left, len(free) - len(text) + 1)
    room = [start for start in starts if all(free[start : start + len(text)])]
    if room and math.isfinite(overflow.furthest):
        start = min(room, key=lambda start: abs(start + len(text) / 2 - at - 1))
        drawing.picture.write(row, start, text, MUTED)


def _annotate(drawing: Drawing, plot: Plot, look: Look) -> None:
    """Level lines, points, changes of settings, and divergence."""
    picture, x, y = drawing.picture, drawing.x, drawing.y
    assert x and y
    low, high = y.edges

    def mark(at: Floats, heights: Floats, text: str, ink: int) -> None:
        shown = (at >= x.low) & (at <= x.high) & ~np.isnan(heights)
        if shown.any():
            rows, columns = drawing.row_of(heights[shown]), drawing.column_of(at[shown])
            for row, column in set(zip(rows.tolist(), columns.tolist(), strict=True)):
                picture.write(row, column, text, ink)

    for name, height in plot.level_lines.items():
        if low < height < high:
            row, text = drawing.row_of(height), to_ascii(name).replace(" ", "┄")
            gap = "".join(picture.characters[row]).find(" " * (len(text) + 1), drawing.left)
            if gap >= 0:
                picture.write(row, gap, text, GOOD)
            picture.write(row, drawing.left, "┄" * picture.width, MUTED, under=True)
    for trace in sorted(plot.traces, key=lambda trace: not trace.faint):
        if trace.kind == "points":
            inside, broken = (trace.y > low) & (trace.y < high), np.isinf(trace.y)
            mark(trace.x[inside], trace.y[inside], look.key(trace.colour), _ink(trace))
            mark(trace.x[broken], trace.y[broken], "✕", ALERT)
        if trace.changes:
            mark(*trace.change_points(), look.change, _ink(trace))
        if trace.label and trace.trouble_at is not None:
            mark(np.array([trace.trouble_at]), np.array([high]), "✕", ALERT)
