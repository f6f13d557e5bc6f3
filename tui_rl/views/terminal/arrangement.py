"""Fitting several charts into one space."""

import math
from collections.abc import Sequence

from tui_rl.views.charts.plot import Chart, GridMap, Intervals, PlaneMap

MOST_ACROSS, LEAST_WIDTH, LEAST_HEIGHT = 4, 18, 6
USUAL_SIZE = (38, 16)
SMALL_GRID = 16  # rows; a larger grid is a picture, with no text in its cells


def is_map(chart: Chart) -> bool:
    return isinstance(chart, GridMap | PlaneMap)


def good_size(chart: Chart) -> tuple[int, int]:
    """The width and the height in which it shows all that it has, with its title."""
    if isinstance(chart, GridMap):
        rows, columns = chart.values.shape
        if rows > SMALL_GRID:
            return max(2 * columns, 24), rows + 2
        return max(6 * columns, 24), rows * (1 + bool(chart.moves)) + 1 + bool(chart.wind)
    if isinstance(chart, PlaneMap):
        rows, columns = chart.cells.shape
        if chart.x.is_continuous:
            return 36, 16
        return max(2 * columns + 3, 36), min(rows, 25) + 4
    if isinstance(chart, Intervals):
        return USUAL_SIZE[0], min(5 + (1 if chart.bars else 3) * len(chart.rows), USUAL_SIZE[1])
    return USUAL_SIZE


def _least_size(chart: Chart) -> tuple[int, int]:
    if isinstance(chart, GridMap) and len(chart.ground) <= SMALL_GRID:
        return max(2 * len(chart.ground[0]), 16), len(chart.ground) + 1
    return (18 if isinstance(chart, PlaneMap) and chart.cells.shape[1] <= 12 else 22), 9


def paged(charts: Sequence[Chart], width: int, height: int, needed: int) -> tuple[range, int]:
    """The places of those that fit, the `needed` one among them, and how many go across."""
    count = len(charts)
    if not is_map(charts[needed]):
        most_across = min(max((width + 1) // (LEAST_WIDTH + 1), 1), MOST_ACROSS)
        rows = math.ceil(count / most_across)
        across = math.ceil(count / rows)  # so that the rows are about equally full
        room = across * max(height // LEAST_HEIGHT, 1)
        first = needed - needed % room
        return range(first, min(first + room, count)), across
    (least_width, least_height), good = _least_size(charts[needed]), good_size(charts[needed])
    most_across = max((width + 1) // (least_width + 1), 1)
    most_rows = max(height // least_height, 1)
    shown = min(count, most_across * most_rows)

    def fit(across: int) -> float:
        return min(width / across / good[0], height // math.ceil(shown / across) / good[1])

    possible = range(math.ceil(shown / most_rows), min(most_across, shown) + 1)
    first = max(needed + 1 - shown, 0)
    return range(first, first + shown), max(possible, key=fit)
