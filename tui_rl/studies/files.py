"""Reading and writing a study file."""

import re
import tomllib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tui_rl import limits, user_code
from tui_rl.errors import InputError, first_complaint, unknown
from tui_rl.runs.files import open_for_reading
from tui_rl.runs.model import Chart, Score, Search
from tui_rl.settings import show
from tui_rl.training.grid import Grid
from tui_rl.training.plan import Experiment, plan


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _Chart(_Table):
    x: str | None = None
    lines: str | None = None
    panels: str | None = None
    y_range: list[float] | None = Field(default=None, min_length=2, max_length=2)


class _Search(_Table):
    trials: int = Search.trials
    sampler: Literal["random", "tpe"] = "random"


class _Study(_Table):
    name: str | None = None
    question: str = ""
    env: str | None = None
    episodes: float | None = None  # so that 5e5 is allowed
    steps: float | None = None
    seeds: int = 1
    seed: int = 0
    score: Score | None = None
    grid: list[dict[str, Any]] = Field(min_length=1, max_length=limits.CONFIGURATIONS)
    chart: _Chart = _Chart()
    search: _Search | None = None


def read(path: Path, **overrides: Any) -> Experiment:
    """A checked study. An error names the file, the line where it can, and the cause."""
    text = ""
    try:
        with open_for_reading(path, follow=True) as file:
            content = file.read(limits.STUDY_FILE_BYTES + 1)
        if len(content) > limits.STUDY_FILE_BYTES:
            raise InputError(f"a study can be up to {limits.STUDY_FILE_BYTES // 2**20} MiB")
        text = content.decode("utf-8-sig")
        experiment = replace(_experiment(tomllib.loads(text), path), **overrides)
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
    for model, table in (
        (_Study, data),
        (_Chart, data.get("chart")),
        (_Search, data.get("search")),
    ):
        for key in table if isinstance(table, dict) else ():
            if key not in model.model_fields:
                raise unknown("key", key, model.model_fields, key)
    if isinstance(data.get("grid"), dict):  # [grid] for [[grid]]
        data["grid"] = [data["grid"]]
    try:
        study = _Study.model_validate(data)
    except ValidationError as error:
        place = [part for part in error.errors()[0]["loc"] if isinstance(part, str)]
        raise InputError(first_complaint(error), place[-1]) from None

    chart = Chart(**study.chart.model_dump())
    chart.y_range = chart.y_range and (min(chart.y_range), max(chart.y_range))
    return Experiment(
        grids=[_grid(table, path.parent) for table in study.grid],
        name=study.name or path.stem,
        env=_beside(study.env, path.parent),
        chart=chart,
        search=Search(**study.search.model_dump()) if study.search else None,
        **study.model_dump(include={"question", "episodes", "steps", "seeds", "seed", "score"}),
    )


def _grid(table: dict[str, Any], folder: Path) -> Grid:
    arguments = table.pop("env", {})
    if not isinstance(arguments, dict):
        raise InputError("a study has one env: set it at the top, before any [[grid]].", "env")
    if "algorithm" not in table:
        raise InputError("every [[grid]] needs an algorithm.", "grid")
    code = {key: _beside(table[key], folder) for key in ("algorithm", "network") if key in table}
    return table | code | {f"env.{name}": value for name, value in arguments.items()}


def _beside(value: Any, folder: Path) -> Any:
    """A study names its own code relative to itself."""
    if isinstance(value, list):
        return [_beside(item, folder) for item in value]
    if user_code.is_outside_code(value) and ".py:" in value:
        return str(folder / value)
    return value


def dumps(experiment: Experiment) -> str:
    def present(table: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if value not in (None, "", {})}

    def compact(values: list[Any]) -> Any:
        # TOML has no null, so none, and whatever might hold one, is written as it is typed.
        written = [show(v) if isinstance(v, list | dict | None) else v for v in values]
        return written[0] if len(written) == 1 else written

    top = present(
        asdict(replace(experiment, grids=[], search=None)) | {"grids": None, "chart": None}
    )
    sections = [tomli_w.dumps(top)]
    for grid in experiment.grids:
        table = {name: compact(values) for name, values in grid.items()}
        sections.append("[[grid]]\n" + tomli_w.dumps(table))
    for name, part in (("search", experiment.search), ("chart", experiment.chart)):
        if part and (table := present(asdict(part))):
            sections.append(tomli_w.dumps({name: table}))
    return "\n".join(sections)
