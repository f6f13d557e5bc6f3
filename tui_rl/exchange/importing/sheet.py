"""A CSV file as columns, in whatever state a spreadsheet left it."""

import csv
import io
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import bounds, names
from tui_rl.exchange.importing.column import Column
from tui_rl.exchange.importing.sources import opened
from tui_rl.exchange.table import LABELS, from_plain_text

SEPARATORS = "\t;,"  # the comma is last: in a table of one column it can only mark decimals
ROWS_AT_ONCE = 2000


class Heading(NamedTuple):
    line: int
    separator: str
    cells: list[str]


class Sheet:
    """Rows with the same labels (run, algorithm, env, config) form a group."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = array("q")  # where each row starts
        self.groups = array("q")  # each row's group
        self.first_rows: list[list[str]] = []  # each group's
        self._group_numbers: dict[tuple[str, ...], int] = {}
        with opened(path) as file:
            try:
                self._read(file)
            except UnicodeDecodeError:
                raise InputError("not UTF-8 text. Save it as CSV UTF-8.") from None

    def _read(self, file: BinaryIO) -> None:
        line_count = _count_lines(file)
        lines = _lines(io.TextIOWrapper(file, encoding="utf-8-sig", newline=""))
        top = list(islice(lines, bounds.TITLE_LINES + 1))
        heading = _find_heading(top)
        self.title = "".join(top[: heading.line - 1])
        self.columns = _columns(heading)
        self.labels = {
            role: self.columns[name] for role in LABELS if (name := names.find(role, self.columns))
        }
        bounds.check(line_count - heading.line, limits.EPISODES, "lines")
        bounds.check(line_count * len(self.columns), bounds.VALUES, "cells")

        rows = _rows(chain(top[heading.line :], lines), heading)
        while batch := list(islice(rows, ROWS_AT_ONCE)):
            self._extend([line for line, _ in batch], [row for _, row in batch])
        self._check_decimals(heading.separator)

    def _extend(self, lines: list[int], rows: list[list[str]]) -> None:
        cells = list(zip(*rows, strict=True))
        labels = zip([""] * len(rows), *(cells[c.place] for c in self.labels.values()), strict=True)
        groups = []
        for label, row in zip(labels, rows, strict=True):
            groups.append(self._group_numbers.setdefault(label, len(self.first_rows)))
            if groups[-1] == len(self.first_rows):
                self.first_rows.append(row)
        bounds.check(len(self.first_rows), limits.CONFIGURATIONS, "configurations")
        self.lines.extend(lines)
        self.groups.extend(groups)

        if_constant = list(zip(*(self.first_rows[group] for group in groups), strict=True))
        for column in self.other_columns():
            column.extend(cells[column.place], lines)
            column.varies |= cells[column.place] != if_constant[column.place]

    def _check_decimals(self, separator: str) -> None:
        numeric = [column for column in self.other_columns() if column.is_numeric]
        proven = {mark for column in numeric for mark in column.decimal_marks}
        if not proven and separator != ";":  # semicolons come from where 1.500 is a whole number
            proven = {"."}
        for column in numeric:
            column.check_decimals(proven)

    def other_columns(self, *besides: str | None) -> list[Column]:
        skipped = {*besides, *(column.name for column in self.labels.values())}
        return [column for name, column in self.columns.items() if name not in skipped]

    def metrics(self, *besides: str | None) -> dict[str, Floats]:
        """The columns of numbers, apart from these."""
        found = [column.name for column in self.other_columns(*besides) if column.is_numeric]
        return {ours: self.numbers(name) for name, ours in names.metric_names(found).items()}

    def numbers(self, name: str | None) -> Floats:
        """NaN throughout for a column that the sheet does not have."""
        return self.columns[name].numbers() if name else np.full(len(self.lines), np.nan)

    def counts(self, name: str | None, limit: int) -> Floats:
        values = self.numbers(name)
        wrong = np.flatnonzero((values < 0) | (values > limit) | (values % 1 > 0))
        if len(wrong):
            raise self.complaint(
                wrong[0],
                f"{quoted(name)} must be a whole number from 0 to {limit:,}, "
                f"not {values[wrong[0]]:.15g}.",
            )
        return values

    def require(self, name: str | None, values: Floats) -> None:
        if np.isnan(values).any():
            raise self.complaint(np.isnan(values).argmax(), f"column {quoted(name)} has no value.")

    def complaint(self, row: int | np.integer, problem: str) -> InputError:
        return InputError(f"line {self.lines[row]}: {problem}")


def _count_lines(file: BinaryIO) -> int:
    """A quick first look, so that a file past the limits is refused before it is parsed."""
    blocks = iter(partial(file.read, 2**20), b"")
    count = sum(max(block.count(b"\n"), block.count(b"\r")) for block in blocks)
    file.seek(0)
    return count


def _lines(text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, bounds.LINE_LENGTH), ""), 1):
        if len(line) == bounds.LINE_LENGTH:
            raise InputError(f"line {number} has {bounds.LINE_LENGTH:,} characters or more.")
        yield line


def _find_heading(top: list[str]) -> Heading:
    """The line and the separator that give the most names that we know. A title has few."""
    if not "".join(top).strip():
        raise InputError("the file is empty.")
    readings = (
        Heading(number, separator, cells)
        for number, line in enumerate(top, 1)
        for separator in SEPARATORS
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        if names.find("reward", cells) or any(map(names.mentions_reward, cells))
    )

    def merit(heading: Heading) -> tuple[int, int]:
        known = sum(names.key(cell) in names.KNOWN for cell in heading.cells)
        return known, len(heading.cells)

    if not (best := max(readings, key=merit, default=None)):
        raise InputError(
            "found no reward column. Name one 'reward' in the header, and separate the columns "
            f"with commas, semicolons or tabs. The file starts {quoted(top[0].strip())}."
        )
    while not best.cells[-1].strip():
        best.cells.pop()
    return best


def _columns(heading: Heading) -> dict[str, Column]:
    bounds.check(len(heading.cells), bounds.COLUMNS, "columns")
    titles = [from_plain_text(cell.strip()) for cell in heading.cells]
    repeats = Counter(names.key(t) if names.key(t) in names.KNOWN else t for t in titles if t)
    for title, count in repeats.items():
        if count > 1:
            raise InputError(f"line {heading.line}: {count} columns are named {quoted(title)}.")
    return {title: Column(title, place) for place, title in enumerate(titles) if title}


def _rows(lines: Iterable[str], heading: Heading) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, and its line. pandas would pad a short row without a word."""
    reader = csv.reader(lines, delimiter=heading.separator, skipinitialspace=True, strict=True)
    width, line = len(heading.cells), heading.line + 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                if len(row) != width:
                    if len(row) < width or any(map(str.strip, row[width:])):
                        raise InputError(
                            f"line {line}: the header has {width} columns, but this row has "
                            f"{len(row)}: {quoted(heading.separator.join(row))}."
                        )
                    del row[width:]
                yield line, row
            line = heading.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: a quotation mark is out of place ({error}).") from None
