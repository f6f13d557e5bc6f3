"""The command line. Each command imports what it needs as it runs, so that help is instant."""

import gc
import os
import sys
import threading
from contextlib import suppress
from typing import Annotated

import typer

from tui_rl.cli import catalogue, logs, saved, studies, training
from tui_rl.cli.options import Ascii, Code, Folder, Jobs
from tui_rl.errors import InputError
from tui_rl.version import __version__

HELP = """A reinforcement-learning lab in the terminal. With no command, it opens the app.

\b
Examples:
  tui-rl run a2c n_steps=10,mc --seeds 10
  tui-rl study fig-12-6
  tui-rl export last --to curves.png
"""

COMMANDS = (
    training.run,
    training.search,
    studies.study,
    training.resume,
    training.rerun,
    training.fork,
    training.confirm,
    saved.list_,
    saved.show,
    saved.compare,
    saved.edit,
    saved.replay,
    saved.attach,
    saved.set_,
    saved.stop,
    saved.evaluate,
    saved.export,
    logs.import_,
    logs.watch,
    catalogue.algorithms,
    catalogue.envs,
    catalogue.new,
)


def app_for(arguments: list[str]) -> typer.Typer:
    """Reading every command's options would take a tenth of the time of `--help`, so those that
    the arguments do not name have only their help."""
    app = typer.Typer(
        help=HELP,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(open_app)
    for command in COMMANDS:
        name = command.__name__.rstrip("_")
        is_needed = name in arguments or "_TUI_RL_COMPLETE" in os.environ
        app.command(name, help=command.__doc__)(command if is_needed else lambda: None)
    return app


def open_app(
    context: typer.Context,
    dir: Folder = None,
    jobs: Jobs = None,
    code: Code = None,
    ascii: Ascii = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"tui-rl {__version__}")
        raise typer.Exit
    if dir:
        os.environ["TUI_RL_DIR"] = str(dir)
    context.default_map = {context.invoked_subcommand or "": {"jobs": jobs}}
    if context.invoked_subcommand is None:
        from tui_rl.cli.screen import open_screen

        open_screen(dir, jobs, code=code or [])


def execute(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        app_for(arguments)(arguments, prog_name="tui-rl")
    except SystemExit as leaving:
        if isinstance(leaving.code, int):
            return leaving.code
        return 0 if leaving.code is None else 1
    except (InputError, OSError) as error:
        from tui_rl.cli.output import warn

        warn(str(error))
        return 2 if isinstance(error, InputError) else 1
    return 0


def _replace_closed_streams() -> None:
    """As after `>&-`. A new file takes the lowest free descriptor, so each gets its own back."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115


def main() -> None:
    _replace_closed_streams()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the cores are for trials
    gc.set_threshold(50_000, 10, 10)  # importing numba makes many objects, and frees none
    status = execute(sys.argv[1:])
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)  # everything is saved, and a worker may still be deep inside the compiler
