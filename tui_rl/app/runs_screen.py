"""The saved runs: finding, tidying, comparing and replaying them."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from tui_rl.app import errands
from tui_rl.app.bars import KeyBar, TopBar
from tui_rl.app.dialogs import Line, Prompt
from tui_rl.app.keys import key, pair
from tui_rl.app.lines import Lines
from tui_rl.app.table import TableView
from tui_rl.errors import InputError
from tui_rl.runs import store
from tui_rl.runs.labels import short_name
from tui_rl.runs.model import Record
from tui_rl.runs.store import EXAMPLES, Entry, Store
from tui_rl.settings import show
from tui_rl.views import listing
from tui_rl.views.picture import ALERT, MUTED
from tui_rl.views.tables import aligned
from tui_rl.views.text import plain, plural

if TYPE_CHECKING:
    from tui_rl.app.main import LabApp

LOOK_EVERY = 2.0


class Particulars(Lines):
    entry: Entry | None = None

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        look, entry, parts = self.app.look, self.entry, []
        if entry and (header := entry.header):
            settings = [f"{name}={_first_few(values)}" for name, values in header.settings.items()]
            parts = [
                Text(plain(header.error or ""), look.style(ALERT)),
                Text(plain(header.notes), "italic"),
                Text(
                    plain(" ".join([",".join(map(short_name, header.algorithms)), *settings])),
                    look.style(MUTED),
                ),
            ]
        elif entry:
            parts = [
                Text(plain(f"{entry.problem}. The file has been left as it is."), look.style(ALERT))
            ]
        self.entitle(
            listing.headline(entry.header)
            if entry and entry.header
            else plain(entry.path)
            if entry
            else ""
        )
        return [
            self.text_line(line, width)
            for part in parts
            if part
            for line in part.wrap(self.app.console, width)
        ][:height]


class RunTable(TableView[Entry], can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "enter",
            "screen.open",
            "Replay",
            "Replay the run, or compare the marked ones",
            show=True,
        ),
        key("space", "screen.mark", "Mark", "Mark a run, to compare several", show=True),
        key(
            "slash",
            "screen.filter",
            "Filter",
            "Filter by words, and conditions such as lr<1e-3",
            show=True,
            key_display="/",
        ),
        key("l", "screen.load", "To form", "Load the run into the form", show=True),
        key("v", "screen.open(False)", "View", "Open the run at its end, without playing it"),
        *pair("up", "down", "move", "↑↓", "Move", "Move (also PgUp, PgDn, Home, End)"),
        *(
            key(name, f"move({rows})", "", "")
            for name, rows in {
                "pageup": -15,
                "pagedown": 15,
                "home": -(10**9),
                "end": 10**9,
            }.items()
        ),
        *pair("left", "right", "screen.unfold", "←→", "Fold", "Fold or unfold a group of pokes"),
        key("s", "screen.sort", "Sort", "Sort by the next column", show=True),
        key("S", "screen.reverse", "Reverse", "Reverse the order"),
        key("r", "screen.edit('name')", "Rename", "Rename the run", show=True),
        key("n", "screen.edit('notes')", "Note", "Write a note on the run", show=True),
        key(
            "asterisk", "screen.star", "Star", "Star or unstar the run", show=True, key_display="*"
        ),
        key("d,delete", "screen.delete", "Delete", "Delete the run, or the marked ones", show=True),
        key("u", "screen.undo", "Undo", "Undo the last delete", show=True),
        key("y", "screen.copy", "Copy", "Copy the command that reproduces the run", show=True),
        key("R", "screen.resume", "Resume", "Resume the run, or raise its budget", show=True),
        key("i", "screen.import", "Import", "Import another tool's log, or a CSV", show=True),
        key("o", "screen.export", "Export", "Export the run, or the marked ones", show=True),
    ]


class RunsScreen(Screen[None]):
    app: "LabApp"
    AUTO_FOCUS = "RunTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "clear", "Clear", "Clear the filter and the marks")
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table, self.particulars = RunTable(aligned), Particulars()
        self.filter = Line(placeholder="/ to filter, such as: a2c starred lr<1e-3")
        self.marked: list[Path] = []
        self._entries: list[Entry] = []
        self._examples = Store(EXAMPLES).entries()
        self._unfolded: set[str] = set()
        self._deleted: list[list[Path]] = []

    def compose(self) -> ComposeResult:
        yield from (TopBar(), self.filter, self.table, self.particulars, KeyBar())

    def on_mount(self) -> None:
        self.set_interval(LOOK_EVERY, self._look_for_changes)

    def on_screen_resume(self) -> None:
        """Coming back from a run that was just started, the cursor is on it."""
        started, self.app.just_started = self.app.just_started, None
        self.reload(started)

    def _look_for_changes(self) -> None:
        if self.is_current and self.app.lab.store.may_have_changed():
            self.reload()

    def reload(self, select: Path | None = None) -> None:
        with self.app.reporting():
            self._entries = self.app.lab.store.entries()
        self._list(select)

    def _list(self, select: Path | None = None) -> None:
        table, query = self.table, self.filter.value
        select = select or (table.selected.path if table.selected else None)
        prefixes: dict[Path, str] = {}

        def name(entry: Entry) -> str:
            return (
                ("● " if entry.path in self.marked else "")
                + prefixes.get(entry.path, "")
                + listing.name_of(entry)
            )

        columns = listing.columns(self.app.look, name)
        own = table.in_order(columns, listing.matching(self._entries, query))
        rows = own if query.strip() else self._folded(own, prefixes)
        examples = table.in_order(columns, listing.matching(self._examples, query))
        prefixes |= {entry.path: "example: " for entry in examples}
        rows += examples
        table.footnote = "" if rows else "Nothing matches."
        marks = f"{len(self.marked)} marked: enter compares them" if self.marked else ""
        table.entitle(f"{plural(len(own), 'run')} in {plain(self.app.lab.store.folder)}", marks)
        table.show(
            columns,
            rows,
            next((i for i, entry in enumerate(rows) if entry.path == select), table.cursor),
        )
        self.on_table_view_moved()

    def _folded(self, entries: list[Entry], prefixes: dict[Path, str]) -> list[Entry]:
        """A sitting's pokes share one row, until it is unfolded. Starred ones keep their own."""
        sizes = Counter(map(_group, entries))
        groups: dict[Any, list[Entry]] = {}
        for entry in entries:
            groups.setdefault(_group(entry) or entry.path, []).append(entry)
        rows = []
        for group, members in groups.items():
            if (size := sizes[group]) > 1:
                unfolded = group in self._unfolded
                prefixes |= {entry.path: "  " for entry in members[1:] if unfolded}
                prefixes[members[0].path] = f"{'▾' if unfolded else '▶'} {size} pokes: "
                members = members if unfolded else members[:1]
            rows += members
        return rows

    def on_table_view_moved(self) -> None:
        self.particulars.entry = self.table.selected
        self.particulars.redraw()

    def on_input_changed(self) -> None:
        self._list()

    def on_input_submitted(self) -> None:
        self.table.focus()

    def action_filter(self) -> None:
        self.filter.focus()

    def action_clear(self) -> None:
        self.filter.value, self.marked = "", []
        self.table.focus()
        self._list()

    def action_sort(self) -> None:
        self.table.sort_by_next()
        self._list()

    def action_reverse(self) -> None:
        self.table.reverse = not self.table.reverse
        self._list()

    def action_unfold(self, direction: int) -> None:
        if self.table.selected and (group := _group(self.table.selected)):
            (self._unfolded.add if direction > 0 else self._unfolded.discard)(group)
            self._list(next(entry.path for entry in self.table.rows if _group(entry) == group))

    def action_mark(self) -> None:
        if (entry := self.table.selected) and entry.header:
            (self.marked.remove if entry.path in self.marked else self.marked.append)(entry.path)
            self._list()
            self.table.move(1)

    @property
    def targets(self) -> list[Path]:
        return self.marked[:] or [entry.path for entry in [self.table.selected] if entry]

    def action_open(self, play: bool = True) -> None:
        if targets := self.targets:
            self.app.open_runs(targets, play and len(targets) == 1)

    def _with_record(self, errand: Callable[["LabApp", Record], None]) -> None:
        if entry := self.table.selected:
            self.app.in_background(
                lambda: store.load(entry.path), lambda record: errand(self.app, record)
            )

    def action_load(self) -> None:
        self._with_record(errands.load_into_form)

    def action_copy(self) -> None:
        self._with_record(errands.copy_command)

    def action_resume(self) -> None:
        self._with_record(errands.resume)

    def action_export(self) -> None:
        if targets := self.targets:
            self.app.in_background(
                lambda: [store.load(path) for path in targets],
                lambda records: errands.export(self.app, records),
            )

    def _change(self, path: Path, **changes: Any) -> None:
        with self.app.reporting():
            _refuse_examples([path])
            store.edit(path, **changes)
        self.reload(path)

    def action_edit(self, part: str) -> None:
        def answered(text: str | None) -> None:
            if entry and text is not None and (text or part == "notes"):
                self._change(entry.path, **{part: text})

        if (entry := self.table.selected) and entry.header:
            self.app.push_screen(
                Prompt(
                    part.capitalize(), f"For run {entry.header.id}:", getattr(entry.header, part)
                ),
                answered,
            )

    def action_star(self) -> None:
        if (entry := self.table.selected) and entry.header:
            self._change(entry.path, starred=not entry.header.starred)

    def action_delete(self) -> None:
        deleted = []
        with self.app.reporting():
            _refuse_examples(self.targets)
            for path in self.targets:
                self.app.lab.store.delete(path)
                deleted.append(path)
        if deleted:
            self._deleted.append(deleted)
            self.marked = [path for path in self.marked if path not in deleted]
            self.app.tell(f"Deleted {plural(len(deleted), 'run')}. Press u to undo.")
        self.reload()

    def action_undo(self) -> None:
        if self._deleted:
            paths = self._deleted.pop()
            self.app.clear_notifications()
            with self.app.reporting():
                for path in paths:
                    self.app.lab.store.restore(path)
            self.reload(paths[0])

    def action_import(self) -> None:
        from tui_rl.api import import_runs

        def named(answer: str | None) -> None:
            if answer:
                folder = self.app.lab.store.folder
                self.app.in_background(
                    lambda: import_runs(answer, dir=folder),
                    lambda runs: self.reload(runs[0].path),
                    "importing…",
                )

        self.app.push_screen(
            Prompt("Import", "A CSV, a TensorBoard event file, or a folder of logs:"), named
        )


def _first_few(values: list[Any]) -> str:
    return ",".join(short_name(show(value)) for value in values[:6]) + "…" * (len(values) > 6)


def _group(entry: Entry) -> str | None:
    return entry.header.group if entry.header and not entry.header.starred else None


def _refuse_examples(paths: list[Path]) -> None:
    if any(path.parent == EXAMPLES for path in paths):
        raise InputError("The examples are part of tui-rl, and cannot be changed.")
