"""Reading a grid: the algorithms that it names, and the values that their settings are to take."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tui_rl import agents, envs, user_code
from tui_rl.agents.base import Agent
from tui_rl.envs.task import Task
from tui_rl.errors import InputError, quoted, unknown
from tui_rl.runs.labels import distinct, short_name
from tui_rl.settings import Setting, Span, show

Grid = dict[str, Any]  # "algorithm" and settings, each one value, a list, or text to read


@dataclass(frozen=True)
class Options:
    """The values that one algorithm's settings are to take."""

    algorithm: str
    declared: dict[str, Setting]
    values: dict[str, list[Any]]
    facts: dict[str, Any]  # about the env, for settings that apply only to some

    def _branches(self) -> Iterator[dict[str, list[Any]]]:
        """Full grids, one for each way of choosing the settings that others depend on."""
        deciding = distinct(
            s.when[0] for s in self.declared.values() if s.when and s.when[0] in self.values
        )
        for choice in itertools.product(*(self.values[name] for name in deciding)):
            chosen = dict(zip(deciding, choice, strict=True))
            yield {
                name: [chosen[name]] if name in chosen else values
                for name, values in self.values.items()
                if self.declared[name].applies(self.facts | chosen)
            }

    def count(self) -> int:
        return sum(math.prod(map(len, grid.values())) for grid in self._branches())

    def combinations(self) -> Iterator[dict[str, Any]]:
        for grid in self._branches():
            for choice in itertools.product(*grid.values()):
                yield dict(zip(grid, choice, strict=True))

    def applicable(self) -> set[str]:
        return {name for grid in self._branches() for name in grid}


def algorithm_names(given: Any) -> list[str]:
    items = given if isinstance(given, list | tuple) else [given]
    parts = [p for item in items for p in (item.split(",") if isinstance(item, str) else [item])]
    if not all(isinstance(part, str | type) for part in parts):
        raise InputError(f"An algorithm is a name or a class, not {quoted(given)}.", "algorithm")
    names = [user_code.reference(p.strip() if isinstance(p, str) else p) for p in parts]
    return distinct(name for name in names if name) or [""]


def declarations(algorithm: str, env: str) -> dict[str, Setting]:
    """An algorithm's settings and the env's, with the defaults tuned for that pair."""
    tuned = agents.tuned(algorithm, env)
    return {
        setting.name: setting.at(setting.one(tuned.get(setting.name, setting.default)))
        for setting in (*agents.find(algorithm).settings, *envs.declared_arguments(env))
    }


def first_values(values: Mapping[str, list[Any]]) -> dict[str, Any]:
    """One configuration to stand for a grid. A range to sample gives its low end."""
    return {k: v[0].low if isinstance(v[0], Span) else v[0] for k, v in values.items()}


def task_for(agent: type[Agent], env: str, settings: Mapping[str, Any]) -> Task:
    task = envs.describe(env, envs.arguments_in(settings))
    return task.with_numbered_states if agent.tabular else task


def check_pairing(algorithm: str, env: str, task: Task) -> None:
    if reason := agents.find(algorithm).objection(task):
        suited = [name for name, agent in agents.BUILT_IN.items() if not agent.objection(task)]
        advice = f" Try {', '.join(suited)}." if suited else ""
        raise InputError(
            f"{short_name(algorithm)} cannot run on {env}: it {reason}.{advice}", "env"
        )


def read_grid(grid: Grid, env: str) -> list[Options]:
    """Check a grid. Where it names several algorithms, each takes the settings that it has."""
    given = {"lambda" if k == "lambda_" else k: v for k, v in grid.items() if k != "algorithm"}
    if given.keys() & {"device", "network"}:
        given.setdefault("backend", "torch")
    arguments = {key: envs.argument(env, key) for key in given if key.startswith("env.")}
    found = []
    for algorithm in algorithm_names(grid.get("algorithm", "")):
        declared = declarations(algorithm, env) | arguments
        values = {
            name: setting.read(given[name]) if name in given else [setting.default]
            for name, setting in declared.items()
        }
        if "network" in values:
            values["network"] = [n and user_code.reference(n) for n in values["network"]]
        task = task_for(agents.find(algorithm), env, first_values(values))
        check_pairing(algorithm, env, task)
        found.append(Options(algorithm, declared, values, {"finite": bool(task.states)}))
    _refuse_unused(given, found)
    return found


def _refuse_unused(given: Mapping[str, Any], found: list[Options]) -> None:
    known = {name: setting for options in found for name, setting in options.declared.items()}
    applicable = set().union(*(options.applicable() for options in found))
    for name in given:
        if name not in known:
            owners = " or ".join(short_name(options.algorithm) for options in found)
            if name in ("episodes", "steps", "seeds", "seed", "question", "score"):
                raise InputError(f"{name} is for the whole run: set it before any grid.", name)
            raise unknown(f"{owners} setting", name, known, name)
        if name not in applicable and (when := known[name].when):
            other, value = when
            needs = "continuous observations" if other == "finite" else f"{other}={show(value)}"
            raise InputError(f"{name} applies only with {needs}.", name)
