"""A CSV file as columns of numbers, in whatever state a spreadsheet left it.

`csv` splits the cells and numpy converts them. pandas' parser would pad a short row without a word,
and knows neither a row's line nor whether the last row is whole.
"""

import codecs
import csv
import io
import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats, Ints
from tui_rl.errors import InputError, quoted
from tui_rl.exchange import table
from tui_rl.exchange.importing import bounds, names
from tui_rl.exchange.importing.choices import NotYet
from tui_rl.exchange.importing.sources import GrowingFile

SEPARATORS = "\t;,"  # the comma is last: in a table of one column it can only mark decimals
MOST_TEXTS = 1000  # a column with more different ones holds remarks, and not names
SUMS = ("total", "totals", "sum", "mean", "average")
TEXT = math.inf  # stands for a cell that is not a number. A real infinity is read as missing.
BLANK = -math.pi  # the code for an empty cell, which unlike NaN equals itself
WORDS = {"true": "1", "false": "0"} | dict.fromkeys(("", "na", "n/a", "null", "none"), "nan")
LETTER = re.compile(r"[^\W\d_]")

# In cells with a line each: 1.500 may be 1500, whereas 0.500 and 1.5 show what the mark means.
THOUSANDS = r"[1-9]\d?\d?[{0}]\d\d\d *\n"
DOUBTFUL = {mark: re.compile(r"\n[+−-]?" + THOUSANDS.format(mark)) for mark in ".,"}
DECIMAL = {
    mark: re.compile(rf"\n[+−-]?(?!{THOUSANDS.format(mark)})\d*[{mark}]\d+([eE]\S+)? *\n")
    for mark in ".,"
}


@lru_cache(4096)
def number(cell: str) -> float:
    """NaN if the cell is blank. A point or a comma marks the decimals."""
    text = cell.strip().lower().replace("−", "-").replace(",", ".")
    try:
        value = float(WORDS.get(text, text))
    except ValueError:
        return TEXT
    return value if math.isfinite(value) else math.nan


def _numbers(cells: Sequence[str]) -> Floats:
    try:
        values = np.array(cells, float)
    except ValueError:
        return np.array(list(map(number, cells)))
    return np.where(np.isinf(values), np.nan, values)


def is_export(headings: Iterable[str]) -> bool:
    required = {*table.LABELS, *table.COUNTERS, "length", "reward"}
    return set(map(names.key, headings)) >= required


