"""Saving a log's runs, in place of those that an earlier import of it gave."""

import os
import secrets
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from tui_rl import limits
from tui_rl.errors import InputError, as_text
from tui_rl.exchange.importing.assemble import is_evaluation
from tui_rl.exchange.importing.choices import Choices
from tui_rl.exchange.importing.reader import Reader
from tui_rl.experiment import checked_text
from tui_rl.runs.model import UNDER_WAY, Record
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.runs.storage import document, journal, store
from tui_rl.runs.storage.files import JOURNAL, LEASE, Unreadable, beside
from tui_rl.runs.storage.header import refresh_header
from tui_rl.runs.storage.store import EDITABLE, Store


class Importer:
    def __init__(self, path: Path, folder: Store, choices: Choices, name: str | None) -> None:
        path = Path(os.path.expanduser(path))
        self.store, self.source = folder, as_text(os.path.realpath(path))
        self.records = self._earlier()
        self._began = datetime.now(UTC)
        self._name = name and checked_text("name", name)
        earlier = self.records[0].details.import_options if self.records else {}
        self.reader = Reader(path, document.validate(Choices, earlier | choices.given))
        self.reader.required, self.reader.was_rewritten = choices, True

    def _earlier(self) -> list[Record]:
        found = []
        for entry in reversed(self.store.entries()):
            if entry.header and entry.header.source == self.source:
                if journal.is_locked(entry.path):
                    raise InputError(
                        f"That log is being watched, as run {entry.header.id}. `tui-rl attach` "
                        "shows it, and `tui-rl stop` ends the watch."
                    )
                try:
                    found.append(store.load(entry.path))
                except Unreadable:
                    continue  # it is left as it is, and the log gets a new run
        return found

    def update(self) -> list[Record]:
        """Make `records` what the reader has now. Return the runs that no longer have a part."""
        fresh, left = self.reader.records(), self.records[:]
        pairs: dict[Record, Record] = {}
        for exactly in (True, False):
            for new in fresh:
                alike = (old for old in left if not exactly or _kind(old) == _kind(new))
                if new not in pairs and (old := next(alike, None)):
                    pairs[new] = old
                    left.remove(old)
        for place, new in enumerate(fresh):
            new.header.source = self.source
            later = 0 if is_evaluation(new) else place + 1  # so that a training is `last`
            new.header.created = self._began + timedelta(microseconds=later)
            new.header.name = self._named(new, fresh) or new.header.name
            if old := pairs.get(new):
                if self.reader.was_rewritten and would_lose(old, fresh):
                    new.details.import_summary += f" {self._keep_copy(old)}"
                self._take_over(old, new)
            else:
                self.store.place(new)
            refresh_header(new)
        self.records, self._name, self.reader.was_rewritten = fresh, None, False
        return left

    def _named(self, record: Record, fresh: list[Record]) -> str | None:
        """What the user calls the log. That name must find its training, and not evaluations."""
        if self._name and is_evaluation(record) and not is_evaluation(fresh[0]):
            return f"{self._name} evaluations"[: limits.NAME_LENGTH]
        return self._name

    def _take_over(self, old: Record, new: Record) -> None:
        assert old.path
        if self._name and new.header.name != old.header.name and old.path.exists():
            store.edit(old.path, name=new.header.name)
            old.header.name = new.header.name
        new.path = old.path
        for fact in ("id", *EDITABLE):
            setattr(new.header, fact, getattr(old.header, fact))

    def _keep_copy(self, old: Record) -> str:
        """A trainer that starts again writes over its log, so this may be the last of it."""
        renamed = self._name and self._name != old.header.name
        name = old.header.name if renamed else f"earlier: {old.header.name}"[: limits.NAME_LENGTH]
        header = replace(old.header, id=secrets.token_hex(4), name=name, source=None, pid=None)
        if header.status in (*UNDER_WAY, "interrupted"):  # the watch was, and not its training
            header.status, header.error = "finished", None
        self.store.add(replace(old, header=header))
        return f"The log no longer has the earlier results, which are kept as run {header.id}."

    def save(self, record: Record) -> None:
        try:
            store.save(record)
        except OSError as error:
            raise store.unwritable(self.store.folder, error) from None

    def import_once(self) -> list[Record]:
        """After `WhichReward`, and the reader's `answer`, it can be called again."""
        self.reader.look(final=True)
        if problems := self.reader.problems:
            raise problems[0]
        self.update()
        for record in self.records:
            self.save(record)
            assert record.path
            for suffix in (JOURNAL, LEASE):  # of a watch that was killed
                beside(record.path, suffix).unlink(missing_ok=True)
        return self.records


def _kind(record: Record) -> tuple[str, bool]:
    return record.details.scores[0].series, any(EPISODE_TABLE in c.tables for c in record.configs)


def _numbered_values(record: Record, series: str) -> list[np.ndarray]:
    """For each trial, value + i × row. `np.isin` can then match a value and its row together."""
    configs = (config for config in record.configs if config.table_of(series))
    trials = (c.series(series, trial) for c in configs for trial in range(len(c.seeds)))
    known = (values[np.isfinite(values)] for values in trials)
    return [values + 1j * np.arange(len(values)) for values in known]


def _may_differ(rows: int) -> int:
    return max(rows // 10, 1) if rows > 2 else 0


def would_lose(old: Record, fresh: list[Record]) -> bool:
    """Whether some trial's results are in no series of the fresh runs.

    Its last rows may differ: one may have been half written, or ahead of another env's.
    """
    scored = old.details.scores[0].series
    trials = _numbered_values(old, scored)
    if not any(map(len, trials)):
        return False
    before, starts = np.concatenate(trials), np.cumsum([len(trial) for trial in trials])[:-1]
    metrics = (name for record in fresh for config in record.configs for name in config.metrics)
    for series in dict.fromkeys([scored, *metrics]):  # another may have been picked as the reward
        now = np.concatenate([[], *(own for r in fresh for own in _numbered_values(r, series))])
        missing = np.split(~np.isin(before, now), starts)
        if all(own.sum() <= _may_differ(len(own)) for own in missing):
            return False
    return True
