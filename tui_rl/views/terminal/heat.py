"""Drawing a `HeatMap`, of scores or of a plane of states, in character cells."""

from typing import NamedTuple

import numpy as np

from tui_rl.arrays import Ints
from tui_rl.views.charts.plot import HeatMap, PlaneMap
from tui_rl.views.terminal import shades
from tui_rl.views.terminal.picture import ALERT, HEAT_LEVELS, MUTED, Look, Picture, message
from tui_rl.views.terminal.ticks import round_ticks, tick_labels
from tui_rl.views.text import number, to_ascii

WIDEST_CELL, TALLEST_CELL = 14, 3


class Frame(NamedTuple):
    """Where the cells lie in a picture. A plane may have more of them than there are characters."""

    left: int
    lines: int
    columns: int
    rows: int  # of cells
    across: int

    @property
    def cell_width(self) -> int:
        """0 if there is no room to write in a cell."""
        return self.columns // self.across if self.lines >= self.rows else 0

    def line_of(self, y: float) -> int:
        return int((self.rows - 0.5 - y) * self.lines / self.rows)

    def start_of(self, x: float, text: str) -> int:
        return self.left + round((x + 0.5) * self.columns / self.across - len(text) / 2 - 0.01)


def draw(heat: HeatMap, width: int, height: int, look: Look) -> Picture:
    picture, is_plane = Picture(width, height), isinstance(heat, PlaneMap)
    left = max(map(len, _names(heat, "y").values()), default=0) + 1
    names = [f"→ {to_ascii(heat.x_label)}"]
    if heat.y_label:
        names.append(f"↑ {to_ascii(heat.y_label)}")
    axes = "  ".join(names)
    key_end = _write_key(Picture(width, 0), 0, heat, look) + 2
    axes_beside = key_end + len(axes) <= width
    below = [axes] if not axes_beside and height - 3 >= min(len(heat.cells), 8) else []
    if below and len(axes) > width and height - 3 != len(heat.cells):  # no cell loses its text
        below = names
    if not (frame := _frame(heat, left, width - left, height - 2 - len(below))):
        return message("too small: f for full screen", width, height)

    texts = None if _is_smooth(heat) else _texts(heat, frame.cell_width)
    is_shaded = look.has_shades or not (texts and is_plane)
    found = shades.levels(heat.cells, _ends(heat))
    if is_shaded:
        shades.paint(picture, 0, left, frame.lines, frame.columns, found[::-1], look)
        _write_key(picture, frame.lines + 1, heat, look)
    elif isinstance(heat, PlaneMap):
        picture.write(frame.lines + 1, 0, to_ascii("  ".join(heat.words)), MUTED)
    for (y, x), value in np.ndenumerate(heat.cells):
        if np.isinf(value):
            picture.write(frame.line_of(y), frame.start_of(x, "✕"), "✕", ALERT)
        elif texts:
            text, ink = texts[y][x], shades.ink_of(found[y, x], look)
            picture.write(frame.line_of(y), frame.start_of(x, text), text, ink)
    if isinstance(heat, PlaneMap) and heat.here:
        picture.write(frame.line_of(heat.here[0]), frame.start_of(heat.here[1], "@"), "@", ALERT)
    _write_ticks(picture, frame, heat)
    for line, text in enumerate(below, frame.lines + 2):
        picture.write(line, 0, text, MUTED)
    if not below and (axes_beside or not is_plane):
        picture.write(frame.lines + 1, key_end, axes, MUTED)
    return picture


def _is_smooth(heat: HeatMap) -> bool:
    return isinstance(heat, PlaneMap) and heat.x.is_continuous and heat.y.is_continuous


def _ends(heat: HeatMap) -> tuple[float, float]:
    """The darkest value and the brightest."""
    low, high = heat.limits
    return (high, low) if heat.lower_is_better else (low, high)


