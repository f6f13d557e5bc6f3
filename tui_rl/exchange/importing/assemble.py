"""Putting the trials that a reader found together into configurations and runs."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats
from tui_rl.errors import InputError, quoted
from tui_rl.exchange.importing import bounds
from tui_rl.runs.model import FINISHED, Details, Header, Record, Results

CLOCK_MARKS = 100
LONGEST_TIME = 10**9  # seconds. Anything more is a time since 1970.
PREDICTION_METRICS = ["length", "reward", "rms_error"]


@dataclass(frozen=True)
class Origin:
    """What a log says about a trial. Text is empty where it says nothing."""

    kind: str
    env: str = ""
    algorithm: str = ""
    labels: dict[str, str] = field(default_factory=dict)  # what else tells configurations apart
    settings: dict[str, Any] = field(default_factory=dict)
    averaged: bool = False
    exported: bool = False  # by tui-rl


@dataclass
class Trial:
    origin: Origin
    seed: int
    metrics: dict[str, Floats]  # "length" and "reward" first
    seconds: Floats | None = None  # when each row was written

    @property
    def episodes(self) -> int:
        return len(self.metrics["reward"])


def records(trials: list[Trial], name: str) -> list[Record]:
    """As few runs as can be: each has one env, and holds either episodes or means."""
    if not any(np.isfinite(trial.metrics["reward"]).any() for trial in trials):
        raise InputError("found no episode with a reward.")
    bounds.check(len(trials), limits.TRIALS, "trials")
    bounds.check(sum(trial.episodes for trial in trials), limits.EPISODES, "episodes")
    runs: dict[tuple[str, bool], dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        if trial.episodes:
            origin = trial.origin
            runs[origin.env, origin.averaged][repr((origin.algorithm, origin.labels))].append(trial)
    # Each configuration is a block of its metrics by its trials by its longest trial.
    configs = [config for run in runs.values() for config in run.values()]
    bounds.check(len(configs), limits.CONFIGURATIONS, "configurations")
    bounds.check(sum(_cells(c) * len(_metric_names(c)) for c in configs), bounds.VALUES, "values")
    return [
        _record(list(run.values()), f"{name} {env}".strip() if len(runs) > 1 else name)
        for (env, _), run in runs.items()
    ]


def _record(trials_by_config: list[list[Trial]], name: str) -> Record:
    origins = [trials[0].origin for trials in trials_by_config]
    configs = list(map(_results, trials_by_config, _distinct_settings(origins)))
    env = _printable(origins[0].env) or "unknown"
    predicts = all(config.metrics == PREDICTION_METRICS for config in configs)
    header = Header(
        name=_printable(name) or "imported",
        status="finished",
        pid=None,
        env=env,
        seeds=max(len(config.seeds) for config in configs),
        first_seed=min(config.seeds[0] for config in configs),
        train_seconds=max(float(config.seconds.max()) for config in configs),
        score_name="mean_rms" if predicts and origins[0].exported else "final_reward",
    )
    details = Details(
        threshold=_threshold(env),
        imported_from=", ".join(dict.fromkeys(origin.kind for origin in origins)),
        averaged=origins[0].averaged,
    )
    return Record(header, details, configs)


def _distinct_settings(origins: list[Origin]) -> list[dict[str, Any]]:
    """A chart names configurations by their settings, so a label becomes one if it is needed."""
    settings = [dict(origin.settings) for origin in origins]

    def kinds(extra: list[str | None]) -> int:
        described = zip(origins, settings, extra, strict=True)
        return len({repr((origin.algorithm, values, more)) for origin, values, more in described})

    for name in ("log", "run", "config") if origins[0].exported else ("log", "config", "run"):
        labels = [origin.labels.get(name) for origin in origins]
        if kinds(labels) > kinds([None] * len(origins)):
            for values, label in zip(settings, labels, strict=True):
                values[name] = _printable(label or "")
    return settings


def _cells(trials: list[Trial]) -> int:
    return len(trials) * max(trial.episodes for trial in trials)


def _metric_names(trials: list[Trial]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials for name in trial.metrics))


def _results(trials: list[Trial], settings: dict[str, Any]) -> Results:
    trials = sorted(trials, key=lambda trial: trial.seed)
    seeds, counts = [trial.seed for trial in trials], [trial.episodes for trial in trials]
    algorithm = _printable(trials[0].origin.algorithm)
    if len(set(seeds)) < len(seeds):
        raise InputError(f"it holds a trial of {quoted(algorithm)} twice. Remove one copy.")
    if _cells(trials) > 10**6 + 1000 * sum(counts):  # a run's file could not be read back
        raise InputError("one trial is thousands of times longer than the rest. Import it apart.")

    metrics = _metric_names(trials)
    table = np.zeros((len(metrics), len(trials), max(counts)))
    for place, trial in enumerate(trials):
        for row, name in zip(table[:, place], metrics, strict=True):
            row[: trial.episodes] = trial.metrics.get(name, np.nan)
    # A column that is blank throughout belongs to some other configuration.
    logged = np.isfinite(table) & (np.arange(max(counts)) < np.array(counts)[:, None])
    kept = sorted({0, 1, *np.flatnonzero(logged.any(axis=(1, 2))).tolist()})
    bounds.check(len(kept), limits.METRICS, "metrics")
    if (table[0] < 0).any():
        raise InputError("an episode has a negative length.")
    steps = np.nansum(table[0], axis=1)
    bounds.check(steps.max(), limits.STEPS, "steps")

    config = Results(algorithm, settings, seeds, [metrics[k] for k in kept], backend="imported")
    config.table = table[kept] if len(kept) < len(metrics) else table
    config.episodes[:], config.statuses[:], config.steps[:] = counts, FINISHED, steps
    for place, trial in enumerate(trials):
        if trial.seconds is not None:
            _set_clock(config, place, trial.seconds)
    return config


def _set_clock(config: Results, trial: int, seconds: Floats) -> None:
    known = np.isfinite(seconds)
    steps, seconds = np.nancumsum(config.series("length", trial))[known], seconds[known]
    if not len(seconds) or (seconds[1:] < seconds[:-1]).any():
        return  # the column is something else, such as each episode's duration
    if seconds[0] > LONGEST_TIME:
        seconds = seconds - seconds[0]
    if seconds[0] < 0 or seconds[-1] > LONGEST_TIME:
        return
    config.seconds[trial] = seconds[-1].round(4)
    rows = np.linspace(0, len(steps) - 1, min(len(steps), CLOCK_MARKS)).round().astype(int)
    marks = dict(
        zip(steps[rows].astype(int).tolist(), seconds[rows].round(4).tolist(), strict=True)
    )
    marks.pop(0, None)
    if marks:
        config.clocks[trial] = list(marks.items())


def _threshold(env: str) -> float | None:
    import gymnasium

    spec = gymnasium.registry.get(env)  # a plain look-up, so nothing that a log names is imported
    return None if spec is None or spec.reward_threshold is None else float(spec.reward_threshold)


def _printable(text: str) -> str:
    """A file's name can hold bytes that are not text, and a log anything at all."""
    return "".join(c if c.isprintable() else "?" for c in text.strip()[: limits.NAME_LENGTH])
