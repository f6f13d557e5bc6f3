"""Doing slow things off the event loop, and telling the user how they went."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeVar

from textual import work
from textual.dom import DOMNode

from tui_rl.app.messages import Waiting
from tui_rl.errors import InputError
from tui_rl.views.text import plain

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
HOLDS_KEYS = "holds keys"  # the group of workers that the next key waits for
QUICK = 0.02  # seconds of computing that no user notices


def tell(node: DOMNode, message: str, seconds: float = 4) -> None:
    node.app.notify(plain(message), markup=False, timeout=seconds)


def show_error(node: DOMNode, error: Exception) -> None:
    expected = isinstance(error, InputError | OSError)
    message = str(error) if expected else f"{type(error).__name__}: {error}"
    node.app.clear_notifications()
    node.app.notify(plain(message), severity="error", markup=False, timeout=8)


@contextmanager
def showing_errors(node: DOMNode) -> Iterator[None]:
    """Any error can come out of a user's own code, and none should end the app."""
    try:
        yield
    except Exception as error:
        if node.app.is_running:  # a task that outlives the screens has nowhere to report
            show_error(node, error)


def task(
    holds_keys: bool = False,
) -> Callable[[Callable[Arguments, Awaitable[None]]], Callable[Arguments, None]]:
    """Textual's `@work`, with errors shown. With `holds_keys`, later keys act on its outcome."""

    def decorate(method: Callable[Arguments, Awaitable[None]]) -> Callable[Arguments, None]:
        @work(group=HOLDS_KEYS if holds_keys else "default", description=method.__name__)
        async def worker(node: DOMNode, calls: list[Callable[[], Awaitable[None]]]) -> None:
            with showing_errors(node):
                # A worker is in a reference cycle, so it outlives its work. Popping the call
                # lets go of its arguments, which may hold a whole run.
                await calls.pop()()

        @wraps(method)
        def start(*arguments: Any, **options: Any) -> None:
            worker(arguments[0], [lambda: method(*arguments, **options)])

        return start

    return decorate


async def in_thread(function: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """Like `asyncio.to_thread`, but on a daemon thread, so that quitting never waits for it."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*arguments, **options))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def answer(request: "asyncio.Future[Result]", result: Result) -> None:
    if not request.done():  # the screen that asked may have closed
        request.set_result(result)


@contextmanager
def waiting(node: DOMNode, words: str) -> Iterator[None]:
    app = node.app
    app.post_message(Waiting(words))
    try:
        yield
    finally:
        app.post_message(Waiting(words, over=True))


class Refresher(Generic[Result]):
    """Computes what a widget shows. Of requests that come too fast, only the last counts."""

    def __init__(self, node: DOMNode, show: Callable[[Result], None]) -> None:
        self.seconds = 0.0  # how long the last computation took
        self.busy = False
        self._node, self._show = node, show
        self._next: tuple[Callable[[], Result], bool] | None = None

    def request(self, compute: Callable[[], Result], slow: bool = False) -> None:
        self._next = (compute, slow)
        if not self.busy:
            self.busy = True
            self._node.run_worker(self._catch_up)  # type: ignore[arg-type]

    async def _catch_up(self) -> None:
        while self._next:
            (compute, slow), self._next = self._next, None
            began = computed = time.monotonic()
            with showing_errors(self._node):
                result = await in_thread(compute) if slow or self.seconds > QUICK else compute()
                computed = time.monotonic()
                self._show(result)
            self.seconds = computed - began
            await asyncio.sleep(time.monotonic() - computed)  # keys get as long as drawing took
        self.busy = False
