"""Choosing a search's configurations with Optuna."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import optuna

from tui_rl.runs import stats
from tui_rl.runs.labels import identity
from tui_rl.runs.model import Record, Results
from tui_rl.settings import Number, Setting, Span
from tui_rl.training.grid import Options, read_grid
from tui_rl.training.plan import new_results

RANDOM_START, ROUND = 8, 4  # TPE's first round and its later ones; fixed, so cores do not matter


def rounds(
    record: Record, should_stop: Callable[[], bool] = lambda: False
) -> Iterator[list[Results]]:
    """Add configurations to the run, a round at a time. Train each round before taking the next.

    The same seed and scores give the same samples, so a resumed search retraces its earlier rounds.
    """
    search, header = record.details.search, record.header
    assert search
    options = {
        algorithm: read_grid(dict(sorted(grid.items())) | {"algorithm": algorithm}, header.env)[0]
        for algorithm, grid in sorted(search.space.items())  # an editor may have reordered the keys
    }
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        direction="maximize", sampler=_sampler(search.sampler, header.first_seed)
    )
    seeds = range(header.first_seed, header.first_seed + header.seeds)
    known = {identity(config.algorithm, config.settings): config for config in record.configs}

    asked = 0
    while asked < search.trials:
        tpe_round = ROUND if asked else RANDOM_START
        size = search.trials if search.sampler == "random" else tpe_round
        batch = []
        for _ in range(min(size, search.trials - asked)):
            if should_stop():
                return
            trial = study.ask()
            algorithm = str(trial.suggest_categorical("algorithm", list(options)))
            settings = _sample(trial, options[algorithm])
            if (key := identity(algorithm, settings)) not in known:
                known[key] = new_results(algorithm, header.env, settings, seeds)
                record.configs.append(known[key])
            batch.append((trial, known[key]))
        asked += len(batch)
        yield [config for _, config in batch]
        for trial, config in batch:
            merit = stats.merit(record, stats.summarise(record, config))
            study.tell(trial, merit if math.isfinite(merit) else -1e300)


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
