"""Where a replay has got to, and how it moves."""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tui_rl.runs.lengths import Length

SECONDS = 12.0  # how long a whole run plays at speed 1
SPEEDS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)
EMPTY = Length("episode", 0)


@dataclass
class Playhead:
    length: Length = EMPTY
    position: float | None = None  # on the length's axis; None shows the whole run
    speed: float = 1
    playing: bool = False
    _ticked: float = 0.0

    @property
    def upto(self) -> Length | None:
        return None if self.position is None else self.length._replace(size=int(self.position))

    @property
    def now(self) -> float:
        return (self.upto or self.length).size

    def describe(self, step_name: str) -> str:
        state, (axis, size) = "playing" if self.playing else "paused", self.length
        unit = step_name if axis == "step" else axis
        return f"{state} {self.speed:g}× · {unit} {self.now:,.0f} of {size:,.0f}"

    def set_length(self, length: Length) -> None:
        self.length = length
        if self.position is not None:
            self.seek(self.position)

    def seek(self, position: float) -> None:
        position = max(position, 1)
        self.position = position if position < self.length.size else None
        self.playing &= self.position is not None

    def jump(self, stops: ArrayLike, direction: int) -> None:
        """Pause at the nearest of the `stops` in that direction."""
        distances, self.playing = (np.asarray(stops) - self.now) * direction, False
        ahead = distances[distances > 0]
        self.seek(self.now + direction * float(ahead.min()) if len(ahead) else self.now)

    def toggle(self) -> None:
        self.playing, self._ticked = not self.playing, time.monotonic()
        if self.position is None:
            self.seek(1)

    def change_speed(self, direction: int) -> None:
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + direction, 0), len(SPEEDS) - 1)]

    def tick(self) -> None:
        now = time.monotonic()
        if self.playing and self.position is not None:
            passed = (now - self._ticked) * self.speed / SECONDS
            self.seek(self.position + passed * self.length.size)
        self._ticked = now
