"""The table of configurations over all the envs, best first."""

from rich.text import Text

from tui_rl.runs.aggregates import Aggregate, Overall
from tui_rl.runs.bootstrap import Estimate
from tui_rl.views import overall
from tui_rl.views.shown import Shown
from tui_rl.views.tables.layout import Column, nan_last
from tui_rl.views.terminal.picture import ALERT, Look
from tui_rl.views.text import plain, plural

Row = Overall[Shown]
LEVELS = (0.25, 0.5, 0.75, 1.0)  # at which it gives the performance profile
LONGEST_BASELINE = 12


def columns(found: Aggregate[Shown], look: Look) -> list[Column[Row]]:
    colours, baseline = overall.coloured(found), found.baseline
    places = overall.places_for([row.estimate for row in colours])

    def name(row: Row) -> Text:
        key = look.styled_key(colours[row]) if row in colours else " "
        return Text.assemble(key, " ", overall.name_of(row))

    def iqm(row: Row) -> Text:
        if row.trouble:
            return Text(plain(row.trouble.partition(" on ")[0]), look.style(ALERT))
        return Text(("≈ " if row.tied else "") + overall.with_interval(row.estimate, places))

    def improvement(row: Row) -> Estimate:
        return row.improvement(baseline) if baseline else Estimate()

    def above(level: float) -> Column[Row]:
        return Column(
            f">{level:g}",
            lambda row: f"{row.share_above(level):.0%}" if row.scores else "–",
            lambda row: nan_last(-row.share_above(level)),
            3 if level == 1 else 2,
        )

    other = overall.name_of(baseline) if baseline else ""
    if len(other) > LONGEST_BASELINE:
        other = other[: LONGEST_BASELINE - 1] + "…"
    beats = Column[Row](f"P(> {other})", lambda r: overall.with_interval(improvement(r)), None, 8)
    rank = Column[Row]("#", lambda r: "–" if r.trouble else str(r.rank), lambda r: r.rank, 8)
    title = f"over {plural(len(found.tasks), 'env')}"
    return [
        *([rank] if len(found.rows) > 1 else []),
        Column(title, name, overall.name_of, 10, left=True, least=16, ample=48),
        Column("seeds", lambda row: overall.seeds_of([row], found.tasks), None, 7),
        Column("IQM [95%]", iqm, lambda row: row.rank, 9),
        *([beats] if len(found.scored) > 1 else []),
        Column("mean", lambda row: overall.decimals(row.mean), lambda r: nan_last(-r.mean), 4),
        *map(above, LEVELS),
    ]
