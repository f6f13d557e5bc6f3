"""Write the pages that come from declarations in the code: python docs/generate.py"""

from collections.abc import Iterable
from pathlib import Path

from tui_rl.agents import catalogue as agents
from tui_rl.app.help import SECTIONS
from tui_rl.discovery import summary
from tui_rl.envs import catalogue as envs
from tui_rl.planning.families import about_env, algorithms_by_family, envs_by_family
from tui_rl.planning.grid import declarations, suited_to
from tui_rl.planning.plan import default_budget
from tui_rl.settings import Number, Setting, show

DOCS = Path(__file__).parent
MARK = "<!-- Below here, docs/generate.py writes the page. -->\n"


def table(titles: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (titles, ("---",) * len(titles), *rows))


def keys() -> str:
    return "".join(
        f"\n## {title}\n\n"
        + table(("Key", "Does"), ((f"`{key}`".replace("|", "\\|"), does) for key, does in rows))
        for title, rows in SECTIONS.items()
    )


def settings_table(settings: Iterable[Setting]) -> str:
    def row(setting: Setting) -> tuple[str, ...]:
        scale = ", log scale" if isinstance(setting, Number) and setting.log else ""
        live = "yes" if setting.live else ""
        return (
            f"`{setting.name}`",
            show(setting.default),
            setting.allowed + scale,
            live,
            setting.help,
        )

    return table(("Setting", "Default", "Takes", "Live", "Meaning"), map(row, settings))


def suited(env: str) -> str:
    """A family stands for all of its algorithms."""
    names = suited_to(env)
    everything = algorithms_by_family(list(agents.built_in()))
    found = {family: [n for n in own if n in names] for family, own in everything.items()}
    return "; ".join(
        family if own == everything[family] else ", ".join(own)
        for family, own in found.items()
        if own
    )


def algorithms() -> str:
    families = algorithms_by_family(list(agents.built_in()))
    links = {
        family: ", ".join(f"[`{name}`](#{name})" for name in own)
        for family, own in families.items()
    }
    text = "\n## Families\n\n" + table(("Family", "Algorithms"), links.items())
    text += "\n## Compiled environments\n"
    for family, own in envs_by_family(list(envs.built_in())).items():
        rows = ((f"`{name}`", about_env(name), suited(name)) for name in own)
        text += f"\n### {family}\n\n" + table(("Env", "Task", "Suits"), rows)
    for family, own in families.items():
        text += f"\n## {family}\n"
        for name in own:
            agent = agents.find(name)
            env = agent.default_env
            text += f"\n### `{name}`\n\n{summary(agent)}\n"
            text += f"By default: `{env}`, {default_budget(name, env)}.\n\n"
            text += settings_table(declarations(name, env).values())
    return text


def pages() -> dict[Path, str]:
    found = {DOCS / "keys.md": keys(), DOCS / "algorithms.md": algorithms()}
    return {
        path: path.read_text("utf-8").partition(MARK)[0] + MARK + text
        for path, text in found.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
