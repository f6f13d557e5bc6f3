"""Runs as a table with a row per episode, for pandas and as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import orjson

from tui_rl.arrays import Floats
from tui_rl.runs.labels import labels
from tui_rl.runs.model import Record, Results
from tui_rl.settings import show

if TYPE_CHECKING:
    import pandas

LABELS = ("run", "algorithm", "env", "config")
COUNTERS = ("seed", "episode")
STANDARD_METRICS = ("length", "reward", "rms_error")
AVERAGED = "averaged"  # a column only if some run's rows are means over episodes
ROWS_AT_ONCE = 10_000

# Where two things would share a column, one of them takes a prefix.
METRIC_PREFIX, SETTING_PREFIX = "measured_", "setting_"
RESERVED = (*LABELS, *COUNTERS, AVERAGED)
USUALLY_SETTINGS = ("entropy", "epsilon")  # as metrics they are renamed whichever runs are exported

# Spreadsheets in many countries also start a new cell after a semicolon.
CELL_START = r"(^|[;\t\r\n])"
FORMULA_AHEAD = r"""(?=(?:[^\S\t\r\n]|")*[=+\-@'\t\r])"""


def as_plain_text(text: str) -> str:
    """Text that a spreadsheet shows, and does not run as a formula."""
    return re.sub(CELL_START + FORMULA_AHEAD, r"\1'", text)


def from_plain_text(text: str) -> str:
    return re.sub(CELL_START + "'" + FORMULA_AHEAD, r"\1", text)


def _column_names(names: Iterable[str], taken: set[str], prefix: str) -> dict[str, str]:
    """A name that already has a prefix gets one more, so that importing can always remove one."""
    return {
        name: prefix + name
        if name in taken or name.startswith((METRIC_PREFIX, SETTING_PREFIX))
        else name
        for name in names
    }


def setting_columns(records: Sequence[Record]) -> dict[str, str]:
    names = (name for record in records for config in record.configs for name in config.settings)
    return _column_names(dict.fromkeys(names), {*RESERVED, *STANDARD_METRICS}, SETTING_PREFIX)


def metric_columns(records: Sequence[Record]) -> dict[str, str]:
    """What every export calls each metric."""
    names = (name for record in records for config in record.configs for name in config.metrics)
    taken = {*RESERVED, *USUALLY_SETTINGS, *setting_columns(records).values()}
    return _column_names(dict.fromkeys([*STANDARD_METRICS, *names]), taken, METRIC_PREFIX)


@dataclass(frozen=True)
class Block:
    """A configuration's rows: its numbers, between labels and settings that each row repeats."""

    config: Results
    labels: dict[str, str]
    settings: dict[str, Any]

    def numbers(self, metrics: Sequence[str]) -> Iterator[Floats]:
        """Seed, episode and metrics, a few rows at a time."""
        config = self.config
        counts, seeds = config.episodes.copy(), np.array(config.seeds)  # it may still be training
        starts, total = np.cumsum(counts) - counts, int(counts.sum())
        for first in range(0, total, ROWS_AT_ONCE):
            rows = np.arange(first, min(first + ROWS_AT_ONCE, total))
            trials = np.searchsorted(starts, rows, side="right") - 1
            episodes = rows - starts[trials]
            numbers = np.full((len(rows), len(COUNTERS) + len(metrics)), np.nan)
            numbers[:, 0], numbers[:, 1] = seeds[trials], episodes + 1
            for name, values in zip(config.metrics, config.table, strict=True):
                numbers[:, len(COUNTERS) + metrics.index(name)] = values[trials, episodes]
            yield numbers


def _blocks(records: Sequence[Record]) -> tuple[list[Block], list[str]]:
    """Every configuration's block, and the columns that follow the metrics."""
    columns, blocks = setting_columns(records), []
    for record in records:
        for config, label in zip(record.configs, labels(record.configs), strict=True):
            texts = (record.header.id, config.algorithm, record.header.env, label)
            settings = {columns[name]: value for name, value in config.settings.items()}
            if record.details.averaged:
                settings[AVERAGED] = True
            blocks.append(Block(config, dict(zip(LABELS, texts, strict=True)), settings))
    averaged = [AVERAGED] if any(record.details.averaged for record in records) else []
    return blocks, [*columns.values(), *averaged]


def frame(records: Sequence[Record]) -> "pandas.DataFrame":
    import pandas

    metrics, (blocks, settings) = metric_columns(records), _blocks(records)
    parts = [list(block.numbers(list(metrics))) for block in blocks]
    names = [*COUNTERS, *metrics.values()]
    rows = np.concatenate([np.empty((0, len(names))), *(rows for part in parts for rows in part)])
    numbers = pandas.DataFrame(rows, columns=names).astype(dict.fromkeys(COUNTERS, "int64"))

    # Numbers and switches stay what they are. None becomes "none", as NaN means "does not apply".
    described = [
        block.labels
        | {k: v if isinstance(v, int | float) else show(v) for k, v in block.settings.items()}
        for block in blocks
    ]
    repeated = pandas.DataFrame(described, columns=[*LABELS, *settings])
    repeated = repeated.take(np.repeat(range(len(parts)), [sum(map(len, p)) for p in parts]))
    return repeated.reset_index(drop=True).join(numbers)[[*LABELS, *names, *settings]]


def _csv_cells(values: Iterable[Any]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(as_plain_text(v) if isinstance(v, str) else show(v) for v in values)
    return line.getvalue().removesuffix("\r\n").encode(errors="replace")


def _csv_numbers(numbers: Floats) -> list[bytes]:
    """A line for each row. orjson prints floats exactly, and many times faster than Python does."""
    text = orjson.dumps(numbers + 0.0, option=orjson.OPT_SERIALIZE_NUMPY)  # + 0.0 turns −0 into 0
    text = text.replace(b".0,", b",").replace(b".0]", b"]").replace(b"null", b"")
    return text.removeprefix(b"[[").removesuffix(b"]]").split(b"],[")


def write_csv(records: Sequence[Record], file: BinaryIO) -> None:
    metrics, (blocks, settings) = metric_columns(records), _blocks(records)
    file.write(_csv_cells([*LABELS, *COUNTERS, *metrics.values(), *settings]) + b"\n")
    for block in blocks:
        # The empty cell at the end of one and the start of the other stands for the numbers.
        before = _csv_cells([*block.labels.values(), ""])
        after = _csv_cells(["", *(block.settings.get(name, "") for name in settings)])
        after = after + b"\n" if settings else b"\n"
        for numbers in block.numbers(list(metrics)):
            file.writelines(before + line + after for line in _csv_numbers(numbers))
