"""Fitting a search, and the confirmation of its best, into a number of minutes."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from tui_rl.planning.repeats import fresh_seeds
from tui_rl.runs.candidates import FINALISTS, Candidate, Judge, by_algorithm, is_finished
from tui_rl.runs.labels import short_name
from tui_rl.runs.model import FINISHED, Record
from tui_rl.runs.rungs import round_cost

CONFIRMING = 0.4  # the most of the time that is kept for it
MARGIN = 1.15  # on its expected time
COMMITTED = 0.75  # of the time left, to one round: draws differ in what they cost


class Clock(NamedTuple):
    read: Callable[[], float]  # the run's seconds so far, less any pauses and compiling
    workers: int


class OutOfTime(Exception):
    """The minutes ended before a configuration did."""


def seconds_of(candidates: Sequence[Candidate]) -> float:
    """What they took, summed over workers."""
    return sum(float(config.seconds.sum()) for one in candidates for config in one)


def seed_seconds(candidate: Candidate) -> float:
    """What one seed of it takes over the whole budget, judging by how far it got."""
    return sum(
        float(config.seconds.sum()) * config.budget.size / max(int(config.done.sum()), 1)
        for config in candidate
        if config.budget
    )


class Allowance:
    """One algorithm's equal share of the time."""

    def __init__(self, record: Record, clock: Clock, algorithm: str, sharers: int) -> None:
        assert record.experiment.search and record.experiment.search.minutes
        self._record, self._clock, self._algorithm = record, clock, algorithm
        self._minutes = record.experiment.search.minutes
        self._seconds = 60 * self._minutes / sharers
        self._finalists = FINALISTS if sharers == 1 else 1
        self._since: float | None = None
        # Earlier sittings are shared out by what the trials took.
        whole = sum(map(seconds_of, by_algorithm(record).values()))
        self._used = clock.read() * (seconds_of(self._drawn) / whole if whole else 1 / sharers)
        # Only `resume` after too short a search starts without a result, and without time for one.
        self._is_overtime = bool(self._drawn) and self._used >= self._seconds / MARGIN

    @property
    def _drawn(self) -> list[Candidate]:
        return by_algorithm(self._record).get(self._algorithm, [])

    @property
    def used(self) -> float:
        return self._used + (0.0 if self._since is None else self._clock.read() - self._since)

    @contextmanager
    def spending(self) -> Iterator[None]:
        self._since = self._clock.read()
        yield
        self._used, self._since = self.used, None

    def has_result(self) -> bool:
        """Whether a draw has ended, other than by being pruned."""
        ended = (
            all((c.statuses >= FINISHED).all() and not c.is_pruned for c in one)
            for one in self._drawn
        )
        return any(ended)

    def require_result(self) -> None:
        if not self.has_result():
            seconds = min(filter(None, map(seed_seconds, self._drawn)), default=0)
            takes = f": one seed takes about {seconds / 60:.2g}" if seconds else ""
            raise OutOfTime(
                f"No {short_name(self._algorithm)} configuration finished in {self._minutes:g} "
                f"minutes{takes}. Give more minutes or a smaller budget, or `resume` to finish "
                "those that were drawn."
            )

    def _slowdown(self) -> float:
        """Seconds on the clock for each second that a trial takes."""
        return self.used / max(seconds_of(self._drawn), 1e-9)

    def _left(self) -> float:
        """For searching: what confirming the present leaders would take is set aside."""
        finished = [*filter(is_finished, self._drawn)]
        order = np.argsort(-Judge(self._record).merits(finished))[: self._finalists]
        each = np.mean([seed_seconds(finished[place]) for place in order] or [0.0])
        confirming = each * self._finalists * fresh_seeds(self._record) * self._slowdown()
        return self._seconds - self.used - min(MARGIN * confirming, CONFIRMING * self._seconds)

    def deadline(self) -> float:
        """For the round that starts now."""
        if self.has_result():
            return self._clock.read() + self._left()
        return math.inf if self._is_overtime else self._clock.read() + self._seconds - self.used

    def affordable(self, most: int, prune: bool) -> int:
        """How many draws the next round can have."""
        seeds, left = self._record.experiment.seeds, self._left()
        costs = [seconds for one in self._drawn if (seconds := seed_seconds(one))]
        each = np.mean(costs or [math.inf]) * seeds * self._slowdown()
        cost = round_cost if prune else float
        sizes = (
            n for n in range(most, 0, -1) if each * cost(n) <= left * (COMMITTED if n > 1 else 1)
        )
        return next(sizes, 0)
