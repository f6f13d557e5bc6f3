"""What the charts of a first seed's samples share: whose samples to draw, and their numbers."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.runs import layout
from tui_rl.runs.model import Configuration, Sample
from tui_rl.views.charts.axes import framed
from tui_rl.views.charts.plot import Chart, Plot
from tui_rl.views.shown import Shown, standings
from tui_rl.views.text import plain
from tui_rl.views.view import View

Maker = Callable[[Sequence[Shown], View, Shown | None], Sequence[Chart]]


def kinds_of(config: Configuration) -> set[str]:
    """The charts that its samples can fill."""
    latest = [*config.samples.values()][-1:] + [*config.step_samples.values()][-1:]
    shape, found = layout.shape_of(config.scene), set[str]()
    if any(sample.values or sample.actions for sample in latest):
        found = {"grid": {"map"}, "plane": {"map", "values"}, "line": {"values"}}.get(shape, found)
    if any(sample.weights for sample in latest):
        found |= {"weights", "values"} if shape == "arms" else {"weights"}
    return found


def noting_if_empty(title: str, need: str) -> Callable[[Maker], Maker]:
    """Decorate a chart's function: if it finds nothing to draw, an empty plot says `need`."""

    def decorate(make: Maker) -> Maker:
        @wraps(make)
        def guarded(shown: Sequence[Shown], view: View, selected: Shown | None) -> Sequence[Chart]:
            try:
                found = make(shown, view, selected)
            except layout.MALFORMED:
                found = []
            has_begun = any(one.config.steps[:1].any() for one in shown)
            return found or framed([Plot(title, note=need if has_begun else "")])

        return guarded

    return decorate


def drawable(
    shown: Sequence[Shown], kind: str, view: View, selected: Shown | None, room: int
) -> list[Shown]:
    """The configurations that have this chart. If over `room`, only the selected or the best."""
    found = [one for one in shown if not one.faint and kind in kinds_of(one.config)]
    if len(found) <= max(room, 1):
        return found
    return [selected if selected and selected in found else standings(found, view)[0].entry]


def name_among(one: Shown, shown: Sequence[Shown]) -> str:
    """Its label, unless it is the only current configuration."""
    return str(one.label) if sum(not other.faint for other in shown) > 1 else ""


def value_name(scene: layout.Scene) -> str:
    return "Cost to go" if scene.get("cost") else "Value"


def values_of(scene: layout.Scene, sample: Sample) -> Floats:
    """The sample's value for each place of the scene, negated for a cost. NaN if it has none."""
    values = padded(sample.values, layout.place_count(scene))
    return (-values if scene.get("cost") else values) + 0.0  # adding 0 turns -0.0 into 0.0


def action_name(scene: layout.Scene) -> str:
    return plain(scene.get("action_name", "policy")).capitalize()


def actions_of(scene: layout.Scene, sample: Sample) -> tuple[Floats, list[str]]:
    """Each place's greedy action as a number; and the words for those, if they are words."""
    chosen, names = sample.actions[: layout.place_count(scene)], scene.get("actions") or []
    words = [plain(name) for name in names] if any(isinstance(n, str) for n in names) else []
    numbers = [names[action] for action in chosen] if names and not words else chosen
    found = padded(numbers, layout.place_count(scene))
    return np.where(np.isnan(values_of(scene, sample)) & bool(sample.values), np.nan, found), words


def padded(numbers: Sequence[Any], count: int) -> Floats:
    return np.array([*numbers[:count], *[None] * (count - len(numbers))], float)


def limits_of(values: Floats) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    return (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)


def whole_range(plot: Plot, final: Any = ()) -> tuple[float, float]:
    """The y range of its traces and the `final` values, which holds still through a replay."""
    return limits_of(np.concatenate([np.array(final, float), *(t.y for t in plot.traces)]))


def plane_of(scene: layout.Scene, numbers: Floats) -> tuple[Any, Any, dict[str, Floats]]:
    """A plane's x and y axes, and the numbers as a y-by-x array for each named sheet.

    A sheet is one value of a third axis. A plane with two axes has one sheet, with no name.
    """
    axes = layout.quantities(scene)
    names = [axis.name for axis in axes]
    named = {side: names.index(scene[side]) for side in "xy" if side in scene}
    others = [place for place in range(len(axes)) if place not in named.values()]
    x, y = (named[side] if side in named else others.pop() for side in "xy")
    shaped = numbers.reshape([len(axis.positions) for axis in axes]).transpose(*others, y, x)
    if not others:
        return axes[x], axes[y], {"": shaped}
    third = axes[others[0]]
    titles = third.labels or [f"{third.name} {position:g}" for position in third.positions]
    return axes[x], axes[y], dict(zip(map(plain, titles), shaped, strict=True))
