"""A run's seconds of training."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from time import perf_counter


class Stopwatch:
    """Counts the time during which at least one worker is training."""

    def __init__(self, seconds: float) -> None:
        self._total, self._since, self.running = seconds, 0.0, 0
        self._lock = threading.Lock()

    def _change(self, workers: int) -> float:
        with self._lock:
            now = perf_counter()
            if self.running > 0:
                self._total += now - self._since
            self._since, self.running = now, self.running + workers
            return self._total

    @property
    def seconds(self) -> float:
        return self._change(0)

    def counting(self, applies: bool = True) -> AbstractContextManager[None]:
        """One more worker is training."""
        return self._adding(1 if applies else 0)

    def excluding(self, applies: bool = True) -> AbstractContextManager[None]:
        """Within `counting`: for now, that worker is not."""
        return self._adding(-1 if applies else 0)

    @contextmanager
    def _adding(self, workers: int) -> Iterator[None]:
        self._change(workers)
        try:
            yield
        finally:
            self._change(-workers)
