"""The one reader of logs. An import looks at them once, and a watch again and again."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import (
    bounds,
    downloads,
    folders,
    identity,
    monitor,
    names,
    phases,
    tables,
)
from tui_rl.exchange.importing.assemble import Assembler, LoggedTrial
from tui_rl.exchange.importing.choices import Choices, NoRewardYet, NotYet, WhichReward
from tui_rl.exchange.importing.exported import ExportedSheet
from tui_rl.exchange.importing.folders import Log
from tui_rl.exchange.importing.hyperparameters import SettingsFile
from tui_rl.exchange.importing.sheet import Sheet, is_export
from tui_rl.exchange.importing.sources import LogFile, blaming
from tui_rl.exchange.portable import COPY_NAME
from tui_rl.runs.model import Record
from tui_rl.runs.storage import store
from tui_rl.runs.variants import UNKNOWN_ENV
from tui_rl.views.text import plural

# Placing rows, scoring them and drawing them takes time in proportion to all of them. So a long
# log's new rows wait a second for each of this many, unless they add a tenth to it.
ROWS_A_SECOND = 20_000
SETTLING = 0.4  # seconds for a trainer to finish rewriting a file
SEARCH_REST = 200  # times as long as the last search for new logs took
LONGEST_SEARCH_REST = 30.0
MOST_READINGS = 3


class ExportedRun(LogFile):
    def _read(self, file: BinaryIO) -> None:
        self.rewrites += 1
        self.record = store.load(self.path)
        self.record.details.imported_from = "tui-rl TensorBoard"


@dataclass
class Reading:
    """What one log held when it was last interpreted."""

    found: list[Record | LoggedTrial] = field(default_factory=list)
    problem: InputError | None = None
    versions: list[object] = field(default_factory=list)  # of its files
    rows: int = 0
    values: int = 0
    rewrites: int = 0
    at: float = 0.0
    rewrites_seen: int = 0  # even if they have not been interpreted yet
    settled_at: float = 0.0  # when the last of them should be over

    @property
    def size(self) -> float:
        """In rows. One with many columns counts for several."""
        return max(self.rows, self.values / 3)

    def is_due(self, rows: int, rewrites: int, now: float) -> bool:
        """Whether to interpret the changed log now. A new rewrite starts a wait for it to end."""
        if rewrites != self.rewrites_seen and now >= self.settled_at + SETTLING:
            self.rewrites_seen, self.settled_at = rewrites, now + SETTLING
        is_small_change = self.rows <= rows < 1.1 * self.rows
        wait = self.size / ROWS_A_SECOND if is_small_change else 0
        return now >= max(self.at + wait, self.settled_at)


class Reader:
    def __init__(self, path: Path, choices: Choices) -> None:
        self.path, self.choices = Path(os.path.abspath(path)), choices
        self.required = choices  # unlike remembered ones, these must be in the log
        self.was_rewritten = False  # whether rows may have gone; whoever deals with it resets it
        self.latest: float | None = None  # the last reward that was read
        self._logs: dict[str, Log] = {}
        self._unread: list[Path] = []
        self._files: dict[Path, Any] = {}
        self._readings: dict[str, Reading] = {}
        self._missing: InputError | None = None
        self._search_due = 0.0
        self._assembler = Assembler()

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self._files.values())

    @property
    def size(self) -> float:
        return sum(reading.size for reading in self._readings.values())

    @property
    def problems(self) -> list[InputError]:
        """Apart from logs that are still empty."""
        found = [self._missing, *(reading.problem for reading in self._readings.values())]
        return [problem for problem in found if problem and not isinstance(problem, NotYet)]

    def answer(self, reward: str) -> None:
        """Say which column is the reward, after a `WhichReward`. It counts from the next look."""
        self.choices = self.choices.with_reward(reward)
        self.required = replace(self.required, reward=[])
        for reading in self._readings.values():
            reading.versions, reading.at = [], 0.0

    def look(self, final: bool) -> bool:
        """Read what is new. Return whether `records` would now give anything else."""
        if final or time.monotonic() >= self._search_due:
            self._search()
        gone = self._readings.keys() - self._logs.keys()
        self.was_rewritten |= bool(gone)
        self._readings = {name: self._readings.get(name) or Reading() for name in self._logs}
        changed = bool(gone)
        values = sum(reading.values for reading in self._readings.values())
        for name, log in self._logs.items():
            before = self._readings[name].values
            changed |= self._look_at(name, log, final)
            values += self._readings[name].values - before
            if values > bounds.VALUES:
                with blaming(self.path):
                    bounds.check(values, bounds.VALUES, "values")
        return changed

    def _search(self) -> None:
        began = time.thread_time()
        try:
            with blaming(self.path):
                logs, self._unread = folders.logs_in(self.path)
                paths = {path: log for log in logs.values() for path in log.files}
                bounds.check(sum(path.stat().st_size for path in paths), bounds.BYTES, "bytes")
        except InputError as error:
            self._missing = error  # what was read stays, since the log may come back
            return
        finally:
            rest = SEARCH_REST * (time.thread_time() - began)
            self._search_due = time.monotonic() + min(rest, LONGEST_SEARCH_REST)
        self._logs, self._missing = logs, None
        self._files = {p: self._files.get(p) or _file(p, log) for p, log in paths.items()}

    def _look_at(self, name: str, log: Log, final: bool) -> bool:
        reading, files = self._readings[name], [self._files[path] for path in log.files]
        before = [file.rows for file in files]
        for file in files:
            file.update(final)
        changed = self._renew(reading, log, final)
        rewards = [one.reward for one in reading.found if isinstance(one, LoggedTrial)]
        if rewards and rewards[-1]:
            for file, rows in zip(files, before, strict=True):
                if file.rows != rows and (last := file.latest(rewards[-1])) is not None:
                    self.latest = last
        return changed

    def _renew(self, reading: Reading, log: Log, final: bool) -> bool:
        """Interpret the log again, if it has changed and that is due."""
        files = [self._files[path] for path in log.files]
        versions: list[object] = [(file.path, file.version) for file in files]
        if versions == reading.versions and not final:
            return False
        rows, rewrites = sum(f.rows for f in files), sum(f.rewrites for f in files)
        now = time.monotonic()
        if reading.versions and not final:
            monitors = [self._files[path] for path in log.monitors]
            # A trainer that starts again empties its files one by one.
            is_emptied = bool(monitors) and all(f.rewrites and not f.rows for f in monitors)
            if not reading.is_due(rows, rewrites, now) or is_emptied:
                return False
        lost_files = len(files) < len(reading.versions)
        reading.versions, reading.rows, reading.at = versions, rows, now
        try:
            found, reading.problem = self._interpret(log), None
        except InputError as error:
            reading.problem = error  # what it held before stays on show
            if log.is_stray and not _names_a_reward(files[0], self.choices):
                reading.problem = NotYet(str(error))
            return True
        settings = {k: v for path in log.settings for k, v in self._files[path].settings.items()}
        self.was_rewritten |= rewrites != reading.rewrites or lost_files
        reading.rewrites, reading.found, reading.values = rewrites, found, 0
        for trial in found:
            if isinstance(trial, LoggedTrial):
                trial.origin.settings = settings | trial.origin.settings
                reading.values += sum(len(c) for own in trial.tables.values() for c in own.values())
        return True

    def _interpret(self, log: Log) -> list[Record | LoggedTrial]:
        found, files = self._combined(log), [self._files[path] for path in log.tests]
        beside: Sequence[Record | LoggedTrial] = ()
        with suppress(NotYet):
            beside = _read(files, self.choices) if files else ()
        exports = [one for one in (*found, *beside) if isinstance(one, Record)]
        trials, tests = ([t for t in own if isinstance(t, LoggedTrial)] for own in (found, beside))
        if log.is_evaluation:
            trials, tests = [], trials
        return [*exports, *phases.joined(trials, tests)]

    def _combined(self, log: Log) -> list[Record | LoggedTrial]:
        """The part that has the reward leads, and the other parts add their series to it."""
        parts: list[Sequence[Any]] = []
        empty = None
        for paths in log.parts:
            files = [self._files[path] for path in paths]
            try:
                parts.append(_read(files, self.choices))
            except NotYet as error:
                empty = empty or error
            except WhichReward as error:
                if not (parts and parts[0][-1].has_reward):
                    raise
                parts.append(_read(files, self.choices.with_reward(error.candidates[0])))
        if not parts:
            raise empty or NotYet("found no log.")
        if len(parts) == 1 or any(isinstance(one, Record) for part in parts for one in part):
            return [one for part in parts for one in part]

        def rank(part: Sequence[LoggedTrial]) -> tuple[bool, ...]:
            trial = part[-1]
            is_chosen = bool(names.chosen(self.choices.reward, [trial.reward or ""]))
            return is_chosen, trial.has_reward

        main = max((p for p in parts if p[-1].is_scored), key=rank, default=parts[0])
        earlier: list[LoggedTrial] = []
        for part in parts:
            if part is not main:
                main[-1].add_series(part[-1])
                earlier += part[:-1]
        return [*earlier, *main]

    def records(self) -> list[Record]:
        """The runs, as of the last look. They are not yet saved."""
        exports = [f for r in self._readings.values() for f in r.found if isinstance(f, Record)]
        logged = {
            name: [one for one in reading.found if isinstance(one, LoggedTrial)]
            for name, reading in self._readings.items()
        }
        results = [k for k, own in logged.items() if self._logs[k].is_stray and _are_results(own)]
        if not any(t.is_scored for k, own in logged.items() if k not in results for t in own):
            results = []
        logged = {name: own for name, own in logged.items() if name not in results}
        summaries = {  # `add_hparams` puts a log's settings in a folder inside it
            os.path.dirname(name) or ".": trial.origin.settings
            for name, own in logged.items()
            for trial in own
            if trial.origin.settings and not trial.tables
        }
        trials = [
            identity.placed(trial, name, self._logs[name].place, summaries.get(name, {}))
            for name, own in logged.items()
            for trial in own
            if trial.origin.exported or trial.is_scored
        ]
        every = [trial for own in logged.values() for trial in own]
        offered = list(dict.fromkeys(name for trial in every for name in trial.offered))
        if not (trials or exports or offered):
            problems = (reading.problem for reading in self._readings.values())
            empty = NotYet(f"{self.path}: found no reward column.")
            raise self._missing or next(filter(None, problems), empty)
        with blaming(self.path):
            self._check_choices(offered)
            if not (trials or exports):
                if named := next((trial.reward for trial in every if trial.reward), None):
                    raise NotYet(f"the reward, {quoted(named)}, has no values.")
                raise NoRewardYet("found no reward column or tag among", offered)
            trials = identity.identified(trials, self.choices)
            records = self._assembler.records(trials, exports, folders.run_name(self.path))
        passed_over = self._passed_over(results)
        for record in records:
            record.details.import_summary = _summary(record, trials, self.choices, passed_over)
            record.details.import_options = self.choices.given
        return records

    def _passed_over(self, results: list[str]) -> list[str]:
        """What was not imported, in phrases. `results` are the tables that sum up other logs."""
        empty_logs = sum(not any(map(_is_used, r.found)) for r in self._readings.values())
        phrases = [f"{plural(empty_logs, 'log')} with no reward"] if empty_logs else []
        if others := [*results, *(os.path.relpath(path, self.path) for path in self._unread)]:
            more = f" and {plural(len(others) - 1, 'other CSV')}" if len(others) > 1 else ""
            phrases.append(f"{quoted(others[0])}{more} (import a CSV by itself to read it)")
        return phrases

    def _check_choices(self, offered: list[str]) -> None:
        if not offered:
            return
        required = self.required
        for name in required.reward:
            if not names.chosen([name], offered):
                raise NoRewardYet(f"found no {quoted(name)} among", offered)
        for option, column in (("step", required.step), ("length", required.length)):
            if column and not names.chosen([column], offered):
                raise NotYet(f"found no column {quoted(column)} for --{option}.", option)


def _are_results(trials: list[LoggedTrial]) -> bool:
    """A table with a row for each trial sums up the logs beside it."""
    rows = [len(values) for t in trials for own in t.tables.values() for values in own.values()]
    return set(rows) == {1} and (len(trials) > 1 or names.is_mean(trials[0].reward or ""))


def _is_used(found: Record | LoggedTrial) -> bool:
    """As a run, or as a run's settings."""
    if isinstance(found, Record) or found.origin.exported:
        return True
    return found.is_scored or bool(found.origin.settings and not found.tables)


