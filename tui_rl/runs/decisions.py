"""Whether a run that adds seeds until its comparison is decided has enough of them."""

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats
from tui_rl.runs import sequential
from tui_rl.runs.aggregates import Overall, aggregate_of, contenders_in
from tui_rl.runs.model import Decision, Record
from tui_rl.runs.normalisation import observed_scale
from tui_rl.runs.variants import variants_of

NOTHING_TO_COMPARE = (
    "Seeds on auto need configurations to compare, such as a2c,ppo or lr=1e-3,3e-4."
)


def why_not_auto(record: Record) -> str:
    """The objection, if the run asks for seeds on auto and cannot have them."""
    if not (cap := record.experiment.max_seeds):
        return ""
    count = len(variants_of(contenders_in([record])))
    if count < 2:
        return NOTHING_TO_COMPARE
    if count > limits.AUTO_CONFIGURATIONS:
        return (
            f"Seeds on auto compare up to {limits.AUTO_CONFIGURATIONS} configurations, not "
            f"{count:,}. Narrow them down on a number of seeds first."
        )
    if cap < (least := sequential.least_cap(count)):
        return f"{cap} seeds cannot decide among {count} configurations. Allow {least} or more."
    return ""


def _scores(row: Overall[int], tasks: list[str]) -> Floats:
    return np.array([row.rows[task].summary.seed_scores for task in tasks])


def decide(record: Record) -> Decision | None:
    """The decision, or None if it needs more seeds.

    It uses only the finished seeds, so it is the same however the run got them.
    """
    seeds, cap = record.experiment.seeds, record.experiment.max_seeds
    assert cap
    found = aggregate_of(record)
    tasks, scored = found.tasks, [row for row in found.ranked if row.scores]
    unscored = [str(row.variant.label) for row in found.rows if row.trouble]
    if len(scored) < 2:
        return Decision(outcome="unscored", seeds=seeds, unscored=unscored)
    if len(tasks) == 1:
        scored.sort(key=lambda row: row.rows[tasks[0]].rank)

    def normalised(pair: Floats) -> Floats:
        """An earlier look must not depend on later seeds, as the tables' observed scale does."""
        envs = []
        for task, scores in zip(tasks, pair.swapaxes(0, 1), strict=True):
            scale = found.scales[task]
            if scale.source == "observed":
                scale = observed_scale(list(scores), found.score)
            envs.append(scale.of(scores))
        return np.stack(envs, axis=1)

    best, *others = scored
    samples = {place: _scores(row, tasks) for place, row in enumerate(others)}
    beaten = sequential.behind(_scores(best, tasks), samples, len(found.rows), cap, normalised)
    tied = [row for place, row in enumerate(others) if place not in beaten]
    if tied and seeds < cap:
        return None
    return Decision(
        outcome="undecided" if tied else "decided",
        seeds=seeds,
        best=str(best.variant.label),
        ahead_of=[str(others[place].variant.label) for place in beaten],
        tied_with=[str(row.variant.label) for row in tied],
        unscored=unscored,
        tied_configs=[place for row in tied for place in row.variant.entries.values()],
    )


def advance(record: Record) -> bool:
    """Record the decision, or else add the next batch of seeds and return True."""
    experiment = record.experiment
    record.details.decision = decide(record)
    if record.details.decision:
        return False
    assert experiment.max_seeds
    seeds = next(n for n in sequential.looks(experiment.max_seeds) if n > experiment.seeds)
    added = range(experiment.seed + experiment.seeds, experiment.seed + seeds)
    record.configs = [config.with_seeds(added) for config in record.configs]
    experiment.seeds = seeds
    return True
