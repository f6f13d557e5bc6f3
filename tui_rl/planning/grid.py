"""Reading a grid: the algorithms that it names, and the values that their settings are to take."""

import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tui_rl import limits, user_code
from tui_rl.agents import catalogue
from tui_rl.agents.base import Agent
from tui_rl.agents.common import ACTION_HEADS, CONV, FEATURE_KIND
from tui_rl.agents.parts.batch_updates import check_batch
from tui_rl.agents.parts.feature_choice import check_features, feature_count, usual_features
from tui_rl.envs import Environment, Task, lookup
from tui_rl.errors import InputError, unknown
from tui_rl.experiment import OPTIONS, Grid, references
from tui_rl.nets.architecture import fit_convolutions
from tui_rl.runs.labels import distinct, short_name
from tui_rl.runs.series import AXES
from tui_rl.settings import Setting, Span, show
from tui_rl.training.job import as_observed

MOST_SUGGESTED = 8  # algorithms, in place of one that does not suit
# What a setting's `when` can ask of the env, and how to say it.
FACTS = {
    "finite": "continuous observations",  # only its opposite is ever asked for
    "continuous": "continuous actions",
    "heads": "MultiDiscrete or MultiBinary actions",
    "pictures": "pictures as observations",
}


@dataclass(frozen=True)
class Options:
    """The values that one algorithm's settings are to take on one env."""

    algorithm: str
    env: str
    declared: dict[str, Setting]
    values: dict[str, list[Any]]
    given: list[str]  # the settings that do not just keep their defaults
    task: Task  # with the first of its env's arguments

    def _branches(self) -> Iterator[dict[str, list[Any]]]:
        """Full grids, one for each way of choosing the settings that others depend on."""
        deciding = distinct(
            s.when[0] for s in self.declared.values() if s.when and s.when[0] in self.values
        )
        facts = facts_of(self.task)
        for choice in itertools.product(*(self.values[name] for name in deciding)):
            chosen = dict(zip(deciding, choice, strict=True))
            yield {
                name: [chosen[name]] if name in chosen else values
                for name, values in self.values.items()
                if self.declared[name].applies(facts | chosen)
            }

    def count(self) -> int:
        return sum(math.prod(map(len, grid.values())) for grid in self._branches())

    def combinations(self) -> Iterator[dict[str, Any]]:
        for grid in self._branches():
            for choice in itertools.product(*grid.values()):
                yield dict(zip(grid, choice, strict=True))

    def applicable(self) -> set[str]:
        return {name for grid in self._branches() for name in grid}


def algorithms_in(grid: Grid) -> list[str]:
    names = references(grid.get("algorithm", ""), "algorithm") or [""]
    return distinct(user_code.with_class(name, Agent, "algorithm") for name in names)


def facts_of(task: Task) -> dict[str, bool]:
    kinds = task.kinds
    return {fact: fact in kinds for fact in FACTS}


def tuned_for(algorithm: str, env: str, task: Task | None = None) -> dict[str, Any]:
    """Without a task, for the env as it is with no arguments."""
    with suppress(InputError):  # it may need some
        task = task or lookup.recipe(env, {}).task
    agent, kinds = catalogue.find(algorithm), task.kinds if task else set()
    usual = {"features": usual_features(task)} if task and FEATURE_KIND in agent.settings else {}
    return usual | catalogue.tuned(agent, lookup.tuning_id(env), kinds)


def declarations(
    algorithm: str, env: str, defaults: Mapping[str, Any] = {}, task: Task | None = None
) -> dict[str, Setting]:
    """An algorithm's settings and the env's, with the defaults tuned for that pair, or these."""
    agent = catalogue.find(algorithm)
    _check_names(agent, lookup.find(env))
    chosen = tuned_for(algorithm, env, task) | dict(defaults)
    return {
        setting.name: setting.at(setting.one(chosen.get(setting.name, setting.default)))
        for setting in (*agent.declared().values(), *lookup.declared_arguments(env))
    }


def _check_names(agent: type[Agent], env: type[Environment] | None) -> None:
    """A user's names must not stand for ours."""
    taken = {"reward", "length", "reward_per_step", "live", "rng", *AXES}
    for owner, base in ((agent, Agent), (env or Environment, Environment)):
        for kind in ("reports", "step_reports"):
            if isinstance(getattr(owner, kind), str):
                raise InputError(f'{owner.__name__}.{kind} must be a tuple, such as ("loss",).')
        if base is Environment and (twice := {*owner.reports} & {*owner.step_reports}):
            raise InputError(f"{owner.__name__} reports {min(twice)!r} by episode and by step.")
        for name in (*owner.reports, *owner.step_reports):
            if name in taken or hasattr(base, name):
                raise InputError(f"{owner.__name__} reports {name!r}, a name in use. Rename it.")
        taken |= {*owner.reports}
    for name in agent.declared():
        if name in ("algorithm", "env", "live") or name.startswith("env."):
            raise InputError(
                f"{agent.__name__} has a setting {name!r}, a name that tui-rl uses. Rename it."
            )


def first_values(values: Mapping[str, list[Any]]) -> dict[str, Any]:
    """One configuration to stand for a grid. A range to sample gives its low end."""
    return {k: v[0].low if isinstance(v[0], Span) else v[0] for k, v in values.items()}


