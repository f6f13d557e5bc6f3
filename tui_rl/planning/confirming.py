"""The confirmation that ends a search by the clock, or a search of several algorithms."""

import math
from datetime import timedelta

import numpy as np

from tui_rl.planning.pacing import seconds_of, seed_seconds
from tui_rl.planning.repeats import confirmation_of, fresh_seeds
from tui_rl.runs import early
from tui_rl.runs.candidates import by_algorithm, candidates, finalists, is_finished
from tui_rl.runs.estimates import mean_and_margin
from tui_rl.runs.model import FINISHED, Confirmation, Finalist, Record
from tui_rl.runs.summary import summarise

FEWEST_SEEDS, FEWEST_TO_COMPARE = 2, 5
GRACE = 1.1  # a confirmation that is slower than expected is stopped at this much of the minutes


def is_due(record: Record) -> bool:
    search, done = record.experiment.search, record.details.confirmation
    if not search or (done and (done.run or not done.finalists)):
        return False
    return bool(search.minutes) or len(by_algorithm(record)) > 1


def seconds_allowed(record: Record) -> float:
    """A confirmation whose size is already settled, as in a rerun, has all the time it needs."""
    search, details = record.experiment.search, record.details
    if not (search and search.minutes) or details.confirmation or details.search_outdated:
        return math.inf
    return GRACE * 60 * search.minutes - record.header.train_seconds


def planned(record: Record) -> Record | None:
    """The run that is to confirm a search whose training has ended, if there is to be one."""
    if not is_due(record):
        return None
    confirmation = record.details.confirmation = record.details.confirmation or _sized(record)
    if not confirmation.finalists:
        return None
    configs = [record.configs[one.config] for one in confirmation.finalists]
    fresh = confirmation_of(record, configs, confirmation.seeds)
    fresh.header.created = record.header.created - timedelta(milliseconds=1)  # `last` is the search
    return fresh


def _sized(record: Record) -> Confirmation:
    """Short of time, it takes fewer seeds, and then only the winner. Algorithms all stay."""
    best, seeds = [*filter(is_finished, finalists(record))], fresh_seeds(record)
    search, spent = record.experiment.search, record.header.train_seconds
    if best and search and search.minutes and seconds_allowed(record) < math.inf:
        left = (60 * search.minutes - spent) * seconds_of(candidates(record)) / spent
        is_short = left < FEWEST_TO_COMPARE * sum(map(seed_seconds, best))
        if is_short and len(by_algorithm(record)) == 1:
            best = best[:1]
        seeds = min(seeds, max(int(left / max(sum(map(seed_seconds, best)), 1e-9)), 0))
    places = {config: place for place, config in enumerate(record.configs)}
    chosen = [Finalist(config=places[config]) for candidate in best for config in candidate]
    return Confirmation(finalists=chosen if seeds >= FEWEST_SEEDS else [], seeds=seeds)


def note_scores(record: Record, fresh: Record) -> None:
    """If its time ran out, over the first seeds, which all the finalists ended."""
    confirmation = record.details.confirmation
    assert confirmation
    ended = np.all([config.statuses >= FINISHED for config in fresh.configs], axis=0)
    confirmation.seeds = seeds = int(np.logical_and.accumulate(ended).sum())
    if seeds < FEWEST_SEEDS:
        confirmation.finalists = []
        return
    for finalist, config in zip(confirmation.finalists, fresh.configs, strict=True):
        if seeds < len(config.seeds):
            scores = early.seed_scores(config, record.details.scores[0], 1.0)[:seeds]
            found = [*map(float, mean_and_margin(scores))]
        else:
            summary = summarise(fresh, config)
            found = [summary.score, summary.margin]
        finalist.score, finalist.margin = (v if math.isfinite(v) else None for v in found)
    confirmation.run = fresh.header.id