class Sheet(GrowingFile):
    """Rows with the same labels (run, algorithm, env, config) form a group."""

    def _begin(self) -> None:
        self.title, self.separator = "", ","
        self.headings: list[str] = []
        self.labels: dict[str, str] = {}  # the heading for each role
        self.columns: dict[str, list[Floats]] = {}  # in batches
        self.lines = array("q")  # where each row starts
        self.groups = array("q")  # each row's group
        self.first_rows: list[dict[str, str]] = []  # each group's
        self.abouts: dict[int, str] = {}  # what our exports say besides their rows, by row
        self.skipped: dict[int, str] = {}  # what is wrong with each such line
        self.first_text: dict[str, tuple[int, str]] = {}  # by column: the row and the cell
        self.texts: dict[str, dict[str, int]] = {}  # by column: a code for each different text
        self._codes: dict[str, array[int]] = {}  # by column: that of each cell of text, in turn
        self._surplus: Counter[str] = Counter()  # by column: its numbers, less its cells of text
        self._group_numbers: dict[tuple[str, ...], int] = {}
        self._doubtful: dict[tuple[str, str], tuple[int, str]] = {}  # by column and mark
        self._decimal_marks: set[str] = set()
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")()
        self._unparsed, self._lines_parsed, self._lines_expected = "", 0, 0

    def _expect(self, blocks: Iterator[bytes]) -> None:
        self._lines_expected += sum(max(b.count(b"\n"), b.count(b"\r")) for b in blocks)
        bounds.check(self._lines_expected - 1, limits.ROWS, "lines")

    def _take(self, block: bytes, more: bool) -> None:
        try:
            self._unparsed += self._decoder.decode(block)
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text. Save it as CSV UTF-8.") from None
        self._parse(more)

    def _finish(self) -> None:
        self._parse(final=True)

    def _parse(self, more: bool = False, final: bool = False) -> None:
        lines = io.StringIO(self._unparsed, newline="").readlines()
        if max(map(len, lines), default=0) >= bounds.LINE_LENGTH:
            line = self._lines_parsed + 1 + lines.index(max(lines, key=len))
            raise InputError(f"line {line} has {bounds.LINE_LENGTH:,} characters or more.")
        unfinished = lines.pop() if lines and not (final or lines[-1].endswith("\n")) else ""
        if not self.headings:
            if (more and len(lines) <= bounds.TITLE_LINES) or not any(map(str.strip, lines)):
                return
            self._read_header(lines[: bounds.TITLE_LINES + 1])
            del lines[: self._lines_parsed]
        bounds.check(self._lines_expected * len(self.headings), bounds.VALUES, "cells")
        before = self._lines_parsed
        if rows := list(self._split(lines, final)):
            self._extend(*zip(*rows, strict=True))
        self.rows = len(self.lines)
        self._unparsed = "".join(lines[self._lines_parsed - before :]) + unfinished

    def _read_header(self, top: list[str]) -> None:
        is_bare = all(number(line) != TEXT and "," not in line for line in top)
        if is_bare and names.mentions_reward(self.path.stem):  # as np.savetxt writes rewards.csv
            self.headings = [self.path.stem]
        else:
            self._lines_parsed, self.separator, self.headings = _find_header(top)
        self.title = "".join(top[: self._lines_parsed][:-1])
        roles = (*table.LABELS, "status", "about") if is_export(self.headings) else table.LABELS
        self.labels = {role: name for role in roles if (name := names.find(role, self.headings))}
        others = (name for name in self.headings if name not in ("", *self.labels.values()))
        self.columns = {name: [np.empty(0)] for name in others}
        self._about = self.labels.pop("about", None)

    def _split(self, lines: list[str], final: bool) -> Iterator[tuple[int, list[str]]]:
        """Each row of values, and its line. A trainer that starts again may repeat the header."""
        if self.has_monitor_columns:  # and its first line, which is JSON
            lines = ["\n" if line.startswith("#{") else line for line in lines]
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        before, width = self._lines_parsed, len(self.headings)
        try:
            for row in reader:
                line, self._lines_parsed = self._lines_parsed + 1, before + reader.line_num
                if not "".join(row).strip() or row == self.headings:
                    continue
                if final and len(row) == width and self._lacks_its_end(row[-1], lines[-1]):
                    self.skipped[line] = f"line {line} is cut short."
                elif len(row) == width or (len(row) > width and not "".join(row[width:]).strip()):
                    yield line, row[:width]
                else:
                    self._misfit(line, row, not lines[reader.line_num - 1].endswith(("\n", "\r")))
        except csv.Error as error:
            if final or reader.line_num < len(lines):  # or else the cell may yet be closed
                line = self._lines_parsed + 1
                raise InputError(
                    f"line {line}: a quotation mark is out of place ({error})."
                ) from None

    def _lacks_its_end(self, cell: str, line: str) -> bool:
        """Whether the file stops just before a value that every other row has."""
        if cell not in ("", "-") or line.endswith("\r") or self.headings[-1] not in self.columns:
            return False
        return self.rows > 0 and bool(np.isfinite(self.values(self.headings[-1])).all())

    def _misfit(self, line: int, row: list[str], is_last: bool) -> None:
        """Envs that share a monitor file write over each other. A killed trainer stops short."""
        problem = (
            f"line {line}: the header has {len(self.headings)} columns, but this row has "
            f"{len(row)}: {quoted(self.separator.join(row))}."
        )
        if not (self.has_monitor_columns or (is_last and len(row) < len(self.headings))):
            raise InputError(problem)
        self.skipped[line] = problem

    @property
    def has_monitor_columns(self) -> bool:
        return set(map(names.key, self.headings)) >= {"r", "l", "t"}

    def _extend(self, lines: Sequence[int], rows: Sequence[list[str]]) -> None:
        cells = dict(zip(self.headings, zip(*rows, strict=True), strict=True))
        first = len(self.lines)
        self.lines.extend(lines)
        labels = (map(str.strip, cells[name]) for name in self.labels.values())
        for row, *key in zip(rows, *labels, strict=True):
            group = self._group_numbers.setdefault(tuple(key), len(self.first_rows))
            self.groups.append(group)
            if group == len(self.first_rows):
                self.first_rows.append(dict(zip(self.headings, row, strict=True)))
        bounds.check(len(self.first_rows), limits.IMPORTED_TRIALS, "trials")
        if self._about:
            abouts = enumerate(cells[self._about], first)
            self.abouts |= {row: text for row, text in abouts if len(text) > 1}
        for name, batches in self.columns.items():
            column = cells[name]
            if column.count(column[0]) == len(column):  # a setting, which then takes no memory
                column = column[:1]
            batches.append(np.broadcast_to(_numbers(column), len(rows)))
            self._inspect(name, column, batches[-1], first)

    def _inspect(self, name: str, cells: Sequence[str], values: Floats, first: int) -> None:
        """Keep what a complaint would need, since the text itself is not kept."""
        texts = np.flatnonzero(values == TEXT)
        if not np.isnan(values).all():
            self._surplus[name] += int(np.isfinite(values).sum()) - len(texts)
        if len(texts):
            self.first_text.setdefault(name, (first + texts[0], cells[texts[0]]))
            if not is_export(self.headings):  # whose own columns tell its trials apart
                self._encode(name, [cells[row % len(cells)] for row in texts.tolist()])
        joined = "\n" + "\n".join(cells) + "\n"
        for mark in filter(joined.__contains__, ".,"):
            if mark not in self._decimal_marks and DECIMAL[mark].search(joined):
                self._decimal_marks.add(mark)
            if (name, mark) not in self._doubtful and (found := DOUBTFUL[mark].search(joined)):
                row = min(joined.count("\n", 0, found.start()), len(cells) - 1)
                self._doubtful[name, mark] = first + row, found[0].strip()

    def _encode(self, name: str, cells: list[str]) -> None:
        known = self.texts.setdefault(name, {})
        if len(known) <= MOST_TEXTS:
            codes = (known.setdefault(cell.strip(), len(known)) for cell in cells)
            self._codes.setdefault(name, array("i")).extend(codes)

    def has_codes(self, name: str) -> bool:
        """Whether its cells, blanks apart, are all numbers, or all from a few texts."""
        if name not in self.texts:
            return True
        has_no_numbers = self._surplus[name] == -len(self._codes[name])
        return has_no_numbers and len(self.texts[name]) <= MOST_TEXTS

    def codes(self, name: str) -> Floats:
        """A number for each row, which is equal wherever the cells are equal."""
        if name not in self.texts:
            return np.nan_to_num(self.numbers(name), nan=BLANK)
        codes = np.nan_to_num(self.values(name), nan=BLANK, posinf=TEXT)
        codes[codes == TEXT] = self._codes[name]
        return codes

    def decoded(self, name: str, code: float) -> str:
        if code == BLANK:
            return "none"
        return [*self.texts[name]][int(code)] if name in self.texts else f"{code:.15g}"

    def check(self) -> None:
        """What can be judged only on all the rows so far."""
        if not self.headings:
            raise NotYet("the file is empty.")
        if len(self.skipped) > self.rows:
            raise InputError(next(iter(self.skipped.values())))
        if self.rows and self.labels:
            self._refuse_row_of_totals()
        # Semicolons come from countries where 1.500 is a whole number.
        proven = self._decimal_marks or ({"."} if self.separator != ";" else set())
        for name, mark in self._doubtful:
            if proven != {mark} and self.is_numeric(name):
                raise self._doubt(name, mark)

    def _refuse_row_of_totals(self) -> None:
        group = self.groups[-1]
        if self.groups.index(group) < self.rows - 1:  # other rows have the last one's labels
            return
        for role, name in self.labels.items():
            label = self.label(role, group)
            if names.key(label) in SUMS:
                problem = f"{quoted(label)} in column {quoted(name)} sums up the rest. Delete it."
                raise self.complaint(-1, problem)

    def _doubt(self, name: str, mark: str) -> InputError:
        row, cell = self._doubtful[name, mark]
        return self.complaint(
            row,
            f"{quoted(cell)} in column {quoted(name)} could have a decimal mark or a thousands "
            "separator. Write decimals with a point, thousands with nothing, and commas between "
            "the columns.",
        )

    @property
    def filled(self) -> list[str]:
        """The columns that hold anything, apart from the labels."""
        return [name for name in self.columns if name in self._surplus]

    def is_numeric(self, name: str) -> bool:
        """Mostly numbers: any text in it is then damage, and not a remark."""
        return self._surplus.get(name, -1) >= 0

    def values(self, name: str) -> Floats:
        """With `TEXT` where `numbers` would complain."""
        return np.concatenate(self.columns[name])

    def latest(self, name: str) -> float | None:
        ends = (batch[-100:] for batch in reversed(self.columns.get(name, [])))
        return next((float(v) for end in ends for v in end[::-1] if math.isfinite(v)), None)

    def numbers(self, name: str) -> Floats:
        if name in self.first_text:
            row, cell = self.first_text[name]
            grouped = re.fullmatch(r"-?\d+([.,\s']\d+)+", cell.strip())
            advice = " Remove the thousands separators." if grouped else ""
            problem = f"{quoted(cell)} in column {quoted(name)} is not a number.{advice}"
            raise self.complaint(row, problem)
        if len(self.columns[name]) > 1:
            self.columns[name] = [self.values(name)]
        return self.columns[name][0]

    def counts(self, name: str, limit: int) -> Floats:
        values = self.numbers(name)
        if (name, ".") in self._doubtful and "." not in self._decimal_marks:
            raise self._doubt(name, ".")
        if (wrong := (values < 0) | (values > limit) | (values % 1 > 0)).any():
            raise self.complaint(
                wrong.argmax(),
                f"{quoted(name)} must be a whole number from 0 to {limit:,}, "
                f"not {values[wrong.argmax()]:.15g}.",
            )
        return values

    def complete(self, name: str, values: Floats) -> Floats:
        if np.isnan(values).any():
            raise self.complaint(np.isnan(values).argmax(), f"column {quoted(name)} has no value.")
        return values

    def label(self, role: str, group: int) -> str:
        name = self.labels.get(role)
        return table.from_plain_text(self.first_rows[group][name].strip()) if name else ""

    def require_rows(self) -> None:
        if not self.rows:
            raise NotYet("the table has a header, but no rows.")

    def trials(self) -> Iterator[tuple[int, int, Ints]]:
        """Each one's group, seed and rows."""
        self.require_rows()
        groups, seeds = np.array(self.groups), np.zeros(len(self.lines), np.int64)
        if name := names.find("seed", self.filled):
            seeds = self.complete(name, self.counts(name, limits.SEED)).astype(np.int64)
        order = np.lexsort([seeds, groups])
        starts = np.flatnonzero(np.diff(groups[order]) | np.diff(seeds[order])) + 1
        bounds.check(len(starts) + 1, limits.IMPORTED_TRIALS, "trials")
        return ((int(groups[r[0]]), int(seeds[r[0]]), r) for r in np.split(order, starts))

    def complaint(self, row: int | np.integer, problem: str) -> InputError:
        return InputError(f"line {self.lines[row]}: {problem}")


