"""Drawing a `Plot` with plotext.

plotext raises on infinities and is slow on many points or far ones. So everything is first
brought into its dots: clipped, at most two points to a column, with our own limits and ticks.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from plotext._figure import _figure_class  # its public functions share one global figure

from tui_rl.arrays import Floats
from tui_rl.views.backdrop import Area, paint
from tui_rl.views.picture import ALERT, BAND, FAINT, GOOD, MUTED, SYMBOLS, Look, Picture
from tui_rl.views.plot import Plot
from tui_rl.views.text import to_ascii
from tui_rl.views.ticks import height_axis, round_ticks, tick_labels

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


class Canvas:
    """A plotext figure whose coordinates are its own dots."""

    def __init__(self, width: int, height: int, look: Look, left: int = 0, bottom: int = 0) -> None:
        self.look, self.left, self.bottom = look, left, bottom
        self.columns, self.rows = width - left, height - bottom
        self.across, self.down = (1, 1) if look.ascii else (2, 4)
        self.x_dots, self.y_dots = self.columns * self.across, self.rows * self.down
        self.figure = figure = _figure_class()
        figure._limit_size(False, False)
        figure.plot_size(width, height)
        figure.xaxes(bottom > 1, False)
        figure.yaxes(left > 0, False)
        figure.xlim(0, self.x_dots - 1)
        figure.ylim(0, self.y_dots - 1)
        figure.xticks([])
        figure.yticks([])
        figure.ticks_color(MUTED)
        figure.scatter([-2], [-2])  # without any data it would leave the axes out

    def stroke(
        self, x: Any, y: Any, ink: int, joined: bool = True, symbol: str | None = None
    ) -> None:
        if len(x):
            marker = symbol or ("." if ink >= FAINT else SYMBOLS[ink % len(SYMBOLS)])
            draw = self.figure.plot if joined else self.figure.scatter
            x, y = np.rint(x).tolist(), np.rint(y).tolist()
            draw(x, y, color=ink, marker=marker if self.look.ascii else "braille")

    def cell(self, x: float, y: float) -> tuple[int, int]:
        """The row and column of a dot."""
        return self.rows - 1 - round(y) // self.down, self.left + round(x) // self.across

    def picture(self) -> Picture:
        monitor = self.figure.monitor
        monitor.matrix.set_canvas = lambda: None  # the cells are wanted, not a string of escapes
        monitor.build_plot()
        picture = Picture(self.columns + self.left, self.rows + self.bottom)
        picture.characters = monitor.matrix.marker[::-1]
        picture.inks = [
            [ink if type(ink) is int else MUTED for ink in row]
            for row in monitor.matrix.fullground[::-1]
        ]
        return picture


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
    has_data = any(not np.isnan(series.y).all() or series.diverged_at for series in plot.series)
    if width < SMALLEST[0] or height < SMALLEST[1] or not has_data:
        picture = Picture(width, height)
        picture.centre(
            height // 2,
            to_ascii(plot.note if not has_data else "") or "no data yet" * (not has_data),
        )
        return Drawing(picture)
    if plot.y_log and not any((series.y > 0).any() for series in plot.series):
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
    for series in sorted(plot.series, key=lambda series: not series.faint):
        if series.kind == "points":
            continue
        low = y.place(series.y)
        high = low if series.high is None else y.place(series.high)
        least, most = _by_column(x.place(series.x), low, high, x.dots, series.kind != "raw")
        tone = {"raw": FAINT, "band": BAND, "line": FAINT * series.faint}[series.kind]
        if series.kind == "line" and np.nansum(most - least) <= JAGGED * x.dots:
            for path in _strokes(least, most, y.dots):
                canvas.stroke(*path, series.colour + tone)
        else:
            areas.append(Area(least, most, series.colour + tone, series.kind))
    picture = canvas.picture()
    for area in sorted(areas, key=lambda area: area.ink >= FAINT):
        paint(picture, area, canvas.left, canvas.rows, look.ascii)
    _annotate(picture, plot, canvas, x, y)
    return Drawing(picture, x, canvas.left, canvas.rows)


def _set_x_ticks(plot: Plot, canvas: Canvas, x: Scale) -> None:
    for most in range(canvas.columns // 9, canvas.columns // 9 + 4):
        if len(ticks := round_ticks(x.low, x.high, most, x.log)) > 1:  # one tick gives no scale
            break
    if plot.x_label == "episode":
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
    lines = [series for series in plot.series if series.label or series.kind == "points"]
    for place, series in enumerate(lines):
        shown = np.flatnonzero(
            (series.y >= y.low) & (series.y <= y.high) & (series.x >= x.low) & (series.x <= x.high)
        )
        if series.kind != "points":
            stamped = (
                len(lines) > 1 and not (canvas.look.has_colour or canvas.look.ascii) and len(shown)
            )
            shares = (np.arange(3) + (place + 0.5) / len(lines)) / 3
            shown = shown[(shares * len(shown)).astype(int)] if stamped else shown[:0]
        for at, height in set(
            zip(x.place(series.x[shown]).round(), y.place(series.y[shown]).round(), strict=True)
        ):
            mark(at, height, canvas.look.key(series.colour), series.colour)
        if series.diverged_at is not None:
            mark(float(x.place(series.diverged_at)), y.dots - 1, "✕", ALERT)
        for i in np.flatnonzero(np.isinf(series.y)) if series.kind == "points" else ():
            mark(float(x.place(series.x[i])), (y.dots - 1) * (series.y[i] > 0), "✕", ALERT)
