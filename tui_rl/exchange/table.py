"""Runs as a table, for pandas and as CSV: a row per episode, or a tidy one with a row per value."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise, repeat
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
import orjson

from tui_rl.arrays import Floats, Ints
from tui_rl.exchange.portable import episode_table, portable, without_rows
from tui_rl.experiment import Change, in_order
from tui_rl.runs.labels import labels
from tui_rl.runs.model import TRIAL_STATUSES, Configuration, Record
from tui_rl.runs.series import Axis, Table
from tui_rl.runs.storage import document
from tui_rl.settings import show

if TYPE_CHECKING:
    import pandas

LABELS = ("run", "algorithm", "env", "config")
COUNTERS = ("seed", "episode")
STANDARD_METRICS = ("length", "reward", "rms_error")
AVERAGED = "averaged"  # a column only if some run's rows are means over episodes
TIDY = ("seed", "series", "axis", "x", "step", "value")
ROWS_AT_ONCE = 10_000
NO_ABOUT = "0"  # not a blank, or dropping incomplete rows would drop nearly all
CELL_LENGTH = 30_000  # a spreadsheet cuts what is much longer

# Where two things would share a column, one of them takes a prefix.
METRIC_PREFIX, SETTING_PREFIX = "measured_", "setting_"
RESERVED = (*LABELS, *COUNTERS, AVERAGED, "step", "status", "about")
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


def setting_columns(records: Sequence[Record], fixed: Sequence[str]) -> dict[str, str]:
    names = (name for record in records for config in record.configs for name in config.settings)
    return _column_names(dict.fromkeys(names), {*RESERVED, *fixed}, SETTING_PREFIX)


def metric_columns(records: Sequence[Record]) -> dict[str, str]:
    """What every export calls each metric."""
    names = (name for record in records for config in record.configs for name in config.metrics)
    taken = {*RESERVED, *USUALLY_SETTINGS, *setting_columns(records, STANDARD_METRICS).values()}
    return _column_names(dict.fromkeys([*STANDARD_METRICS, *names]), taken, METRIC_PREFIX)


class Block(NamedTuple):
    """A few rows, by heading. A heading that it lacks is blank."""

    repeated: dict[str, Any]  # the labels and settings, which are the same in each row
    numbers: dict[str, Floats]


class Export(NamedTuple):
    headings: list[str]
    numeric: list[str]  # those that are in each block's `numbers`
    blocks: Iterator[Block]


def _export(records: Sequence[Record], tidy: bool) -> Export:
    records = list(map(portable, records))
    settings = setting_columns(records, TIDY if tidy else STANDARD_METRICS)
    if tidy:
        blocks = (block for record in records for block in _series_blocks(record, settings))
        return Export([*LABELS, *TIDY, *settings.values()], ["seed", "x", "step", "value"], blocks)
    tables = [t for record in records for c in record.configs if (t := episode_table(record, c))]
    present = {*STANDARD_METRICS, *(name for table in tables for name in table.names)}
    columns = {"episode": "episode"} | {
        k: v for k, v in metric_columns(records).items() if k in present
    }
    headings = [*LABELS, "seed", *columns.values(), *settings.values()]
    if any(map(_holds_means, tables)):
        headings.append(AVERAGED)
    if any("step" in table.columns for table in tables):
        headings.append(columns.setdefault("step", "step"))
    blocks = (block for record in records for block in _episode_blocks(record, settings, columns))
    return Export([*headings, "status", "about"], ["seed", *columns.values()], blocks)


def _holds_means(table: Table) -> bool:
    return table.axis != "episode" or "episode" in table.columns


def _labelled(record: Record, settings: dict[str, str]) -> Iterator[tuple[Configuration, dict]]:
    for config, label in zip(record.configs, labels(record.configs), strict=True):
        texts = zip(LABELS, (record.header.id, config.algorithm, config.env, label), strict=True)
        yield config, dict(texts) | {settings[k]: value for k, value in config.settings.items()}


def _batches(counts: Ints, cuts: Iterable[int] = ()) -> Iterator[tuple[Ints, Ints]]:
    """All the trials' rows, a few at a time, as each row's trial and its place in that trial."""
    starts, total = np.cumsum(counts) - counts, int(counts.sum())
    firsts = {*range(0, total, ROWS_AT_ONCE), *(cut for cut in cuts if cut < total)}
    for first, last in pairwise([*sorted(firsts), total]):
        places = np.arange(first, last)
        trials = np.searchsorted(starts, places, side="right") - 1
        yield trials, places - starts[trials]


def _first_row_after(config: Configuration, table: Table, trial: int, change: Change) -> int:
    """The first of a trial's rows that ended with the change in force."""
    axis: Axis = "step" if change.unit == "steps" else "episode"
    at, places = float(change.at), table.positions(axis, trial)
    if places is None and config.episodes[trial] >= at:  # its rows are by step
        at, places = config.position((axis, at), trial)["steps"], table.positions("step", trial)
    return int(table.rows[trial] if places is None else places.searchsorted(at, "right"))


def _stretches(
    config: Configuration, table: Table, counts: Ints, settings: dict, cuts: Iterable[int] = ()
) -> Iterator[tuple[Ints, Ints, dict[str, Any]]]:
    """Batches of rows, each with the values that the timeline had by then given to settings."""
    changes = [change for change in in_order(config.timeline) if change.settings]
    firsts = np.array(
        [[_first_row_after(config, table, t, c) for t in range(len(counts))] for c in changes], int
    ).reshape(len(changes), len(counts))
    starts = np.cumsum(counts) - counts
    cuts = [*cuts, *starts, *(starts + firsts).flat] if changes else cuts
    names = dict.fromkeys(name for change in changes for name in change.settings)
    sets = {name: np.array([name in change.settings for change in changes]) for name in names}
    for trials, rows in _batches(counts, cuts):
        reached = firsts[:, trials[0]] <= rows[0]
        changed = {}
        for name, sets_it in sets.items():
            if len(made := np.flatnonzero(reached & sets_it)):
                changed[settings[name]] = changes[made[-1]].settings[name]
        yield trials, rows, changed


