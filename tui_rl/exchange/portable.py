"""The copy of a run that travels in an export, so that importing it changes no score or verdict."""

import copy
from dataclasses import replace

from tui_rl.runs.model import UNDER_WAY, Configuration, Details, Record
from tui_rl.runs.series import EPISODE_TABLE, Table

COPY_NAME = "tui-rl-run.json"  # beside the event files


def portable(record: Record) -> Record:
    """Its results as of now, without its notes, code and replays."""
    status = "stopped" if record.header.status in UNDER_WAY else record.header.status
    return Record(
        replace(record.header, status=status, pid=None, notes="", settings={}, source=None),
        replace(record.experiment, grids=[], defaults={}),
        Details(scores=record.details.scores, log_settings=record.details.log_settings),
        list(map(_results, record.configs[:])),
    )


def _results(config: Configuration) -> Configuration:
    results = copy.copy(config)
    results.step_samples = {}
    results.samples, results.scene, results.true_values, results.backend = {}, {}, [], "imported"
    results.statuses, results.episodes = config.statuses.copy(), config.episodes.copy()
    return results


def without_rows(record: Record) -> Record:
    """What a table of its episodes leaves unsaid."""
    configs = list(map(copy.copy, record.configs))
    for config in configs:
        tables = {k: t for k, t in config.tables.items() if t is episode_table(record, config)}
        config.tables = {k: Table(t.axis, t.columns, len(t.rows)) for k, t in tables.items()}
        config.clocks = {}
    return replace(record, configs=configs)


def episode_table(record: Record, config: Configuration) -> Table | None:
    """A log that has no episodes gives the means that it is scored on instead."""
    return config.tables.get(EPISODE_TABLE) or config.table_of(record.details.scores[0].series)
