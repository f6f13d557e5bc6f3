"""Changing a study's settings, and keeping all else: its grids, its chart and its text.

Each function takes a study that has been planned.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tui_rl import limits
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment, Grid
from tui_rl.planning.grid import declarations, read_grid
from tui_rl.runs.labels import distinct
from tui_rl.settings import show

BETWEEN_GRIDS = "|"
LONGEST_IN_A_NAME = 24  # characters of a poke's value


def parts_of(text: str) -> list[str]:
    """The text for each grid, or one for them all."""
    return [part.strip() for part in text.split(BETWEEN_GRIDS)]


def joined(parts: list[str]) -> str:
    return parts[0] if len(set(parts)) == 1 else f" {BETWEEN_GRIDS} ".join(parts)


def texts_of(study: Experiment) -> dict[str, str]:
    """The settings that its grids name, as they would be typed."""
    names = distinct(name for grid in study.grids for name in grid if name != "algorithm")
    return {
        name: joined([",".join(map(show, grid[name])) for grid in study.grids if name in grid])
        for name in names
    }


def suggested(study: Experiment) -> str:
    """The first setting that its advice mentions, or else that its grids name."""
    named = [name for grid in study.grids for name in grid if name != "algorithm"]
    others = [name for env in study.defaults.values() for own in env.values() for name in own]
    sizes = ["seeds", study.budget.unit] if study.budget else ["seeds"]
    words = re.findall(r"[\w.]*\w", study.guide.poke)
    mentioned = [word for known in (named + others, sizes) for word in words if word in known]
    return [*mentioned, *named, "seeds"][0]


def poked(study: Experiment, pokes: Mapping[str, Any]) -> Experiment:
    """A setting changes in the grids that name it or, if none does, in all that have it."""
    pokes = {"lambda" if name == "lambda_" else name: value for name, value in pokes.items()}
    if "algorithm" in pokes:
        raise InputError("A study keeps its algorithms. Export it as a .toml file to change them.")
    grids = [dict(grid) for grid in study.grids]
    for name, value in pokes.items():
        places = _places(study, name)
        parts = parts_of(value) if isinstance(value, str) and len(places) > 1 else [value]
        if len(parts) not in (1, len(places)):
            raise InputError(
                f"{name} is in {len(places)} of the study's grids: give one value for them all, "
                f"or {len(places)} with {BETWEEN_GRIDS} between them.",
                name,
            )
        for place, part in zip(places, parts * len(places), strict=False):
            grids[place][name] = part
    grids = [_without_unused(grid, study.env[0], pokes) for grid in grids]
    return replace(study, grids=grids, name=_name(study, pokes))


def with_copy(study: Experiment, old: str, new: str) -> Experiment:
    """With a user's copy in place of an algorithm or an env."""

    def swap(name: str) -> str:
        return new if name == old else name

    return replace(
        study,
        env=[*map(swap, study.env)],
        grids=[grid | {"algorithm": [*map(swap, grid["algorithm"])]} for grid in study.grids],
        defaults={
            swap(env): {swap(algorithm): own for algorithm, own in algorithms.items()}
            for env, algorithms in study.defaults.items()
        },
    )


def _places(study: Experiment, name: str) -> list[int]:
    if named := [place for place, grid in enumerate(study.grids) if name in grid]:
        return named
    read = [read_grid(grid, study.env, study.defaults) for grid in study.grids]
    uses = [i for i, found in enumerate(read) if any(name in o.applicable() for o in found)]
    has = [i for i, found in enumerate(read) if any(name in o.declared for o in found)]
    return uses or has or list(range(len(read)))  # an env's argument, or else planning refuses it


def _without_unused(grid: Grid, env: str, pokes: Mapping[str, Any]) -> Grid:
    """A poke such as features=fourier leaves the study's tilings with nothing to do."""
    declared = {k: s for name in grid["algorithm"] for k, s in declarations(name, env).items()}

    def is_used(name: str) -> bool:
        setting = declared.get(name)
        if name in pokes or not (setting and setting.when):
            return True
        other = setting.when[0]
        if other not in pokes or other not in grid:
            return True
        return any(setting.applies({other: value}) for value in declared[other].read(grid[other]))

    return {name: values for name, values in grid.items() if is_used(name)}


def _name(study: Experiment, pokes: Mapping[str, Any]) -> str:
    def brief(value: Any) -> str:
        values = value if isinstance(value, list | tuple | range) else [value]
        text = ",".join(map(str, values)).replace(" ", "")
        return text if len(text) <= LONGEST_IN_A_NAME else text[: LONGEST_IN_A_NAME - 1] + "…"

    kept = [word for word in (study.name or "").split() if word.partition("=")[0] not in pokes]
    return " ".join(kept + [f"{k}={brief(v)}" for k, v in pokes.items()])[: limits.NAME_LENGTH]
