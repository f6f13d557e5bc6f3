"""Where on a curve its timeline changed a setting."""

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.runs.lengths import can_tell, positions
from tui_rl.runs.series import EPISODE_TABLE, Axis
from tui_rl.views.charts.means import Placed
from tui_rl.views.charts.panels import value_name
from tui_rl.views.text import plain

MOST_TRIALS = 20  # enough to place a mark that falls elsewhere for each seed


def _places(placed: Placed, trial: int, at: Floats, axis: Axis) -> Floats:
    """From positions on `axis` to the chart's x. NaN where the trial has not got to."""
    config, table = placed.config, placed.config.tables.get(EPISODE_TABLE)
    if axis != placed.axis:
        if not (table and can_tell(table, axis) and can_tell(table, placed.axis)):
            return at * np.nan
        known, wanted = (
            np.append(0, positions(config, table, a, trial)) for a in (axis, placed.axis)
        )
        at = np.interp(at, known, wanted, right=np.nan)
    return placed.x_of(trial, at)


def changes_of(placed: Placed, trials: Ints, end: float) -> dict[float, str]:
    """The new settings by x, up to `end`. Where seeds differ in x, it is their mean."""
    found: dict[float, list[str]] = {}
    axes: dict[str, Axis] = {"episodes": "episode", "steps": "step"}
    for unit, axis in axes.items():
        changes = [c for c in placed.config.timeline if c.settings and c.unit == unit]
        if changes and len(trials):
            at = np.array([change.at for change in changes], float)
            places = np.mean([_places(placed, t, at, axis) for t in trials[:MOST_TRIALS]], axis=0)
            for change, x in zip(changes, places.tolist(), strict=True):
                if x <= end:
                    named = (f"{plain(k)}={value_name(v)}" for k, v in change.settings.items())
                    found.setdefault(x, []).extend(named)
    return {x: " ".join(found[x]) for x in sorted(found)}
