"""The algorithms and the envs in groups, for the lists that offer them."""

from tui_rl import user_code
from tui_rl.agents import catalogue
from tui_rl.discovery import summary
from tui_rl.envs import catalogue as envs
from tui_rl.envs import lookup
from tui_rl.runs.labels import distinct, grouped

ENV_FAMILIES = (
    "Your own",
    "Gymnasium's, compiled",
    "The book's, with a choice of actions",
    "The book's, with only values to predict",
    "Through Gymnasium",
)


def env_family(name: str) -> str:
    own, compiled, control, prediction, other = ENV_FAMILIES
    if not (kind := envs.built_in().get(name)):
        return own if user_code.names_class(name) else other
    if kind.gymnasium_class or kind.takes_any_argument:
        return compiled
    return prediction if lookup.recipe(name, {}).task.actions == 1 else control


def envs_by_family(names: list[str]) -> dict[str, list[str]]:
    found = grouped(distinct(names), env_family)
    return {title: found[title] for title in ENV_FAMILIES if title in found}


def algorithms_by_family(names: list[str]) -> dict[str, list[str]]:
    return grouped(distinct(names), catalogue.family)


def about_env(name: str) -> str:
    if env := envs.built_in().get(name):
        return summary(env)
    if user_code.names_class(name):
        return "Your own env."
    return "Runs through Gymnasium, in processes of its own."
