"""Reading and writing a study file."""

import os
import re
import tomllib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import TypeAdapter, ValidationError

from tui_rl import limits, user_code, wrappers
from tui_rl.errors import InputError, first_complaint, unknown
from tui_rl.experiment import (
    OPTIONS,
    Change,
    Chart,
    Experiment,
    Grid,
    Guide,
    Scale,
    Search,
    bounds_text,
    read_change,
    singular,
    with_wrappers,
)
from tui_rl.planning.changes import as_list
from tui_rl.planning.plan import plan
from tui_rl.runs.storage.files import open_for_reading
from tui_rl.settings import show
from tui_rl.studies.contents import GUIDE_KEYS, PROSE

KEYS = (*OPTIONS, *GUIDE_KEYS, "wrappers", "grid", "search", "chart", "defaults")


def read(path: Path, full: bool = False, **overrides: Any) -> Experiment:
    """A checked study. An error names the file, the line where it can, and the cause."""
    text = ""
    try:
        with open_for_reading(path, follow=True) as file:
            content = file.read(limits.STUDY_FILE_BYTES + 1)
        if len(content) > limits.STUDY_FILE_BYTES:
            raise InputError(f"a study can be up to {limits.STUDY_FILE_BYTES // 2**20} MiB")
        text = content.decode("utf-8-sig")
        experiment = _experiment(tomllib.loads(text), path)
        experiment = (experiment.at_full_scale() if full else experiment).with_options(**overrides)
        plan(experiment)
        return experiment
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path}: values are nested too deeply.") from None
    except InputError as error:
        if error.field in overrides:
            raise
        raise InputError(f"{path}{_line_of(error, text)}: {error}") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def _line_of(error: InputError, text: str) -> str:
    """Where the key at fault is set. Of several places, the one whose value the message quotes."""
    key = re.escape(error.field or "")
    pattern = re.compile(rf"""\s*\[*["']?{key}["']?\s*(?:=(.*)|\])""")
    lines = enumerate(text.split("\n"), 1)
    found = [(n, match[1] or "") for n, line in lines if key and (match := pattern.match(line))]
    if len(found) > 1 and (quote := re.search(r"'(.+?)'|, not ([^' ]+)\.( |$)", str(error))):
        value = re.compile(rf"(?<![\w-]){re.escape(quote[1] or quote[2])}(?![\w-])")
        found = [(n, typed) for n, typed in found if value.search(typed)] or found
    return f", line {' or '.join(str(n) for n, _ in found[:4])}" if found else ""


def _experiment(data: dict[str, Any], path: Path) -> Experiment:
    for table, known in (
        (data, KEYS),
        (data.get("chart"), [field.name for field in fields(Chart)]),
        (data.get("full"), [field.name for field in fields(Scale)]),
        (data.get("search"), [field.name for field in fields(Search)]),
    ):
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                raise unknown("key", key, known, key)
    tables = {key: data.pop(key, []) for key in ("grid", "timeline")}
    grids, timeline = ([t] if isinstance(t, dict) else t for t in tables.values())  # [x] for [[x]]
    if not (grids and isinstance(grids, list) and all(isinstance(g, dict) for g in grids)):
        raise InputError("a study needs a [[grid]].", "grid")
    chain = data.pop("wrappers", None)
    grids = [with_wrappers(_grid(grid), chain) for grid in grids]
    data, grids, timeline = _with_paths(
        [data, grids, timeline], lambda file: (path.parent / file).resolve()
    )
    if not isinstance(timeline, list):
        raise InputError("write each change as a [[timeline]] table.", "timeline")

    data["guide"] = {key: data.pop(key) for key in GUIDE_KEYS if key in data}
    typed = {"guide": Guide, "chart": Chart, "search": Search, "question": str, "score": str}
    for key, kind in (typed | {"defaults": dict[str, dict[str, dict[str, Any]]]}).items():
        if key in data:
            data[key] = _validated(kind, key, data[key])
    chart = data.get("chart", Chart())
    chart.y_range = chart.y_range and (min(chart.y_range), max(chart.y_range))
    return Experiment(
        grids=grids,
        timeline=[*map(read_change, timeline)],
        **{"name": path.stem} | data,
    )


