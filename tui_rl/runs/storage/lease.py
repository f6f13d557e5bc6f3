"""A trainer's claim on its run, for the hosts that share the folder but cannot see its lock.

The file's first line names the process, and its time is a heartbeat. Its second line holds the
header as training moves it, so that listing a live run reads no results.
"""

import os
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Interval

from tui_rl.errors import InputError, quoted
from tui_rl.runs.storage.document import validate
from tui_rl.runs.storage.files import LEASE, Unreadable, beside, open_for_reading, revision_of
from tui_rl.runs.storage.streaming import dumps, loads

HEARTBEAT_SECONDS = 1.0
EXPIRY_SECONDS = 60.0  # of silence, after which a trainer counts as dead


@dataclass
class Holder:
    host: str
    boot: str  # tells apart hosts that have the same name
    pid: Annotated[int, Interval(ge=0, lt=2**31)]

    @classmethod
    def this_process(cls) -> "Holder":
        boot = ""
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return cls(socket.gethostname(), boot, os.getpid())

    @property
    def is_local(self) -> bool:
        here = self.this_process()
        return (self.host, self.boot) == (here.host, here.boot)

    @property
    def has_exited(self) -> bool:
        """As far as this host can tell."""
        if not self.is_local:
            return False
        with suppress(OSError):  # a killed process is a zombie until its parent has waited for it
            return Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b") ")[2][:1] in b"ZX"
        try:
            os.kill(self.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


UNNAMED = Holder("another host", "", 0)  # of a lease that is made, but not yet written


def _read(run_path: Path) -> tuple[Holder, float] | None:
    """The holder, unless it is known to have exited, and for how long it has been silent."""
    try:
        with open_for_reading(beside(run_path, LEASE)) as file:
            silence, line = time.time() - os.fstat(file.fileno()).st_mtime, file.readline(4096)
        if not line and silence > 3 * HEARTBEAT_SECONDS:  # its maker died before it could write
            return None
        holder = validate(Holder, loads(line)) if line else UNNAMED
    except (OSError, Unreadable):
        return None
    return None if holder.has_exited else (holder, silence)


def live_holder(run_path: Path, certain: bool = False) -> Holder | None:
    """Who is training the run. To be `certain` that nobody is can take a few seconds."""
    if not (found := _read(run_path)):
        return None
    holder, silence = found
    if certain and holder is UNNAMED:  # a maker that is alive names itself at each heartbeat
        time.sleep(3 * HEARTBEAT_SECONDS)
        found = _read(run_path)
        return found[0] if found and found[0] is not UNNAMED else None
    if abs(silence) < EXPIRY_SECONDS:
        return holder
    if certain and not holder.is_local:  # the hosts' clocks may differ, so listen for a heartbeat
        before = revision_of(beside(run_path, LEASE))
        time.sleep(3 * HEARTBEAT_SECONDS)
        if _read(run_path) and revision_of(beside(run_path, LEASE)) != before:
            return holder
    return None


def published(run_path: Path) -> Any:
    """What the holder last published, if anything."""
    for _ in range(3):  # it is rewritten in place, so a read can be torn
        with suppress(OSError, Unreadable), open_for_reading(beside(run_path, LEASE)) as file:
            file.readline(4096)
            return loads(file.readline(2**24))
    return None


def already_training(holder: Holder | None = None) -> InputError:
    if holder and not holder.is_local:
        return InputError(
            f"That run is being trained on {quoted(holder.host)}. Use attach to see it. If that "
            f"process has died, the run is free {EXPIRY_SECONDS:.0f} s later."
        )
    return InputError("That run is already being trained. Use attach to see it.")


class Lease:
    def __init__(self, run_path: Path) -> None:
        self.path = beside(run_path, LEASE)
        if os.path.lexists(self.path):
            if holder := live_holder(run_path, certain=True):
                raise already_training(holder)
            self.path.unlink(missing_ok=True)
        try:
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            raise already_training() from None
        self._first_line = dumps(Holder.this_process()) + b"\n"
        self._released = threading.Event()
        with suppress(OSError):
            os.write(self._descriptor, self._first_line)
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.pwrite(self._descriptor, self._first_line, 0)
                os.fsync(self._descriptor)  # or other hosts would not see it

    def publish(self, value: Any) -> None:
        with suppress(OSError):
            os.pwrite(self._descriptor, dumps(value) + b"\n", len(self._first_line))

    @property
    def is_lost(self) -> bool:
        """Whether another process has the run now, as it may if this one was long suspended."""
        with suppress(OSError, Unreadable), open_for_reading(self.path) as file:
            return file.readline(4096) not in (self._first_line, b"")
        return False

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        if not self.is_lost:
            with suppress(OSError):
                self.path.unlink()
        os.close(self._descriptor)
