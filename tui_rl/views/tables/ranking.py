"""The table of configurations, best first."""

import math
from collections.abc import Callable, Sequence

from rich.text import Text

from tui_rl.runs.labels import Label, as_columns
from tui_rl.runs.model import WINDOW
from tui_rl.runs.reductions import can_judge_collapse
from tui_rl.runs.summary import PER_STEP, latest, summarise
from tui_rl.views.samples import unit_name
from tui_rl.views.shown import Row, Shown, is_measured
from tui_rl.views.tables.layout import Column, nan_last
from tui_rl.views.terminal.picture import ALERT, MUTED, Look
from tui_rl.views.text import metric_title, number, plain, score_title
from tui_rl.views.view import View

LONG_LABEL, AMPLE_LABEL, MOST_ROWS = 26, 48, 12


def leading(rows: Sequence[Row]) -> list[Row]:
    """The rows that a printed table has room for: the first few of each task, and any finalists."""
    if len(rows) <= MOST_ROWS:
        return list(rows)
    most = max(MOST_ROWS // len({row.task for row in rows}), 3)
    return [r for r in rows if r.rank <= most or r.record.finalist(r.config)][: 3 * MOST_ROWS]


def _as_aligned_values(full: dict[Shown, Label]) -> tuple[str, dict[Shown, str]] | None:
    """Long labels as bare values, lined up under a title that names their settings."""
    labels = list(full.values())
    if len(labels) < 2 or max(len(str(label)) for label in labels) <= LONG_LABEL:
        return None
    if not (settings := as_columns(labels)):
        return None
    widths = [max(len(name), *map(len, values)) for name, values in settings.items()]
    title, *lines = (
        " ".join(map(str.ljust, cells, widths)).rstrip()
        for cells in (settings, *zip(*settings.values(), strict=True))
    )
    return f"  {title}", dict(zip(full, lines, strict=True))


def _number_column(
    title: str, value: Callable[[Row], float], sign: int, importance: int, digits: int = 4
) -> Column[Row]:
    return Column(
        title,
        lambda row: number(value(row), digits),
        lambda row: nan_last(sign * value(row)),
        importance,
    )


def _latest(metric: str, window: int = 1) -> Callable[[Row], float]:
    return lambda row: latest(row.config, row.summary, metric, window)


def _count_column(title: str, importance: int) -> Column[Row]:
    def cell(row: Row) -> str:
        if title == "solved" and row.config.threshold is None:  # beside envs that have one
            return "–"
        return f"{getattr(row.summary, title)}/{row.summary.seeds}"

    return Column(title, cell, lambda row: -getattr(row.summary, title), importance)


def _cuts_env(rows: Sequence[Row]) -> bool:
    """Whether the end of a label, which names its env, is likely to be cut off."""
    labels = (row.entry.label for row in rows)
    return any("env" in label.settings and len(str(label)) > AMPLE_LABEL for label in labels)


def _names(
    rows: Sequence[Row], look: Look, colours: dict[Shown, int], tabulate: bool
) -> Column[Row]:
    hidden = ["env"] if _cuts_env(rows) else []
    full = {row.entry: row.entry.label.without(*hidden) for row in rows}
    heading, labels = (tabulate and _as_aligned_values(full)) or ("config", {})

    def name(row: Row) -> Text:
        one = row.entry
        key = look.styled_key(colours[one], one.faint) if one in colours else " "
        return Text.assemble(key, " ", labels.get(one, str(full[one])))

    # A fork's newest change comes last in its label.
    forks = not labels and any(row.entry.record.header.parent for row in rows)
    return Column(
        heading,
        name,
        lambda r: str(r.entry.label),
        10,
        left=True,
        least=20,
        ample=AMPLE_LABEL,
        keeps_end=forks,
    )


def _lengths(rows: Sequence[Row], importance: int) -> Column[Row]:
    """The column of how far each row trained. It matters most where that is not the budget."""
    axes = {row.summary.length.axis for row in rows}
    short = any(r.config.budget and r.summary.length.size != r.config.budget.size for r in rows)
    return Column(
        unit_name((row.config for row in rows), min(axes)) if len(axes) == 1 else "length",
        lambda row: number(row.summary.length.size) if len(axes) == 1 else str(row.summary.length),
        lambda row: -row.summary.length.size,
        max(importance, 8) if short else importance,
    )


def _scores(view: View, look: Look, moving: bool) -> Column[Row]:
    def cell(row: Row) -> Text:
        summary = row.summary
        if summary.trouble == "pruned":
            return Text("pruned", look.style(MUTED))
        if summary.trouble == "stuck" and not row.config.episodes.any():
            return Text("no episode", look.style(MUTED))
        is_starting = moving and summary.trouble == "stuck" and not row.config.episodes.all()
        if summary.trouble and not is_starting:
            return Text(summary.trouble, look.style(ALERT))
        margin = f" ±{number(summary.margin, 2)}" if math.isfinite(summary.margin) else ""
        text = ("≈ " if row.tied else "") + number(summary.score) + margin
        return Text(text, "" if row.compared else look.style(MUTED))

    title = score_title(view.score).removesuffix(" error")
    return Column(title, cell, lambda row: row.rank, 6 if moving else 9)


def _confirmed(row: Row) -> str:
    if not (finalist := row.record.finalist(row.config)):
        return ""
    margin = "" if finalist.margin is None else f" ±{number(finalist.margin, 2)}"
    return number(finalist.score) + margin


def columns(
    rows: Sequence[Row],
    view: View,
    look: Look,
    colours: dict[Shown, int],
    moving: bool = False,
    tabulate: bool = False,
) -> list[Column[Row]]:
    """While `moving`, live or in replay, the latest numbers matter more than the scores."""
    lower, series = view.score.lower_is_better, view.score.series
    boost = 3 if moving else 0  # to the importance of the latest numbers
    sign = 1 if lower else -1
    several = any(len(row.config.seeds) > 1 for row in rows)
    tables = [table for row in rows if (table := row.config.table_of("reward"))]
    rewarded = bool(tables) and (moving or not lower)
    episodic = any(table.axis == "episode" for table in tables)
    solvable = bool(tables) and not lower and any(r.config.threshold is not None for r in rows)
    judged = all(can_judge_collapse(row.config) for row in rows)
    troubles = {
        name: any(getattr(row.summary, name) for row in rows)
        for name in ("collapsed", "diverged", "failed", "stuck")
    }

    def solved_at(row: Row) -> str:
        if row.summary.solved_at == math.inf:
            return "–" if moving else "never"
        return number(row.summary.solved_at)

    def per_step(row: Row) -> float:
        limit = row.summary.length
        return summarise(row.record, row.config, PER_STEP, view.upto, limit).score

    rank: Column[Row] = Column(
        "#", lambda r: str(r.rank) if r.compared else "–", lambda r: r.rank, 8
    )
    seeds: Column[Row] = Column(
        "seeds", lambda r: f"{r.summary.seeds}/{len(r.config.seeds)}", lambda r: -r.summary.seeds, 8
    )
    title = metric_title(series).lower().replace("rms error", "RMS")
    found: list[tuple[bool, Column[Row]]] = [
        (len(rows) > 1, rank),
        (True, _names(rows, look, colours, tabulate)),
        (_cuts_env(rows), Column("env", lambda r: plain(r.task), None, 9, left=True, least=12)),
        (several and any(row.provisional for row in rows), seeds),
        (True, _lengths(rows, 4 + boost)),
        (rewarded, _number_column("reward", _latest("reward"), -1, 1 + boost)),
        (
            rewarded and episodic,
            _number_column(
                f"avg {WINDOW}", _latest("reward", WINDOW), -1, (2 if lower else 4) + boost
            ),
        ),
        (
            any(is_measured(row.entry, "rms_error") for row in rows),
            _number_column("RMS", _latest("rms_error"), 1, (6 if lower else 2) + boost, 3),
        ),
        (
            series not in ("reward", "rms_error"),
            _number_column(f"last {title}", _latest(series), sign, 3 + boost),
        ),
        (True, _scores(view, look, moving)),
        (
            not moving
            and any(_confirmed(r) and view.score == r.record.details.scores[0] for r in rows),
            Column("fresh seeds", _confirmed, lambda row: (not _confirmed(row), row.rank), 9),
        ),
        (
            troubles["stuck"] and any(PER_STEP.series in r.config.metrics for r in rows),
            _number_column("per step", per_step, -1, 7),
        ),
        (several, _number_column("IQM", lambda row: row.summary.iqm, sign, 5)),
        (
            solvable and episodic,
            Column("solved at", solved_at, lambda r: nan_last(r.summary.solved_at), 7),
        ),
        (solvable and (several or not episodic), _count_column("solved", 6)),
        (
            bool(tables) and not lower and judged and (several or troubles["collapsed"]),
            _count_column("collapsed", 7 if troubles["collapsed"] else 4),
        ),
        (several, _count_column("diverged", 7 if troubles["diverged"] else 2)),
        (troubles["failed"], _count_column("failed", 8)),
        (troubles["stuck"] and several and not moving, _count_column("stuck", 8)),
    ]
    return [column for wanted, column in found if wanted]
