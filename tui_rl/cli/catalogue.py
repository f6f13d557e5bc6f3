"""Printing what there is to run."""

from rich.table import Table
from rich.text import Text

from tui_rl import agents, studies
from tui_rl.cli.output import emit, print_json
from tui_rl.settings import show
from tui_rl.studies import files
from tui_rl.training.grid import algorithm_names, declarations
from tui_rl.training.plan import default_budget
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
        return _print_rows([(key, agents.summary(agent)) for key, agent in agents.BUILT_IN.items()])
    name = algorithm_names(name)[0]
    agent = agents.find(name)
    env = env or agent.default_env
    episodes, steps = default_budget(name, env)
    budget = f"{episodes:,} episodes" if episodes else f"{steps:,} steps"
    emit(Text(plain(f"{agents.summary(agent)} Defaults on {env}, for {budget}:")))
    settings = declarations(name, env).values()
    _print_rows([(s.name, show(s.default), f"{s.help} Takes {s.allowed}.") for s in settings])
