"""The commands that say what there is to run, and copy it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

import typer

from tui_rl.cli import options as o


def print_groups(groups: Mapping[str, Iterable[tuple[str, ...]]]) -> None:
    """Rows that start with a name, under their headings."""
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    from tui_rl.cli import output
    from tui_rl.views.text import plain

    rows = {heading: list(own) for heading, own in groups.items()}
    width = max((len(row[0]) for own in rows.values() for row in own), default=0)
    for heading, own in rows.items():
        table = Table.grid(padding=(0, 2))
        table.add_column(style="bold", no_wrap=True, width=width)
        for row in own:
            table.add_row(*(Text(plain(cell)) for cell in row))
        if heading:
            output.say(heading, "bold underline")
        output.emit(Padding.indent(table, 2 if heading else 0))


def algorithms(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    env: o.Env = None,
) -> None:
    """List the algorithms, those that suit an env, or one's settings and defaults.

    \b
    Examples:
      tui-rl algorithms --env CliffWalking-v1
      tui-rl algorithms ppo --env Pendulum-v1
    """
    from tui_rl.agents import catalogue
    from tui_rl.cli import output
    from tui_rl.discovery import summary
    from tui_rl.envs.lookup import in_full
    from tui_rl.planning.families import algorithms_by_family
    from tui_rl.planning.grid import algorithms_in, declarations, suited_to
    from tui_rl.planning.plan import default_budget
    from tui_rl.settings import show

    if name is None:
        names = suited_to(in_full(env)) if env else list(catalogue.built_in())
        groups = {
            family: [(name, summary(catalogue.find(name))) for name in own]
            for family, own in algorithms_by_family(names).items()
        }
        print_groups(groups)
        return
    name = algorithms_in({"algorithm": name})[0]
    agent = catalogue.find(name)
    env = in_full(env or agent.default_env)
    output.say(f"{summary(agent)} Defaults on {env}, for {default_budget(name, env)}:")
    rows = []
    for setting in declarations(name, env).values():
        live = " Live." if setting.live else ""
        about = f"{setting.help} Takes {setting.allowed}.{live}"
        rows.append((setting.name, show(setting.default), about))
    print_groups({"": rows})


def envs(
    algorithm: Annotated[str | None, typer.Argument(metavar="[ALGORITHM]")] = None,
) -> None:
    """List the compiled envs, or those that suit an algorithm. Any of Gymnasium's runs too.

    \b
    Example:
      tui-rl envs q-learning
    """
    from tui_rl.agents import catalogue
    from tui_rl.envs.catalogue import built_in
    from tui_rl.planning.families import about_env, envs_by_family
    from tui_rl.planning.grid import algorithms_in, objection

    agents = [*map(catalogue.find, algorithms_in({"algorithm": algorithm}))] if algorithm else []
    names = [name for name in built_in() if not any(objection(agent, name) for agent in agents)]
    families = envs_by_family(names).items()
    print_groups({family: [(name, about_env(name)) for name in own] for family, own in families})


def new(
    name: o.BuiltIn,
    file: Annotated[Path, typer.Argument(metavar="FILE.py")],
    json: o.Json = False,
) -> None:
    """Write an editable copy of a built-in algorithm or env. It runs as it is, and as fast.

    \b
    Example:
      tui-rl new ppo my_ppo.py
      tui-rl run my_ppo.py
    """
    from tui_rl.cli import output
    from tui_rl.planning.copies import write_copy

    copy = write_copy(name, file)
    if json:
        output.print_json({"path": str(copy.path), "reference": copy.reference, "kind": copy.kind})
    else:
        output.say(f"Wrote {file}. Try: {copy.command}")