def _names_a_reward(sheet: Sheet, choices: Choices) -> bool:
    headings = sheet.headings
    return bool(names.chosen(choices.reward, headings) or any(map(names.mentions_reward, headings)))


def _file(path: Path, log: Log) -> LogFile:
    if path in log.settings:
        return SettingsFile(path)
    if path.name == COPY_NAME:
        return ExportedRun(path)
    if folders.is_event_file(path):
        from tui_rl.exchange.importing.events import EventFile  # TensorBoard is slow to import

        return EventFile(path)
    kinds = {".npz": downloads.Evaluations, ".json": downloads.JsonDownload}
    return kinds.get(path.suffix.lower(), Sheet)(path)


def _read(files: list[Any], choices: Choices) -> Sequence[Record | LoggedTrial]:
    """Files of one kind."""
    if len(files) > 1 and isinstance(files[0], Sheet):  # a monitor file that was only just made
        files = [file for file in files if file.rows or file.failure] or files[:1]
    for file in files:
        if file.failure:
            raise file.failure
        if isinstance(file, Sheet):
            with blaming(file.path):
                file.check()
    first = files[0]
    if isinstance(first, ExportedRun):
        return [first.record]
    if isinstance(first, downloads.Evaluations):
        return downloads.read_evaluations(first, choices)
    if folders.is_event_file(first.path):
        from tui_rl.exchange.importing import events

        return events.read(files, choices)
    if isinstance(first, downloads.JsonDownload) or downloads.is_download(first):
        return downloads.read_downloads(files, choices)
    if len(files) > 1 or monitor.recognises(first):
        return monitor.read(files, choices)
    with blaming(first.path):
        if is_export(first.headings):
            return ExportedSheet(first).read()
        if downloads.is_wide(first):
            return downloads.read_wide(first, choices)
        return tables.read(first, choices)


