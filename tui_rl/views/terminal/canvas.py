"""A plotext figure to draw the strokes of a scene on."""

from functools import lru_cache
from typing import Any

import numpy as np

from tui_rl.views.terminal.picture import MUTED, Look, Picture, symbol_of


@lru_cache(4)
def _figure(width: int, height: int) -> Any:
    """A plotext figure. Making one takes as long as drawing on it, so it is reused."""
    from plotext._figure import _figure_class  # its public functions share one global figure

    figure = _figure_class()
    figure._limit_size(False, False)
    figure.plot_size(width, height)
    figure.xaxes(False, False)
    figure.yaxes(False, False)
    figure.xticks([])
    figure.yticks([])
    return figure


class Canvas:
    """Coordinates count braille dots from the bottom left, or in ASCII, whole cells."""

    def __init__(self, width: int, height: int, look: Look) -> None:
        self.look, self.columns, self.rows = look, width, height
        self.across, self.down = look.dots
        self.aspect = 2 * self.across / self.down  # a dot's height over its width
        self.x_dots, self.y_dots = self.columns * self.across, self.rows * self.down
        self.figure = _figure(width, height)
        self.figure.clear_data()
        self.figure.xlim(0, self.x_dots - 1)
        self.figure.ylim(0, self.y_dots - 1)

    def stroke(self, x: Any, y: Any, ink: int, symbol: str | None = None) -> None:
        if len(x):
            marker = "braille" if self.down > 1 else symbol or symbol_of(ink)
            x, y = np.rint(x).tolist(), np.rint(y).tolist()
            self.figure.plot(x, y, color=ink, marker=marker)

    def cell(self, x: float, y: float) -> tuple[int, int]:
        """The row and column of a dot."""
        return self.rows - 1 - round(y) // self.down, round(x) // self.across

    def picture(self) -> Picture:
        monitor = self.figure.monitor
        monitor.matrix.set_canvas = lambda: None  # the cells are wanted, not a string of escapes
        monitor.build_plot()
        picture = Picture(self.columns, self.rows)
        picture.characters = monitor.matrix.marker[::-1]
        picture.inks = [
            [ink if type(ink) is int else MUTED for ink in row]
            for row in monitor.matrix.fullground[::-1]
        ]
        return picture
