"""A run as plain data, for `--json` and for Python."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from tui_rl.errors import as_text
from tui_rl.experiment import Bounds
from tui_rl.runs import bootstrap, early, stats
from tui_rl.runs.aggregates import Overall, aggregate, contenders_in, spans_envs
from tui_rl.runs.estimates import ERROR_RATE
from tui_rl.runs.importance import Level, tunings
from tui_rl.runs.labels import labels
from tui_rl.runs.lengths import can_tell
from tui_rl.runs.model import Configuration, Record
from tui_rl.runs.notes import notes
from tui_rl.runs.reductions import can_judge_collapse
from tui_rl.runs.scores import Score
from tui_rl.runs.storage.store import Entry, load_confirmation
from tui_rl.runs.summary import summarise

COUNTS = ("seeds", "solved", "collapsed", "diverged", "failed", "stuck")
PROFILE = np.arange(21) / 20  # the normalised scores at which the performance profile is given
IN_DETAIL = 10  # only this many of the best, and the baseline, get profiles and comparisons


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


def _searched(record: Record, config: Configuration, score: Score) -> dict[str, Any]:
    """A search's extra columns. A pruned row's early score is kept apart from `score`."""
    if not record.experiment.search:
        return {}
    at_rung = early.last_score(config, score)[1] if config.is_pruned else math.nan
    finalist = record.finalist(config) if score == record.details.scores[0] else None
    return {
        "pruned": config.is_pruned,
        "score_when_pruned": _known(at_rung),
        "confirmed_score": finalist and finalist.score,
    }


def summary_rows(record: Record, score: Score | str | None = None) -> list[dict[str, Any]]:
    """A row for each configuration.

    None stands for a number that does not apply, for never solving, and for no verdict.
    """
    chosen = stats.score_named([record], score) if isinstance(score, str) else score
    chosen = chosen or record.details.scores[0]
    return _summary_rows(record, stats.standings_of(record, chosen), chosen)


def compared_rows(records: Sequence[Record], score: Score) -> list[dict[str, Any]]:
    """`summary_rows` for several runs, ranked together over the length that they share."""
    found = stats.standings(contenders_in(records), score)
    return [{"run": r.header.id} | row for r in records for row in _summary_rows(r, found, score)]


def _summary_rows(
    record: Record, found: Sequence[stats.Standing[int]], score: Score
) -> list[dict[str, Any]]:
    configs, places, rows = record.configs[:], {row.config: row for row in found}, []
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
            numbers.setdefault(other.name, summarise(record, config, other, limit=limit).score)
        facts = {"config": label, "algorithm": config.algorithm, "env": config.env}
        rows.append(
            facts
            | {"settings": config.settings, "timeline": [*map(asdict, config.timeline)]}
            | {"rank": place.rank, "ranked": place.compared}
            | {k: _known(v) for k, v in numbers.items() if k not in facts}
            | {"length": int(summary.length.size), "length_unit": summary.length.unit}
            | {name: getattr(summary, name) for name in COUNTS}
            | ({} if can_judge_collapse(config) else {"collapsed": None})
            | _searched(record, config, score)
            | {"tied_with_best": place.tied, "notes": notes(record, config)}
        )
    return rows


def _known(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _with_ends(name: str, estimate: Sequence[float]) -> dict[str, float | None]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(_known, estimate), strict=True))


def aggregate_rows(
    records: Sequence[Record], score: Score | None = None, bounds: Bounds | None = None
) -> list[dict[str, Any]]:
    """A row for each configuration over all the envs, in the order in which they were given."""
    found = aggregate(contenders_in(records), score or stats.scores_of(records)[0], bounds=bounds)
    scales = {task: scale._asdict() for task, scale in found.scales.items()}
    detailed = [row for row in found.scored if row.rank <= IN_DETAIL or row is found.baseline]

    def facts(row: Overall[int]) -> dict[str, Any]:
        profile = bootstrap.profile(row.scores, PROFILE).T.tolist() if row in detailed else []
        return {
            "config": str(row.variant.label),
            "algorithm": row.variant.algorithm,
            "settings": row.variant.settings,
            "rank": row.rank,
            "ranked": not row.trouble,
            "reason": row.trouble or None,
            **_with_ends("iqm", row.estimate),
            "mean": _known(row.mean),
            "tied_with_best": row.tied,
            "improvement": [
                {"over": str(other.variant.label)}
                | _with_ends("probability", row.improvement(other))
                for other in detailed
                if row in detailed and other is not row
            ],
            "profile": [
                {"above": level} | _with_ends("share", shares)
                for level, shares in zip(PROFILE.tolist(), profile, strict=False)
            ],
            "envs": found.tasks,
            "left_out": found.left_out,
            "seeds": {task: own.summary.seeds for task, own in row.rows.items()},
            "scores": {t: own.tolist() for t, own in zip(found.tasks, row.scores, strict=False)},
            "normalised_by": scales,
        }

    return [facts(row) for row in found.rows]


def decision(record: Record) -> dict[str, Any] | None:
    """Why a run with seeds on auto stopped adding them."""
    if not (found := record.details.decision):
        return None
    facts = {name: value for name, value in asdict(found).items() if name != "tied_configs"}
    return facts | {"max_seeds": record.experiment.max_seeds, "error_rate": ERROR_RATE}


def importance_rows(record: Record, score: Score | None = None) -> list[dict[str, Any]]:
    """A row for each setting that a search varied: by algorithm, the most important first."""

    def facts(level: Level) -> dict[str, Any]:
        return {
            "values": level.values,
            "configs": len(level.outcomes),
            "finished": len(level.finished),
            "beats": level.beats,
            "median_score": _known(level.median),
            "best_score": _known(level.best),
        }

    return [
        {
            "algorithm": tuning.algorithm,
            "setting": setting,
            "importance": _known(round(share, 6)),
            "levels": [*map(facts, tuning.levels(setting))],
        }
        for tuning in tunings(record, score)
        for setting, share in tuning.importance.items()
    ]


def results(
    record: Record, score: Score | None = None, bounds: Bounds | None = None
) -> dict[str, Any]:
    several, fresh = spans_envs(contenders_in([record])), load_confirmation(record)
    return {
        "summary": summary_rows(record, score),
        "aggregate": aggregate_rows([record], score, bounds) if several else [],
        "decision": decision(record),
        "importance": importance_rows(record, score),
        "confirmation": fresh and overview(fresh) | results(fresh, score, bounds),
    }


def comparison(records: Sequence[Record], score: Score, bounds: Bounds) -> dict[str, Any]:
    return {
        "runs": [overview(record) for record in records],
        "summary": compared_rows(records, score),
        "aggregate": aggregate_rows(records, score, bounds),
    }
