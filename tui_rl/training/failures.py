"""Saying in one line why a trial failed."""

import os
import traceback

from tui_rl.errors import InputError, TrialError
from tui_rl.user_code import LIBRARIES


def describe_failure(error: BaseException) -> str:
    if isinstance(error, TrialError | InputError):
        return str(error)
    message = f"{type(error).__name__}: {str(error)[:1000]}"
    if not (frames := traceback.extract_tb(error.__traceback__)):
        return message
    # The user's own line says more than the library's line that it led to.
    frame = ([f for f in frames if not f.filename.startswith(LIBRARIES)] or frames)[-1]
    has_file = frame.filename.endswith(".py")  # a class that was sent here has lost its file's name
    place = os.path.basename(frame.filename) if has_file else f"in {frame.name}"
    return f"{message} ({place}, line {frame.lineno})"