def _validated(kind: Any, key: str, value: Any) -> Any:
    if kind is Search and isinstance(value, dict):
        return Search(**value)  # which checks itself
    try:
        return TypeAdapter(dict[str, kind]).validate_python({key: value})[key]
    except ValidationError as error:
        place = [part for part in error.errors()[0]["loc"] if isinstance(part, str)]
        raise InputError(first_complaint(error), place[-1]) from None


def _grid(table: dict[str, Any]) -> Grid:
    arguments = table.pop("env", {})
    if not isinstance(arguments, dict):
        raise InputError("set the env at the top, before any [[grid]].", "env")
    if "algorithm" not in table:
        raise InputError("every [[grid]] needs an algorithm.", "grid")
    return table | {f"env.{name}": value for name, value in arguments.items()}


def _with_paths(value: Any, change: Any) -> Any:
    """A study names its own code relative to itself."""
    if isinstance(value, dict):
        if listed := value.get(name := wrappers.WRAPPERS.name):
            moved = [_wrappers_with_paths(item, change) for item in as_list(listed)]
            value = value | {name: moved if isinstance(listed, list) else moved[0]}
        return {
            _with_paths(k, change): v
            if k in ("name", *PROSE) or k.startswith("env.")
            else _with_paths(v, change)
            for k, v in value.items()
        }
    if isinstance(value, list):
        return [_with_paths(item, change) for item in value]
    if user_code.names_code(value) and (found := re.fullmatch(r"(.*\.py)(:\w+)?", value)):
        return f"{os.path.normpath(change(found[1]))}{found[2] or ''}"
    return value


def _wrappers_with_paths(text: Any, change: Any) -> Any:
    if not isinstance(text, str):
        return text  # for planning to refuse
    chains = wrappers.alternatives(text)
    return ",".join(wrappers.renamed(c, lambda n: _with_paths(n, change)) or "" for c in chains)


def dumps(experiment: Experiment, folder: Path) -> str:
    """A study to keep in `folder`."""

    def present(table: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if value not in (None, "", {}, [])}

    def typed(value: Any) -> Any:
        # TOML has no null, so none, and whatever might hold one, is written as it is typed.
        return show(value) if isinstance(value, list | dict | None) else value

    def compact(values: list[Any]) -> Any:
        return typed(values[0]) if len(values) == 1 else [*map(typed, values)]

    def change(point: Change) -> dict[str, Any]:
        settings = {name: compact(as_list(value)) for name, value in point.settings.items()}
        return {singular(point.unit): point.at} | present({"budget": point.budget}) | settings

    def section(heading: str, table: dict[str, Any]) -> str:
        return heading + tomli_w.dumps(
            _with_paths(table, lambda file: os.path.relpath(file, folder.resolve()))
        )

    top = {name: getattr(experiment, name) for name in OPTIONS if name != "timeline"}
    guide = asdict(experiment.guide)
    full = present(guide.pop("full") or {})
    top |= guide | {"seeds": experiment.seeds_asked}
    top |= {"env": compact(experiment.env), "score_bounds": bounds_text(experiment.score_bounds)}
    if not experiment.evaluate_every:
        del top["evaluate_episodes"]
    sections = [section("", present(top))]
    for grid in experiment.grids:
        sections.append(section("[[grid]]\n", {k: compact(values) for k, values in grid.items()}))
    sections += [section("[[timeline]]\n", change(point)) for point in experiment.timeline]
    defaults = {
        env: {name: {k: typed(v) for k, v in values.items()} for name, values in algorithms.items()}
        for env, algorithms in experiment.defaults.items()
    }
    search = present(asdict(experiment.search)) if experiment.search else {}
    chart = present(asdict(experiment.chart))
    tables = {"full": full, "search": search, "chart": chart, "defaults": defaults}
    return "\n".join([*sections, section("", present(tables))])
