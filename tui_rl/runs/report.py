"""A run as plain data, for `--json` and for Python."""

import math
from dataclasses import asdict
from typing import Any

from tui_rl.errors import as_text, quoted
from tui_rl.runs import stats
from tui_rl.runs.labels import labels
from tui_rl.runs.lengths import can_tell
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, UNDER_WAY, Configuration, Record
from tui_rl.runs.scores import Score
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.runs.storage.store import Entry

COUNTS = ("seeds", "solved", "collapsed", "diverged", "failed", "stuck")


def listing(entry: Entry) -> dict[str, Any]:
    if entry.header is None:
        stem = as_text(entry.path.stem)
        facts: dict[str, Any] = {"id": stem, "name": stem, "status": "damaged"}
        facts |= {"error": entry.problem, "env_steps": 0, "train_seconds": 0.0}
    else:
        parent = entry.header.parent
        facts = vars(entry.header) | {"parent": parent and asdict(parent)}
    return facts | {"path": as_text(str(entry.path))}


def overview(record: Record) -> dict[str, Any]:
    assert record.path
    return listing(Entry(record.path, record.header))


def notes(record: Record, config: Configuration) -> list[str]:
    """What the user should know about how it trained."""
    series, is_trained = record.details.scores[0].series, not record.details.imported_from
    if is_trained and series not in config.metrics and config.episodes.any():
        there = ", ".join(config.metrics)
        return [*config.notes, f"No episode gave {quoted(series)} to score. There are: {there}."]
    endless = EPISODE_TABLE in config.tables and config.steps.any() and not config.episodes.any()
    if not endless or record.header.status in UNDER_WAY or config.statuses.max() >= DIVERGED:
        return config.notes
    if config.statuses.max() < FINISHED:
        stopped = "It was stopped before an episode ended. If it hung, look for an endless loop."
        return [*config.notes, stopped]
    advice = (
        f"No episode ended in {config.steps.max():,} steps, so there is no episode's reward to "
        "score. Train for more steps, or end episodes sooner with env.max_episode_steps=N."
    )
    if (envs := config.settings.get("n_envs", 1)) != 1:
        advice += f" The steps are shared among {envs} envs (n_envs)."
    if stats.PER_STEP.series in config.metrics:
        advice += f" If it never ends, `show --score {stats.PER_STEP.name}` ranks it."
    return [*config.notes, advice]


def evaluation_caveat(config: Configuration, played: int) -> str:
    """Why a mean over the policies that were played would mislead, if it would."""
    total = len(config.seeds)
    for name, status in (("diverged", DIVERGED), ("failed", FAILED)):
        if total > 1 and (count := int((config.statuses == status).sum())):
            return f"No mean: {count:,} of {total:,} seeds {name}."
    if played < total:
        return f"No mean: {total - played:,} of {total:,} seeds have no saved policy."
    if config.statuses.min() < FINISHED and config.done.min() < config.done.max():
        return "No mean: the seeds have trained for different lengths. Resume the run."
    return ""


def summary_rows(record: Record, score: Score | str | None = None) -> list[dict[str, Any]]:
    """None stands for a number that does not apply, for never solving, and for no verdict."""
    chosen = stats.score_named([record], score) if isinstance(score, str) else score
    configs = record.configs[:]
    places = {row.config: row for row in stats.standings_of(record, chosen)}
    rows = []
    for config, label in zip(configs, labels(configs), strict=True):
        place = places[config]
        summary = place.summary
        numbers = {
            "score": summary.score,
            "score_low": summary.score - summary.margin,
            "score_high": summary.score + summary.margin,
            "standard_error": summary.standard_error,
            "iqm": summary.iqm,
            "episodes_to_solve": summary.solved_at,
        }
        for other in record.details.scores:
            table = config.table_of(other.series)
            limit = summary.length if table and can_tell(table, summary.length.axis) else None
            numbers.setdefault(
                other.name, stats.summarise(record, config, other, limit=limit).score
            )
        facts = {"config": label, "algorithm": config.algorithm, "env": config.env}
        rows.append(
            facts
            | {"settings": config.settings, "timeline": [*map(asdict, config.timeline)]}
            | {"rank": place.rank, "ranked": place.compared}
            | {k: v if math.isfinite(v) else None for k, v in numbers.items() if k not in facts}
            | {"length": int(summary.length.size), "length_unit": f"{summary.length.axis}s"}
            | {name: getattr(summary, name) for name in COUNTS}
            | {"tied_with_best": place.tied, "notes": notes(record, config)}
        )
    return rows
