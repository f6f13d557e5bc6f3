"""Our own CSV export, whose columns hold settings as well as metrics."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from tui_rl.arrays import Floats, Ints
from tui_rl.errors import InputError
from tui_rl.exchange import table
from tui_rl.exchange.importing import names, tables
from tui_rl.exchange.importing.assemble import Columns, LoggedTrial, fill
from tui_rl.exchange.importing.sheet import Sheet, number
from tui_rl.runs.labels import changed_settings, labels
from tui_rl.runs.model import TRIAL_STATUSES, Record
from tui_rl.runs.series import EPISODE_TABLE, STEP_TABLE
from tui_rl.runs.storage import document, streaming

KIND = "tui-rl CSV"
# These are metrics even in a run so short that they never change.
BUILT_IN_METRICS = (
    *table.STANDARD_METRICS,
    "policy_loss",
    "value_loss",
    "grad_norm",
    "entropy_weight",
)
WORDS = {"true": True, "false": False, "none": None}
MOST_BRACKETS = 20  # well within the nesting that a run's file allows
PIECE = re.compile(r"(\d{1,9})/(\d{1,9}) (.*)", re.DOTALL)


Trials = dict[tuple[str, str, str, int], Ints]  # a run's rows, by algorithm, env, config and seed


class ExportedSheet:
    def __init__(self, sheet: Sheet) -> None:
        if not sheet.lines:
            raise InputError("no rows, as the run ended no episode. Export it to TensorBoard.")
        self.sheet, self.recased = sheet, not set(sheet.headings) >= set(table.LABELS)
        self.headings = {self._as_written(heading): heading for heading in sheet.columns}
        trials, episode = list(sheet.trials()), str(names.find("episode", sheet.headings))
        self.episodes = tables.episode_numbers(sheet, episode)
        self.runs: dict[str, Trials] = defaultdict(dict)
        groups = [self._labels(group) for group in range(len(sheet.first_rows))]
        for group, seed, rows in trials:
            run, algorithm, env, label = groups[group]
            known, key = self.runs[run], (algorithm, env, label, seed)
            known[key] = self._in_order(np.union1d(known[key], rows) if key in known else rows)

    def read(self) -> list[Record | LoggedTrial]:
        """A run comes back whole if its rows are still those that `about` describes."""
        whole = {record.header.id: record for record in self._described() if self._fill(record)}
        rest = [trial for run in self.runs if run not in whole for trial in self.runs[run].items()]
        metrics = self._metrics() if rest else []
        return [*whole.values(), *(self._trial(key[-1], rows, metrics) for key, rows in rest)]

    def _as_written(self, name: str) -> str:
        """Capitals may be part of a name, unless a spreadsheet has changed the fixed ones too."""
        return names.plain(name) if self.recased or " " in name else name

    def _labels(self, group: int) -> list[str]:
        found = [self.sheet.label(role, group) for role in table.LABELS]
        for role, label in zip(table.LABELS, found, strict=True):
            if not label:  # as in a row of totals
                row = self.sheet.groups.index(group)
                raise self.sheet.complaint(row, f"column {role!r} has no value.")
        return found

    def column(self, name: str) -> Floats:
        name = self._as_written(name)
        heading = self.headings.get(table.METRIC_PREFIX + name) or self.headings.get(name)
        return (
            self.sheet.numbers(heading) if heading else np.broadcast_to(np.nan, len(self.episodes))
        )

    def _part(self, columns: list[str], rows: Ints) -> Columns:
        adjacent = len(rows) > 1000 and (np.diff(rows) == 1).all()  # a slice takes no memory
        chosen = slice(rows[0], rows[-1] + 1) if adjacent else rows
        return {name: self.column(name)[chosen] for name in columns}

    def _in_order(self, rows: Ints) -> Ints:
        """A search can draw a configuration twice, and its rows are then exported twice."""
        episodes = self.episodes[rows]
        if (episodes[1:] > episodes[:-1]).all():
            return rows
        cells = np.column_stack([self.column(k)[rows] for k in ("episode", "length", "reward")])
        firsts = np.unique(np.nan_to_num(cells, nan=np.inf), axis=0, return_index=True)[1]
        return tables.in_order(self.sheet, self.episodes, rows[np.sort(firsts)])

    def _described(self) -> list[Record]:
        pieces: dict[tuple[str, int], dict[int, str]] = defaultdict(dict)
        for row, cell in self.sheet.abouts.items():
            if found := PIECE.fullmatch(table.from_plain_text(cell)):
                run = self.sheet.label("run", self.sheet.groups[row])
                pieces[run, int(found[2])][int(found[1])] = found[3]
        whole = [sorted(run.items()) for (_, count), run in pieces.items() if len(run) == count]
        texts = ["".join(piece for _, piece in run).encode() for run in whole]
        try:
            return [document.decode(streaming.loads(text)) for text in texts]
        except InputError as error:
            raise InputError(f"column 'about' is damaged ({error}). Delete it.") from None

    def _fill(self, record: Record) -> bool:
        """Give it its rows, and say whether each trial has as many as it should."""
        trials, seen = self.runs.get(record.header.id, {}), set()
        for config, label in zip(record.configs, labels(record.configs), strict=True):
            keys = [(config.algorithm, config.env, label, seed) for seed in config.seeds]
            seen |= set(keys)
            for results in config.tables.values():
                parts = []
                for key, ended in zip(keys, config.episodes.tolist(), strict=True):
                    rows = trials.get(key, np.zeros(0, int))
                    if results.axis == "episode":
                        rows = rows[self.episodes[rows] <= ended]
                        binned = "episode" in results.columns
                        if ended != (self.episodes[rows].max(initial=0) if binned else len(rows)):
                            return False
                    parts.append(self._part(results.columns, rows))
                fill(results, parts)
        record.details.imported_from = KIND
        return bool(trials) and seen >= trials.keys()

    def _metrics(self) -> list[str]:
        """With nothing to say which columns are settings, they are those that never change."""
        groups = np.asarray(self.sheet.groups)
        first_rows = np.unique(groups, return_index=True)[1][groups]

        known = {key[2] for trials in self.runs.values() for key in trials}
        changed = {setting for name in known for setting in changed_settings(name)}

        def is_metric(name: str, heading: str) -> bool:
            if name in BUILT_IN_METRICS or name.startswith(table.METRIC_PREFIX):
                return True
            if name.removeprefix(table.SETTING_PREFIX) in changed:
                return False
            values = self.sheet.values(heading)
            varies = not np.array_equal(values, values[first_rows], equal_nan=True)
            return varies and self.sheet.is_numeric(heading) and name not in table.COUNTERS

        return [name for name, heading in self.headings.items() if is_metric(name, heading)]

    def _trial(self, seed: int, rows: Ints, metrics: list[str]) -> LoggedTrial:
        group, episodes = self.sheet.groups[rows[0]], self.episodes[rows]
        origin, cells = tables.origin_of(self.sheet, group, KIND), self.sheet.first_rows[group]
        for name, heading in self.headings.items():
            if name not in metrics and name not in table.COUNTERS and cells[heading].strip():
                value = setting_value(table.from_plain_text(cells[heading]))
                origin.settings[name.removeprefix(table.SETTING_PREFIX)] = value
        means = origin.settings.pop(table.AVERAGED, False) is True
        columns = self._part([name.removeprefix(table.METRIC_PREFIX) for name in metrics], rows)
        if means and episodes[-1] == len(rows) and np.isfinite(columns["length"]).all():
            columns["step"] = np.cumsum(columns.pop("length"))
            found = {STEP_TABLE: columns}
        else:
            found = {EPISODE_TABLE: tables.numbered(columns, episodes, means)}
        trial = LoggedTrial(origin, seed, found)
        if (status := self.sheet.label("status", group).lower()) in TRIAL_STATUSES:
            trial.status = status
        return trial


@lru_cache(4096)
def setting_value(cell: str) -> Any:
    """The opposite of `settings.show`."""
    text = cell.strip()
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    if math.isfinite(value := number(text)):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if 0 < text.count("[") + text.count("{") <= MOST_BRACKETS:
        with suppress(ValueError):
            return orjson.loads(text)
    return cell
