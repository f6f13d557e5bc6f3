"""Recognising one configuration across envs, although each env gives it defaults of its own."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Generic

from tui_rl.experiment import Experiment, Grid
from tui_rl.runs.labels import (
    MOST_CHANGES,
    Label,
    brief,
    changes_of,
    distinct,
    grouped,
    values_taken,
    varied,
)
from tui_rl.runs.model import Configuration, Record
from tui_rl.runs.stats import Contender, Entry, env_name, tasks_of
from tui_rl.settings import show

UNKNOWN_ENV = "unknown"  # of a log that does not name one
UNKNOWN_ALGORITHM = "imported"
Chosen = dict[str, Any]


@dataclass(eq=False)
class Variant(Generic[Entry]):
    """An algorithm with the settings that the user chose for it, on each env that it ran on."""

    record: Record  # the first that holds it
    algorithm: str
    settings: Chosen  # without defaults; a change on its timeline is named as in lr@300
    entries: dict[str, Entry] = field(default_factory=dict)  # by task
    label: Label = field(default_factory=Label)


def _grids(record: Record) -> dict[str, dict[frozenset[str], set[str]]]:
    """By algorithm, then by the names that a grid gives: the name=value pairs that it gives."""
    found: dict[str, dict[frozenset[str], set[str]]] = {}
    for grid in record.experiment.grids:
        pairs = {f"{name}={show(value)}" for name, values in grid.items() for value in values}
        for algorithm in grid.get("algorithm", ()):
            found.setdefault(str(algorithm), {}).setdefault(frozenset(grid), set()).update(pairs)
    return found


def _without_env(value: Any, config: Configuration) -> Any:
    """Logs have no grids, and are told apart by paths such as ppo/CartPole-v1_1."""
    return value.replace(env_name(config), "*") if isinstance(value, str) else value


def _choices(record: Record, configs: Sequence[Configuration]) -> Iterator[list[Chosen]]:
    """The settings that the user chose for each configuration, without its defaults.

    Where a grid's value is also an env's default, it belongs to two grids, and has two answers.
    """
    grids, searched = _grids(record), bool(record.experiment.search)
    differing = varied(configs)
    for config in configs:
        settings = {
            k: v for k, v in config.settings.items() if searched or not k.startswith("env.")
        }
        defaults = record.experiment.defaults.get(config.env, {}).get(config.algorithm, {})
        # A grid fits if it gives our value for each of its names, and the rest are defaults.
        found = [
            {k: v for k, v in settings.items() if k in names}
            for names, pairs in grids.get(config.algorithm, {}).items()
            if (searched or all(f"{k}={show(settings[k])}" in pairs for k in names & {*settings}))
            and all(defaults.get(k, v) == v for k, v in settings.items() if k not in names)
        ]
        found = found or [
            {k: _without_env(v, config) for k, v in settings.items() if k in differing}
        ]
        yield [chosen | changes_of(config) for chosen in found]


def _run_name(record: Record, config: Configuration) -> str:
    return record.header.name.replace(env_name(config), "").strip(" _-") or record.header.name


def _origin(record: Record, config: Configuration) -> tuple[str, str]:
    """Its algorithm's name, and what else two runs must share for it to be the same algorithm."""
    if not record.details.imported_from:
        return config.algorithm, record.details.sources.get(config.algorithm.rpartition(":")[0], "")
    named = config.algorithm != UNKNOWN_ALGORITHM
    return config.algorithm if named else _run_name(record, config), "imported"


def _without_repeats(
    members: list[tuple[str, Entry]], contenders: Mapping[Entry, Contender]
) -> list[list]:
    """Split a variant's members so that no group has a task twice: repeats are never pooled.

    They stay together if they can, or else go by their run's name, or else by their run.
    """
    for key in (
        lambda member: "",
        lambda member: _run_name(*contenders[member[1]]),
        lambda member: id(contenders[member[1]][0]),
    ):
        groups = grouped(members, key)
        if all(len(dict(group)) == len(group) for group in groups.values()):
            return list(groups.values())
    return [[member] for member in members]


