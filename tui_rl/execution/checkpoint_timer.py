"""When a trial's next checkpoint is due, so that checkpoints take a small share of its time."""

import time

REST = 30  # a trial trains for this many times what its checkpoint takes
FASTEST = 1e8  # bytes saved a second. A first one may go faster, but replacing it takes longer


class CheckpointTimer:
    def __init__(self, shortest: float) -> None:
        self._shortest, self._rate = shortest, FASTEST
        self._saved_at = time.monotonic()
        self._due = self._saved_at + shortest

    @property
    def is_due(self) -> bool:
        return time.monotonic() > self._due

    def can_afford(self, size: int) -> bool:
        """Whether a large one is due. This goes by size, as a replay grows between saves."""
        self._due = self._saved_at + REST * size / self._rate
        return self.is_due

    def note(self, started: float, large_size: int | None, is_saved: bool) -> None:
        """Plan the next, after one that began at `started`. It has a size only if it was large."""
        now = time.monotonic()
        soonest = started + max(self._shortest, (REST + 1) * (now - started))
        self._due = soonest if is_saved else max(soonest, self._due)
        if is_saved:
            self._saved_at = now
            self._rate = min(large_size / (now - started), FASTEST) if large_size else self._rate
