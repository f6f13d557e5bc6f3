"""A dashboard's panes, and which of them get room on the screen."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from tui_rl.app.viewer.agent_pane import AgentPane
from tui_rl.app.viewer.chart_pane import ChartPane
from tui_rl.app.viewer.code_pane import CodePane
from tui_rl.app.viewer.progress import Notes, Progress
from tui_rl.app.widgets.table import TableView
from tui_rl.views.shown import Row


class Panes(Vertical):
    """The main chart; a row of smaller panes; then the table, the notes and the progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self.enlarged: str | None = None  # the id of the pane that fills the screen
        self.main, self.side = ChartPane("main"), ChartPane("side", keyed=False)
        self.agent, self.notes, self.progress = AgentPane(), Notes(), Progress()
        self.table: TableView[Row] = TableView(id="ranking")
        self.differences: TableView[str] = TableView(id="differences")
        self.code = CodePane()
        self._row = Horizontal(self.side, self.agent, self.differences, self.code, id="row")
        self.differences.shows_cursor = False

    def compose(self) -> ComposeResult:
        yield from (self.main, self._row, self.table, self.notes, self.progress)

    def show_notes(self, notes: Sequence[Text], chart: str) -> None:
        if self.enlarged:
            lines = self.size.height // 2
        else:
            lines = self.size.height // (3 if chart == "aggregate" else 7)
        self.notes.show(notes, self.size.width - 2, max(lines, 4))

    def has_room_for_row(self, chart: str, charts: int, needs_tall_chart: bool) -> bool:
        """Whether the main pane stays readable with the row of smaller panes under it."""
        if chart == "map" and charts > 1:  # maps need the height
            return False
        if needs_tall_chart and self.size.height < 28:
            return False
        needed = 19 if chart == "curves" and charts == 1 else 34
        return self.size.height - len(self.notes.lines) >= needed

    def choose_panes(self, runs: int, has_side: bool, has_scene: bool, has_room: bool) -> None:
        """One run shows its agent under the chart; several show what differs between them."""
        only, several = self.enlarged, runs > 1
        self.main.display = only in (None, "main")
        self.table.display = self.notes.display = only in (None, "ranking") and runs > 0
        self.progress.display = runs > 0
        if only:
            self._row.display = only in ("agent", "differences", "code")
            for pane in (self.side, self.agent, self.differences, self.code):
                pane.display = pane.id == only
            return
        self._row.display = has_room and (several or has_side or has_scene)
        self.code.display = several and bool(self.code.diff)
        is_wide = self.size.width >= 120 and not self.code.display
        self.side.display = has_side and (runs == 1 or is_wide)
        self.agent.display = runs == 1 and has_scene
        only_code_differs = self.code.display and not self.differences.rows
        self.differences.display = several and not only_code_differs

    def set_heights(self, table_rows: int) -> None:
        """Size the row and the table. The main chart takes what they leave."""
        height, only = self.size.height, self.enlarged
        row_height, needed = max(7, round(height * 0.3)), len(self.differences.rows) + 3
        if self.differences.display and not (self.side.display or self.code.display):
            row_height = min(row_height, needed)
        self._row.styles.height = "1fr" if only else row_height
        hidden = 0 if only else max(needed - row_height, 0)
        self.differences.entitle("Settings that differ", f"d shows {hidden} more" if hidden else "")
        most = max(height // 6, 2)
        if height > 26 and not self._row.display:
            most += 2
        self.table.styles.height = "1fr" if only else 1 + min(table_rows, most)
