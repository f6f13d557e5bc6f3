"""A process that draws episodes, with no display."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from ctypes.util import find_library
from typing import Any, TypeVar

from tui_rl import user_code
from tui_rl.envs import lookup
from tui_rl.errors import TrialError
from tui_rl.execution.workers import ChildProcess
from tui_rl.runs.model import Configuration, Film, Record, Sample
from tui_rl.training.job import Job

NO_DISPLAY = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "MPLBACKEND": "agg"}
OPENGL = {"egl": "EGL", "osmesa": "OSMesa"}  # MuJoCo's names for them, and their libraries'
BATCH_SECONDS, STUCK_SECONDS = 0.2, 60.0
Answer = TypeVar("Answer")


def needs_no_trust(config: Configuration) -> bool:
    """Whether making its env does only what a library's own id does: no code, wrapper or file."""
    harmless = {lookup.TIME_LIMIT.name, lookup.PREPROCESS.name}
    arguments = lookup.arguments_in(config.settings).keys()
    return not user_code.names_code(config.env) and arguments <= harmless


def _opengl_choices() -> list[dict[str, str]]:
    """MuJoCo picks one as it is imported, and only trying tells whether EGL has a device."""
    if "MUJOCO_GL" in os.environ or sys.platform != "linux":
        return [{}]
    found = [name for name, library in OPENGL.items() if find_library(library)]
    choices = [{"MUJOCO_GL": name, "PYOPENGL_PLATFORM": name} for name in found]
    return choices or [{} if "DISPLAY" in os.environ else {"MUJOCO_GL": "disable"}]


class Renderer:
    """Its methods raise TrialError, with one line for the user."""

    def __init__(self, in_background: bool = False) -> None:
        self._child: ChildProcess | None = None
        self._choices = _opengl_choices()
        self._variables = NO_DISPLAY | ({"LP_NUM_THREADS": "1"} if in_background else {})

    def gif(self, job: Job) -> bytes:
        return self._with_some_opengl(lambda child: child.call("gif", job))

    def film(
        self, record: Record, config: Configuration, sample: Sample, trusted: bool
    ) -> Iterator[Film]:
        """A piece at a time. The run's own files are at hand only if it is `trusted`."""
        assert trusted or needs_no_trust(config)
        code = (record.details.sources, record.details.folder) if trusted else ()

        def begin(child: ChildProcess) -> Film:
            _patiently(child, "replay", config.env, config.settings, code, sample)
            return _patiently(child, "more_frames", 0.0)

        yield (piece := self._with_some_opengl(begin))
        while self._child and not piece.is_whole:
            yield (piece := _patiently(self._child, "more_frames", BATCH_SECONDS))

    def _with_some_opengl(self, work: Callable[[ChildProcess], Answer]) -> Answer:
        from tui_rl.training.filming import NO_OPENGL, Camera

        while True:
            if not (self._child and self._child.is_alive()):
                self._child = ChildProcess(self._variables | self._choices[0])
                self._child.call("begin", Camera)
            try:
                return work(self._child)
            except TrialError as error:
                is_opengl = re.search("EGL|OSMesa|OpenGL", str(error))  # even importing can fail
                if len(self._choices) == 1 or not (is_opengl or not self._child.is_alive()):
                    raise (TrialError(NO_OPENGL) if is_opengl else error) from None
            self.close()
            del self._choices[0]

    def close(self) -> None:
        if child := self._child:
            self._child = None
            child.close()


def _patiently(child: ChildProcess, method: str, *args: Any) -> Any:
    watchdog = threading.Timer(STUCK_SECONDS, child.close)
    watchdog.daemon = True
    watchdog.start()
    try:
        return child.call(method, *args)
    finally:
        watchdog.cancel()
