"""Having the episodes on display drawn by their env, without the screen ever waiting."""

import threading
import time
from contextlib import closing
from dataclasses import dataclass, field

from tui_rl.runs.model import Configuration, Film, Record, Sample

KEPT_FILMS = 8
IDLE_SECONDS = 20.0  # after which the drawing process ends
# While a run trains, drawing waits this long to begin, and then rests this many times what it took.
FIRST_REST, REST = 5.0, 20


@dataclass(eq=False)
class Request:
    record: Record
    config: Configuration
    sample: Sample
    trusted: bool
    film: Film = field(default_factory=Film)  # it grows as its frames arrive
    problem: str = ""

    @property
    def is_settled(self) -> bool:
        return self.film.is_whole or bool(self.problem)


class Films:
    """Renders episodes on a thread. The screen calls `want`, and then polls `shown`."""

    def __init__(self) -> None:
        self.wanted: Request | None = None
        self._shown: Request | None = None
        self._kept: list[Request] = []
        self._is_moving = self._yields = False
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def want(self, request: Request | None, is_moving: bool = False, yields: bool = False) -> None:
        """Ask for this film in place of the last.

        If the playhead `is_moving`, the film under way is finished first, or none ever would be.
        With `yields`, drawing pauses between films to leave the cores to training.
        """
        with self._changed:
            if request:
                request = next(
                    (old for old in self._kept if _is_same_episode(old, request)), request
                )
                others = [old for old in self._kept if old is not request and old.film.frames]
                self._kept = [*others[-KEPT_FILMS:], request]
            self.wanted, self._is_moving, self._yields = request, is_moving, yields
            if request and not (request.is_settled or self._thread):
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()
            self._changed.notify()

    @property
    def shown(self) -> Request | None:
        """The wanted film, or until it has a frame, the last one of the same configuration."""
        wanted, last = self.wanted, self._shown
        if wanted and not (wanted.film.frames or wanted.problem):
            return last if last and last.config is wanted.config else None
        self._shown = wanted
        return wanted

    def _next(self, rests_until: float) -> Request | None:
        with self._changed:
            while True:
                wanted = self.wanted
                if not wanted or wanted.is_settled:
                    if not self._changed.wait(IDLE_SECONDS) and self.wanted is wanted:
                        self._thread = None
                        return None
                elif self._yields and (left := rests_until - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    return wanted

    def _work(self) -> None:
        from tui_rl.execution.renderer import Renderer

        with closing(Renderer(in_background=True)) as renderer:
            rests_until = time.monotonic() + FIRST_REST
            while request := self._next(rests_until):
                started, film = time.monotonic(), Film()
                try:
                    about = request.record, request.config, request.sample, request.trusted
                    for piece in renderer.film(*about):
                        film.extend(piece)
                        if len(film.frames) >= len(request.film.frames):
                            request.film = film
                        if (wanted := self.wanted) is not request:
                            if not (wanted and wanted.config is request.config and self._is_moving):
                                break
                            self._shown = request
                except Exception as error:
                    request.problem = str(error) or type(error).__name__
                rests_until = time.monotonic() + REST * (time.monotonic() - started)


def _is_same_episode(old: Request, new: Request) -> bool:
    """Whether they are one episode. If so, `old` takes the newly read configuration.

    A run that another process trains is read anew each time that it is saved.
    """
    facts = [(r.record.header.id, r.config.env, r.config.settings, r.sample) for r in (old, new)]
    if is_same := facts[0] == facts[1]:
        old.config = new.config
    return is_same