def _episode_blocks(record: Record, settings: dict, columns: dict[str, str]) -> Iterator[Block]:
    abouts = _about_cells(record)
    for config, repeated in _labelled(record, settings):
        if not (table := episode_table(record, config)):
            continue
        if _holds_means(table):
            repeated[AVERAGED] = True
        counts, seeds = table.rows.copy(), np.array(config.seeds)  # it may still be training
        status_changes = np.cumsum(counts)[np.flatnonzero(np.diff(config.statuses))]
        # A block has one status, and each piece of `about` takes a block of one row.
        cuts = [*status_changes, *range(len(abouts) + 1)]
        for trials, rows, changed in _stretches(config, table, counts, settings, cuts):
            ending = {"status": TRIAL_STATUSES[config.statuses[trials[0]]]}
            about = {"about": abouts.pop(0) if abouts else NO_ABOUT}
            numbers = {head: _values(table, name, trials, rows) for name, head in columns.items()}
            yield Block(repeated | changed | ending | about, numbers | {"seed": seeds[trials]})


def _series_blocks(record: Record, settings: dict[str, str]) -> Iterator[Block]:
    for config, repeated in _labelled(record, settings):
        for table in config.tables.values():
            counts, seeds = table.rows.copy(), np.array(config.seeds)
            steps = np.full((len(counts), counts.max()), np.nan)
            for trial, count in enumerate(counts):
                if (places := table.positions("step", trial)) is not None:
                    steps[trial, :count] = places[:count].round()
            for series in table.names:
                for trials, rows, changed in _stretches(config, table, counts, settings):
                    x, value = (_values(table, name, trials, rows) for name in (table.axis, series))
                    numbers = {"seed": seeds[trials], "x": x, "step": steps[trials, rows]}
                    if (known := np.isfinite(value)).any():
                        numbers = {k: v[known] for k, v in (numbers | {"value": value}).items()}
                        named = {"series": series, "axis": table.axis}
                        yield Block(repeated | changed | named, numbers)


def _about_cells(record: Record) -> list[str]:
    """The run's JSON without its rows, in numbered pieces. It includes trials with no episode."""
    text = b"".join(document.encode(without_rows(record))).decode().replace("\n", "")
    rows = sum(int(t.rows.sum()) for c in record.configs if (t := episode_table(record, c)))
    size = max(CELL_LENGTH, 1 + len(text) // max(rows, 1))
    starts = range(0, len(text), size)
    return [f"{k}/{len(starts)} {text[at : at + size]}" for k, at in enumerate(starts, 1)]


def _values(table: Table, name: str, trials: Ints, rows: Ints) -> Floats:
    if name in table.columns:
        return table.values[table.columns.index(name), trials, rows]
    if name in ("episode", table.axis):
        return rows + 1.0
    if name == "length" and table.axis == "step":  # the steps since the row before
        before = np.where(rows, _values(table, "step", trials, rows - 1), 0)
        return _values(table, "step", trials, rows) - before
    return np.full(len(rows), np.nan)


def frame(records: Sequence[Record], tidy: bool = False) -> "pandas.DataFrame":
    import pandas

    headings, numeric, blocks = _export(records, tidy)
    headings = [name for name in headings if name != "about"]  # it is only for importing a file
    repeated, parts = [], []
    for block in blocks:
        # Numbers and switches stay what they are. None becomes "none": NaN means "does not apply".
        cells = block.repeated.items()
        repeated.append({k: v if isinstance(v, int | float) else show(v) for k, v in cells})
        parts.append(np.column_stack([block.numbers[name] for name in numeric]))
    numbers = pandas.DataFrame(
        np.concatenate([np.empty((0, len(numeric))), *parts]), columns=numeric, copy=False
    )
    numbers = numbers.astype({name: "int64" for name in COUNTERS if name in numeric})
    texts = pandas.DataFrame(repeated, columns=[name for name in headings if name not in numeric])
    texts = texts.take(np.repeat(range(len(parts)), list(map(len, parts))))
    return texts.reset_index(drop=True).join(numbers)[headings]


def csv_cells(values: Iterable[Any]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(as_plain_text(v) if isinstance(v, str) else show(v) for v in values)
    return line.getvalue().removesuffix("\r\n").encode(errors="replace")


def _csv_numbers(numbers: Floats) -> list[bytes]:
    """A line for each row. orjson prints floats exactly, and many times faster than Python does."""
    text = orjson.dumps(numbers + 0.0, option=orjson.OPT_SERIALIZE_NUMPY)  # + 0.0 turns −0 into 0
    text = text.replace(b".0,", b",").replace(b".0]", b"]").replace(b"null", b"")
    return text.removeprefix(b"[[").removesuffix(b"]]").split(b"],[")


def write_csv(records: Sequence[Record], file: BinaryIO, tidy: bool = False) -> None:
    headings, numeric, blocks = _export(records, tidy)
    file.write(csv_cells(headings) + b"\n")
    stretches = [list(names) for _, names in groupby(headings, lambda name: name in numeric)]
    for repeated, numbers in blocks:
        pieces = [
            _csv_numbers(np.column_stack([numbers[name] for name in names]))
            if names[0] in numbers
            else repeat(csv_cells(repeated.get(name, "") for name in names))
            for names in stretches
        ]
        file.write(b"\n".join(map(b",".join, zip(*pieces, strict=False))) + b"\n")
