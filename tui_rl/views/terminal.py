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
from rich.text import Text

from tui_rl.arrays import Floats
from tui_rl.views.picture import ALERT, BAND, FAINT, GOOD, MUTED, SYMBOLS, Look, Picture
from tui_rl.views.plot import Plot, Series
from tui_rl.views.text import number, to_ascii
from tui_rl.views.ticks import height_axis, round_ticks, tick_labels

SMALLEST = (16, 4)
BRAILLE, LEFT_DOTS, RIGHT_DOTS = 0x2800, (64, 4, 2, 1), (128, 32, 16, 8)  # from the bottom up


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


def _shade(
    picture: Picture, canvas: Canvas, least: Floats, most: Floats, ink: int, outlined: bool
) -> None:
    """Stipple the blank cells between two edges. Raw values get those edges in full."""
    heights = np.arange(canvas.y_dots)[:, None]
    least, most = np.rint(least), np.rint(most)
    within = (heights >= least) & (heights <= most)
    if canvas.look.ascii:
        codes = within * ord(".")
    else:
        lone = within & ~np.roll(within, 1, axis=1) & ~np.roll(within, -1, axis=1)  # a spike
        stipple = (heights % 2 == 0) & (np.arange(canvas.x_dots) % 2 == 0)
        edges = (heights == least) | (heights == most) | lone
        lit = within & (stipple | edges if outlined else stipple)
        bits = np.array([LEFT_DOTS, RIGHT_DOTS]).T[None, :, None, :]
        codes = (lit.reshape(canvas.rows, 4, canvas.columns, 2) * bits).sum(axis=(1, 3))
        codes = np.where(codes, codes + BRAILLE, 0)
    for row, column in np.argwhere(codes).tolist():
        picture.write(
            canvas.rows - 1 - row, canvas.left + column, chr(codes[row, column]), ink, under=True
        )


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
    assert plot.x_range and plot.y_range

    bottom = 2 if height >= 8 else 1  # a small chart gives up its x axis line
    most = max(min((height - bottom) // 2, 6), 2)
    y_range, y_ticks = plot.y_range, round_ticks(*plot.y_range, most, plot.y_log)
    if not (plot.y_log or plot.y_fixed):
        y_range, y_ticks = height_axis(*y_range, most)
    y_labels = [label[: width // 3] for label in tick_labels(y_ticks)] or [""]
    canvas = Canvas(width, height, look, max(map(len, y_labels)) + 1, bottom)
    x, y = (
        Scale(*plot.x_range, canvas.x_dots, plot.x_log),
        Scale(*y_range, canvas.y_dots, plot.y_log),
    )
    rows = np.rint(y.place(y_ticks)) // canvas.down
    canvas.figure.yticks((rows * (y.dots - 1) / (canvas.rows - 1)).tolist() or [0], y_labels)
    _set_x_ticks(plot, canvas, x)

    shades = []
    for series in sorted(plot.series, key=lambda series: not series.faint):
        at, low = x.place(series.x), y.place(series.y)
        high = low if series.high is None else y.place(series.high)
        ink = series.colour + FAINT * series.faint
        if series.kind in ("raw", "band"):
            shades.append(
                (
                    *_by_column(at, low, high, x.dots, series.kind == "band"),
                    (FAINT if series.kind == "raw" else BAND) + series.colour,
                    series.kind == "raw",
                )
            )
        elif series.kind == "line":
            for path in _strokes(*_by_column(at, low, low, x.dots, joined=True), y.dots):
                canvas.stroke(*path, ink)
    picture = canvas.picture()
    for shade in shades:
        _shade(picture, canvas, *shade)
    _annotate(picture, plot, canvas, x, y)
    return Drawing(picture, x, canvas.left, canvas.rows)


def _set_x_ticks(plot: Plot, canvas: Canvas, x: Scale) -> None:
    ticks = round_ticks(x.low, x.high, canvas.columns // 9, x.log)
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


def legend(plot: Plot, look: Look, at: float | None = None) -> list[Text]:
    """An entry for each line; with a cursor, its value there. A shared setting is named once."""
    lines = [
        series
        for series in plot.series
        if series.label or (at is not None and series.kind == "line" and not series.faint)
    ]
    names = {series.label.partition("=")[0] for series in lines}
    shared = (
        len(lines) > 3 and len(names) == 1 and all(series.label.count("=") == 1 for series in lines)
    )
    entries = [Text(next(iter(names)))] if shared else []
    for series in lines:
        label = series.label.partition("=")[2] if shared else series.label
        if at is not None:
            label += f"{': ' * bool(label)}{_reading(series, at)}"
        elif series.diverged_at is not None:
            label += " ✕ diverged"
        key = (look.key(series.colour), look.style(series.colour + FAINT * series.faint))
        entries.append(Text.assemble(key, " ", (label, look.style(MUTED) if series.faint else "")))
    return entries + [Text(plot.note, look.style(MUTED))] * bool(plot.note and plot.series)


def nearest(series: Series, at: float) -> int:
    after = min(int(np.searchsorted(series.x, at)), len(series.x) - 1)
    return after - 1 if after and at - series.x[after - 1] < series.x[after] - at else after


def _reading(series: Series, at: float) -> str:
    series = series.whole or series
    if not len(series.x) or not series.x[0] - 1 <= at <= series.x[-1] * (1 + 1e-9):
        return "–"
    value = series.y[nearest(series, at)]
    return "diverged" if np.isinf(value) else number(value)


def packed(entries: list[Text], width: int, most_lines: int) -> list[Text]:
    """Legend entries in as few lines as they fit; the last says how many were left out."""
    lines: list[Text] = []
    for place, entry in enumerate(entries):
        if lines and lines[-1].cell_len + 2 + entry.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], "  ", entry)
        elif len(lines) < most_lines:
            lines.append(entry.copy())
        elif lines:
            more = f" +{len(entries) - place}"
            lines[-1].truncate(width - len(more), overflow="ellipsis")
            lines[-1].append(more)
            break
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines
