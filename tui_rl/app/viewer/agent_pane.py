"""The agent at work: one recorded episode, frame by frame."""

import time
from bisect import bisect_right
from collections.abc import Iterable
from weakref import WeakSet

from rich.segment import Segment
from rich.text import Text
from textual.timer import Timer

from tui_rl.app.viewer.films import Films, Request
from tui_rl.app.widgets.lines import Lines
from tui_rl.runs.model import Configuration, Record, Sample
from tui_rl.views import samples, scenes
from tui_rl.views.scenes.rendered import lines_of
from tui_rl.views.terminal.picture import MUTED, Picture, message
from tui_rl.views.text import plain

DEFAULT_STEPS_A_SECOND = 50
STEPS_A_SECOND = {
    "walk": 20,
    "grid": 6,
    "taxi": 5,
    "text": 4,
    "acrobot": 10,
    "pendulum": 20,
    "line": 10,
    "plane": 3,
}
TITLES = {"walk": "Values", "line": "Values", "arms": "Arms", "numbers": "Observation"}
SMOOTH, COARSE = 1 / 15, 1 / 5  # seconds a frame; coarse while the charts are redrawing too
# An env's own pictures skip frames to keep within these: beside the charts, and when watched alone.
BYTES_A_SECOND, WATCHED_BYTES_A_SECOND = 10_000, 60_000
PAINTED = 1.3  # how many times a chart's bytes a picture takes, as its cells have two colours


class AgentPane(Lines):
    def __init__(self) -> None:
        super().__init__("agent")
        self.config: Configuration | None = None
        self.sample: Sample | None = None
        self.frame = 0
        self._caption = ""
        self._timer: Timer | None = None
        self._looping = False
        self._began = self._held_until = 0.0
        self.trusted: WeakSet[Record] = WeakSet()  # the runs whose envs may be made
        self.is_watched = self.is_live = False
        self._record: Record | None = None
        self._films = Films()
        self._film_timer: Timer | None = None
        self._filmed: Request | None = None  # what is on display, if the env has drawn it

    def show(
        self,
        config: Configuration | None,
        sample: Sample | None,
        caption: str = "",
        record: Record | None = None,
    ) -> None:
        self._record, self.config, self.sample, self._caption = record, config, sample, caption
        self.ask_for_film()

    @property
    def awaits_trust(self) -> Record | None:
        """The run, if its env could draw this episode but may not yet be made."""
        config, sample = self.config, self.sample
        can_draw = config and sample and scenes.is_drawn_by_env(config, sample)
        return self._record if can_draw and self.display and not self._films.wanted else None

    def ask_for_film(self) -> None:
        """Have the env draw the episode, if only it can and it may be made."""
        record, config, sample, request = self._record, self.config, self.sample, None
        if record and config and sample and self.display and scenes.is_drawn_by_env(config, sample):
            from tui_rl.execution.renderer import needs_no_trust

            if (trusted := record in self.trusted) or needs_no_trust(config):
                request = Request(record, config, sample, trusted)
        self._films.want(request, self._looping, yields=self.is_live and not self.is_watched)
        if request and not self._film_timer:
            self._film_timer = self.set_interval(COARSE, self._poll_film)
        self._poll_film()

    def _poll_film(self) -> None:
        wanted = self._films.wanted
        if self._film_timer and (not wanted or wanted.is_settled):
            self._film_timer.stop()
            self._film_timer = None
        elif time.monotonic() < self._held_until and self._filmed:
            return
        before, self._filmed = self._filmed, self._films.shown
        if self._filmed and not before and self.is_watched and not self._looping:
            self.play()
        if self._timer is None:
            if self._filmed and self._filmed.film.frames:  # one still, not each as it arrives
                self.frame = self._last_frame if self._filmed.is_settled else 0
            else:
                self.frame = max(self._last_frame - 1, 0)  # just before its end
        self._redraw_and_hold()

    def _redraw_and_hold(self) -> None:
        """Redraw. After an env's own picture, skip frames until its bytes have been sent."""
        self.redraw()
        if self._filmed and self.bytes_changed:
            rate = WATCHED_BYTES_A_SECOND if self.is_watched else BYTES_A_SECOND
            self._held_until = time.monotonic() + PAINTED * self.bytes_changed / rate

    @property
    def _last_frame(self) -> int:
        if self._filmed and self._filmed.film.steps:
            return self._filmed.film.steps[-1]
        return len(self.sample.frames) - 1 if self.sample else 0

    def on_unmount(self) -> None:
        self._films.want(None)

    def play(self, looping: bool = False) -> None:
        """Play the episode once from its start, or if `looping`, until `stop` is called."""
        if not (looping and self._looping):
            self.stop()
            self._looping, self._began, self.frame = looping, time.monotonic(), 0
            self._timer = self.set_interval(COARSE if looping else SMOOTH, self._advance)

    def stop(self, only_if_looping: bool = False) -> None:
        if self._timer and (self._looping or not only_if_looping):
            self._timer.stop()
            self._timer, self._looping = None, False
            self.redraw()

    def _advance(self) -> None:
        if not (self.config and self.sample and self.sample.frames and self.screen.is_current):
            if not self._looping:
                self.stop()
            return
        now, film = time.monotonic(), self._filmed and self._filmed.film
        if film and now < self._held_until:
            return
        usual = STEPS_A_SECOND.get(str(self.config.scene.get("kind")), DEFAULT_STEPS_A_SECOND)
        speed = film.rate if film and film.frames else usual
        self.frame = int((now - self._began) * speed)
        if self.frame > self._last_frame:
            self.frame = self._last_frame
            if self._filmed and not self._filmed.is_settled:  # it is slower to draw than to play
                self._began = now - self.frame / speed
            elif self._looping:
                self._began = now
            else:
                self.stop()
        self._redraw_and_hold()

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        config, sample, look = self.config, self.sample, self.look
        if not (config and sample):
            self.entitle("Agent")
            return message("no episode recorded" if config else "", width, height).lines(look)
        filmed, scene, steps = self._filmed, config.scene, len(sample.frames) - 1
        film = filmed.film if filmed and filmed.film.steps else None
        kind = "Agent" if film else TITLES.get(str(scene.get("kind")), "Agent")
        caption = self._caption or samples.caption(config, filmed.sample if filmed else sample)
        title, hint = f"{kind} · {caption}", "" if self._timer or steps < 1 else "g Watch"
        if self.awaits_trust:
            hint = "g Let the env draw it"
        elif film and self.is_watched:
            hint = f"step {self.frame}"
        elif self._films.wanted and not filmed:
            hint = "drawing…"
        self.entitle(
            title if len(title) <= width - 4 else caption.capitalize(),
            (film and film.remark) or hint,
        )
        if filmed and filmed.problem:
            problem = self.wrapped(Text(plain(filmed.problem), look.style(MUTED)), width, 3)
            rest = scenes.draw(config, sample, self.frame, width, height - len(problem), look)
            return [*rest.lines(look), *(self.text_line(line, width) for line in problem)]
        if film:
            frame = film.frames[max(bisect_right(film.steps, self.frame) - 1, 0)]
            return lines_of(frame, width, height, look)
        picture = scenes.draw(config, sample, self.frame, width, height, look)
        has_room = height > 8 or scene.get("kind") == "cartpole"
        if steps > 0 and has_room and scene.get("kind") != "numbers":
            _write_in_empty_corner(picture, f"step {min(self.frame, steps):>3}")
        return picture.lines(look)


def _write_in_empty_corner(picture: Picture, text: str) -> None:
    for start in (picture.width - len(text), 0):
        if "".join(picture.characters[0][start : start + len(text)]).isspace():
            picture.write(0, start, text, MUTED)
            return
