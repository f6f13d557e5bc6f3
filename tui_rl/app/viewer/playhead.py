"""Where a replay has got to, and how it moves."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

SECONDS = 12.0  # that a whole run takes at speed 1
SPEEDS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)


@dataclass
class Playhead:
    length: int = 0  # episodes
    position: float | None = None  # None shows the whole run
    speed: float = 1
    playing: bool = False
    _ticked: float = 0.0

    @property
    def episode(self) -> int | None:
        return None if self.position is None else int(self.position)

    def __str__(self) -> str:
        state = "playing" if self.playing else "paused"
        return f"{state} {self.speed:g}× · episode {self.episode:,} of {self.length:,}"

    def set_length(self, length: int) -> None:
        self.length = length
        if self.position is not None:
            self.seek(self.position)

    def seek(self, episode: float) -> None:
        episode = max(episode, 1)
        self.position = episode if episode < self.length else None
        self.playing &= self.position is not None

    def jump(self, stops: Sequence[int], direction: int) -> None:
        """Pause at the nearest of the sorted `stops` in that direction."""
        now, self.playing = self.episode or self.length, False
        self.seek(next((stop for stop in stops[::direction] if (stop - now) * direction > 0), now))

    def step(self, episodes: float) -> None:
        self.seek((self.episode or self.length) + episodes)

    def toggle(self) -> None:
        self.playing, self._ticked = not self.playing, time.monotonic()
        if self.position is None:
            self.seek(1)

    def change_speed(self, direction: int) -> None:
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + direction, 0), len(SPEEDS) - 1)]

    def tick(self) -> None:
        now = time.monotonic()
        if self.playing and self.position is not None:
            self.seek(self.position + (now - self._ticked) * self.speed * self.length / SECONDS)
        self._ticked = now