def variants_of(contenders: Mapping[Entry, Contender]) -> list[Variant[Entry]]:
    """The contenders' variants, in the order in which they were asked for."""
    tasks = dict(zip(contenders, tasks_of(list(contenders.values())), strict=True))
    found: dict[tuple[str, str, str], tuple[Chosen, list[tuple[str, Entry]]]] = {}
    for record, group in groupby(contenders, lambda entry: contenders[entry][0]):
        configs = {entry: contenders[entry][1] for entry in group}
        for entry, choices in zip(configs, _choices(record, [*configs.values()]), strict=True):
            for text, chosen in {_text(chosen): chosen for chosen in choices}.items():
                key = (*_origin(record, configs[entry]), text)
                found.setdefault(key, (chosen, []))[1].append((tasks[entry], entry))
    variants = [
        Variant(contenders[group[0][1]][0], algorithm, chosen, dict(group))
        for (algorithm, _, _), (chosen, members) in found.items()
        for group in _without_repeats(members, contenders)
    ]
    variants = _completed(variants, contenders)
    # Variants with the very same configurations are one: the first's settings, in the last's place.
    variants = list({frozenset(v.entries.values()): v for v in variants[::-1]}.values())[::-1]
    _set_labels(variants)
    _add_runs_to_labels(variants, contenders)
    return variants


def experiment_of(record: Record, configs: list[Configuration]) -> Experiment:
    """The run's experiment, narrowed to these configurations. Over several envs, a grid gives only
    what was chosen: one env's default would otherwise count as a choice on all of them."""
    experiment, wanted = record.as_grids(configs), set(configs)
    if len(experiment.env) < 2:
        return experiment
    variants = variants_of({config: (record, config) for config in record.configs})
    whole = [variant for variant in variants if wanted.issuperset(variant.entries.values())]
    if wanted.difference(*(variant.entries.values() for variant in whole)):
        return experiment
    arguments = {name for grid in experiment.grids for name in grid if name.startswith("env.")}

    def grid(variant: Variant[Configuration]) -> Grid:
        taken = values_taken([*variant.entries.values()])
        return (
            {"algorithm": [variant.algorithm]}
            | {name: values for name, values in taken.items() if name in arguments}
            | {name: [value] for name, value in variant.settings.items() if name in taken}
        )

    return replace(experiment, grids=distinct(map(grid, whole)))


def _text(chosen: Chosen) -> str:
    return repr(sorted(chosen.items()))


def _completed(
    variants: list[Variant[Entry]], contenders: Mapping[Entry, Contender]
) -> list[Variant[Entry]]:
    """Give each variant its configuration on the envs where a chosen setting does not apply.

    There, as with tiles on a finite env, one configuration stands for all the setting's values.
    """
    known = {(v.record, v.algorithm, _text(v.settings)): v for v in variants}
    shapes, absorbed = {frozenset(v.settings) for v in variants}, set()
    for variant in variants:
        for names in (names for names in shapes if names < variant.settings.keys()):
            text = _text({name: variant.settings[name] for name in names})
            part = known.get((variant.record, variant.algorithm, text))
            if part and not part.entries.keys() & variant.entries.keys():
                has = {name for e in part.entries.values() for name in contenders[e][1].settings}
                if not has & (variant.settings.keys() - names):
                    variant.entries |= part.entries
                    absorbed.add(part)
    return [variant for variant in variants if variant not in absorbed]


def _set_labels(variants: list[Variant[Entry]]) -> None:
    """Label the variants by what differs between them.

    A lone fork's labels also have its last changes, or they would read as its parent's.
    """
    records = {variant.record for variant in variants}
    lone_fork = len(records) == 1 and records.pop().header.parent is not None
    groups = grouped(variants, lambda variant: variant.algorithm)
    titles = brief(list(groups))
    for algorithm, group in groups.items():
        texts = {}
        names = dict.fromkeys(name for variant in group for name in variant.settings)
        changes = [name for name in names if lone_fork and "@" in name][-MOST_CHANGES:]
        for name in names:
            values = [variant.settings[name] for variant in group if name in variant.settings]
            if len(values) < len(group) or len(distinct(values)) > 1 or name in changes:
                texts[name] = brief(distinct(values))
        for variant in group:
            own = {k: texts[k][repr(v)] for k, v in variant.settings.items() if k in texts}
            title = titles[repr(algorithm)] if len(groups) > 1 or not own else ""
            variant.label = Label(title, own)


def _add_runs_to_labels(
    variants: list[Variant[Entry]], contenders: Mapping[Entry, Contender]
) -> None:
    """Tell equal labels apart by their runs' names, or failing that by their ids."""
    for by_id in (False, True):
        counts = Counter(str(variant.label) for variant in variants)
        for variant in (variant for variant in variants if counts[str(variant.label)] > 1):
            pairs = (contenders[entry] for entry in variant.entries.values())
            runs = distinct(r.header.id[:4] if by_id else _run_name(r, c) for r, c in pairs)
            shown = runs if len(runs) <= 3 else [*runs[:3], "…"]
            variant.label = variant.label.adding("run", "+".join(shown))
