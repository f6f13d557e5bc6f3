"""The scores that a run will have, and which of them ranks."""

from collections.abc import Mapping
from difflib import get_close_matches

from tui_rl import limits
from tui_rl.agents import catalogue
from tui_rl.envs import lookup
from tui_rl.errors import InputError
from tui_rl.experiment import (
    Budget,
    Experiment,
)
from tui_rl.planning.grid import (
    Options,
    first_values,
)
from tui_rl.runs.labels import distinct
from tui_rl.runs.scores import (
    ERROR_SCORES,
    EVALUATION_SCORES,
    FINAL_REWARD,
    MEAN_LENGTH,
    MEAN_PER_STEP,
    Score,
    of_series,
)
from tui_rl.runs.series import AXES, EPISODE_TABLE, STEP_TABLE
from tui_rl.settings import Choice
from tui_rl.training import layout


def declared_scores(algorithm: str, units: Mapping[str, str]) -> list[Score]:
    """The one that ranks comes first. `units` has the unit of each env's budget."""
    scores, kinds = catalogue.find(algorithm).scores, map(lookup.find, units)
    if scores[0] == FINAL_REWARD and all(kind and kind.ranked_by_speed for kind in kinds):
        # Under a budget of steps, an agent that stops arriving would keep its short episodes.
        return distinct((MEAN_PER_STEP if {*units.values()} == {"steps"} else MEAN_LENGTH, *scores))
    return list(scores)


def scores_of(
    experiment: Experiment, options: list[Options], budgets: dict[str, Budget]
) -> list[Score]:
    """Those that every algorithm declares, with the one that ranks first."""
    units = {env: budget.unit for env, budget in budgets.items()}
    first, *others = (declared_scores(a, units) for a in distinct(o.algorithm for o in options))
    shared = {score.name: score for score in first if all(score in scores for scores in others)}
    if not shared:
        raise InputError(
            "These algorithms have no score in common, so they cannot share a run.", "algorithm"
        )
    name = experiment.score
    shared |= {score.name: score for score in EVALUATION_SCORES if experiment.evaluate_every}
    if name and name not in shared:
        own = of_series(name)
        is_recorded = _may_be_recorded(own, shared, options)
        if own.series.startswith("eval_") and not is_recorded:
            if not experiment.evaluate_every:
                raise InputError(f"{name} needs evaluations: give --evaluate-every too.", "score")
            played = of_series(f"final_{own.series.removeprefix('eval_')}")
            is_agents = any(played.series in catalogue.find(o.algorithm).reports for o in options)
            is_recorded = not is_agents and _may_be_recorded(played, shared, options)
        if is_recorded:
            shared[name := own.name] = own
    ranking = Choice("score", None, "", options=tuple(shared)).one(name or next(iter(shared)))
    return sorted(shared.values(), key=lambda score: score.name != ranking)


def _may_be_recorded(score: Score, declared: dict[str, Score], options: list[Options]) -> bool:
    """Nobody knows what a Gymnasium env will put in its `info`, but a slip of ours can be told."""
    ours = [*declared, *(known.name for known in ERROR_SCORES)]
    similar = get_close_matches(score.name.lower(), ours, cutoff=0.9)
    is_slip = any(abs(len(name) - len(score.name)) <= 1 for name in similar)
    is_slip |= score.series.startswith("eval_") or len(score.name) > limits.NAME_LENGTH
    for found in options:
        env = lookup.recipe_for(found.env, first_values(found.values))
        columns = layout.recorded_columns(catalogue.find(found.algorithm), env.task)
        by_episode = [] if env.task.continuing else columns[EPISODE_TABLE][2:]
        is_known = score.series in (*by_episode, *columns[STEP_TABLE][2:])
        if not (is_known or (env.uses_gymnasium and not is_slip and score.series not in AXES)):
            return False
    return True
