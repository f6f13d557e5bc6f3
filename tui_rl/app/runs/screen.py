"""The saved runs: finding, tidying, comparing and replaying them."""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from tui_rl.api import watch_of
from tui_rl.app import logs
from tui_rl.app.keys import CLEAR_KEY, RUN_LIST_KEYS
from tui_rl.app.messages import OpenRuns, OpenWatch, RunAction, RunActionName
from tui_rl.app.runs.details import RunDetails
from tui_rl.app.tasks import in_thread, showing_errors, task, tell
from tui_rl.app.widgets.bars import KeyBar, TopBar
from tui_rl.app.widgets.dialogs import Prompt, TextInput
from tui_rl.app.widgets.table import TableView
from tui_rl.errors import InputError
from tui_rl.runs.storage import store
from tui_rl.runs.storage.store import EXAMPLES, Entry, Store
from tui_rl.views.tables import listing
from tui_rl.views.tables.layout import aligned
from tui_rl.views.text import plain, plural

LOOK_EVERY = 2.0


class RunTable(TableView[Entry], can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [*RUN_LIST_KEYS]


class RunsScreen(Screen[None]):
    """Files are read and changed on other threads, since a run can take gigabytes."""

    AUTO_FOCUS = "RunTable"
    BINDINGS: ClassVar[list[BindingType]] = [CLEAR_KEY]

    def __init__(self, folder: Store) -> None:
        super().__init__()
        self.table, self.details = RunTable(aligned), RunDetails()
        self.filter = TextInput(placeholder="/ to filter, such as: a2c starred lr<1e-3")
        self.marked: list[Path] = []
        self._store = folder
        self._in_order = asyncio.Lock()
        self._entries: list[Entry] = []
        self._examples: list[Entry] = []
        self._unfolded: set[str] = set()
        self._forked: set[str] = set()
        self._deleted: list[list[Path]] = []

    def compose(self) -> ComposeResult:
        yield from (TopBar(), self.filter, self.table, self.details, KeyBar())

    @task()
    async def on_mount(self) -> None:
        while True:
            await asyncio.sleep(LOOK_EVERY)
            if self.is_current and await in_thread(self._store.may_have_changed):
                await self._read()

    @task(holds_keys=True)
    async def reload(self, select: Path | None = None) -> None:
        await self._read(select)

    async def _read(self, select: Path | None = None) -> None:
        async with self._in_order:
            with showing_errors(self):
                self._examples = self._examples or await in_thread(Store(EXAMPLES).entries)
                self._entries = await in_thread(self._store.entries)
        self._forked = {e.header.parent.id for e in self._entries if e.header and e.header.parent}
        self._list(select)

    async def _change(self, change: Callable[[Path], object], paths: list[Path]) -> list[Path]:
        """Apply `change` to each run, and return those that were changed before any error."""
        if any(path.parent == EXAMPLES for path in paths):
            raise InputError("The examples are part of tui-rl, and cannot be changed.")
        changed = []
        async with self._in_order:
            with showing_errors(self):
                for path in paths:
                    await in_thread(change, path)
                    changed.append(path)
        return changed

    def _list(self, select: Path | None = None) -> None:
        table, query = self.table, self.filter.value
        select = select or (table.selected.path if table.selected else None)
        prefixes: dict[Path, str] = {}

        def name(entry: Entry) -> str:
            mark, prefix = "● " if entry.path in self.marked else "", prefixes.get(entry.path, "")
            return mark + prefix + listing.name_of(entry, under_parent="└" in prefix)

        columns = listing.columns(self.table.look, name)
        own = table.in_order(columns, listing.matching(self._entries, query))
        rows = own if query.strip() else self._folded(own, prefixes)
        if not (table.sorted_by or table.reverse):
            family = listing.families(rows)
            rows = [entry for _, entry in family]
            prefixes |= {
                e.path: indent + prefixes.get(e.path, "").lstrip() for indent, e in family if indent
            }
        examples = table.in_order(columns, listing.matching(self._examples, query))
        prefixes |= {entry.path: "example: " for entry in examples}
        rows += examples
        marks = f"{len(self.marked)} marked: enter compares them" if self.marked else ""
        title = f"{plural(len(own), 'run')} in {plain(self._store.folder)}"
        table.entitle(title, marks if rows else "Nothing matches")
        cursor = next((i for i, entry in enumerate(rows) if entry.path == select), table.cursor)
        table.show(columns, rows, cursor)
        self.on_table_view_moved()

    def _folded(self, entries: list[Entry], prefixes: dict[Path, str]) -> list[Entry]:
        """Pokes share a row until it is unfolded, as do the forks at one point of a run."""
        sizes = Counter(map(self._group, entries))
        groups: dict[Any, list[Entry]] = {}
        for entry in entries:
            groups.setdefault(self._group(entry) or entry.path, []).append(entry)
        rows = []
        for group, members in groups.items():
            if (size := sizes[group]) > 1:
                unfolded = group in self._unfolded
                prefixes |= {entry.path: "  " for entry in members[1:] if unfolded}
                kind = "forks" if members[0].header and members[0].header.parent else "pokes"
                prefixes[members[0].path] = f"{'▾' if unfolded else '▶'} {size} {kind}: "
                members = members if unfolded else members[:1]
            rows += members
        return rows

    def _group(self, entry: Entry) -> str | None:
        """The group that a run folds into. One that is starred or forked has a row of its own."""
        header = entry.header
        if not header or header.starred or header.id in self._forked:
            return None
        return header.group

    def on_table_view_moved(self) -> None:
        self.details.entry = self.table.selected
        self.details.redraw()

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
        if self.table.selected and (group := self._group(self.table.selected)):
            if direction > 0:
                self._unfolded.add(group)
            else:
                self._unfolded.discard(group)
            self._list(next(entry.path for entry in self.table.rows if self._group(entry) == group))

    def action_mark(self) -> None:
        if (entry := self.table.selected) and entry.header:
            if entry.path in self.marked:
                self.marked.remove(entry.path)
            else:
                self.marked.append(entry.path)
            self._list()
            self.table.action_move(1)

    @property
    def targets(self) -> list[Path]:
        selected = self.table.selected
        return self.marked[:] or ([selected.path] if selected else [])

    def action_open(self, play: bool = True) -> None:
        if targets := self.targets:
            self.post_message(OpenRuns(targets, play and len(targets) == 1))

    @task(holds_keys=True)
    async def action_request(self, action: RunActionName) -> None:
        if entry := self.table.selected:
            paths = self.targets if action == "export" else [entry.path]
            records = await in_thread(lambda: [store.load(path) for path in paths])
            self.post_message(RunAction(action, self, records))

    @task(holds_keys=True)
    async def _edit(self, path: Path, **changes: Any) -> None:
        await self._change(partial(store.edit, **changes), [path])
        await self._read(path)

    @task()
    async def action_edit(self, part: str) -> None:
        if (entry := self.table.selected) and (header := entry.header):
            prompt = Prompt(part.capitalize(), f"For run {header.id}:", getattr(header, part))
            text = await self.app.push_screen_wait(prompt)
            if text or (text == "" and part == "notes"):
                self._edit(entry.path, **{part: text})

    def action_star(self) -> None:
        if (entry := self.table.selected) and entry.header:
            self._edit(entry.path, starred=not entry.header.starred)

    @task(holds_keys=True)
    async def action_delete(self) -> None:
        if deleted := await self._change(self._store.delete, self.targets):
            self._deleted.append(deleted)
            self.marked = [path for path in self.marked if path not in deleted]
            tell(self, f"Deleted {plural(len(deleted), 'run')}. Press u to undo.")
        await self._read()

    @task(holds_keys=True)
    async def action_undo(self) -> None:
        if self._deleted:
            self.app.clear_notifications()
            paths = self._deleted.pop()
            await self._change(self._store.restore, paths)
            await self._read(paths[0])

    @task()
    async def action_import(self) -> None:
        importer = await logs.ask_for_log(self.app, "Import", self._store.folder)
        if importer and await logs.read_asking(self.app, importer, importer.import_once):
            await self._read(importer.records[0].path)
            for record in importer.records:
                tell(self, record.details.import_summary, logs.SUMMARY_SECONDS)

    @task()
    async def action_watch(self) -> None:
        if importer := await logs.ask_for_log(self.app, "Watch", self._store.folder):
            own = [record.path for record in importer.records]
            watch = watch_of(importer)
            if await logs.read_asking(self.app, importer, watch.begin):
                self.post_message(OpenWatch(watch, [p for p in self.marked if p not in own]))
