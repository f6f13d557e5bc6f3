"""The agent at work: one recorded episode, frame by frame."""

import time
from collections.abc import Iterable

from rich.segment import Segment
from textual.timer import Timer

from tui_rl.app.widgets.lines import Lines
from tui_rl.runs.model import Configuration, Sample
from tui_rl.views import scenes
from tui_rl.views.terminal.picture import MUTED, Picture

# Other scenes play at 50.
STEPS_A_SECOND = {"walk": 20, "grid": 6, "taxi": 5, "text": 4, "acrobot": 10, "pendulum": 20}
TITLES = {"walk": "Values", "numbers": "Observation"}
SMOOTH, COARSE = 1 / 15, 1 / 5  # seconds a frame; coarse while the charts are redrawing too


class AgentPane(Lines):
    def __init__(self) -> None:
        super().__init__("agent")
        self.config: Configuration | None = None
        self.sample: Sample | None = None
        self.frame = 0
        self._caption = ""
        self._timer: Timer | None = None
        self._looping = False
        self._began = 0.0

    def show(self, config: Configuration | None, sample: Sample | None, caption: str = "") -> None:
        self.config, self.sample = config, sample
        self._caption = caption or (f"episode {sample.episode:,}" if sample else "")
        if self._timer is None:
            self.frame = max(len(sample.frames) - 2, 0) if sample else 0  # just before its end
        self.redraw()

    def play(self, looping: bool = False) -> None:
        """Once through from the start, or round and round until told to rest."""
        if not (looping and self._looping):
            self.rest()
            self._looping, self._began, self.frame = looping, time.monotonic(), 0
            self._timer = self.set_interval(COARSE if looping else SMOOTH, self._advance)

    def rest(self, only_if_looping: bool = False) -> None:
        if self._timer and (self._looping or not only_if_looping):
            self._timer.stop()
            self._timer, self._looping = None, False
            self.redraw()

    def _advance(self) -> None:
        if not (self.config and self.sample and self.sample.frames and self.screen.is_current):
            return None if self._looping else self.rest()
        speed = STEPS_A_SECOND.get(str(self.config.scene.get("kind")), 50)
        self.frame = int((time.monotonic() - self._began) * speed)
        if self.frame >= len(self.sample.frames):
            self.frame, self._began = len(self.sample.frames) - 1, time.monotonic()
            if not self._looping:
                self.rest()
        self.redraw()

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        config, sample, look = self.config, self.sample, self.look
        if not (config and sample):
            self.entitle("Agent")
            picture = Picture(width, height)
            picture.centre(height // 2, "no episode recorded" if config else "")
            return picture.lines(look)
        scene, steps = config.scene, len(sample.frames) - 1
        kind = TITLES.get(str(scene.get("kind")), "Agent")
        title = f"{kind} · {self._caption}"
        self.entitle(
            title if len(title) <= width - 4 else self._caption.capitalize(),
            "" if self._timer or steps < 1 else "g Watch",
        )
        picture = scenes.draw(config, sample, self.frame, width, height, look)
        if (
            steps > 0
            and (height > 8 or scene.get("kind") == "cartpole")
            and scene.get("kind") != "numbers"
        ):
            counter = f"step {min(self.frame, steps):>3}"
            for start in (width - len(counter), 0):  # in whichever top corner is empty
                if "".join(picture.characters[0][start : start + len(counter)]).isspace():
                    picture.write(0, start, counter, MUTED)
                    break
        return picture.lines(look)
