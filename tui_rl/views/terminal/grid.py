"""Drawing a `GridMap` in character cells: a number and arrows in each, as far as they fit."""

from typing import NamedTuple

import numpy as np

from tui_rl.views.charts.plot import GridMap
from tui_rl.views.terminal import shades
from tui_rl.views.terminal.picture import ALERT, GOOD, MUTED, PATH, PLAIN, WALL, Look, Picture

ARROWS = dict(zip("<↖↙^ov↗↘>", "←↖↙↑○↓↗↘→", strict=True))  # in the order that they are written
SCALE_WIDTH = 22
UNNAMED = ".F#H "  # ground that has no letter to show


def cell_size(rows: int, columns: int, width: int, height: int) -> tuple[int, int]:
    """A cell's lines and characters, so that the grid fills the pane without being very wide."""
    tall = height // rows
    return tall, min(width // columns, max(3 * tall, 8))


class Frame(NamedTuple):
    """Where a grid lies in its picture."""

    top: int
    left: int
    lines: int
    across: int
    tall: int  # each cell's size; 0 if the grid is too large for a character a cell
    wide: int


def draw(grid: GridMap, width: int, height: int, look: Look) -> Picture:
    picture, (rows, columns) = Picture(width, height), grid.values.shape
    arrows = {
        cell: "".join(arrow for move, arrow in ARROWS.items() if move in moves) or "·"
        for cell, moves in grid.moves.items()
    }
    has_wind = bool(grid.wind) and height > rows
    tall, wide = cell_size(rows, columns, width, height - has_wind)
    # In a cell of one line, the arrows take up to two characters beside the value.
    beside = min(max(map(len, arrows.values()), default=0), 2) if tall == 1 else 0
    rooms = (wide - beside - 1, wide - max(beside, 1)) if tall else ()  # try with a gap first
    texts = next(filter(None, (shades.value_texts(grid.values, room) for room in rooms)), None)
    is_shaded = np.isfinite(grid.values).any() and (look.has_shades or not (texts or arrows))
    has_spare_line = 4 < height - has_wind != rows  # a scale must not cost the cells their lines
    has_scale = bool(is_shaded and not texts and has_spare_line)
    frame = _frame(grid, width, height - has_wind - has_scale, bool(texts or arrows))
    if min(frame.lines, frame.across) < 1:
        return picture

    ground = np.array([[*row] for row in grid.ground])
    found = shades.levels(grid.values if is_shaded else grid.values * np.nan, grid.limits)
    found[ground == "#"] = WALL
    for cell in grid.path:
        found[cell] = PATH
    shades.paint(picture, frame.top, frame.left, frame.lines, frame.across, found, look)
    for (row, column), letter in np.ndenumerate(ground):
        y = frame.top + row * frame.lines // rows
        x = frame.left + column * frame.across // columns
        if frame.tall:
            own = "@" if (row, column) == grid.here else arrows.get((row, column), "")
            value = texts[row][column] if texts else ""
            ink = shades.ink_of(found[row, column], look)
            _write_cell(picture, frame._replace(top=y, left=x), letter, own, value, ink)
        elif letter in "SG" and found[row, column] != PATH:
            picture.write(y, x, letter, GOOD)
    if grid.here and not frame.tall:
        row, column = grid.here[0] * frame.lines // rows, grid.here[1] * frame.across // columns
        picture.write(frame.top + row, frame.left + column, "@", ALERT)

    below = frame.top + frame.lines
    if has_wind and frame.wide:
        winds = "".join(strength.center(frame.wide) for strength in grid.wind[:columns])
        picture.write(below, frame.left, winds, MUTED)
        picture.write(below, frame.left - 5, "wind" if frame.left > 4 else "", MUTED)
    if has_scale:
        left = min(frame.left, max(width - SCALE_WIDTH, 0))
        shades.write_scale(picture, below + has_wind, left, grid.limits, look)
    return picture


def _frame(grid: GridMap, width: int, height: int, has_text: bool) -> Frame:
    rows, columns = grid.values.shape
    tall, wide = cell_size(rows, columns, width, height)
    if tall and wide:
        wide = wide if has_text else min(wide, 2 * tall)
        lines, across = tall * rows, wide * columns
    else:
        tall = wide = 0
        lines = min(height, rows)
        across = min(width, max(2 * lines * columns // rows, columns))
    return Frame((height - lines) // 2, (width - across) // 2, lines, across, tall, wide)


def _write_cell(
    picture: Picture, cell: Frame, letter: str, arrows: str, value: str, ink: int
) -> None:
    """The arrows go above the value, or on one line before it."""
    top, left, tall, wide = cell.top, cell.left, cell.tall, cell.wide
    name = "" if letter in UNNAMED else letter
    is_one_line = tall == 1 and bool(value)
    if is_one_line and arrows == "·":  # it would read as part of the number
        arrows = " "
    if letter == "H":  # a hole
        for line in range(tall):
            picture.write(top + line, left, "░" * wide, MUTED)
    if len(arrows) > (wide - len(value) if is_one_line else wide):
        arrows = "*"  # more ties than there is room for
    middle = top + (tall - 1 - bool(arrows and value and tall > 1)) // 2
    if not (arrows or value):
        return picture.write(middle, left + (wide - 1) // 2, name, GOOD if ink == PLAIN else ink)
    if is_one_line and arrows:
        start = left + max(wide - len(value) - len(arrows) - 1, 0) // 2
        picture.write(top, start + len(arrows), value, ink)
    else:
        start = left + (wide - len(arrows)) // 2
        picture.write(middle + bool(arrows), left + (wide - len(value)) // 2, value, ink)
    picture.write(middle, start, arrows, ALERT if arrows == "@" else ink)
    picture.write(top, left, name, ink, under=True)
