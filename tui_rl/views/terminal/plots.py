"""Drawing a `Plot` with plotext.

plotext raises on infinities and is slow on many points or far ones. So everything is first
brought into its dots: clipped, at most two points to a column, with our own limits and ticks.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.views.charts.plot import Plot
from tui_rl.views.terminal.areas import Area, paint
from tui_rl.views.terminal.canvas import Canvas
from tui_rl.views.terminal.picture import ALERT, BAND, FAINT, GOOD, MUTED, Look, Picture
from tui_rl.views.terminal.ticks import height_axis, round_ticks, tick_labels
from tui_rl.views.text import to_ascii

SMALLEST = (16, 4)
JAGGED = 6  # dots: a line whose columns are taller than this, on average, is painted as an area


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
        if self.log:
            return float(self.low * (self.high / self.low) ** share)
        return self.low + share * (self.high - self.low)


def _by_column(
    x: Floats, low: Floats, high: Floats, columns: int, joined: bool
) -> tuple[Floats, Floats]:
    """The least and the most in each column of dots; NaN where there is nothing."""
    least, most = np.full(columns, np.nan), np.full(columns, np.nan)
    if joined and len(x) > 1:
        with np.errstate(all="ignore"):
            least, most = (np.interp(np.arange(columns), x, y, np.nan, np.nan) for y in (low, high))
    places = np.rint(np.nan_to_num(x, nan=-1)).astype(int)
    inside = (places >= 0) & (places < columns)
    np.fmin.at(least, places[inside], low[inside])
    np.fmax.at(most, places[inside], high[inside])
    return least, most


def _strokes(least: Floats, most: Floats, dots: int) -> Iterator[tuple[Floats, Floats]]:
    """Unbroken paths through the columns, each going up or down its column as the line does."""
    least, most = np.rint(np.clip(least, -1, dots)), np.rint(np.clip(most, -1, dots))
    hidden = (most < 0) | (least >= dots)
    beside_shown = np.convolve(~hidden & ~np.isnan(least), [1, 1, 1], "same") > 0
    columns = np.flatnonzero(~np.isnan(least) & beside_shown)
    for run in np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1):
        if len(run):
            falls = np.diff(least[run] + most[run], prepend=np.inf) < 0
            y = np.where(
                falls[:, None],
                np.column_stack([most, least])[run],
                np.column_stack([least, most])[run],
            )
            fresh = np.column_stack([np.ones(len(run), bool), y[:, 0] != y[:, 1]])
            yield run.repeat(2)[fresh.ravel()].astype(float), y[fresh]


@dataclass
class Drawing:
    picture: Picture
    x: Scale | None = None
    left: int = 0
    rows: int = 0

    def column_of(self, at: float) -> int:
        assert self.x
        dot = min(max(round(float(self.x.place(at))), 0), self.x.dots - 1)
        return self.left + dot * (self.picture.width - self.left) // self.x.dots

    def with_cursor(self, at: float) -> Picture:
        picture, column = self.picture.copy(), self.column_of(at)
        for row in range(self.rows):
            if (
                picture.characters[row][column] in " ┄"
                or FAINT <= picture.inks[row][column] < 2 * FAINT
            ):
                picture.write(row, column, "│")
        return picture


def draw(plot: Plot, width: int, height: int, look: Look) -> Drawing:
    """`plot` must have been through `framed`."""
    has_data = any(not np.isnan(trace.y).all() or trace.trouble_at for trace in plot.traces)
    if width < SMALLEST[0] or height < SMALLEST[1] or not has_data:
        picture = Picture(width, height)
        picture.centre(
            height // 2,
            to_ascii(plot.note if not has_data else "") or "no data yet" * (not has_data),
        )
        return Drawing(picture)
    if plot.y_log and not any((trace.y > 0).any() for trace in plot.traces):
        picture = Picture(width, height)
        picture.centre(height // 2, "log scale: no value is above 0")
        return Drawing(picture)
    assert plot.x_range and plot.y_range

    bottom = 2 if height >= 8 else 1  # a small chart gives up its x axis line
    ticks = max(min((height - bottom) // 2, 6), 2)
    y_range, y_ticks = plot.y_range, round_ticks(*plot.y_range, ticks, plot.y_log)
    if not (plot.y_log or plot.y_fixed):
        y_range, y_ticks = height_axis(*y_range, ticks)
    y_labels = [label[: width // 3] for label in tick_labels(y_ticks)] or [""]
    canvas = Canvas(width, height, look, max(map(len, y_labels)) + 1, bottom)
    x, y = (
        Scale(*plot.x_range, canvas.x_dots, plot.x_log),
        Scale(*y_range, canvas.y_dots, plot.y_log),
    )
    rows = np.rint(y.place(y_ticks)) // canvas.down
    canvas.figure.yticks((rows * (y.dots - 1) / (canvas.rows - 1)).tolist() or [0], y_labels)
    _set_x_ticks(plot, canvas, x)

    areas = []
    for trace in sorted(plot.traces, key=lambda trace: not trace.faint):
        if trace.kind == "points":
            continue
        low = y.place(trace.y)
        high = low if trace.high is None else y.place(trace.high)
        least, most = _by_column(x.place(trace.x), low, high, x.dots, trace.kind != "raw")
        tone = {"raw": FAINT, "band": BAND, "line": FAINT * trace.faint}[trace.kind]
        if trace.kind == "line" and np.nansum(most - least) <= JAGGED * x.dots:
            for path in _strokes(least, most, y.dots):
                canvas.stroke(*path, trace.colour + tone)
        else:
            areas.append(Area(least, most, trace.colour + tone, trace.kind))
    picture = canvas.picture()
    for area in sorted(areas, key=lambda area: area.ink >= FAINT):
        paint(picture, area, canvas.left, canvas.rows, look.dots)
    _annotate(picture, plot, canvas, x, y)
    return Drawing(picture, x, canvas.left, canvas.rows)


def _set_x_ticks(plot: Plot, canvas: Canvas, x: Scale) -> None:
    for most in range(canvas.columns // 9, canvas.columns // 9 + 4):
        if len(ticks := round_ticks(x.low, x.high, most, x.log)) > 1:  # one tick gives no scale
            break
    if plot.x_label in ("episode", "sweep"):
        ticks = [tick for tick in ticks if tick % 1 == 0]
    labels = tick_labels(ticks)
    if plot.x_names:
        ticks, labels = (
            list(range(len(plot.x_names))),
            [to_ascii(name)[:12] for name in plot.x_names],
        )
    kept, free_from = {}, -canvas.left
    for column, label in zip(np.rint(x.place(ticks)) // canvas.across, labels, strict=True):
        start = min(column - len(label) // 2, canvas.columns - len(label))
        if 0 <= column < canvas.columns and start >= free_from:
            kept[column * (x.dots - 1) / (canvas.columns - 1)], free_from = (
                label,
                start + len(label) + 2,
            )
    canvas.figure.xticks(list(kept) or [0], list(kept.values()) or [" "])


def _annotate(picture: Picture, plot: Plot, canvas: Canvas, x: Scale, y: Scale) -> None:
    """Points, the solved threshold, divergence and, without colour, each line's symbol."""

    def mark(at: float, height: float, text: str, ink: int) -> None:
        if 0 <= round(at) < x.dots and 0 <= round(height) < y.dots:
            picture.write(*canvas.cell(at, height), text, ink)

    if plot.threshold is not None and 0 <= (level := float(y.place(plot.threshold))) < y.dots - 0.5:
        row = canvas.cell(0, level)[0]
        if (gap := "".join(picture.characters[row]).find(" " * 7, canvas.left)) >= 0:
            picture.write(row, gap, "solved", GOOD)
        picture.write(row, canvas.left, "┄" * canvas.columns, MUTED, under=True)
    lines = [trace for trace in plot.traces if trace.label or trace.kind == "points"]
    for place, trace in enumerate(lines):
        shown = np.flatnonzero(
            (trace.y >= y.low) & (trace.y <= y.high) & (trace.x >= x.low) & (trace.x <= x.high)
        )
        if trace.kind != "points":
            stamped = len(lines) > 1 and canvas.look.needs_symbols and len(shown)
            shares = (np.arange(3) + (place + 0.5) / len(lines)) / 3
            shown = shown[(shares * len(shown)).astype(int)] if stamped else shown[:0]
        for at, height in set(
            zip(x.place(trace.x[shown]).round(), y.place(trace.y[shown]).round(), strict=True)
        ):
            mark(at, height, canvas.look.key(trace.colour), trace.colour)
        if trace.trouble_at is not None:
            mark(float(x.place(trace.trouble_at)), y.dots - 1, "✕", ALERT)
        for i in np.flatnonzero(np.isinf(trace.y)) if trace.kind == "points" else ():
            mark(float(x.place(trace.x[i])), (y.dots - 1) * (trace.y[i] > 0), "✕", ALERT)