def skipped_note(lines: Sequence[int]) -> list[str]:
    if not lines:
        return []
    listed = ", ".join(map(str, lines[:5]))
    if len(lines) > 5:
        listed += f" and {len(lines) - 5:,} more"
    return [f"Skipped {'lines' if len(lines) > 1 else 'line'} {listed}: not a whole row."]


def _find_header(top: list[str]) -> tuple[int, str, list[str]]:
    """The line, separator and headings that give the most names that we know. A title has few."""
    if top[0].startswith(",".join([*table.LABELS, *table.TIDY])):
        raise InputError("this is a tidy export. Import the run's other CSV, or its TensorBoard.")
    readings = []
    for line, text in enumerate(top, 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            words = [cell for cell in cells if number(cell) == TEXT and LETTER.search(cell)]
            if len(words) > sum(math.isfinite(number(cell)) for cell in cells):
                known = sum(map(names.has_role, cells))
                readings.append((known, len(words), line, separator, cells))
    if not readings:
        raise InputError(
            "found no reward column. Name one 'reward' in a header, and separate the columns "
            f"with commas, semicolons or tabs. The file starts {quoted(top[0].strip())}."
        )
    *_, line, separator, cells = max(readings, key=lambda reading: reading[:2])
    headings = [table.from_plain_text(cell.strip()) for cell in cells]
    while not headings[-1]:
        headings.pop()
    bounds.check(len(headings), bounds.COLUMNS, "columns")
    repeats = Counter(names.key(h) if names.key(h) in names.KNOWN else h for h in headings if h)
    heading, count = repeats.most_common(1)[0]
    if count > 1:
        raise InputError(f"line {line}: {count} columns are named {quoted(heading)}.")
    return line, separator, headings
