"""The form's lists of algorithms and envs: in groups, and with those that fit first."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from tui_rl import user_code
from tui_rl.agents import catalogue
from tui_rl.agents.base import Agent
from tui_rl.app.train.form_state import FormState
from tui_rl.app.widgets.dialogs import Group, Picker
from tui_rl.discovery import summary
from tui_rl.envs import Environment
from tui_rl.envs import catalogue as envs
from tui_rl.planning.families import about_env, algorithms_by_family, envs_by_family
from tui_rl.runs.labels import short_name

MORE_ENVS = ("MountainCarContinuous-v0", "Blackjack-v1", "LunarLander-v3")


def algorithm_picker(state: FormState, code: Sequence[Path]) -> Picker:
    names = [*_classes_in(code, Agent), *catalogue.built_in(), *state.algorithms]
    fitting = [name for name in names if replace(state, algorithm=name).suits(state.env)]
    at_home = [name for name in fitting if catalogue.find(name).default_env in state.envs]
    groups = _groups(algorithms_by_family(names), fitting, at_home, state.envs)
    hint = "type to narrow, a2c,ppo for several, or FILE.py:Class"
    options = {name: summary(catalogue.find(name)) for name in names}
    return Picker("Algorithm", options, state.algorithm, hint, groups)


def env_picker(state: FormState, code: Sequence[Path]) -> Picker:
    from gymnasium import Env

    known = [*_classes_in(code, Environment, Env), *envs.built_in(), *MORE_ENVS, *state.envs]
    fitting = list(filter(state.suits, known))
    names = [name for name in known if name in fitting or name in envs.built_in()]
    home = [catalogue.find(state.algorithms[0]).default_env]
    groups = _groups(envs_by_family(names), fitting, home, state.algorithms)
    hint = "type to narrow, A,B for several, any Gymnasium id, or FILE.py:Class"
    return Picker("Environment", {name: about_env(name) for name in names}, state.env, hint, groups)


def _classes_in(code: Sequence[Path], *bases: type) -> list[str]:
    return [name for file in code for name in user_code.classes_in(str(file), bases)]


def _groups(
    families: dict[str, list[str]],
    fitting: Collection[str],
    likeliest: Collection[str],
    partners: list[str],
) -> list[Group]:
    """The families that fit, then the rest, dimmed. The user's own and the likeliest lead."""
    chosen = ",".join(map(short_name, partners))
    first = {*likeliest, *filter(user_code.names_code, fitting)}
    order = sorted(families, key=lambda title: first.isdisjoint(families[title]))
    return [
        Group(title if fits else f"{title}: not for {chosen}", names, dim=not fits)
        for fits in (True, False)
        for title in order
        if (names := [name for name in families[title] if (name in fitting) == fits])
    ]
