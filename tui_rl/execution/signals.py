"""What signals, and a terminal that closes or stalls, mean for training.

Ctrl-C and SIGTERM stop the work and save it. A hang-up stops nothing.
"""

import os
import select
import signal
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tui_rl.execution.session import Session

LOOK_EVERY = 0.25
STALL_LIMIT = 20.0  # with nothing left to train, how long to wait for a terminal that does not read


def wait_in_script(session: "Session") -> None:
    """Wait for a run to be saved. A signal or an exception that would end the script is put off
    until then. The script's own handlers stay in charge."""
    received: list[int] = []

    def put_off(number: int, frame: object) -> None:
        received.append(number)
        if number == signal.SIGTERM:
            session.stop()

    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        fatal = []
    try:
        for number in fatal:
            signal.signal(number, put_off)
        while not session.ended.wait(LOOK_EVERY):  # a signal may have woken another thread
            pass
    except BaseException:
        session.stop()
        session.ended.wait()
        raise
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[-1])


class Guard:
    """Make one on the main thread, and add each session to `sessions`."""

    def __init__(self) -> None:
        self.sessions: list[Session] = []
        self.leave: Callable[[], None] | None = None  # asks a screen to close; must not block
        self.signal: int | None = None
        self.hung_up = False
        self._terminals = [descriptor for descriptor in (0, 1, 2) if os.isatty(descriptor)]
        signal.signal(signal.SIGHUP, lambda *_: self._hang_up())
        signal.signal(signal.SIGINT, self._terminate)
        signal.signal(signal.SIGTERM, self._terminate)
        if set(self._terminals) - {0}:
            threading.Thread(target=self._watch, name="tui-rl guard", daemon=True).start()

    @property
    def exit_status(self) -> int:
        return 128 + self.signal if self.signal else 0

    def _terminate(self, number: int, frame: object) -> None:
        self.signal = number
        for session in self.sessions:
            session.stop()
        if self.leave:
            self.leave()
        elif not any(thread.name == "tui-rl session" for thread in threading.enumerate()):
            raise SystemExit(self.exit_status)

    def add(self, session: "Session") -> None:
        self.sessions.append(session)
        if self.signal:  # it came while the session was being made
            session.stop()

    def _hang_up(self) -> None:
        self.hung_up = True
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in self._terminals:
            os.dup2(nowhere, descriptor)
        os.close(nowhere)
        if self.leave:
            self.leave()

    def _watch(self) -> None:
        """A thread that is stuck writing to the terminal cannot exit, so this one does it."""
        terminal = select.poll()
        terminal.register(self._terminals[-1], select.POLLOUT)
        last_sign_of_life = time.monotonic()
        while True:
            time.sleep(LOOK_EVERY)
            events = sum(event for _, event in terminal.poll(0))
            if events & (select.POLLHUP | select.POLLERR) and not self.hung_up:
                self._hang_up()
            stuck = bool(self.leave) if self.hung_up else not events & select.POLLOUT
            working = not all(session.ended.is_set() for session in self.sessions)
            if working or not stuck:
                last_sign_of_life = time.monotonic()
            patience = LOOK_EVERY if self.signal or self.hung_up else STALL_LIMIT
            if time.monotonic() - last_sign_of_life > patience:
                os._exit(self.exit_status)
