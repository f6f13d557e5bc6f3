"""Drawing `Intervals` in character cells."""

import math

from tui_rl.runs.bootstrap import Estimate
from tui_rl.views.charts.plot import Interval, Intervals
from tui_rl.views.overall import decimals, places_for, with_interval
from tui_rl.views.terminal.picture import ALERT, MUTED, PLAIN, Look, Picture, message
from tui_rl.views.terminal.plots import SMALLEST, Scale
from tui_rl.views.terminal.ticks import round_ticks, tick_labels
from tui_rl.views.text import one_cell_each, without_middle

AXIS_ROWS = 2


def draw(chart: Intervals, width: int, height: int, look: Look) -> Picture:
    """Each name goes above its bar where there is room, and otherwise beside it."""
    picture, room = Picture(width, height), height - AXIS_ROWS
    if not chart.rows:
        return message(chart.note, width, height)
    if width < SMALLEST[0] or room < 1:
        return picture
    rows, places = chart.rows[:room], places_for([row.estimate for row in chart.rows])
    each = 1 if chart.bars else min(room // len(rows), 3)  # lines for a row
    left = 0 if each > 1 else min(max(len(row.name) for row in rows) + places + 4, width * 3 // 5)
    x, axis = Scale(*chart.x_range, width - left - 1), min(each * len(rows), room)
    if axis + AXIS_ROWS < height:
        picture.centre(axis + AXIS_ROWS, chart.x_label)

    for place, row in enumerate(rows):
        top, value = each * place + (each == 3), row.estimate.value
        numbers = with_interval(row.estimate, places)
        if chart.bars:
            numbers, row = f"{value:.0%}", row._replace(estimate=Estimate(value, 0.0, value))
        elif each == 1 or len(row.name) + len(numbers) + 2 > width:
            numbers = decimals(value, places)
        end = (left or width) - len(numbers) - 1
        picture.write(top, 0, without_middle(one_cell_each(row.name), max(end - 1, 1)), PLAIN)
        picture.write(top, end, numbers, PLAIN)
        _bar(picture, top + (each > 1), left, x, row, look)
    if chart.reference is not None:
        for top in range(each - 1, axis, each):
            picture.write(top, left + x.cells(chart.reference, x.dots), "┊", MUTED, under=True)
    _axis(picture, axis, left, x, chart.bars)
    return picture


def _bar(picture: Picture, top: int, left: int, x: Scale, row: Interval, look: Look) -> None:
    value, low, high = row.estimate
    if math.isnan(value):
        return picture.write(top, left, one_cell_each(row.remark), ALERT)
    if not math.isnan(low):
        first, last = x.cells([low, high], x.dots).tolist()
        picture.write(top, left + first, "━" * (last - first + 1), row.colour)
    picture.write(top, left + x.cells(value, x.dots), look.key(row.colour), row.colour)


def _axis(picture: Picture, top: int, left: int, x: Scale, shares: bool) -> None:
    picture.write(top, left, "─" * x.dots, MUTED)
    ticks, free = round_ticks(x.low, x.high, x.dots // 9), 0
    labels = [f"{tick:.0%}" for tick in ticks] if shares else tick_labels(ticks)
    for tick, label in zip(ticks, labels, strict=True):
        column = left + x.cells(tick, x.dots)
        start = min(max(column - len(label) // 2, 0), picture.width - len(label))
        if start >= free:
            picture.write(top, column, "┬", MUTED)
            picture.write(top + 1, start, label, MUTED)
            free = start + len(label) + 1
