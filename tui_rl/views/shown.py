"""The configurations on display, from one run or several."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tui_rl.runs import stats
from tui_rl.runs.labels import Label, describe, distinct, identity, varied, with_changes
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import Configuration, Record
from tui_rl.views.text import plain
from tui_rl.views.view import EPISODES_ENDED, View


@dataclass(frozen=True, eq=False)
class Shown:
    record: Record
    config: Configuration
    label: Label
    faint: bool = False  # an earlier poke, behind the current one
    forked: dict[str, tuple[str, Length]] = field(default_factory=dict)  # see `_forked_settings`

    def setting_behind(self, name: str) -> str:
        """The setting that a swept name stands for: `lr` for both `lr` and `lr@300`."""
        return self.forked[name][0] if name in self.forked else name

    def value_of(self, name: str | None) -> Any:
        """Its value for a name from `swept`. For `lr@300`, the one in force at that point."""
        if name in self.forked:
            setting, point = self.forked[name]
            return self.config.settings_after(point).get(setting)
        if name == "algorithm":
            return self.config.algorithm
        return self.config.settings.get(name or "")


Row = stats.Standing[Shown]


def contenders(shown: Sequence[Shown]) -> dict[Shown, stats.Contender]:
    return {one: (one.record, one.config) for one in shown}


def records_of(shown: Iterable[Shown]) -> list[Record]:
    return list(dict.fromkeys(one.record for one in shown))


def standings(shown: Sequence[Shown], view: View) -> list[Row]:
    return stats.standings(contenders(shown), view.score, view.upto)


def _ambiguous(names: Sequence[Label]) -> bool:
    return len(set(map(str, names))) < len(names)


def run_facts(config: Configuration) -> dict[str, int]:
    """What tells trials apart besides their settings."""
    facts = {"seeds": len(config.seeds), "seed": next(iter(config.seeds), 0)}
    return facts | ({config.budget.unit: config.budget.size} if config.budget else {})


def _with_code_versions(names: Sequence[Label], codes: list[dict[str, str]]) -> list[Label]:
    """Pokes come newest first, so `code=-1` is the version before the present one."""
    versions = [code for place, code in enumerate(codes) if code and code not in codes[:place]]
    if len(versions) < 2:
        return list(names)
    return [
        name.adding("code", str(-versions.index(code) or "now")) if code else name
        for name, code in zip(names, codes, strict=True)
    ]


def _forked_settings(configs: Sequence[Configuration]) -> dict[str, tuple[str, Length]]:
    """By a name such as lr@300, each setting and point at which these timelines part."""
    found: dict[tuple[str, Length], list[str]] = {}
    for change in (change for config in configs for change in config.timeline):
        point = Length.of(change.unit, change.at)
        for name, value in change.settings.items():
            found.setdefault((name, point), []).append(repr(value))
    return {
        f"{name}@{point.size}": (name, point)
        for (name, point), values in found.items()
        if len(values) < len(configs) or len(set(values)) > 1
    }


def _training_key(record: Record, config: Configuration) -> str:
    """A key that is equal for two configurations only if they train the same."""
    what = (config.algorithm, config.env, config.settings, config.timeline)
    return repr((what, run_facts(config), record.details.sources))


def _configurations(records: Sequence[Record], behind: Sequence[Record]) -> list[stats.Contender]:
    """All those of the runs, then those `behind` them that a poke has changed."""
    pairs = [(record, config) for record in records for config in record.configs[:]]
    seen = {_training_key(*pair) for pair in pairs} if behind else set()
    for pair in [(record, config) for record in behind for config in record.configs[:]]:
        if (training := _training_key(*pair)) not in seen:
            seen.add(training)
            pairs.append(pair)
    return pairs


def _with_run_facts(names: list[Label], configs: Sequence[Configuration]) -> list[Label]:
    """Add the seeds and then the budgets that differ, until the names are distinct."""
    for fact in ("seeds", "seed", "episodes", "steps"):
        values = [run_facts(config).get(fact) for config in configs]
        if len(set(values)) > 1 and _ambiguous(names):
            names = [
                name if value is None else name.adding(fact, str(value))
                for name, value in zip(names, values, strict=True)
            ]
    return names


def shown_of(records: Sequence[Record], behind: Sequence[Record] = ()) -> list[Shown]:
    """The configurations of these runs, then of the earlier pokes `behind` them.

    Each is labelled by what differs. Where that does not tell runs apart, their names do.
    """
    everything, pairs = [*records, *behind], _configurations(records, behind)
    configs = [config for _, config in pairs]
    names, forked = describe(configs), _forked_settings(configs)
    if len(everything) > 1:
        names = _with_run_facts(with_changes(names, configs, shared_too=False), configs)
    elif everything and everything[0].header.parent:
        names = with_changes(names, configs, shared_too=True)
    if behind and _ambiguous(names):
        names = _with_code_versions(names, [record.details.sources for record, _ in pairs])
    ambiguous = len(everything) > 1 and _ambiguous(names)
    namesakes = len({record.header.name for record in everything}) < len(everything)
    found = []
    for (record, config), label in zip(pairs, names, strict=True):
        if ambiguous or record.details.imported_from:
            run = record.header.name + (f" ({record.header.id[:4]})" if namesakes else "")
            if len(record.configs) == 1:
                label = Label(run, {k: v for k, v in label.settings.items() if k == "env"})
            elif len(everything) > 1:
                label = replace(label, title=f"{run}: {label.title}".rstrip())
        safe = Label(plain(label.title), {plain(k): plain(v) for k, v in label.settings.items()})
        found.append(Shown(record, config, safe, record in behind, forked))
    return found


def named_as_in(search: Sequence[Shown], finalists: Sequence[Shown]) -> list[Shown]:
    """The finalists, with their search's labels. Alone, they might show no settings."""

    def key(one: Shown) -> str:
        return identity(one.config.algorithm, one.config.env, one.config.settings)

    labels = {key(one): one.label for one in search}
    return [replace(one, label=labels.get(key(one), one.label)) for one in finalists]


def metrics_of(shown: Sequence[Shown]) -> list[str]:
    names = dict.fromkeys(name for one in shown for name in one.config.metrics)
    return sorted(names, key=lambda name: name == "length")


def curve_metrics(shown: Sequence[Shown]) -> list[str]:
    """The recorded metrics, and the count of episodes if those can be placed against steps."""
    names = metrics_of(shown)
    if "length" in names and EPISODES_ENDED not in names:
        names.append(EPISODES_ENDED)
    return names


def is_measured(one: Shown, metric: str) -> bool:
    """Whether the metric has any values. RMS error has none if the true values are unknown."""
    if metric not in one.config.metrics:
        return False
    values = one.config.series(metric)
    return not len(values) or not np.isnan(values[:: len(values) // 20 + 1]).all()


def swept(shown: Sequence[Shown]) -> list[str]:
    """The settings that a sweep can be plotted against."""
    configs = [one.config for one in shown]
    several = len({config.algorithm for config in configs}) > 1
    points = shown[0].forked if shown else ()
    forked = [name for name in points if len(distinct(one.value_of(name) for one in shown)) > 1]
    return [*varied(configs), *forked, *(["algorithm"] if several else [])]
