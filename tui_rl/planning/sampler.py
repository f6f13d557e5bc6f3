"""Drawing one algorithm's configurations with Optuna."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import optuna
from optuna.trial import TrialState

from tui_rl.planning.grid import Options, facts_of
from tui_rl.planning.plan import Plan
from tui_rl.planning.records import new_configurations
from tui_rl.runs import early
from tui_rl.runs.candidates import Candidate, Judge, is_pruned, settings_of
from tui_rl.runs.model import Record
from tui_rl.runs.rungs import RUNGS
from tui_rl.settings import Number, Setting, Span

RANDOM_START = 8  # draws before TPE starts to learn
WORST = -1e300


class Sampler:
    """A resumed search draws from the start again, so that its sampler is where it was. Where a
    draw is not the saved one, as under another version of Optuna, the saved one counts."""

    def __init__(
        self, record: Record, checked: Plan, algorithm: str, saved: list[Candidate]
    ) -> None:
        search = record.experiment.search
        assert search
        self.algorithm, self.saved = algorithm, deque(saved)
        self.drawn: dict[str, Candidate] = {}
        self._record, self._plan, self._learns = record, checked, search.sampler == "tpe"
        self._options = [found for found in checked.options if found.algorithm == algorithm]
        self._given = {name for found in self._options for name in found.given}
        sampler = _sampler(search.sampler, record.experiment.seed)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._untold: list[tuple[optuna.Trial, Candidate]] = []
        self._judges = {share: Judge(record) for share in (*RUNGS, 1.0)}

    def _key(self, settings: Mapping[str, Any]) -> str:
        return repr(sorted((k, v) for k, v in settings.items() if k in self._given))

    def draw(self, round: int | None = None) -> Candidate | None:
        """Add a draw to the run, unless it repeats an earlier one."""
        trial = self._study.ask()
        sampled = [_sample(trial, found) for found in self._options]
        key = self._key({k: v for settings in sampled[::-1] for k, v in settings.items()})
        if is_new := key not in self.drawn:
            candidate = self.saved.popleft() if self.saved else self._add(sampled, round)
            sampled_key, key = key, self._key(settings_of(candidate))
            if key != sampled_key:
                self._study.tell(trial, state=TrialState.FAIL)
                trial = self._ask_for(candidate)
            self.drawn[key] = candidate
        self._untold.append((trial, self.drawn[key]))
        return self.drawn[key] if is_new else None

    def _add(self, sampled: list[dict[str, Any]], round: int | None) -> Candidate:
        pairs = zip(self._options, sampled, strict=True)
        configs = [config for pair in pairs for config in new_configurations(self._plan, *pair)]
        for config in configs:
            config.round = round
        self._record.configs += configs
        return tuple(configs)

    def _ask_for(self, candidate: Candidate) -> optuna.Trial:
        """A trial with this draw's values."""
        fixed: dict[str, Any] = {}
        for found, config in zip(self._options, candidate, strict=True):
            for name, value in config.settings.items():
                for place, option in enumerate(found.values.get(name, ())):
                    inside = (
                        isinstance(option, Span)
                        and type(value) in (int, float)
                        and option.low <= value <= option.high
                    )
                    if inside or option == value:
                        key = f"{found.algorithm} {name}"
                        fixed |= {key: place, f"{key} {place}": value}
        self._study.enqueue_trial(fixed)
        trial = self._study.ask()
        for found in self._options:
            _sample(trial, found)
        return trial

    def learn(self) -> None:
        """From the draws since the last time, which have ended. TPE ranks a pruned one below all
        that went further, and compares its score only with those of its own rung."""
        untold, self._untold = self._untold if self._learns else [], []
        rungs: dict[float, list[tuple[optuna.Trial, Candidate]]] = {}
        for trial, candidate in untold:
            share = min(map(early.furthest_rung, candidate)) if is_pruned(candidate) else 1.0
            rungs.setdefault(share or RUNGS[0], []).append((trial, candidate))
        for share, pairs in rungs.items():
            merits = self._judges[share].merits([candidate for _, candidate in pairs], share)
            for (trial, _), merit in zip(pairs, merits.tolist(), strict=True):
                value = merit if math.isfinite(merit) else WORST
                if share == 1:
                    self._study.tell(trial, value)
                else:
                    trial.report(value, RUNGS.index(share))
                    self._study.tell(trial, state=TrialState.PRUNED)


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
    facts = facts_of(options.task) | chosen
    return {k: v for k, v in chosen.items() if options.declared[k].applies(facts)}


def _draw(trial: optuna.Trial, key: str, setting: Setting, span: Span) -> Any:
    low, high = span
    if not isinstance(setting, Number):  # an env's argument has no declared scale
        setting = Number(setting.name, 0, "", whole=isinstance(low, int))
    if setting.whole:
        return trial.suggest_int(key, int(low), int(high), log=setting.log)
    drawn = trial.suggest_float(key, low, high, log=setting.log)
    shared_digits = round(math.log10(max(abs(low), abs(high)) / (high - low)))  # as in 0.99..0.999
    return min(max(setting.snap(drawn, 4 + max(0, shared_digits)), low), high)
