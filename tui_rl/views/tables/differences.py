"""What differs between runs: a row for each setting, and a column for each run."""

from collections.abc import Sequence
from typing import Any

from tui_rl.runs.labels import distinct, short_name, values_taken
from tui_rl.runs.model import Record
from tui_rl.settings import show
from tui_rl.views.shown import Shown, run_facts
from tui_rl.views.tables.layout import Column
from tui_rl.views.text import plain

MOST_VALUES = 12


def _texts(record: Record) -> dict[str, str]:
    facts = [{"algorithm": c.algorithm, "env": c.env, **run_facts(c)} for c in record.configs]
    names = dict.fromkeys(name for own in facts for name in own)
    taken: dict[str, list[Any]] = {
        name: distinct(own[name] for own in facts if name in own) for name in names
    }
    return {
        name: plain(", ".join(short_name(show(value)) for value in values[:MOST_VALUES]))
        for name, values in (taken | values_taken(record.configs)).items()
    }


def differences(shown: Sequence[Shown]) -> tuple[list[Column[str]], list[str]]:
    runs = {record: _texts(record) for record in dict.fromkeys(one.record for one in shown)}
    names = dict.fromkeys(name for texts in runs.values() for name in texts)
    differing = [name for name in names if len({texts.get(name) for texts in runs.values()}) > 1]

    def column(title: str, texts: dict[str, str]) -> Column[str]:
        return Column(plain(title)[:24], lambda name: texts.get(name, "–"), left=True, least=10)

    columns = [column(record.header.name, texts) for record, texts in runs.items()]
    return [Column("setting", plain, importance=10, left=True), *columns], differing
