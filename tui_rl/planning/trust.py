"""What a saved run must pass before it is trained or played, as anybody may have written it."""

from collections.abc import Iterator
from typing import Any

from tui_rl import user_code, wrappers
from tui_rl.agents import catalogue
from tui_rl.envs import lookup
from tui_rl.errors import InputError
from tui_rl.experiment import Budget
from tui_rl.planning.grid import declarations, facts_of, task_for
from tui_rl.planning.plan import check_rows, check_size, plan
from tui_rl.runs.decisions import why_not_auto
from tui_rl.runs.model import Configuration, Record
from tui_rl.training.job import sources_of


def _code_named(record: Record) -> set[str]:
    experiment = record.experiment
    values: list[Any] = [experiment.env, experiment.grids, [*experiment.defaults.values()]]
    values += [[config.algorithm, config.env, config.settings] for config in record.configs]
    return {name for name in _texts(values) if user_code.names_code(name)}


def outside_code(record: Record) -> list[str]:
    """What training this run would import, beyond tui-rl and Gymnasium."""
    found = {name for name in _code_named(record) if not user_code.was_given(name)}
    changed = [f"the saved copy of {path}" for path in user_code.changed(record.details.sources)]
    return sorted(found) + changed if found else []


def _texts(value: Any) -> Iterator[str]:
    """An env's arguments are only handed to it."""
    if isinstance(value, dict):
        listed = value.get(wrappers.WRAPPERS.name)
        for chain in () if listed is None else wrappers.WRAPPERS.read(listed):
            yield from (call.wrapper for call in wrappers.calls(chain))
        value = [item for name, item in value.items() if not name.startswith("env.")]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
        if not user_code.names_code(value):
            yield from value.split(",")


class NeedsTrust(InputError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(
            f"This run names outside code, which would be run: {', '.join(names)}. "
            "If you trust it, say so with --trust (trust=True in Python)."
        )
        self.names = names


def check_trainable(record: Record, trust: bool) -> None:
    """A saved run is only data until it has passed the same checks as a typed one."""
    if record.details.imported_from:
        raise InputError("Another tool trained this run, so tui-rl has no agent for it.")
    if not _code_named(record):
        record.details.sources, record.details.folder = {}, None
    if (names := outside_code(record)) and not trust:
        raise NeedsTrust(names)
    by_module = any(".py:" not in name for name in _code_named(record))
    edited = user_code.changed(record.details.sources) if by_module else []
    if stale := user_code.imported_elsewhere(edited):
        raise InputError(
            f"{stale[0]} has changed since this run, and you have imported it. "
            "Go on from the command line, which uses the run's saved copy."
        )
    experiment, sources = record.experiment, sources_of(record)
    checked = plan(experiment, sources)
    check_size(max(len(record.configs), checked.configurations), experiment.seeds)
    if not (record.configs or experiment.search):
        raise InputError("This run has nothing to train.")
    if reason := why_not_auto(record):
        raise InputError(reason)
    if confirmation := record.details.confirmation:
        check_size(len(confirmation.finalists), confirmation.seeds)
        if any(one.config >= len(record.configs) for one in confirmation.finalists):
            raise InputError("This search's finalists are not among its configurations.")
    with sources.in_use():
        for config in record.configs:
            if config.seeds != checked.seeds or not config.budget:
                raise InputError(
                    "This run's configurations are not ones that tui-rl would have saved."
                )
            Budget.read(**{"episodes": None, "steps": None, config.budget.unit: config.budget.size})
            check_rows(config.budget, len(record.configs) * len(config.seeds), config.resolution)
            _check_settings(
                config, checked.experiment.defaults.get(config.env, {}).get(config.algorithm, {})
            )


def _check_settings(config: Configuration, defaults: dict[str, Any]) -> None:
    """Editors write 1.0 as 1, and an older run lacks the settings that were added since."""
    arguments = {k: lookup.argument(config.env, k) for k in config.settings if k.startswith("env.")}
    given = {name: setting.one(config.settings[name]) for name, setting in arguments.items()}
    task = task_for(catalogue.find(config.algorithm), config.env, given)
    declared = declarations(config.algorithm, config.env, defaults, task) | arguments
    changed = [name for change in config.timeline for name in change.settings]
    if config.settings.keys() - declared.keys() or not all(
        k in declared and declared[k].live for k in changed
    ):
        raise InputError("This run's settings are not ones that tui-rl would have saved.")
    settings = {name: declared[name].one(value) for name, value in config.settings.items()}
    facts = facts_of(task)
    config.settings = {
        name: settings.get(name, setting.default)
        for name, setting in declared.items()
        if name in settings or (not name.startswith("env.") and setting.applies(facts | settings))
    }
    for change in config.timeline:
        change.settings = {name: declared[name].one(v) for name, v in change.settings.items()}
