"""The command for studies: listing them, reading one, and running one or many."""

import time
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tui_rl.cli import options as o
from tui_rl.cli.catalogue import print_groups
from tui_rl.cli.training import driver_for
from tui_rl.errors import InputError, quoted

if TYPE_CHECKING:
    from tui_rl.cli.driver import Driver
    from tui_rl.experiment import Experiment


def study(
    study: o.StudyName = None,
    pairs: o.Pairs = None,
    about: Annotated[bool, Option("--about", help="Print its text, and run nothing.")] = False,
    full: Annotated[bool, Option("--full", help="Run it at its published scale.")] = False,
    chapter: Annotated[str | None, Option(metavar="N", help="Only this chapter's.")] = None,
    find: Annotated[str, Option(metavar="WORDS", help="Only those with these words.")] = "",
    all_: Annotated[
        bool, Option("--all", help="Run the book's studies, or all that are picked, in turn.")
    ] = False,
    episodes: o.Episodes = None,
    steps: o.Steps = None,
    seeds: o.Seeds = None,
    max_seeds: o.MaxSeeds = None,
    seed: o.Seed = None,
    name: o.Name = None,
    score: o.RankBy = None,
    resolution: o.Resolution = None,
    evaluate_every: o.EvaluateEvery = None,
    evaluate_episodes: o.EvaluateEpisodes = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    dir: o.Folder = None,
    json: o.Json = False,
    tui: o.Tui = False,
    ascii: o.Ascii = False,
) -> None:
    """Run a study, with any of its settings changed. With no name, list the built-in ones.

    \b
    Examples:
      tui-rl study --chapter 6
      tui-rl study fig-2-2 --about
      tui-rl study fig-2-2 epsilon=0.05,0.2
      tui-rl study mine.toml --seeds 30
      tui-rl study --all
    """
    if study and (all_ or chapter or find):
        raise InputError("Give a study's name, or else --all, --chapter or --find.")
    if all_ and (name or tui or about):
        raise InputError("--name, --tui and --about are for one study, not for --all.")
    if not (study or all_):
        return _print_contents(_picked(find, chapter), about, json)

    given = o.of_the_run(locals()) | {"full": full, "settings": o.read_pairs(pairs)}
    if study and about:
        return _print_text(_read(study, given), json)
    with driver_for(dir, jobs, cluster, json, tui) as driver:
        if study:
            driver.start(_read(study, given))
        else:
            picked = [one for one in _picked(find, chapter) if find or one.guide.chapter]
            _run_in_turn(driver, [one.name or "" for one in picked], given, json)


def _read(study: str, given: dict[str, Any]) -> "Experiment":
    from tui_rl.api import read_study

    return read_study(study, **given)


def _picked(words: str, chapter: str | None) -> "list[Experiment]":
    from tui_rl.studies.contents import contents

    if not (found := contents(words, chapter)):
        where = f" in chapter {chapter}" if chapter else ""
        raise InputError(f"No study{where} has {quoted(words)}.")
    return found


def _print_contents(found: "list[Experiment]", in_full: bool, as_json: bool) -> None:
    from tui_rl.cli import output
    from tui_rl.studies.contents import as_row, heading

    if as_json:
        return output.print_json([*map(as_row, found)])
    if in_full:
        for one in found:
            _print_text(one, as_json)
            output.say("")
        return
    print_groups(
        {
            ": ".join(heading(chapter)): [(one.name or "", one.guide.title) for one in own]
            for chapter, own in groupby(found, key=lambda one: one.guide.chapter)
        }
    )
    output.say("`tui-rl study NAME` runs one, and with --about says what it shows.")


def _print_text(study: "Experiment", as_json: bool) -> None:
    from tui_rl.cli import output
    from tui_rl.studies.contents import as_row, title_of
    from tui_rl.views.guide import paragraphs

    if as_json:
        return output.print_json(as_row(study))
    output.say(title_of(study), "bold underline")
    for paragraph in paragraphs(study).values():
        output.emit(paragraph)


def _run_in_turn(driver: "Driver", names: list[str], given: dict[str, Any], as_json: bool) -> None:
    """With a line for each. One that is refused does not hold up the rest."""
    from tui_rl.cli import output
    from tui_rl.runs.report import overview, results
    from tui_rl.views.text import duration, plural

    width, began, done, outcomes = max(map(len, names)), time.monotonic(), 0, []
    for name in names:
        start = time.monotonic()
        try:
            record = driver.train(_read(name, given))
        except InputError as error:
            driver.fail(f"{name}: {error}")
            continue
        header, experiment, done = record.header, record.experiment, done + 1
        size = f"{len(record.configs):,} × {experiment.scale}"
        if experiment.is_scaled_down:
            size += ", scaled down"
        took = f"{time.monotonic() - start:5.1f} s"
        line = f"{name:<{width}}  {header.id}  {header.status:<8} {took}  {size}"
        (output.warn if as_json else output.say)(line)
        if header.error:
            output.warn(header.error)
        if as_json:
            outcomes.append(overview(record) | results(record))
        del record  # or it would stay in memory while the next one trains
        if driver.guard.signal:
            break
    if as_json:
        return output.print_json(outcomes)
    took = duration(time.monotonic() - began)
    output.say(f"{plural(done, 'study', 'studies')} in {took}. `tui-rl show ID` draws one.")
