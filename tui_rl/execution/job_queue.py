"""Dividing what remains of a run into jobs, as the workers ask for them."""

import math
import threading
from collections import deque

import numpy as np

from tui_rl.experiment import singular
from tui_rl.runs.model import DIVERGED, FINISHED, PRUNED, Configuration, Record
from tui_rl.runs.rungs import rung_at
from tui_rl.training.job import MOST_SEEDS, QUICK_RUNG, QUICK_TRIAL, Trials, may_retrain


class _Remainder:
    """One configuration's trials that have yet to reach a share of the budget."""

    def __init__(self, record: Record, place: int, saved: dict[int, int], share: float) -> None:
        """`saved` has the steps of each seed's checkpoint."""
        self.place, self.config = place, record.configs[place]
        config, self._saved = self.config, saved
        assert config.budget
        self._size, self._rung = config.budget.size, rung_at(config.budget, share)
        untils = np.minimum(config.stops or self._rung, self._rung)
        is_over = np.isin(config.statuses, (FINISHED, PRUNED, DIVERGED))
        is_due = (untils >= self._size) | (config.done < untils)
        self._may_group = may_retrain(record, config)
        if not self._may_group:
            for trial in np.flatnonzero(~is_over & ~is_due).tolist():
                is_due[trial] = self._is_checkpoint_behind(trial)
        self.trials = np.flatnonzero(~is_over & is_due)
        self._pace = math.inf  # seconds that a trial takes

    def _is_checkpoint_behind(self, trial: int) -> bool:
        """A kill can come between saving a trial's results at a rung and saving its checkpoint."""
        config, until = self.config, self._until(trial)
        assert config.budget and until is not None
        at_rung = config.position((singular(config.budget.unit), until), trial)
        return self._saved.get(config.seeds[trial], 0) < at_rung["steps"]

    def _until(self, trial: int) -> int | None:
        until = min([self._rung, *self.config.stops[trial : trial + 1]])
        return until if until < self._size else None

    def _goes_alone(self, trial: int) -> bool:
        """To be sampled, or to go on from its checkpoint."""
        return not trial or self.config.seeds[trial] in self._saved

    def take(self, seconds: float) -> Trials:
        until = self._until(self.trials[0])
        each = self._pace * (until or self._size) / self._size
        is_quick = each < (QUICK_RUNG if until else QUICK_TRIAL)  # so none needs a checkpoint
        count = int(min(seconds / each, MOST_SEEDS)) if is_quick else 1
        trials = self.trials[: max(count, 1)].tolist()
        if self._saved or self.config.stops or not trials[0]:
            apart = (
                k for k, t in enumerate(trials) if self._goes_alone(t) or self._until(t) != until
            )
            trials = trials[: max(next(apart, len(trials)), 1)]
        self.trials = self.trials[len(trials) :]
        return Trials(self.place, trials, until)

    def note_pace(self, trials: list[int]) -> None:
        config = self.config
        if self._may_group and config.backend == "compiled" and (done := config.done[trials].sum()):
            self._pace = max(config.seconds[trials].sum() * self._size / done, 1e-9)


class JobQueue:
    """Configurations take turns, so that all the curves appear early. Trials that have proved quick
    go many to a job, or setting them up would outlast them."""

    def __init__(
        self,
        record: Record,
        configs: list[Configuration],
        saved: dict[tuple[int, int], int],
        share: float = 1.0,
    ) -> None:
        by_config: dict[int, dict[int, int]] = {}
        for (place, seed), steps in saved.items():
            by_config.setdefault(place, {})[seed] = steps
        wanted = set(configs)
        self._left = {
            place: _Remainder(record, place, by_config.get(place, {}), share)
            for place, config in enumerate(record.configs)
            if config in wanted
        }
        self._turns = deque(left for left in self._left.values() if len(left.trials))
        self._lock = threading.Lock()
        self.trials = sum(len(left.trials) for left in self._turns)  # at the start

    def take(self, seconds: float) -> Trials | None:
        """A lone trial, or as many as should take this long."""
        with self._lock:
            if not self._turns:
                return None
            trials = (left := self._turns.popleft()).take(seconds)
            if len(left.trials):
                self._turns.append(left)
            return trials

    def note_pace(self, trained: Trials) -> None:
        self._left[trained.config].note_pace(trained.trials)
