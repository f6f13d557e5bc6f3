"""Drawing a `HeatMap`, of scores or of a plane of states, in character cells."""

import numpy as np

from tui_rl.arrays import Ints
from tui_rl.views.charts.plot import HeatMap, PlaneMap
from tui_rl.views.terminal import shades
from tui_rl.views.terminal.picture import ALERT, HEAT_LEVELS, MUTED, Look, Picture
from tui_rl.views.terminal.ticks import round_ticks, tick_labels
from tui_rl.views.text import number, to_ascii

WIDEST_CELL, TALLEST_CELL = 14, 3


def draw(heat: HeatMap, width: int, height: int, look: Look) -> Picture:
    picture, (rows, across) = Picture(width, height), heat.cells.shape
    is_smooth = isinstance(heat, PlaneMap) and heat.x.is_continuous and heat.y.is_continuous
    x_names, y_names = (_names(heat, side) for side in "xy")
    left = max(map(len, y_names.values()), default=0) + 1
    axes = f"→ {to_ascii(heat.x_label)}" + f"  ↑ {to_ascii(heat.y_label)}" * bool(heat.y_label)
    key_end = _write_key(Picture(width, 0), 0, heat, look) + 2
    axes_below = key_end + len(axes) > width and height - 3 >= min(rows, 8)
    lines, columns = height - 2 - axes_below, width - left
    tall, wide = min(lines // rows, TALLEST_CELL), min(columns // across, WIDEST_CELL)
    if min(lines, columns) < 2 if isinstance(heat, PlaneMap) else min(tall, wide) < 1:
        picture.centre(height // 2, "too small: f for full screen")
        return picture
    if is_smooth:
        tall = wide = 0
    lines = tall * rows or lines
    if isinstance(heat, PlaneMap) and wide:  # not much wider than it is high
        wide = min(wide, max(6 * lines // across, 6 * bool(tall), 1))
    columns = wide * across or columns

    limits = heat.limits[:: -1 if heat.lower_is_better else 1]
    found = shades.levels(heat.cells, (limits[0], limits[1]))[::-1]
    texts = _texts(heat, wide) if tall and wide else None
    is_shaded = look.has_shades or not (texts and isinstance(heat, PlaneMap))
    if is_shaded:
        shades.paint(picture, 0, left, lines, columns, found, look)

    def line_of(y: float) -> int:
        return int((rows - 0.5 - y) * lines / rows)

    def start_of(x: float, text: str) -> int:
        return left + round((x + 0.5) * columns / across - len(text) / 2 - 0.01)

    for (y, x), value in np.ndenumerate(heat.cells):
        if np.isinf(value):
            picture.write(line_of(y), start_of(x, "✕"), "✕", ALERT)
        elif texts and (text := texts[y][x]):
            ink = shades.ink_of(found[rows - 1 - y, x], look)
            picture.write(line_of(y), start_of(x, text), text, ink)
    if isinstance(heat, PlaneMap) and heat.here:
        picture.write(line_of(heat.here[0]), start_of(heat.here[1], "@"), "@", ALERT)

    every = 1 if tall or is_smooth else _round_stride(2 * rows / lines)
    for y, name in [*y_names.items()][::every]:
        picture.write(line_of(y), 0, name.rjust(left - 1), MUTED)
    longest = max(map(len, x_names.values()), default=0) + 1
    is_plane = isinstance(heat, PlaneMap) and not is_smooth
    every, free_from = _round_stride(longest * across / columns) if is_plane else 1, 0
    for x, name in [*x_names.items()][::every]:
        if free_from <= (start := min(start_of(x, name), width - len(name))):
            picture.write(lines, start, name, MUTED)
            free_from = start + len(name) + 1
    if is_shaded:
        _write_key(picture, lines + 1, heat, look)
    elif isinstance(heat, PlaneMap):
        picture.write(lines + 1, 0, to_ascii("  ".join(heat.words)), MUTED)
    if axes_below or key_end + len(axes) <= width or not isinstance(heat, PlaneMap):
        picture.write(lines + 1 + axes_below, 0 if axes_below else key_end, axes, MUTED)
    return picture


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
    if not isinstance(heat, PlaneMap):
        texts = [[number(v, 3) * bool(np.isfinite(v)) for v in row] for row in heat.cells]
        return texts if max(len(text) for row in texts for text in row) < wide else None
    if not heat.words:
        return shades.value_texts(heat.cells, max(wide - (not heat.is_policy or wide > 2), 1))
    size = wide - 1 if max(map(len, heat.words)) < wide else 1
    words = dict(enumerate(to_ascii(word)[:size] for word in heat.words))
    return [[words.get(value, "") for value in row] for row in heat.cells.tolist()]


def _write_key(picture: Picture, row: int, heat: HeatMap, look: Look) -> int:
    """Return the column after it."""
    if not (isinstance(heat, PlaneMap) and heat.words):
        worst, best = heat.limits[:: -1 if heat.lower_is_better else 1]
        return shades.write_scale(picture, row, 0, (worst, best), look)
    column = 0
    found: Ints = shades.levels(np.arange(len(heat.words)) * 1.0, heat.limits)
    for word, shade in zip(map(to_ascii, heat.words[:HEAT_LEVELS]), found, strict=False):
        shades.paint(picture, row, column, 1, 1, np.array([[shade]]), look)
        picture.write(row, column + 2, word, MUTED)
        column += len(word) + 3
    return column - 1
