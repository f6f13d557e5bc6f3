"""Doing slow things off the event loop, and telling the user how they went."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from textual import events

from tui_rl.app.typeahead import TypeaheadApp
from tui_rl.errors import InputError
from tui_rl.views.text import plain


class BackgroundApp(TypeaheadApp):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.doing: list[str] = []  # what the user is waiting for
        self._in_order = ThreadPoolExecutor(1)

    def on_unmount(self) -> None:
        self._in_order.shutdown(wait=False, cancel_futures=True)

    def show_status(self) -> None:
        raise NotImplementedError

    def tell(self, message: str) -> None:
        self.notify(plain(message), markup=False, timeout=4)

    def complain(self, error: Exception) -> None:
        expected = isinstance(error, InputError | OSError)
        self.clear_notifications()
        message = str(error) if expected else f"{type(error).__name__}: {error}"
        self.notify(plain(message), severity="error", markup=False, timeout=8)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.complain(error)

    def in_background(
        self,
        work: Callable[[], Any],
        then: Callable[[Any], Any],
        doing: str = "",
        ordered: bool = False,
    ) -> None:
        """`then` gets the result, on the event loop. `ordered` work starts in the order asked."""

        def finish(callback: Callable[[Any], Any], result: Any) -> None:
            if not self.screen_stack:  # the app is closing
                return
            if doing:
                self.doing.remove(doing)
                self.show_status()
            with self.reporting():
                callback(result)
            self.show_status()

        def attempt() -> None:
            try:
                outcome = partial(finish, then, work())
            except Exception as error:
                outcome = partial(finish, self.complain, error)
            # Unlike call_from_thread, this does not wait on a screen that is stalled.
            self.post_message(events.Callback(outcome))

        if doing:
            self.doing.append(doing)
            self.show_status()
        if ordered:
            self._in_order.submit(attempt)
        else:
            threading.Thread(target=attempt, daemon=True).start()
