"""Where on a curve its timeline changed a setting."""

from collections.abc import Sequence

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.experiment import Change
from tui_rl.runs.lengths import can_tell, positions
from tui_rl.runs.series import EPISODE_TABLE, Axis
from tui_rl.views.charts.means import Placed
from tui_rl.views.text import plain, value_name

MOST_TRIALS = 20  # enough to place a mark that falls elsewhere for each seed
AXES: dict[str, Axis] = {"episodes": "episode", "steps": "step"}


def _places(placed: Placed, trial: int, at: Floats, axis: Axis) -> Floats:
    """From positions on `axis` to the chart's x. NaN for any that the trial has not reached."""
    config, table = placed.config, placed.config.tables.get(EPISODE_TABLE)
    if axis != placed.axis:
        if not (table and can_tell(table, axis) and can_tell(table, placed.axis)):
            return at * np.nan
        known, wanted = (
            np.append(0, positions(config, table, a, trial)) for a in (axis, placed.axis)
        )
        at = np.interp(at, known, wanted, right=np.nan)
    return placed.x_of(trial, at)


def places_of(placed: Placed, trials: Ints, changes: Sequence[Change]) -> Floats:
    """The x of the changes, by trial and change."""
    places = np.zeros((len(trials[:MOST_TRIALS]), len(changes)))
    for unit, axis in AXES.items():
        if own := [place for place, change in enumerate(changes) if change.unit == unit]:
            at = np.array([changes[place].at for place in own], float)
            for row, trial in zip(places, trials, strict=False):
                row[own] = _places(placed, trial, at, axis)
    return places


def changes_of(placed: Placed, trials: Ints, end: float) -> dict[float, str]:
    """The new settings by x, up to `end`. Where seeds differ in x, it is their mean."""
    found: dict[float, list[str]] = {}
    changes = [change for change in placed.config.timeline if change.settings]
    if changes and len(trials):
        places = places_of(placed, trials, changes).mean(axis=0)
        for change, x in zip(changes, places.tolist(), strict=True):
            if x <= end:
                named = (f"{plain(k)}={value_name(v)}" for k, v in change.settings.items())
                found.setdefault(x, []).extend(named)
    return {x: " ".join(found[x]) for x in sorted(found)}
