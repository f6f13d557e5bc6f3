"""Saying in one line why a trial failed."""

import os
import traceback

from tui_rl.errors import InputError, TrialError
from tui_rl.user_code import LIBRARIES, file_of


def _user_frames(error: BaseException) -> list[tuple[str, int]]:
    """Each one's file and line."""
    walked = traceback.walk_tb(error.__traceback__)
    frames = [(file_of(frame.f_code, frame.f_globals), line) for frame, line in walked]
    return [(file, line) for file, line in frames if not file.startswith(LIBRARIES)]


def is_located(error: BaseException) -> bool:
    return isinstance(error, TrialError | InputError) or bool(_user_frames(error))


def describe_failure(error: BaseException) -> str:
    if isinstance(error, TrialError | InputError):
        return str(error)
    message = f"{type(error).__name__}: {str(error)[:1000]}"
    # The user's own line says more than the library's line that it led to.
    last = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    if "positional argument" in message:  # it names the method, and the last line is its caller
        last = []
    if not (frames := _user_frames(error) or last):
        return message
    return f"{message} ({os.path.basename(frames[-1][0])}, line {frames[-1][1]})"
