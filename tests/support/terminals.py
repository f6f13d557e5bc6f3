"""Running a command in a pseudo-terminal, as if over SSH."""

import os
import select
import subprocess
import sys
import termios
import time

TUI_RL = (sys.executable, "-m", "tui_rl")
PATIENCE = 300  # seconds: a loaded machine may have to compile first


def eventually(condition, what="the condition"):
    """Wait until `condition()` is true, and return its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Terminal:
    """Use it in a `with` block. Output is read only during `read`, `wait_for` and `wait`."""

    def __init__(self, *command, columns=100, rows=30, env=None):
        self.output = b""
        self._master, self._slave = os.openpty()
        termios.tcsetwinsize(self._master, (rows, columns))
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        # The first terminal that a session's leader opens becomes its controlling terminal.
        opener = ("sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(self._slave))
        self.process = subprocess.Popen(
            [*opener, *map(str, command)],
            env=inherited | {"TERM": "xterm-256color"} | (env or {}),
            start_new_session=True,
        )

    @property
    def text(self):
        return self.output.decode(errors="replace")

    def read(self):
        """Take what has been written so far, and return all of it."""
        while self._master is not None and select.select([self._master], [], [], 0)[0]:
            self.output += os.read(self._master, 65536)
        return self.text

    def wait_for(self, text):
        eventually(lambda: self._has_ended() or text in self.text, repr(text))
        assert text in self.text

    def wait(self):
        """The exit status."""
        eventually(self._has_ended, "the process to end")
        return self.process.returncode

    def _has_ended(self):
        ended = self.process.poll() is not None
        self.read()
        return ended

    def type(self, keys):
        os.write(self._master, keys.encode())

    def resize(self, columns, rows):
        termios.tcsetwinsize(self._master, (rows, columns))

    def stall(self):
        """Block every write, as a dead connection does once its buffers are full."""
        termios.tcflow(self._slave, termios.TCOOFF)

    def hang_up(self):
        os.close(self._master)
        os.close(self._slave)
        self._master = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        if self._master is not None:
            self.hang_up()
