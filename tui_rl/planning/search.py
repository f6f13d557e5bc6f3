"""Choosing a search's configurations with Optuna."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import optuna

from tui_rl.planning.grid import Options
from tui_rl.planning.plan import new_configurations, plan
from tui_rl.runs import stats
from tui_rl.runs.labels import identity
from tui_rl.runs.model import Configuration, Record
from tui_rl.settings import Number, Setting, Span
from tui_rl.training.job import sources_of

RANDOM_START, ROUND = 8, 4  # TPE's first round and its later ones; fixed, so cores do not matter


def rounds(
    record: Record, should_stop: Callable[[], bool] = lambda: False
) -> Iterator[list[Configuration]]:
    """Add configurations to the run, a round at a time. Train each round before taking the next.

    A resumed search draws from the start again, so that its sampler is where it was. Where a draw
    is not the saved one, as under another version of Optuna, the saved one counts.
    """
    search, checked = record.experiment.search, plan(record.experiment, sources_of(record))
    assert search
    options = {o.algorithm: o for o in sorted(checked.options, key=lambda o: o.algorithm)}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = _sampler(search.sampler, record.experiment.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    drawn: dict[str, Configuration] = {}

    def draw() -> tuple[optuna.Trial, Configuration]:
        trial = study.ask()
        found = options[str(trial.suggest_categorical("algorithm", list(options)))]
        settings = _sample(trial, found)
        key = identity(found.algorithm, found.env, settings)
        if key not in drawn:
            if len(drawn) == len(record.configs):
                record.configs += new_configurations(checked, found, settings)
            config = record.configs[len(drawn)]
            if key != (key := identity(config.algorithm, config.env, config.settings)):
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
                trial = _ask_for(study, config, options)
            drawn[key] = config
        return trial, drawn[key]

    asked = 0
    while asked < search.trials:
        size = search.trials if search.sampler == "random" else ROUND if asked else RANDOM_START
        batch = []
        for _ in range(min(size, search.trials - asked)):
            if should_stop():
                return
            batch.append(draw())
        asked += len(batch)
        record.details.search_complete = asked == search.trials
        yield record.configs if record.details.search_complete else [config for _, config in batch]
        for trial, config in batch:
            merit = stats.merit(record, stats.summarise(record, config))
            study.tell(trial, merit if math.isfinite(merit) else -1e300)


def _ask_for(
    study: optuna.Study, config: Configuration, options: dict[str, Options]
) -> optuna.Trial:
    """A trial with this configuration's values."""
    found = options[config.algorithm]
    fixed: dict[str, Any] = {"algorithm": config.algorithm}
    for name, value in config.settings.items():
        for place, option in enumerate(found.values.get(name, ())):
            inside = (
                isinstance(option, Span)
                and type(value) in (int, float)
                and option.low <= value <= option.high
            )
            if inside or option == value:
                fixed |= {
                    f"{found.algorithm} {name}": place,
                    f"{found.algorithm} {name} {place}": value,
                }
    study.enqueue_trial(fixed)
    trial = study.ask()
    trial.suggest_categorical("algorithm", list(options))
    _sample(trial, found)
    return trial


def _sampler(name: str, seed: int) -> optuna.samplers.BaseSampler:
    if name == "tpe":
        return optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_START)
    return optuna.samplers.RandomSampler(seed=seed)


def _sample(trial: optuna.Trial, options: Options) -> dict[str, Any]:
    chosen = {}
    for name, values in options.values.items():
        key, setting = f"{options.algorithm} {name}", options.declared[name]
        place = trial.suggest_categorical(key, range(len(values))) if len(values) > 1 else 0
        chosen[name] = value = values[place]
        if isinstance(value, Span):
            chosen[name] = _draw(trial, f"{key} {place}", setting, value)
    return {k: v for k, v in chosen.items() if options.declared[k].applies(options.facts | chosen)}


def _draw(trial: optuna.Trial, key: str, setting: Setting, span: Span) -> Any:
    low, high = span
    if not isinstance(setting, Number):  # an env's argument has no declared scale
        setting = Number(setting.name, 0, "", whole=isinstance(low, int))
    if setting.whole:
        return trial.suggest_int(key, int(low), int(high), log=setting.log)
    drawn = trial.suggest_float(key, low, high, log=setting.log)
    shared_digits = round(math.log10(max(abs(low), abs(high)) / (high - low)))  # as in 0.99..0.999
    return min(max(setting.snap(drawn, 4 + max(0, shared_digits)), low), high)