def _frame(heat: HeatMap, left: int, columns: int, lines: int) -> Frame | None:
    """Cells of equal size if there is room for them. If not, only a plane can shrink."""
    rows, across = heat.cells.shape
    tall, wide = min(lines // rows, TALLEST_CELL), min(columns // across, WIDEST_CELL)
    if not isinstance(heat, PlaneMap):
        fits = min(tall, wide) > 0
        return Frame(left, tall * rows, wide * across, rows, across) if fits else None
    if min(lines, columns) < 2:
        return None
    if not _is_smooth(heat):
        lines = tall * rows or lines
        wide = min(wide, max(6 * lines // across, 6 if tall else 1))  # so it is not too flat
        columns = wide * across or columns
    return Frame(left, lines, columns, rows, across)


def _write_ticks(picture: Picture, frame: Frame, heat: HeatMap) -> None:
    """Where a plane's states are crowded, every second is named, or every fifth, and so on."""
    x_names, y_names = _names(heat, "x"), _names(heat, "y")
    x_every = y_every = 1
    if isinstance(heat, PlaneMap) and not _is_smooth(heat):
        longest = max(map(len, x_names.values()), default=0)
        x_every = _round_stride((longest + 1) * frame.across / frame.columns)
        y_every = 1 if frame.lines >= frame.rows else _round_stride(2 * frame.rows / frame.lines)
    for y, name in [*y_names.items()][::y_every]:
        picture.write(frame.line_of(y), 0, name.rjust(frame.left - 1), MUTED)
    free_from = 0
    for x, name in [*x_names.items()][::x_every]:
        start = min(frame.start_of(x, name), picture.width - len(name))
        if start >= free_from:
            picture.write(frame.lines, start, name, MUTED)
            free_from = start + len(name) + 1


def _round_stride(least: float) -> int:
    return next((stride for stride in (1, 2, 5, 10, 20, 50) if stride >= least), 100)


def _names(heat: HeatMap, side: str) -> dict[float, str]:
    """An axis's labels, by their places among its cells."""
    axis = getattr(heat, side, None)
    if axis and axis.is_continuous:
        ticks = round_ticks(axis.positions[0], axis.positions[-1], 4)
        places = np.interp(ticks, axis.positions, np.arange(len(axis.positions)))
        return dict(zip(places.tolist(), tick_labels(ticks), strict=True))
    return {k: to_ascii(name)[:10] for k, name in enumerate(getattr(heat, f"{side}_names"))}


def _texts(heat: HeatMap, wide: int) -> list[list[str]] | None:
    """What each cell says, if all of them fit."""
    if not wide:
        return None
    if not isinstance(heat, PlaneMap):
        texts = [[number(v, 3) if np.isfinite(v) else "" for v in row] for row in heat.cells]
        return texts if max(len(text) for row in texts for text in row) < wide else None
    if not heat.words:
        gap = 0 if heat.is_policy and wide <= 2 else 1
        return shades.value_texts(heat.cells, max(wide - gap, 1))
    size = wide - 1 if max(map(len, heat.words)) < wide else 1
    words = dict(enumerate(to_ascii(word)[:size] for word in heat.words))
    return [[words.get(value, "") for value in row] for row in heat.cells.tolist()]


def _write_key(picture: Picture, row: int, heat: HeatMap, look: Look) -> int:
    """Write the key to the shades, and return the column after it."""
    if not (isinstance(heat, PlaneMap) and heat.words):
        return shades.write_scale(picture, row, 0, _ends(heat), look)
    column = 0
    found: Ints = shades.levels(np.arange(len(heat.words), dtype=float), heat.limits)
    for word, shade in zip(map(to_ascii, heat.words[:HEAT_LEVELS]), found, strict=False):
        shades.paint(picture, row, column, 1, 1, np.array([[shade]]), look)
        picture.write(row, column + 2, word, MUTED)
        column += len(word) + 3
    return column - 1