def task_for(agent: type[Agent], env: str, settings: Mapping[str, Any]) -> Task:
    return as_observed(lookup.recipe_for(env, settings).task, agent, settings)


def objection(agent: type[Agent], env: str, settings: Mapping[str, Any] = {}) -> str | None:
    task = task_for(agent, env, settings)
    takes_heads = ACTION_HEADS.name in agent.declared() and settings.get(ACTION_HEADS.name, True)
    if task.heads and not (task.actions or takes_heads):
        return f"needs at most {limits.FINITE_ACTIONS:,} discrete actions, in all combinations"
    if task.continuing and agent.waits_for_episodes(settings):
        return agent.objection(task) or "needs episodes, which env.max_episode_steps=N makes"
    return agent.objection(task)


def suited_to(env: str, arguments: Mapping[str, Any] = {}) -> list[str]:
    """The built-in algorithms that can run on it: first, those whose own env it is."""
    agents = catalogue.built_in()
    suited = [name for name, agent in agents.items() if not objection(agent, env, arguments)]
    return sorted(suited, key=lambda name: agents[name].default_env != env)


def check_pairing(algorithm: str, env: str, settings: Mapping[str, Any] = {}) -> None:
    if reason := objection(catalogue.find(algorithm), env, settings):
        suited = suited_to(env, {k: v for k, v in settings.items() if k.startswith("env.")})
        if algorithm in suited and not settings.get(ACTION_HEADS.name, True):
            suited = [f"{ACTION_HEADS.name}=true"]
        if env.removeprefix("gymnasium:") == "Blackjack-v1":  # which has no table
            is_met = not objection(catalogue.find(algorithm), "Blackjack-v0")
            suited = ["the env Blackjack-v0, which has one"] if is_met else suited
        if len(suited) > MOST_SUGGESTED + 1:
            suited[MOST_SUGGESTED:] = [f"or {len(suited) - MOST_SUGGESTED} others"]
        advice = f" Try {', '.join(suited)}." if suited else ""
        raise InputError(
            f"{short_name(algorithm)} cannot run on {env}: it {reason}.{advice}", "env"
        )


def check_configuration(algorithm: str, env: str, settings: Mapping[str, Any]) -> None:
    """With a value for every setting that applies."""
    check_pairing(algorithm, env, settings)
    agent = catalogue.find(algorithm)
    if FEATURE_KIND in agent.settings:
        task = task_for(agent, env, settings)
        check_features(settings, task)
        if getattr(agent, "is_batch", False):
            check_batch(feature_count(settings, task))


def read_grid(
    grid: Grid, envs: list[str], defaults: Mapping[str, Mapping[str, Mapping[str, Any]]] = {}
) -> list[Options]:
    """Check a grid. Each of its algorithms, on each env, takes the settings that it has."""
    given = {"lambda" if k == "lambda_" else k: v for k, v in grid.items() if k != "algorithm"}
    found = [
        _read_options(algorithm, env, given, defaults.get(env, {}).get(algorithm, {}))
        for env in envs
        for algorithm in algorithms_in(grid)
    ]
    refuse_unused(given, found)
    return found


def _read_options(algorithm: str, env: str, given: Grid, defaults: Mapping[str, Any]) -> Options:
    def values_of(settings: dict[str, Setting]) -> dict[str, list[Any]]:
        return {k: s.read(asked[k]) if k in asked else [s.default] for k, s in settings.items()}

    agent, asked = catalogue.find(algorithm), dict(given)
    _check_names(agent, lookup.find(env))
    arguments = {
        s.name: s.at(defaults.get(s.name, s.default)) for s in lookup.declared_arguments(env)
    }
    undeclared = {key: lookup.argument(env, key) for key in given if key.startswith("env.")}
    task = task_for(agent, env, first_values(values_of(arguments | undeclared)))
    declared = declarations(algorithm, env, defaults, task) | undeclared
    asked = {name: value for name, value in given.items() if name in declared}
    for name in list(asked):  # asking for device=cuda is asking for backend=torch
        if (when := declared[name].when) and when[0] in declared and type(when[1]) is not tuple:
            asked.setdefault(*when)
    values = values_of(declared)
    check_configuration(algorithm, env, first_values(values))
    if CONV in agent.settings and not any(values.get("network", ())):
        for layers in values[CONV.name]:
            fit_convolutions(layers, task.picture)
    return Options(algorithm, env, declared, values, list(asked), task)


def refuse_unused(given: Mapping[str, Any], found: list[Options]) -> None:
    known = {name: setting for options in found for name, setting in options.declared.items()}
    applicable = set().union(*(options.applicable() for options in found))
    for name in given:
        if name not in known:
            if name in OPTIONS:
                raise InputError(f"{name} is for the whole run, not a setting of a grid.", name)
            owners = " or ".join(distinct(short_name(options.algorithm) for options in found))
            raise unknown(f"{owners} setting", name, known, name)
        if name not in applicable and (when := known[name].when):
            needs = FACTS.get(when[0], f"{when[0]}={' or '.join(map(show, known[name].needs))}")
            raise InputError(f"{name} applies only with {needs}.", name)
