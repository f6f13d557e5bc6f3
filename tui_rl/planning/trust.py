"""What a saved run must pass before it is trained or played, as anybody may have written it."""

from typing import Any

from tui_rl import user_code
from tui_rl.errors import InputError
from tui_rl.runs.labels import grids
from tui_rl.runs.model import Record
from tui_rl.training.grid import Options, read_grid
from tui_rl.training.plan import SEEDS, budget, check_size


def outside_code(record: Record) -> list[str]:
    """What training this run would import, beyond tui-rl and Gymnasium."""
    search = record.details.search
    names: list[Any] = [record.header.env, *(search.space if search else ())]
    for config in record.configs:
        names += [config.algorithm, config.settings.get("network")]
    for grid in search.space.values() if search else ():
        names += grid.get("network", [])
    found = {str(name) for name in names if _mentions_code(name)}
    return sorted(name for name in found if not user_code.was_given(name))


def _mentions_code(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_mentions_code, value))
    if not isinstance(value, str):
        return False
    return any(map(user_code.is_outside_code, [value, *value.split(",")]))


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
    if not trust and (names := outside_code(record)):
        raise NeedsTrust(names)
    header, search = record.header, record.details.search
    if not (record.configs or (search and search.space)) or not (header.episodes or header.steps):
        raise InputError("This run has nothing to train.")
    check_run_size(record, budget(header.episodes, header.steps)[0])
    seeds = list(range(header.first_seed, header.first_seed + header.seeds))
    if any(config.seeds != seeds or "algorithm" in config.settings for config in record.configs):
        raise InputError("This run's configurations are not ones that tui-rl would have saved.")
    checked: dict[str, Options] = {}
    for grid in grids(record.configs):
        options, *more = read_grid(grid, header.env)
        if more or any(options.values.get(k) != grid[k] for k in grid if k != "algorithm"):
            raise InputError("This run's settings are not ones that tui-rl would have saved.")
        earlier = checked.setdefault(grid["algorithm"][0], options)
        earlier.declared.update(options.declared)
    for config in record.configs:
        config.settings = _as_declared(config.settings, checked[config.algorithm])


def _as_declared(settings: dict[str, Any], options: Options) -> dict[str, Any]:
    """Editors write 1.0 as 1, and an older run lacks the settings that were added since."""
    return {
        name: setting.one(settings.get(name, setting.default))
        for name, setting in options.declared.items()
        if name in settings
        or (not name.startswith("env.") and setting.applies(options.facts | settings))
    }


def check_run_size(record: Record, episodes: int | None) -> None:
    search = record.details.search
    configurations = max(len(record.configs), search.trials if search and search.space else 0)
    check_size(configurations, SEEDS.one(record.header.seeds), episodes)
