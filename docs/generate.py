"""Write the pages that come from declarations in the code: python docs/generate.py"""

from collections.abc import Iterable
from pathlib import Path

from tui_rl.agents import catalogue as agents
from tui_rl.app.help import SECTIONS
from tui_rl.discovery import summary
from tui_rl.envs import catalogue as envs
from tui_rl.planning.grid import declarations, task_for
from tui_rl.planning.plan import default_budget
from tui_rl.settings import Number, Setting, show

DOCS = Path(__file__).parent
MARK = "<!-- Below here, docs/generate.py writes the page. -->\n"


def table(titles: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (titles, ("---",) * len(titles), *rows))


def keys() -> str:
    return "".join(
        f"\n## {title}\n\n" + table(("Key", "Does"), ((f"`{key}`", does) for key, does in rows))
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


def suited_to(env: str) -> list[str]:
    return [
        name
        for name, agent in agents.built_in().items()
        if not agent.objection(task_for(agent, env, {}))
    ]


def algorithms() -> str:
    rows = (
        (f"`{name}`", summary(env), ", ".join(suited_to(name)))
        for name, env in envs.built_in().items()
    )
    text = "\n## Compiled environments\n\n" + table(("Env", "Task", "Algorithms"), rows)
    for name, agent in agents.built_in().items():
        env = agent.default_env
        text += f"\n## `{name}`\n\n{summary(agent)}\n"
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
