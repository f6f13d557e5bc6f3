"""The user's code that the form names: its last version that loaded, and its next save."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from tui_rl import user_code
from tui_rl.errors import InputError
from tui_rl.training.failures import describe_failure

POLL_EVERY = 0.03  # seconds; a file must also read the same twice, so that it is whole
MID_SAVE = 1.0  # for so long, a file that is missing or empty is taken to be half saved


class WatchedCode:
    def __init__(self) -> None:
        self.sources = user_code.Sources()
        self.problem: InputError | None = None  # why the files, as they are now, do not load
        self.texts: dict[str, str | None] = {}  # as last read, by path

    def reload(self, use: Callable[[], object]) -> None:
        """Read afresh the files that `use` needs. If it fails, the earlier version stays."""
        fresh = user_code.Sources()
        try:
            with fresh.in_use():
                use()
        except Exception as error:
            self.problem = InputError(describe_failure(error), getattr(error, "field", None))
            self.texts = fresh.looked_for  # also watch for a missing file to appear
        else:
            self.sources, self.problem, self.texts = fresh, None, dict(fresh.texts)

    def wait_for_save(self, cancelled: threading.Event) -> None:
        """Block until a file's text changes. Texts are compared, so any way of saving counts."""
        before, since = self.texts, time.monotonic()
        while not cancelled.wait(POLL_EVERY):
            now = _read(self.texts)
            if now != before:
                before, since = now, time.monotonic()
            elif now != self.texts:
                is_whole = all(text or text == self.texts.get(path) for path, text in now.items())
                if is_whole or time.monotonic() - since > MID_SAVE:
                    return


def _read(paths: Iterable[str]) -> dict[str, str | None]:
    texts = dict.fromkeys(paths)
    for path in texts:
        with suppress(OSError, SyntaxError, ValueError):  # loading it will say what is wrong
            texts[path] = user_code.read(path)
    return texts
