"""What a painter is given, and a canvas in an env's own units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tui_rl.runs.model import Configuration, Sample
from tui_rl.views.terminal.canvas import Canvas
from tui_rl.views.terminal.picture import Look, Picture

BODY, LIMB = 0, 1  # inks


@dataclass
class Moment:
    """One frame of a sample, and the room to draw it in."""

    config: Configuration
    sample: Sample
    frame: int
    width: int
    height: int
    look: Look

    @property
    def pose(self) -> Any:
        """What the env's `pose` gave at this frame. None if the sample has no frames."""
        frames = self.sample.frames
        return frames[min(self.frame, len(frames) - 1)] if frames else None


class Stage:
    """A canvas in the env's own units, on which circles stay round."""

    def __init__(
        self, moment: Moment, x: tuple[float, float], y: tuple[float, float], stretch: bool = False
    ) -> None:
        self.canvas = canvas = Canvas(moment.width, moment.height, moment.look)
        self.x_scale = (canvas.x_dots - 1) / (x[1] - x[0])
        self.y_scale = (canvas.y_dots - 1) / (y[1] - y[0])
        if not stretch:
            self.y_scale = min(self.y_scale, self.x_scale / canvas.aspect)
            self.x_scale = self.y_scale * canvas.aspect
        self.middle = (sum(x) / 2, sum(y) / 2)

    def dots(self, x: Any, y: Any) -> tuple[Any, Any]:
        canvas = self.canvas
        across = (np.asarray(x, float) - self.middle[0]) * self.x_scale + (canvas.x_dots - 1) / 2
        up = (np.asarray(y, float) - self.middle[1]) * self.y_scale + (canvas.y_dots - 1) / 2
        return np.clip(across, -1, canvas.x_dots), np.clip(up, -1, canvas.y_dots)

    def line(self, x: Any, y: Any, ink: int, symbol: str = "#") -> None:
        self.canvas.stroke(*self.dots(x, y), ink, symbol=symbol)

    def finish(self, *marks: tuple[float, float, str, int]) -> Picture:
        picture = self.canvas.picture()
        for x, y, text, ink in marks:
            row, column = self.canvas.cell(*map(float, self.dots(x, y)))
            picture.write(row, column - len(text) // 2, text, ink)
        return picture
