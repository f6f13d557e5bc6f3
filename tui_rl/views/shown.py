"""The configurations on display, from one run or several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tui_rl.runs import stats
from tui_rl.runs.labels import Label, describe, varied
from tui_rl.runs.model import Configuration, Record
from tui_rl.views.text import plain, value_name
from tui_rl.views.view import View

MOST_CHANGES = 3  # in a label


@dataclass(frozen=True, eq=False)
class Shown:
    record: Record
    config: Configuration
    label: Label
    faint: bool = False  # an earlier poke, behind the current one


Row = stats.Standing[Shown]


def standings(shown: Sequence[Shown], view: View) -> list[Row]:
    return stats.standings({s: (s.record, s.config) for s in shown}, view.score, view.upto)


def _ambiguous(names: Sequence[Label]) -> bool:
    return len(set(map(str, names))) < len(names)


def run_facts(config: Configuration) -> dict[str, int]:
    """What tells trials apart besides their settings."""
    facts = {"seeds": len(config.seeds), "seed": next(iter(config.seeds), 0)}
    return facts | ({config.budget.unit: config.budget.size} if config.budget else {})


def _with_code_versions(names: Sequence[Label], codes: list[dict[str, str]]) -> list[Label]:
    """Pokes come newest first, so `code=-1` is the version before the present one."""
    versions = [code for place, code in enumerate(codes) if code and code not in codes[:place]]
    return [
        name.adding("code", str(-versions.index(code) or "now")) if code and versions[1:] else name
        for name, code in zip(names, codes, strict=True)
    ]


def _with_changes(
    names: Sequence[Label], configs: Sequence[Configuration], shared_too: bool
) -> list[Label]:
    """With the last changes that are not on every timeline, as lr@300=0.005."""
    timelines = [
        {
            (f"{k}@{c.at}", value_name(v)): None
            for c in config.timeline
            for k, v in c.settings.items()
        }
        for config in configs
    ]
    one_algorithm = len({config.algorithm for config in configs}) == 1
    found = []
    for name, own in zip(names, timelines, strict=True):
        unshared = [
            pair for pair in own if shared_too or not all(pair in other for other in timelines)
        ]
        if unshared:
            settings = dict(unshared[-MOST_CHANGES:])
            kept = {k: v for k, v in name.settings.items() if k not in settings}
            settings |= {k: v for k, v in name.settings.items() if k in settings}
            name = Label("" if one_algorithm else name.title, kept | settings)
        found.append(name)
    return found


def shown_of(records: Sequence[Record], behind: Sequence[Record] = ()) -> list[Shown]:
    """Labelled by what differs. Where that does not tell runs apart, by their names."""
    everything = [*records, *behind]
    pairs = [(record, config) for record in everything for config in record.configs[:]]
    names = describe([config for _, config in pairs])
    lone_fork = len(everything) == 1 and everything[0].header.parent is not None
    if len(everything) > 1 or lone_fork:
        names = _with_changes(names, [config for _, config in pairs], shared_too=lone_fork)
    for fact in ("seeds", "seed", "episodes", "steps") if len(everything) > 1 else ():
        values = [run_facts(config).get(fact) for _, config in pairs]
        if len(set(values)) > 1 and _ambiguous(names):
            names = [
                name if value is None else name.adding(fact, str(value))
                for name, value in zip(names, values, strict=True)
            ]
    if behind and _ambiguous(names):
        names = _with_code_versions(names, [record.details.sources for record, _ in pairs])
    ambiguous = len(everything) > 1 and _ambiguous(names)
    namesakes = len({record.header.name for record in everything}) < len(everything)
    found = []
    for (record, config), label in zip(pairs, names, strict=True):
        if ambiguous or record.details.imported_from:
            run = record.header.name + f" ({record.header.id[:4]})" * namesakes
            if len(record.configs) == 1:
                label = Label(run, {k: v for k, v in label.settings.items() if k == "env"})
            elif len(everything) > 1:
                label = replace(label, title=f"{run}: {label.title}".rstrip())
        safe = Label(plain(label.title), {plain(k): plain(v) for k, v in label.settings.items()})
        found.append(Shown(record, config, safe, faint=record in behind))
    return found


def metrics_of(shown: Sequence[Shown]) -> list[str]:
    names = dict.fromkeys(name for one in shown for name in one.config.metrics)
    return sorted(names, key=lambda name: name == "length")


def is_measured(one: Shown, metric: str) -> bool:
    """RMS error, for one, is empty where there are no exact values to measure it against."""
    if metric not in one.config.metrics:
        return False
    values = one.config.series(metric)
    return not len(values) or not np.isnan(values[:: len(values) // 20 + 1]).all()


def swept(shown: Sequence[Shown]) -> list[str]:
    """The settings that a sweep can be plotted against."""
    configs = [one.config for one in shown]
    several = len({config.algorithm for config in configs}) > 1
    return varied(configs) + ["algorithm"] * several
