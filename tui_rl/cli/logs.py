"""The commands that read other tools' logs."""

import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tui_rl.cli import options as o
from tui_rl.errors import InputError

if TYPE_CHECKING:
    from tui_rl.exchange.importing.updating import Importer
    from tui_rl.exchange.importing.watch import Watch
    from tui_rl.runs.model import Record

SAY_EVERY = 1.0
CHOICES = ("reward", "step", "length", "env", "algorithm", "seed")
Log = Annotated[Path, Argument(help="A CSV, a TensorBoard file, or a folder of logs.")]
Reward = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="The reward's column or tag. Repeat it if the logs differ."),
]
Step = Annotated[str | None, Option(metavar="COLUMN", help="The column of env steps so far.")]
Length = Annotated[str | None, Option(metavar="COLUMN", help="The column of episodes' lengths.")]
Env = Annotated[str | None, Option(metavar="NAME", help="The env that was trained on.")]
Algorithm = Annotated[str | None, Option(metavar="NAME", help="What to call the algorithm.")]
Seed = Annotated[
    str | None,
    Option(metavar="FIRST", help="Logs that name no seed are seeds, counted from this one."),
]


def import_(
    path: Log,
    reward: Reward = None,
    step: Step = None,
    length: Length = None,
    env: Env = None,
    algorithm: Algorithm = None,
    seed: Seed = None,
    name: o.Name = None,
    dir: o.Folder = None,
    json: o.Json = False,
) -> None:
    """Save another tool's log as a run. Importing it again updates that run.

    \b
    Examples:
      tui-rl import logs/ppo/CartPole-v1_1
      tui-rl import results.csv --reward test_return --env Hopper-v5
    """
    from tui_rl.api import importer_of

    importer = importer_of(path, name, dir, **o.among(locals(), CHOICES))
    _asking(importer, importer.import_once, json)
    _print(importer.records, json, charts=False)


def watch(
    path: Log,
    beside: Annotated[
        list[str] | None, Option(metavar="RUN", help="Show this run with it. Can be repeated.")
    ] = None,
    until_idle: Annotated[
        str | None, Option(metavar="SECONDS", help="End once the log has not grown for this long.")
    ] = None,
    reward: Reward = None,
    step: Step = None,
    length: Length = None,
    env: Env = None,
    algorithm: Algorithm = None,
    seed: Seed = None,
    name: o.Name = None,
    dir: o.Folder = None,
    json: o.Json = False,
    ascii: o.Ascii = False,
) -> None:
    """Follow another trainer's log as it grows, in the app, and keep it as a run.

    With --json or no terminal, report its progress, and print the result at the end: on Ctrl-C,
    `tui-rl stop`, or --until-idle.

    \b
    Example:
      tui-rl watch logs/ --beside last
    """
    from tui_rl.api import importer_of, load, watch_of
    from tui_rl.cli import screen
    from tui_rl.runs.storage.store import Store

    others = [Store(dir).find(run) for run in beside or ()]
    importer = importer_of(path, name, dir, **o.among(locals(), CHOICES))
    others = [other for other in others if other not in [r.path for r in importer.records]]
    following = watch_of(importer, until_idle)
    _asking(importer, following.begin, json)
    if screen.has_terminal() and not json:
        return screen.open_screen(dir, watch=following, beside=others)
    _follow(following)
    if not following.records:
        raise InputError(str(following.problem or f"{path} had no reward yet."))
    _print(following.records, json, True, [load(other).record for other in others])


def _asking(importer: "Importer", read: Callable[[], object], json: bool) -> None:
    """On a terminal, ask which column is the reward. Elsewhere it needs --reward."""
    from tui_rl.cli import output, screen
    from tui_rl.exchange.importing.choices import WhichReward
    from tui_rl.views.text import plain

    while True:
        try:
            read()
            return
        except WhichReward as question:
            if json or not screen.has_terminal():
                raise
            output.warn(question.problem)
            numbered = {str(k): name for k, name in enumerate(question.candidates, 1)}
            output.write_error("".join(f"{k:>4}  {plain(name)}\n" for k, name in numbered.items()))
            answer = ""
            while answer not in question.candidates:
                answer = typer.prompt("The reward's number or name", err=True).strip()
                answer = numbered.get(answer, answer)
            importer.reader.answer(answer)


def _follow(watch: "Watch") -> None:
    from tui_rl.cli import output

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, lambda *_: watch.stop())
    said: dict[str, str | None] = {}
    said_at = 0.0
    for _ in watch.looks():
        record = watch.runs[0].record
        news = {"summary": record.details.import_summary, "problem": record.header.error}
        if time.monotonic() > said_at + SAY_EVERY and watch.status != said.get("status"):
            news["status"], said_at = watch.status, time.monotonic()
        for topic, text in news.items():
            if text and text != said.get(topic):
                output.warn(text)
        said |= news


def _print(
    records: list["Record"], json: bool, charts: bool, others: list["Record"] | None = None
) -> None:
    from tui_rl.cli import output

    if charts and not json:
        return output.print_runs([*records, *(others or ())], json)
    output.print_outcome(records, json)
    for record in records:
        (output.warn if json else output.say)(record.details.import_summary)
