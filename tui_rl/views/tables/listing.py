"""Saved runs as table rows, and the filter that picks among them."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from rich.text import Text

from tui_rl.experiment import singular
from tui_rl.runs.labels import is_number, short_name
from tui_rl.runs.model import Header
from tui_rl.runs.storage.store import Entry
from tui_rl.settings import Undeclared, show
from tui_rl.views.tables.layout import Column
from tui_rl.views.terminal.picture import ALERT, GOOD, MUTED, PLAIN, Look
from tui_rl.views.text import compact, duration, number, plain, plural

STATUS_INKS = {"finished": PLAIN, "running": GOOD, "queued": GOOD, "stopped": MUTED}
CONDITION = re.compile(r"([\w.-]+)(<=|>=|!=|==|<|>|=)(.+)")
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
DEEPEST = 4  # forks of forks beyond this are indented no further
Test = Callable[[Entry], bool]


def name_of(entry: Entry, under_parent: bool = False) -> str:
    """A run's name. Listed under its parent, a fork drops the parent's name from its own."""
    if entry.header is None:
        return plain(f"{entry.path.name}: {entry.problem}")
    name, parent = entry.header.name, entry.header.parent
    name = name.removeprefix(f"{parent.name}, ") if parent and under_parent else name
    return ("★ " if entry.header.starred else "") + plain(name)


def families(entries: Sequence[Entry]) -> list[tuple[str, Entry]]:
    """Each run with its forks under it, and their indents. A family takes its first run's place."""
    places = {entry.header.id: place for place, entry in enumerate(entries) if entry.header}
    parents: dict[int, int] = {}
    forks: dict[int, list[int]] = {}

    def root(place: int) -> int:
        while place in parents:
            place = parents[place]
        return place

    for place, header in enumerate(entry.header for entry in entries):
        parent = places.get(header.parent.id) if header and header.parent else None
        if parent is not None and root(parent) != place:  # files may name each other in a circle
            parents[place] = parent
            forks.setdefault(parent, []).append(place)
    waiting = [(0, place) for place in dict.fromkeys(map(root, range(len(entries))))][::-1]
    rows = []
    while waiting:
        depth, place = waiting.pop()
        indent = "  " * min(depth - 1, DEEPEST) + "└ " if depth else ""
        rows.append((indent, entries[place]))
        waiting += [(depth + 1, fork) for fork in forks.get(place, [])[::-1]]
    return rows


def origin_of(header: Header) -> str:
    """A sentence on where a fork comes from. It is empty for any other run."""
    if not (parent := header.parent):
        return ""
    changes = " ".join(f"{k}={','.join(map(show, v))}" for k, v in parent.changes.items())
    place = f"{parent.name} ({parent.id[:8]}) at {singular(parent.unit)} {parent.at:,}"
    return plain(f"Forked from {place}, with {changes or 'no change'}.")


def _start_time(moment: datetime) -> str:
    seconds = (datetime.now().astimezone() - moment).total_seconds()
    return moment.astimezone().strftime("%H:%M" if seconds < 18 * 3600 else "%Y-%m-%d")


def columns(look: Look, name: Callable[[Entry], str | Text] = name_of) -> list[Column[Entry]]:
    def field(
        title: str,
        cell: Callable[[Header], str],
        key: Callable[[Header], Any],
        importance: int,
        left: bool = False,
    ) -> Column[Entry]:
        return Column(
            title,
            lambda entry: plain(cell(entry.header)) if entry.header else "",
            lambda entry: (0, key(entry.header)) if entry.header else (1, 0),
            importance,
            left,
        )

    def status(entry: Entry) -> str:
        return entry.header.status if entry.header else "damaged"

    return [
        field("id", lambda h: h.id[:8], lambda h: h.id, 9, left=True),
        Column(
            "name", name, lambda entry: name_of(entry).lower(), 10, left=True, least=22, ample=29
        ),
        field("env", lambda h: short_name(h.env)[:24], lambda h: h.env, 6, left=True),
        field(
            "trials",
            lambda h: f"{h.configurations}×{h.seeds}",
            lambda h: -h.configurations * h.seeds,
            5,
        ),
        field("steps", lambda h: compact(h.env_steps), lambda h: -h.env_steps, 3),
        field("time", lambda h: duration(h.train_seconds), lambda h: -h.train_seconds, 2),
        field(
            "score",
            lambda h: number(h.score),
            lambda h: math.inf if h.score is None else -h.score,
            7,
        ),
        Column(
            "status",
            lambda e: Text(status(e), look.style(STATUS_INKS.get(status(e), ALERT))),
            status,
            8,
            left=True,
        ),
        field("started", lambda h: _start_time(h.created), lambda h: -h.created.timestamp(), 4),
    ]


def headline(header: Header) -> str:
    parts = [
        ("★ " if header.starred else "") + header.name,
        short_name(header.env),
        f"{plural(header.configurations, 'config')} × {plural(header.seeds, 'seed')}",
        header.status,
        f"{compact(header.env_steps)} steps in {duration(header.train_seconds)}",
    ]
    return plain(" · ".join(parts))


def _facts(header: Header) -> dict[str, list[Any]]:
    own = ("id", "name", "env", "status", "starred", "seeds", "episodes", "score", "configurations")
    facts = {name: [getattr(header, name)] for name in own}
    facts |= {
        "algorithm": header.algorithms,
        "seed": [header.first_seed],
        "steps": [header.steps or header.env_steps],
    }
    return facts | header.settings


def _condition(name: str, sign: str, typed: str) -> Test:
    wanted = Undeclared(name, None, "").one(typed)

    def holds(value: Any) -> bool:
        numbers = is_number(value) and is_number(wanted)
        if sign in COMPARISONS:
            return numbers and COMPARISONS[sign](value, wanted)
        same = value == wanted if numbers else show(value).lower() == typed
        return same != (sign == "!=")

    return lambda entry: (
        entry.header is not None and any(map(holds, _facts(entry.header).get(name, ())))
    )


def _mention(word: str) -> Test:
    def text(entry: Entry) -> str:
        if (header := entry.header) is None:
            return f"{entry.path.name} damaged"
        words = [header.id, header.name, header.notes, header.env, header.status]
        words += [*header.algorithms, origin_of(header), "starred" if header.starred else ""]
        return " ".join(words)

    return lambda entry: word in text(entry).lower()


def matching(entries: list[Entry], query: str) -> list[Entry]:
    """Runs that have every word, and for each condition such as lr<1e-3, a value that meets it."""
    words = re.sub(r"\s*([<>!=]+)\s*", r"\1", " ".join(query.lower().split())).split()
    tests = [
        _condition(*found.groups()) if (found := CONDITION.fullmatch(word)) else _mention(word)
        for word in words
    ]
    return [entry for entry in entries if all(test(entry) for test in tests)]
