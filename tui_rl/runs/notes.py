"""What the user should know about how a configuration trained, in sentences."""

import numpy as np

from tui_rl.errors import quoted
from tui_rl.experiment import Experiment, in_order, singular
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, UNDER_WAY, Configuration, Record
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.runs.summary import PER_STEP

SWEEPS_ERROR = "train/rms_error"
SETTLED = 1e-3  # the error at which sweeps have converged, as a share of the largest true value


def notes(record: Record, config: Configuration) -> list[str]:
    return [
        *_scaled_down(record.experiment),
        *config.notes,
        *_missing_scores(record, config),
        *_unsettled(config),
        *_falling_epsilon(record.experiment, config),
        *_why_diverged(config),
        *_missed_changes(config),
        *_why_untrained(record, config),
    ]


def _scaled_down(study: Experiment) -> list[str]:
    if not study.is_scaled_down:
        return []
    full = study.at_full_scale().scale
    return [f"Scaled down to {study.scale}. --full, or F in Studies, runs {full}."]


def _unsettled(config: Configuration) -> list[str]:
    """A note if the sweeps ran out early, since their map looks just like an answer."""
    if config.step_name != "sweep" or (config.statuses != FINISHED).any():
        return []
    error = config.series(SWEEPS_ERROR)[-1:] if SWEEPS_ERROR in config.metrics else np.zeros(0)
    if config.settings.get("gamma") == 1 and np.isnan(error).any():
        return ["With gamma=1 there are no exact values, as an episode may never end: lower gamma."]
    size = max((abs(value or 0) for value in config.true_values), default=0)
    if not (error > SETTLED * size + 1e-9).any():
        return []
    return [f"The values are still {error[0]:.2g} from the exact ones (RMS): raise steps."]


def _falling_epsilon(experiment: Experiment, config: Configuration) -> list[str]:
    """Whoever sets epsilon alone may expect it to stay, as it does in the book."""
    given = {name for grid in experiment.grids for name in grid}
    if "epsilon" not in given or given & {"epsilon_end", "exploration_steps"}:
        return []
    first, last = config.settings.get("epsilon"), config.settings.get("epsilon_end")
    if not (isinstance(first, float | int) and isinstance(last, float | int) and last < first):
        return []
    return [f"epsilon falls to {last:g} as it trains. epsilon_end=1 keeps it as it is."]


def _why_diverged(config: Configuration) -> list[str]:
    """The default step sizes are a table's or the tiles', and too large for a basis."""
    kind = config.settings.get("features")
    if kind not in ("polynomial", "fourier") or "alpha" not in config.settings:
        return []
    advice = f"With features={kind}, keep alpha below 1 / (order + 1)^dimensions."
    return [advice] if (config.statuses == DIVERGED).any() else []


def _missed_changes(config: Configuration) -> list[str]:
    """A note if trials ended before a change, since their label still names it."""
    finished, total = config.statuses == FINISHED, len(config.seeds)
    for change in in_order(config.timeline):
        missed = int((finished & (getattr(config, change.unit) <= change.at)).sum())
        if missed and change.settings:
            who = "It" if missed == total else f"{missed:,} of {total:,} seeds"
            point = f"{singular(change.unit)} {change.at:,}"
            return [f"{who} ended by {point}, so never took the new {', '.join(change.settings)}."]
    return []


def _why_untrained(record: Record, config: Configuration) -> list[str]:
    """A note if the trials ended before their first update, as short ones may."""
    if record.details.imported_from or config.timeline or (config.statuses != FINISHED).any():
        return []
    settings, steps = config.settings, int(config.steps.max())
    starts, rollout = settings.get("learning_starts"), settings.get("rollout")
    if isinstance(starts, int) and steps <= starts:
        cause = f"learning_starts is {starts:,}"
    elif isinstance(rollout, int) and steps < (size := rollout * settings.get("n_envs", 1)):
        cause = f"the first update comes after {size:,} (rollout × n_envs)"
    else:
        return []
    return [f"Nothing was learnt: it took {steps:,} steps, and {cause}."]


def _missing_scores(record: Record, config: Configuration) -> list[str]:
    series, is_trained = record.details.scores[0].series, not record.details.imported_from
    if is_trained and series not in config.metrics and config.episodes.any():
        there = ", ".join(config.metrics)
        return [f"No episode gave {quoted(series)} to score. There are: {there}."]
    endless = EPISODE_TABLE in config.tables and config.steps.any() and not config.episodes.any()
    if (
        config.is_pruned
        or config.step_name == "sweep"  # it learns nothing from episodes
        or not endless
        or record.header.status in UNDER_WAY
        or config.statuses.max() >= DIVERGED
    ):
        return []
    if config.statuses.max() < FINISHED:
        return ["It was stopped before an episode ended. If it hung, look for an endless loop."]
    advice = (
        f"No episode ended in {config.steps.max():,} steps, so there is no episode's reward to "
        "score. Train for more steps, or end episodes sooner with env.max_episode_steps=N."
    )
    if (envs := config.settings.get("n_envs", 1)) != 1:
        advice += f" The steps are shared among {envs} envs (n_envs)."
    if PER_STEP.series in config.metrics:
        advice += f" If it never ends, `show --score {PER_STEP.name}` ranks it."
    return [advice]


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
