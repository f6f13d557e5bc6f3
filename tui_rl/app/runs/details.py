"""The pane under the list of runs, about the selected one."""

from collections.abc import Iterable
from typing import Any

from rich.segment import Segment
from rich.text import Text

from tui_rl.app.widgets.lines import Lines
from tui_rl.runs.labels import short_name
from tui_rl.runs.storage.store import Entry
from tui_rl.settings import show
from tui_rl.views.tables import listing
from tui_rl.views.terminal.picture import ALERT, MUTED
from tui_rl.views.text import plain


class RunDetails(Lines):
    entry: Entry | None = None

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        entry, alert = self.entry, self.look.style(ALERT)
        title, parts = "", []
        if entry and (header := entry.header):
            algorithms = ",".join(map(short_name, header.algorithms))
            settings = [f"{name}={_first_few(values)}" for name, values in header.settings.items()]
            title = listing.headline(header)
            parts = [
                Text(plain(header.error or ""), alert),
                Text(listing.origin_of(header)),
                Text(plain(header.notes), "italic"),
                Text(plain(" ".join([algorithms, *settings])), self.look.style(MUTED)),
            ]
        elif entry:
            title = plain(entry.path)
            parts = [Text(plain(f"{entry.problem}. The file has been left as it is."), alert)]
        self.entitle(title)
        lines = [line for part in parts if part for line in part.wrap(self.app.console, width)]
        return [self.text_line(line, width) for line in lines[:height]]


def _first_few(values: list[Any]) -> str:
    listed = ",".join(short_name(show(value)) for value in values[:6])
    return f"{listed}…" if len(values) > 6 else listed