def _summary(
    record: Record, trials: list[LoggedTrial], choices: Choices, passed_over: list[str]
) -> str:
    """What was taken for what, in a line."""
    configs, kinds = record.configs, str(record.details.imported_from)
    own = [t for t in trials if t.origin.kind in kinds and not t.origin.exported]
    own = [t for t in own if (record.details.scores[0].series == "reward") == t.has_reward]
    readings = list(dict.fromkeys(trial.reading for trial in own))
    if len(readings) > MOST_READINGS:
        readings[MOST_READINGS:] = ["and others"]
    took = "; ".join(readings)
    envs = list(dict.fromkeys(config.env for config in configs))
    where = plural(len(envs), "env") if len(envs) > 2 else " and ".join(envs)
    counts = sorted({len(config.seeds) for config in configs} or {0})
    seeds = (f"{counts[0]} to " if len(counts) > 1 else "") + plural(counts[-1], "seed")
    facts = f"{plural(len(configs), 'configuration')} of {seeds}"
    if len(configs) > len(envs) and choices.seed is None and any(t.seed is None for t in own):
        facts += " (--seed 0 takes logs as seeds)"
    facts += " on an unknown env (--env names it)" if envs == [UNKNOWN_ENV] else f" on {where}"
    if passed_over:
        facts += f"; passed over {', and '.join(passed_over)}"
    return f"{kinds}: took {took}; {facts}." if took else f"{kinds}: {facts}."
