"""The table of configurations, best first, and what can be said of the difference between them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.text import Text

from tui_rl.runs import stats
from tui_rl.runs.labels import short_name, values_taken
from tui_rl.runs.model import WINDOW
from tui_rl.settings import show
from tui_rl.views.picture import ALERT, FAINT, Look
from tui_rl.views.tables import Column
from tui_rl.views.text import number, plain, plural, settings_named
from tui_rl.views.view import Subject, View, is_measured

LONG_LABEL = 26


@dataclass(frozen=True, eq=False)
class Standing:
    subject: Subject
    summary: stats.Summary
    rank: int
    best: "Standing | None"
    upto: int | None

    @property
    def tied(self) -> bool:
        """Whether it cannot be told apart from the best."""
        if self.best is None or min(self.summary.seeds, self.best.summary.seeds) < 2:
            return False
        same_seeds = self.subject.config.seeds == self.best.subject.config.seeds
        return not stats.can_tell_apart(self.best.summary, self.summary, same_seeds)

    @property
    def episode(self) -> int:
        return min(
            int(self.subject.config.episodes.max()), math.inf if self.upto is None else self.upto
        )  # type: ignore[return-value]

    def latest(self, metric: str, window: int = 1) -> float:
        """The mean over the seeds that have got furthest."""
        config, episode = self.subject.config, self.episode
        if metric not in config.metrics or not episode:
            return math.nan
        rows = config.table[config.metrics.index(metric), :, max(episode - window, 0) : episode]
        return float(stats.mean_of_known(rows[config.episodes >= episode].ravel(), axis=0))


def standings(subjects: Sequence[Subject], view: View) -> list[Standing]:
    scored = [(subject, subject.summary(view)) for subject in subjects]
    scored.sort(key=lambda pair: stats.rank_key(pair[0].record, pair[1], view.score))
    found: list[Standing] = []
    for rank, (subject, summary) in enumerate(scored, 1):
        found.append(Standing(subject, summary, rank, found[0] if found else None, view.upto))
    return found


def _last(value: float) -> float:
    return math.inf if math.isnan(value) else value


def _tabulated(rows: Sequence[Standing]) -> tuple[str, dict[Subject, str]] | None:
    """Long labels as bare values, lined up under a title that names their settings."""
    labels = [row.subject.label for row in rows]
    if len(rows) < 2 or max(map(len, labels)) <= LONG_LABEL:
        return None
    if not (settings := settings_named(labels)):
        return None
    widths = [max(len(name), *map(len, values)) for name, values in settings.items()]
    title, *lines = (
        " ".join(map(str.ljust, cells, widths)).rstrip()
        for cells in (settings, *zip(*settings.values(), strict=True))
    )
    return f"  {title}", {row.subject: line for row, line in zip(rows, lines, strict=True)}


def columns(
    rows: Sequence[Standing],
    view: View,
    look: Look,
    colours: dict[Subject, int],
    moving: bool = False,
    tabulate: bool = False,
) -> list[Column[Standing]]:
    """While `moving`, live or in replay, the latest numbers matter more than the scores."""
    sign, now = (1 if stats.lower_is_better(view.score) else -1), 3 * moving
    several = any(len(row.subject.config.seeds) > 1 for row in rows)
    solvable = any(row.subject.record.details.threshold is not None for row in rows)
    has_error = any(is_measured(row.subject, "rms_error") for row in rows)
    heading, labels = (tabulate and _tabulated(rows)) or ("config", {})

    def name(row: Standing) -> Text:
        colour = colours.get(row.subject)
        key = (
            (" ", "")
            if colour is None
            else (look.key(colour), look.style(colour + FAINT * row.subject.faint))
        )
        return Text.assemble(key, " ", labels.get(row.subject, row.subject.label))

    def score(row: Standing) -> Text:
        summary = row.summary
        if summary.diverged or (summary.failed and not summary.seeds):
            return Text("diverged" if summary.diverged else "failed", look.style(ALERT))
        margin = f" ±{number(summary.margin, 2)}" if np.isfinite(summary.margin) else ""
        return Text(f"{'≈ ' * row.tied}{number(summary.score)}{margin}")

    def solved_at(row: Standing) -> str:
        return (
            "never"
            if row.summary.solved_at == math.inf and not moving
            else number(row.summary.solved_at if row.summary.solved_at < math.inf else None)
        )

    def measure(
        title: str, value: Callable[[Standing], float], sign: int, importance: int, digits: int = 4
    ) -> Column[Standing]:
        return Column(
            title,
            lambda row: number(value(row), digits),
            lambda row: _last(sign * value(row)),
            importance,
        )

    def count(title: str, importance: int) -> Column[Standing]:
        trouble = title != "solved" and any(getattr(row.summary, title) for row in rows)
        return Column(
            title,
            lambda row: f"{getattr(row.summary, title)}/{len(row.subject.config.seeds)}",
            lambda row: -getattr(row.summary, title),
            importance + 3 * trouble,
        )

    found: list[tuple[bool, Column[Standing]]] = [
        (len(rows) > 1, Column("#", lambda row: str(row.rank), lambda row: row.rank, 8)),
        (
            True,
            Column(heading, name, lambda row: row.subject.label, 10, left=True, least=20, ample=48),
        ),
        (True, measure("episode", lambda row: row.episode, -1, 4 + now)),
        (sign < 0 or moving, measure("reward", lambda row: row.latest("reward"), -1, 1 + now)),
        (
            sign < 0 or moving,
            measure(
                f"avg {WINDOW}",
                lambda row: row.latest("reward", WINDOW),
                -1,
                2 + now + 2 * (sign < 0),
            ),
        ),
        (
            has_error,
            measure("RMS", lambda row: row.latest("rms_error"), 1, 2 + now + 4 * (sign > 0), 3),
        ),
        (
            True,
            Column(
                stats.SCORE_TITLES[view.score].removesuffix(" error"),
                score,
                lambda row: row.rank,
                9 - now,
            ),
        ),
        (several, measure("IQM", lambda row: row.summary.iqm, sign, 5)),
        (solvable, Column("solved at", solved_at, lambda row: _last(row.summary.solved_at), 7)),
        (several and solvable, count("solved", 6)),
        (
            sign < 0 and (several or any(row.summary.collapsed for row in rows)),
            count("collapsed", 4),
        ),
        (several, count("diverged", 2)),
        (any(row.summary.failed for row in rows), count("failed", 5)),
    ]
    return [column for wanted, column in found if wanted]


def verdict(rows: Sequence[Standing]) -> str:
    """One sentence on whether the ranking can be trusted."""
    scored = [row for row in rows if math.isfinite(row.summary.score)]
    if len(scored) < 2:
        return ""
    if min(row.summary.seeds for row in scored[:2]) < 2:
        return "One seed cannot tell these apart: raise Seeds."
    tied = [row for row in scored[1:200] if row.tied]
    if rows[0].subject.record.details.search:
        return f"≈ {len(tied)} tie with the best: try fresh seeds."
    if not tied:
        return "The best is ahead of the rest (t-test, 95%)."
    return f"≈ {plural(len(tied), 'config')} cannot be told apart from the best (t-test, 95%)."


def differences(subjects: Sequence[Subject]) -> tuple[list[Column[str]], list[str]]:
    """A table of what differs between runs: a row for each setting, a column for each run."""
    records = list({id(subject.record): subject.record for subject in subjects}.values())
    facts = []
    for record in records:
        header = record.header
        own: dict[str, list[Any]] = {
            "algorithm": header.algorithms,
            "env": [header.env],
            "seeds": [header.seeds],
            "first seed": [header.first_seed],
        }
        own |= {"episodes": [header.episodes], "steps": [header.steps]} | values_taken(
            record.configs
        )
        facts.append(
            {
                k: plain(", ".join(short_name(show(v)) for v in values[:12]))
                for k, values in own.items()
            }
        )
    names = dict.fromkeys(name for own in facts for name in own)
    differing = [name for name in names if len({own.get(name) for own in facts}) > 1]

    def column(title: str, texts: dict[str, str]) -> Column[str]:
        return Column(plain(title)[:24], lambda name: texts.get(name, "–"), left=True, least=10)

    runs = [column(record.header.name, own) for record, own in zip(records, facts, strict=True)]
    return [Column("setting", plain, importance=10, left=True), *runs], differing
