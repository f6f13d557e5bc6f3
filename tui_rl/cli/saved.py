"""The commands that work on saved runs."""

import time
from pathlib import Path
from typing import Annotated

import typer

from tui_rl.cli import options as o
from tui_rl.errors import InputError

STOP_WAIT = 30.0
VIEW = (
    "chart",
    "metric",
    "x",
    "y",
    "window",
    "log",
    "x_log",
    "total",
    "spread",
    "at",
    "score",
    "score_bounds",
    "against",
    "lines",
)
Heights = Annotated[
    str | None,
    typer.Option(metavar="LOW..HIGH|all", help="The y range. Default: all but the outliers."),
]


def list_(
    words: Annotated[list[str] | None, typer.Argument(metavar="[FILTER]...")] = None,
    dir: o.Folder = None,
    json: o.Json = False,
    ascii: o.Ascii = False,
) -> None:
    """List the saved runs, newest first.

    \b
    Example:
      tui-rl list a2c 'lr<1e-3'
    """
    from tui_rl.cli import output
    from tui_rl.runs.storage.store import Store
    from tui_rl.views.tables.listing import matching

    store = Store(dir)
    output.print_list(store, matching(store.entries(), " ".join(words or ())), json)


def show(
    runs: o.RunNames,
    chart: o.Chart = None,
    metric: o.Metric = None,
    x: o.Axis = None,
    y: Heights = None,
    window: o.Window = None,
    log: o.Log = None,
    x_log: o.XLog = None,
    total: o.Total = None,
    spread: o.Spread = None,
    at: o.Times = None,
    score: o.Score = None,
    score_bounds: o.ScoreBounds = None,
    against: o.Against = None,
    lines: o.Lines = None,
    dir: o.Folder = None,
    json: o.Json = False,
    ascii: o.Ascii = False,
) -> None:
    """Print a run's chart and table. Several runs are overlaid.

    \b
    Examples:
      tui-rl show last --metric entropy --x steps
      tui-rl show last --chart heat
      tui-rl show last --chart map --at 1,10,last
    """
    from tui_rl.api import load
    from tui_rl.cli import output
    from tui_rl.views.options import checked_view

    records = [load(run, dir=dir).record for run in runs]
    output.print_runs(records, json, checked_view(records, **o.among(locals(), VIEW)))


def compare(
    runs: o.RunNames,
    score: o.Score = None,
    score_bounds: o.ScoreBounds = None,
    dir: o.Folder = None,
    json: o.Json = False,
    ascii: o.Ascii = False,
) -> None:
    """Rank saved and imported runs together, on each env and over all of them.

    The first is the baseline. `export` takes the same runs, for the figure and the table.

    \b
    Example:
      tui-rl compare baseline mine --score-bounds Pendulum-v1=-1600..0
    """
    from tui_rl import api
    from tui_rl.cli import output
    from tui_rl.runs.aggregates import contenders_in, spans_envs
    from tui_rl.runs.report import comparison
    from tui_rl.views.options import checked_view

    records = [run.record for run in api.compare(runs, dir=dir).runs]
    chart = "aggregate" if spans_envs(contenders_in(records)) else None
    view = checked_view(records, chart=chart, score=score, score_bounds=score_bounds)
    if json:
        return output.print_json(comparison(records, view.score, view.score_bounds))
    output.print_runs(records, json, view)


def edit(
    run: o.RunName,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="A new name.")] = None,
    notes: Annotated[
        str | None, typer.Option(metavar="TEXT", help="New notes. Empty text clears them.")
    ] = None,
    star: Annotated[
        bool | None, typer.Option("--star/--no-star", help="Star it, or take its star away.")
    ] = None,
    dir: o.Folder = None,
    json: o.Json = False,
    ascii: o.Ascii = False,
) -> None:
    """Set a run's name, notes or star. With no option, print them.

    \b
    Example:
      tui-rl edit last --name baseline --notes 'Before tuning' --star
    """
    from tui_rl.api import load
    from tui_rl.cli import output

    edited = load(run, dir=dir).edit(name=name, notes=notes, starred=star)
    output.print_outcome([edited.record], json)
    for line in [] if json else edited.notes.splitlines():
        output.say(line, "italic")


def _readable(run: str | Path, dir: Path | None) -> Path:
    """Its path, once its header has been read. The app reads the rest."""
    from tui_rl.runs.storage import store

    path = store.Store(dir).find(run)
    try:
        store.read_header(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return path


def replay(
    run: o.RunName, dir: o.Folder = None, json: o.Json = False, ascii: o.Ascii = False
) -> None:
    """Play a run back in the app, as it was trained.

    \b
    Example:
      tui-rl replay last
    """
    from tui_rl.api import load
    from tui_rl.cli import output, screen

    if screen.has_terminal() and not json:
        return screen.open_screen(dir, replay=_readable(run, dir))
    output.print_runs([load(run, dir=dir).record], json)
    if not json:
        output.warn("Playing it back needs a terminal, so this is how the run ended.")


def attach(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="Default: the one in training.")
    ] = None,
    dir: o.Folder = None,
    json: o.Json = False,
    ascii: o.Ascii = False,
) -> None:
    """Watch a run that another process is training.

    With --json or no terminal, wait for it to end and print the result.
    """
    from tui_rl.api import load
    from tui_rl.cli import output, screen
    from tui_rl.runs.storage import journal
    from tui_rl.runs.storage.store import Store

    store = Store(dir)
    running = [e.path for e in store.entries() if e.header and e.header.status == "running"]
    path = _readable(run or (running[0] if running else "last"), dir)
    if screen.has_terminal() and not json:
        return screen.open_screen(dir, attach=path)
    while journal.is_locked(path):
        time.sleep(0.2)
    output.print_runs([load(path).record], json)


