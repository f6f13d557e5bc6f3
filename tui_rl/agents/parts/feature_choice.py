"""From the settings in `common.FEATURES` to the features that they ask for."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tui_rl import limits
from tui_rl.agents.parts.features import (
    Basis,
    EightTilings,
    Features,
    FourActions,
    Listed,
    Table,
    Tiles,
)
from tui_rl.arrays import Floats, Ints
from tui_rl.envs import Task
from tui_rl.errors import InputError


class Request(NamedTuple):
    kind: str
    size: int  # along each dimension
    tilings: int


def usual_features(task: Task) -> str:
    """The default of the setting `features`."""
    return "env" if task.state_features is not None else "table" if task.states else "tiles"


def request_of(settings: Mapping[str, Any], task: Task) -> Request:
    kind = settings.get("features") or usual_features(task)
    size = {"aggregation": "groups", "tiles": "tiles", "polynomial": "order", "fourier": "order"}
    tilings = settings["tilings"] if kind == "tiles" else 1
    return Request(kind, settings[size[kind]] if kind in size else 0, tilings)


def objection_to_features(task: Task) -> str | None:
    if task.states or np.all(task.observation_high - task.observation_low < 1e30):
        return None
    return "needs observations that are finite in number, or bounded so as to be tiled"


def check_features(settings: Mapping[str, Any], task: Task) -> None:
    kind, size, tilings = request_of(settings, task)
    if kind == "table" and not task.states:
        raise InputError("features=table needs a finite number of states. Try tiles.", "features")
    if kind == "env" and task.state_features is None:
        raise InputError("features=env needs an env that has features of its own.", "features")
    active, name = tilings, "tilings"
    if kind in ("polynomial", "fourier"):
        dimensions = task.coordinates.shape[1] if task.states else task.observation_size
        active, name = (size + 1) ** min(dimensions, 64), "order"
        if active > limits.BASIS_FEATURES:
            raise InputError(
                f"order={size} makes {size + 1}^{dimensions} features; the limit is "
                f"{limits.BASIS_FEATURES:,}.",
                name,
            )
    if active * task.states > limits.LISTED_FEATURES:
        raise InputError(
            f"That makes {active * task.states:,} features over all the states; the limit is "
            f"{limits.LISTED_FEATURES:,}. Lower {name}.",
            name,
        )


def features_for(settings: Any, task: Task, actions: int) -> Features:
    """With a weight for each feature and action. A state's value takes one action."""
    return _features(task, request_of(vars(settings), task), actions)


def feature_count(settings: Mapping[str, Any], task: Task) -> int:
    return _features(task, request_of(settings, task), 1).count


def feature_matrix(task: Task, request: Request) -> Floats:
    """X, with a row for each finite state."""
    features, states = _features(task, request, 1), np.arange(task.states)[:, None]
    matrix, (active, amounts) = np.zeros((task.states, features.count)), features.rows(1.0 * states)
    np.add.at(matrix, (states, active), amounts)
    return matrix


def _features(task: Task, request: Request, actions: int) -> Features:
    kind, size, tilings = request
    if kind == "table":
        return (FourActions if actions == 4 else Table)(task.states, 1, actions)
    if task.states:
        return Listed(*_listed(task, kind, size, tilings), tilings, actions)
    return _over_box(task.observation_low, task.observation_high, kind, size, tilings, actions)


def _over_box(
    low: Floats, high: Floats, kind: str, size: int, tilings: int, actions: int
) -> Features:
    if kind in ("aggregation", "tiles"):
        return (EightTilings if tilings == 8 else Tiles)(low, high, tilings, size, actions)
    return Basis(low, high, size, kind == "fourier", actions)


@lru_cache(maxsize=16)
def _listed(task: Task, kind: str, size: int, tilings: int) -> tuple[Ints, Floats, Floats]:
    """Each state's active features and their amounts, and the weights that make all worth 1."""
    if kind == "env":
        amounts = np.array(task.state_features, float, order="C")
        features = np.indices(amounts.shape)[1]
        unit = np.linalg.lstsq(amounts, np.ones(len(amounts)))[0]
    else:
        corner = np.ones(task.coordinates.shape[1])
        source = _over_box(0 * corner, corner, kind, size, tilings, 1)
        (features, amounts), unit = source.rows(task.coordinates), source.unit_weights()
    return features.astype(np.uint32), amounts, unit
