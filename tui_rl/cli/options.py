"""Arguments that several commands take, and their shell completion."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tui_rl.errors import InputError, quoted


def _algorithms() -> list[str]:
    from tui_rl.agents.catalogue import built_in

    return list(built_in())


def _envs() -> list[str]:
    from tui_rl.envs.catalogue import built_in

    return list(built_in())


def _settings(context: typer.Context) -> list[str]:
    from tui_rl.agents.catalogue import built_in

    agent = built_in().get(context.params.get("algorithm") or "")
    return [f"{setting.name}=" for setting in agent.settings] if agent else []


def _studies() -> list[str]:
    from tui_rl.studies import built_in

    return built_in()


def _runs(context: typer.Context) -> list[str]:
    folder = Path(context.params.get("dir") or os.environ.get("TUI_RL_DIR") or "saved_runs")
    # Some shells expand what they are offered, so only plain names are.
    return ["last", *(path.stem for path in folder.glob("*.json") if path.stem.isalnum())]


def _use_ascii(chosen: bool) -> bool:
    if chosen:
        from tui_rl.cli.output import choose_ascii

        choose_ascii()
    return chosen


def _text(name: str, metavar: str, help: str, **more: object) -> typer.models.OptionInfo:
    """An option that is read by the same code as the form's field, so 5e5 is a whole number."""
    return Option(name, metavar=metavar, help=help, show_default=False, **more)  # type: ignore


RUN_HELP = "An id, the start of one, a name, a path, or last."
Algorithm = Annotated[
    str,
    Argument(
        help="Its name, FILE.py or FILE.py:Class; several with commas.", autocompletion=_algorithms
    ),
]
BuiltIn = Annotated[
    str, Argument(help="An algorithm or an env.", autocompletion=lambda: _algorithms() + _envs())
]
Pairs = Annotated[
    list[str] | None,
    Argument(
        metavar="[NAME=VALUE]...",
        help="`tui-rl algorithms NAME` lists the settings.",
        autocompletion=_settings,
    ),
]
StudyName = Annotated[str | None, Argument(metavar="[NAME|FILE.toml]", autocompletion=_studies)]
RunName = Annotated[str, Argument(metavar="RUN", help=RUN_HELP, autocompletion=_runs)]
RunNames = Annotated[list[str], Argument(metavar="RUN...", help=RUN_HELP, autocompletion=_runs)]

Env = Annotated[
    str | None,
    _text(
        "--env",
        "ID",
        "A Gymnasium id, module:Env-v0 or FILE.py:Class; several with commas.",
        autocompletion=_envs,
    ),
]
Wrapper = Annotated[
    list[str] | None,
    _text("--wrapper", "NAME", "Such as 'FrameStackObservation(4)' or FILE.py:Class. Repeatable."),
]
Episodes = Annotated[str | None, _text("--episodes", "N", "Episodes in each trial.")]
Steps = Annotated[str | None, _text("--steps", "N", "Environment steps in each trial, instead.")]
Seeds = Annotated[
    str | None,
    _text("--seeds", "N|auto", "Trials of each configuration. auto adds them until it is decided."),
]
MaxSeeds = Annotated[str | None, _text("--max-seeds", "N", "Where auto gives up: 30.")]
ScoreBounds = Annotated[
    str | None,
    _text("--score-bounds", "ENV=LOW..HIGH", "The scores that count as 0 and 1 over several envs."),
]
Seed = Annotated[str | None, _text("--seed", "FIRST", "The first seed.")]
Name = Annotated[str | None, _text("--name", "TEXT", "What to call the run.")]
RankBy = Annotated[str | None, _text("--score", "NAME", "The score that ranks the configurations.")]
SolvedWindow = Annotated[
    str | None, _text("--solved-window", "N", "Episodes whose mean must reach the threshold: 100.")
]
EvaluateEvery = Annotated[
    str | None, _text("--evaluate-every", "STEPS", "Record greedy evaluations as eval_reward.")
]
EvaluateEpisodes = Annotated[
    str | None, _text("--evaluate-episodes", "N", "Episodes in each evaluation: 10.")
]
Resolution = Annotated[
    str | None, _text("--resolution", "N", "Only the first N episodes or steps keep a row each.")
]
Jobs = Annotated[str | None, _text("--jobs", "N", "Trials at once. Default: all usable cores.")]
Cluster = Annotated[
    str | None, _text("--cluster", "ADDRESS", "Train on this Dask scheduler's workers.")
]
Folder = Annotated[
    Path | None, _text("--dir", "FOLDER", "Where runs live. Default: $TUI_RL_DIR, or ./saved_runs.")
]
Code = Annotated[
    list[Path] | None, _text("--code", "FILE.py", "Offer this file's agents and envs in the form.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Tui = Annotated[bool, Option("--tui", help="Do the same job inside the app.")]
Trust = Annotated[bool, Option("--trust", help="Run the code that the run names.")]
Ascii = Annotated[
    bool, Option("--ascii", help="Draw without braille or box characters.", callback=_use_ascii)
]
Best = Annotated[
    bool, Option("--best", help="Take the best policy, by evaluation or else by moving average.")
]
Config = Annotated[
    int | None, _text("--config", "N", "Which configuration, from 0. Default: the best.")
]

Chart = Annotated[
    str | None,
    _text(
        "--chart",
        "KIND",
        "curves, sweep, heat, map, values, weights, aggregate, profile, settings or importance.",
    ),
]
Metric = Annotated[str | None, _text("--metric", "NAME", "reward, rms_error, length, entropy …")]
Axis = Annotated[str | None, _text("--x", "AXIS", "episodes, steps or time.")]
Window = Annotated[str | None, _text("--window", "N", "Episodes in the moving average.")]
Log = Annotated[bool | None, Option("--log/--no-log", help="Use a log scale for y.")]
XLog = Annotated[bool | None, Option("--x-log/--no-x-log", help="Use a log scale for x.")]
Total = Annotated[bool | None, Option("--total/--no-total", help="Draw running totals.")]
Spread = Annotated[str | None, _text("--spread", "KIND", "Behind the mean: band, seeds or none.")]
Times = Annotated[
    str | None, _text("--at", "TIMES", "The episodes or steps of a map or values: 0,10,last.")
]
Score = Annotated[
    str | None, _text("--score", "NAME", "final_reward, mean_reward, mean_rms, pooled_rms …")
]
Against = Annotated[str | None, _text("--against", "SETTING", "Plot the score against this.")]
Lines = Annotated[str | None, _text("--lines", "SETTING", "Draw a line for each of its values.")]


def among(arguments: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Those of a command's arguments, its `locals()`, that it passes on under the same names."""
    return {name: arguments[name] for name in names if name in arguments}


def of_the_run(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A command's options that are an experiment's too."""
    from tui_rl.experiment import OPTIONS

    return among(arguments, OPTIONS) | {"wrappers": arguments.get("wrapper")}


def read_pairs(words: list[str] | None) -> dict[str, str]:
    from tui_rl.experiment import OPTIONS

    pairs: dict[str, str] = {}
    for word in words or ():
        name, sign, value = word.partition("=")
        if not (name and sign):
            raise InputError(f"Write a setting as NAME=VALUE, with no spaces, not {quoted(word)}.")
        if name in {*OPTIONS, "jobs", "trials", "sampler"} - {"question", "timeline", "min_seeds"}:
            option = f"--{name.replace('_', '-')} {quoted(value)}"
            raise InputError(f"{name} is an option, not a setting: write {option}.")
        if name in pairs or name == "algorithm":
            raise InputError(f"{name} is given twice. For a grid, write one list with commas.")
        pairs[name] = value
    return pairs
