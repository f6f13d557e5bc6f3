"""A run's seconds of training."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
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

    @contextmanager
    def counting(self, workers: int = 1) -> Iterator[None]:
        self._change(workers)
        try:
            yield
        finally:
            self._change(-workers)
