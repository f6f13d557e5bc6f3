"""Write the pages that come from declarations in the code: python docs/generate.py"""

from collections.abc import Iterable
from pathlib import Path

from tui_rl import agents, envs
from tui_rl.app.help import SECTIONS
from tui_rl.settings import Number, Setting, show
from tui_rl.training.grid import declarations
from tui_rl.training.plan import default_budget

DOCS = Path(__file__).parent
MARK = "<!-- Below here, docs/generate.py writes the page. -->\n"


def table(titles: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (titles, ("---",) * len(titles), *rows))


def keys() -> str:
    return "".join(
        f"\n## {title}\n\n" + table(("Key", "Does"), ((f"`{key}`", does) for key, does in rows))
        for title, rows in SECTIONS.items()
    )


def setting_row(setting: Setting) -> tuple[str, ...]:
    scale = ", log scale" if isinstance(setting, Number) and setting.log else ""
    return f"`{setting.name}`", show(setting.default), setting.allowed + scale, setting.help


def algorithms() -> str:
    suited = (
        (
            f"`{env}`",
            about,
            ", ".join(
                n for n, a in agents.BUILT_IN.items() if not a.objection(envs.describe(env, {}))
            ),
        )
        for env, about in envs.ABOUT.items()
    )
    text = "\n## Compiled environments\n\n" + table(("Env", "Task", "Algorithms"), suited)
    for name, agent in agents.BUILT_IN.items():
        episodes, steps = default_budget(name, agent.default_env)
        budget = f"{episodes:,} episodes" if episodes else f"{steps:,} steps"
        text += f"\n## `{name}`\n\n{agents.summary(agent)}\n"
        text += f"By default: `{agent.default_env}`, {budget}.\n\n"
        settings = declarations(name, agent.default_env).values()
        text += table(("Setting", "Default", "Takes", "Meaning"), map(setting_row, settings))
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
