"""Drawing a `HeatMap` in character cells."""

import math

from tui_rl.views.charts.plot import HeatMap
from tui_rl.views.terminal.picture import ALERT, HEAT, HEAT_LEVELS, MUTED, PLAIN, Look, Picture
from tui_rl.views.text import number, to_ascii

SHADES, ASCII_SHADES = " ··░░▒▒▓█", " .:-=+*%#"


def level(heat: HeatMap, value: float) -> int:
    """Brighter is better."""
    (low, high), value = map(float, heat.limits), float(value)
    share = (value / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 1.0
    share = min(max(1 - share if heat.lower_is_better else share, 0.0), 1.0)
    return round(share * (HEAT_LEVELS - 1))


def _cell(shade: int, text: str, width: int, look: Look) -> tuple[str, int]:
    if look.has_shades:
        return text.center(width), HEAT + shade
    return text.center(width, (ASCII_SHADES if look.ascii else SHADES)[shade]), PLAIN


def draw(heat: HeatMap, width: int, height: int, look: Look) -> Picture:
    picture = Picture(width, height)
    x_names, y_names = (
        [to_ascii(name)[:10] for name in names] for names in (heat.x_names, heat.y_names)
    )
    left = max(map(len, y_names)) + 1
    cell_width = min((width - left) // len(x_names), 14)
    worst, best = (number(end, 3) for end in heat.limits[:: -1 if heat.lower_is_better else 1])
    axes = f"→ {to_ascii(heat.x_label)}" + f"  ↑ {to_ascii(heat.y_label)}" * bool(heat.y_label)
    key_width = len(worst) + HEAT_LEVELS + len(best) + 4
    axes_below = key_width + len(axes) > width and height - 3 >= len(y_names)
    cell_height = min((height - 2 - axes_below) // len(y_names), 3)
    if cell_width < 1 or cell_height < 1:
        picture.centre(height // 2, "too small: f for full screen")
        return picture

    labels = [[number(value, 3) for value in row] for row in heat.cells]
    numbered = max(len(label) for row in labels for label in row) < cell_width
    for y, row in enumerate(heat.cells):
        top = (len(y_names) - 1 - y) * cell_height
        picture.write(top + cell_height // 2, 0, y_names[y].rjust(left - 1), MUTED)
        for x, value in enumerate(row):
            for line in range(cell_height if not math.isnan(value) else 0):
                middle = line == cell_height // 2
                if math.isinf(value):
                    cell = ("✕" * middle).center(cell_width), ALERT
                else:
                    cell = _cell(
                        level(heat, value), labels[y][x] * (middle and numbered), cell_width, look
                    )
                picture.write(top + line, left + x * cell_width, *cell)

    below, free_from = len(y_names) * cell_height, 0
    for x, name in enumerate(x_names):
        start = left + x * cell_width + (cell_width - len(name)) // 2
        if free_from <= start <= width - len(name):
            picture.write(below, start, name, MUTED)
            free_from = start + len(name) + 1

    picture.write(below + 1, 0, worst, MUTED)
    for shade in range(HEAT_LEVELS):
        picture.write(below + 1, len(worst) + 1 + shade, *_cell(shade, "", 1, look))
    picture.write(below + 1, len(worst) + HEAT_LEVELS + 2, best, MUTED)
    picture.write(below + 1 + axes_below, 0 if axes_below else key_width, axes, MUTED)
    return picture
