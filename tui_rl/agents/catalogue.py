"""The algorithms by name, and their tuned defaults. Any module of a family is found."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from tui_rl import user_code
from tui_rl.agents.base import Agent
from tui_rl.discovery import Catalogue
from tui_rl.errors import InputError, unknown

# Each one's folder, and its heading in the lists.
FAMILIES = {
    "deep": "Deep",
    "bandits": "Bandits",
    "planning": "Planning",
    "control": "Control",
    "prediction": "Prediction",
}


@cache
def built_in() -> Catalogue[Agent]:
    return Catalogue(Agent, "name", (f"tui_rl.agents.{folder}" for folder in FAMILIES))


def family(name: str) -> str:
    module = built_in().modules.get(name)
    return FAMILIES[module.split(".")[-2]] if module else "Your own"


def find(name: str) -> type[Agent]:
    if not user_code.names_code(name):
        if name not in built_in():
            raise unknown("algorithm", name, built_in(), "algorithm")
        return built_in()[name]
    found = user_code.resolve(name)
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise InputError(f"{name} must be a subclass of tui_rl.Agent.", "algorithm")
    return found


def tuned(agent: type[Agent], env_id: str, kinds: set[str]) -> dict[str, Any]:
    """The defaults that differ on this env from the declared ones, and the budget.

    A subclass or a copy keeps them, but for the settings that it declares differently.
    """
    names = (vars(kind).get("name") for kind in agent.__mro__)
    if not (inherited := next((name for name in names if name in built_in()), None)):
        return {}
    original, table = built_in()[inherited], _tuned().get(inherited, {})
    theirs = {s.name: s for s in original.settings}
    changed = {s.name for s in agent.declared().values() if s != theirs.get(s.name)}
    if agent.default_episodes != original.default_episodes:
        changed |= {"episodes", "steps"}
    chosen = {"any", env_id} if env_id in table and "pictures" not in kinds else {"any", *kinds}
    values = {k: v for key, found in table.items() if key in chosen for k, v in found.items()}
    return {name: value for name, value in values.items() if name not in changed}


@cache
def _tuned() -> dict[str, Any]:
    algorithms = tomllib.loads(Path(__file__).with_name("tuned.toml").read_text("utf-8"))
    for tables in algorithms.values():
        if other := tables.pop("like", None):
            tables.update(
                {name: {"like": other} | tables.get(name, {}) for name in algorithms[other]}
            )
        for name, table in tables.items():
            if other := table.pop("like", None):
                tables[name] = algorithms[other][name] | table
    return algorithms
