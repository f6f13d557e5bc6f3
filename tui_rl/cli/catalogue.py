"""Printing what there is to run."""

from rich.table import Table
from rich.text import Text

from tui_rl import studies
from tui_rl.agents import catalogue
from tui_rl.cli.output import emit, print_json
from tui_rl.discovery import summary
from tui_rl.envs.lookup import in_full
from tui_rl.planning.grid import algorithms_in, declarations
from tui_rl.planning.plan import default_budget
from tui_rl.settings import show
from tui_rl.studies import files
from tui_rl.views.text import plain


def _print_rows(rows: list[tuple[str, ...]]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    emit(table)


def print_studies(as_json: bool) -> None:
    questions = {name: files.read(studies.locate(name)).question for name in studies.built_in()}
    if as_json:
        print_json([{"name": name, "question": question} for name, question in questions.items()])
    else:
        _print_rows(list(questions.items()))


def print_algorithms(name: str | None, env: str | None) -> None:
    if name is None:
        return _print_rows([(key, summary(agent)) for key, agent in catalogue.built_in().items()])
    name = algorithms_in({"algorithm": name})[0]
    agent = catalogue.find(name)
    env = in_full(env or agent.default_env)
    emit(Text(plain(f"{summary(agent)} Defaults on {env}, for {default_budget(name, env)}:")))
    settings = declarations(name, env).values()
    _print_rows(
        [
            (s.name, show(s.default), f"{s.help} Takes {s.allowed}.{' Live.' * s.live}")
            for s in settings
        ]
    )
