"""What differs between runs: a row for each setting, and a column for each run."""

import difflib
import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from rich.text import Text

from tui_rl.experiment import Unit, singular
from tui_rl.runs.labels import distinct, short_name, values_taken
from tui_rl.runs.model import Record
from tui_rl.settings import show
from tui_rl.views.shown import Shown, records_of, run_facts
from tui_rl.views.tables.layout import Column
from tui_rl.views.text import plain

MOST_VALUES = 12
DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def _listed(values: list[Any]) -> str:
    listed = plain(", ".join(short_name(show(value)) for value in values[:MOST_VALUES]))
    return f"{listed}, …" if len(values) > MOST_VALUES else listed


def _values(record: Record) -> dict[str, list[Any]]:
    """The values that the run took, by the name of their row."""
    facts = [{"algorithm": c.algorithm, "env": c.env, **run_facts(c)} for c in record.configs]
    names = dict.fromkeys(name for own in facts for name in own)
    taken: dict[str, list[Any]] = {
        name: distinct(own[name] for own in facts if name in own) for name in names
    }
    if record.details.commit:
        taken["commit"] = [record.details.commit[:10]]
    taken |= values_taken(record.configs)
    changed: dict[tuple[int, Unit, str], list[Any]] = {}
    for change in (change for config in record.configs for change in config.timeline):
        for name, value in change.settings.items():
            changed.setdefault((change.at, change.unit, name), []).append(value)
    for (at, unit, name), values in sorted(changed.items()):
        taken[f"{name} from {singular(unit)} {at:,}"] = distinct(values)
    return taken


def differences(shown: Sequence[Shown]) -> tuple[list[Column[str]], list[str]]:
    runs = {record: _values(record) for record in records_of(shown)}
    names = dict.fromkeys(name for taken in runs.values() for name in taken)

    def differs(name: str) -> bool:
        lists = [taken[name] for taken in runs.values() if name in taken]
        versions = {(_listed(values), repr(values[MOST_VALUES:])) for values in lists}
        return len(lists) < len(runs) or len(versions) > 1

    def column(title: str, taken: dict[str, list[Any]]) -> Column[str]:
        texts = {name: _listed(values) for name, values in taken.items()}
        return Column(plain(title)[:24], lambda name: texts.get(name, "–"), left=True, least=10)

    columns = [  # a fork's name starts with its parent's
        column(f"fork {record.header.id}" if record.header.parent else record.header.name, taken)
        for record, taken in runs.items()
    ]
    return [Column("setting", plain, importance=10, left=True), *columns], [*filter(differs, names)]


def code_diff(records: Sequence[Record]) -> list[Text]:
    """The user's own code, from each run to the next newer one, as the lines of a unified diff."""
    lines: list[str] = []
    for pair in pairwise(sorted(records, key=lambda record: record.header.created)):
        old, new = ({os.path.basename(k): v for k, v in r.details.sources.items()} for r in pair)
        same = [name for name in old if name in new]
        # A file that only one of them has is most likely a variant of the other's.
        others = ([name for name in own if name not in same] for own in (old, new))
        for before, after in [*zip(same, same, strict=True), *zip(*others, strict=False)]:
            titles = f"{pair[0].header.id} {before}", f"{pair[1].header.id} {after}"
            texts = old[before].splitlines(), new[after].splitlines()
            lines += difflib.unified_diff(*texts, *titles, lineterm="", n=2)
    return [Text(plain(line.expandtabs()), DIFF_STYLES.get(line[0], "")) for line in lines]