def set_(run: o.RunName, pairs: o.Pairs = None, dir: o.Folder = None, json: o.Json = False) -> None:
    """Change live settings of a run that another process is training.

    Every seed takes them at the same point: just ahead of the furthest one that is unfinished.
    Seeds that had finished are trained again from there.

    \b
    Example:
      tui-rl set last lr=1e-4
    """
    from dataclasses import asdict

    from tui_rl.api import load
    from tui_rl.cli import output
    from tui_rl.experiment import singular
    from tui_rl.runs.storage import steering, store
    from tui_rl.settings import show

    path = store.Store(dir).find(run)
    change = steering.request(path, o.read_pairs(pairs))
    if json:
        output.print_outcome([load(path).record], json, {"change": asdict(change)})
    else:
        settings = " ".join(f"{name}={show(value)}" for name, value in change.settings.items())
        output.say(f"Set {settings} after {singular(change.unit)} {change.at:,}.")


def stop(run: o.RunName, dir: o.Folder = None, json: o.Json = False) -> None:
    """Stop a run that another process is training. It is saved, and can be resumed."""
    from tui_rl.api import load
    from tui_rl.cli import output
    from tui_rl.runs.storage import journal, store

    path = store.Store(dir).find(run)
    try:
        store.request_stop(path)
    except OSError as error:
        raise InputError(f"Cannot ask that run to stop: {error.strerror}.") from None
    deadline = time.monotonic() + STOP_WAIT
    while journal.is_locked(path) and time.monotonic() < deadline:
        time.sleep(0.05)
    output.print_outcome([load(path).record], json)
    if journal.is_locked(path):
        output.warn("It has not stopped yet, but will. Is its process suspended?")
        raise typer.Exit(1)


def evaluate(
    run: o.RunName,
    episodes: Annotated[
        str, typer.Option(metavar="N", help="Fresh episodes for each seed.")
    ] = "20",
    config: o.Config = None,
    best: o.Best = False,
    trust: o.Trust = False,
    dir: o.Folder = None,
    json: o.Json = False,
) -> None:
    """Score a trained policy on fresh episodes, greedily and by sampling.

    \b
    Example:
      tui-rl evaluate last --episodes 100 --best
    """
    from tui_rl.api import load
    from tui_rl.cli import output
    from tui_rl.cli.driver import ask_trust

    loaded = load(run, dir=dir)
    trust = ask_trust(loaded.record, trust)
    result = loaded.evaluate(episodes, config, best=best, trust=trust)
    output.print_evaluation(loaded.record, result, best, json)


def export(
    runs: o.RunNames,
    to: Annotated[
        list[Path],
        typer.Option(
            metavar="FILE",
            help=".csv .series.csv .values.csv .png .svg .pdf .tex .md .toml .pt .gif .json .zip, "
            "or a TensorBoard folder. Repeat it for several.",
        ),
    ],
    chart: o.Chart = None,
    metric: o.Metric = None,
    x: o.Axis = None,
    y: Heights = None,
    window: o.Window = None,
    log: o.Log = None,
    x_log: o.XLog = None,
    total: o.Total = None,
    spread: o.Spread = None,
    at: o.Times = None,
    score: o.Score = None,
    score_bounds: o.ScoreBounds = None,
    against: o.Against = None,
    lines: o.Lines = None,
    width: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="Make a small .png, this wide.")
    ] = None,
    config: o.Config = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Whose policy. Default: the first seed's.")
    ] = None,
    best: o.Best = False,
    trust: o.Trust = False,
    dir: o.Folder = None,
    json: o.Json = False,
) -> None:
    """Write runs as a table, a figure, a study, a policy or TensorBoard events.

    \b
    Examples:
      tui-rl export last --to episodes.csv
      tui-rl export last --to figure.pdf --against lr
      tui-rl export last --to figure.pdf --to table.tex
      tui-rl export last --to policy.pt --best
      tui-rl export last --to episode.gif
    """
    from tui_rl.api import load
    from tui_rl.cli import output
    from tui_rl.exchange.export import OF_A_POLICY
    from tui_rl.exchange.export import export as export_runs

    records = [load(run, dir=dir).record for run in runs]
    if any(path.suffix.lower() in OF_A_POLICY for path in to):
        from tui_rl.cli.driver import ask_trust

        trust = ask_trust(records[0], trust)
    options = o.among(locals(), (*VIEW, "width", "config", "seed", "best", "trust"))
    paths = []
    for target in to:
        path = export_runs(records, target, **options)
        paths.append(str(path.absolute()))
        if not json:
            output.say(f"Wrote {path}")
    if json:
        ids = [record.header.id for record in records]
        output.print_json({"path": paths[0], "paths": paths, "runs": ids})
