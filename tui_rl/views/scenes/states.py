"""Envs with numbered states, drawn with the agent's values and greedy actions."""

import numpy as np

from tui_rl.runs.model import Configuration, Sample
from tui_rl.views.charts.axes import framed
from tui_rl.views.charts.plot import Plot, Trace
from tui_rl.views.scenes.stage import LIMB, Moment
from tui_rl.views.terminal import plots
from tui_rl.views.terminal.picture import ALERT, GOOD, HEAT, HEAT_LEVELS, MUTED, PLAIN, Picture

ARROWS = {"<": "←", ">": "→", "^": "↑", "v": "↓"}
TAXI_STANDS = {"R": (0, 0), "G": (0, 4), "Y": (4, 0), "B": (4, 3)}
TAXI_WALLS = {(0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)}  # each is to the right of this cell


def value_plot(config: Configuration, sample: Sample) -> Plot:
    """Estimated against true values, over the states that are not terminal."""
    truth = np.array(config.true_values, float)
    states = np.flatnonzero(np.isfinite(truth[: len(sample.values)]))
    plot = Plot(f"Values after episode {sample.episode:,}", "state", "value", y_range=(-1.0, 1.0))
    plot.x_range = (0.0, max(len(truth) - 1.0, 1.0))
    estimates = np.array(sample.values, float)[states]
    plot.traces = [
        Trace(states * 1.0, truth[states], 2, faint=True),
        Trace(states * 1.0, estimates, 0),
    ]
    return framed([plot])[0]


def walk(moment: Moment) -> Picture:
    drawing = plots.draw(
        value_plot(moment.config, moment.sample), moment.width, moment.height, moment.look
    )
    picture = drawing.picture
    if drawing.x:
        key = "estimated  true" if moment.look.has_colour else ""
        if moment.width > 34:
            picture.write(0, drawing.left + 1, key[:9], 0, under=True)
            picture.write(0, drawing.left + 12, key[11:], 22, under=True)
        if moment.pose:
            state = int(moment.pose[0])
            column = drawing.column_of(state)
            estimate = min(max(moment.sample.values[state] or 0.0, -1.0), 1.0)
            picture.write(
                round((1 - estimate) / 2 * (drawing.rows - 1)),
                column,
                "@",
                LIMB,
            )
    return picture


def grid(moment: Moment) -> Picture:
    rows, sample = [str(row) for row in moment.config.scene["map"]], moment.sample
    picture, columns = Picture(moment.width, moment.height), len(rows[0])
    size = max(min(moment.width // columns, 8), 1)
    here = int(moment.pose[0]) if moment.pose else None
    first = max(min((here or 0) // columns - moment.height // 2, len(rows) - moment.height), 0)
    top, left = (
        max((moment.height - len(rows)) // 2, 0),
        max((moment.width - size * columns) // 2, 0),
    )
    known = [
        v
        for state, v in enumerate(sample.values)
        if v is not None and rows[state // columns][state % columns] not in "HG"
    ]
    low, high = min(known, default=0.0), max(known, default=0.0)
    for row in range(first, min(len(rows), first + moment.height)):
        for column, ground in enumerate(rows[row][: moment.width]):
            state, ink = row * columns + column, PLAIN
            if ground in "HG":
                text, ink = ("G", GOOD) if ground == "G" else ("░" * max(size - 1, 1), MUTED)
            else:
                text = (
                    ARROWS[moment.config.scene["moves"][sample.actions[state]]]
                    if sample.actions
                    else "·"
                )
                if sample.values and (value := sample.values[state]) is not None:
                    if size >= 6:
                        text += f"{value:.2f}"[:4].rstrip(".") if abs(value) < 1000 else ""
                    if moment.look.has_shades and high > low:
                        ink = HEAT + round((value - low) / (high - low) * (HEAT_LEVELS - 1))
            if state == here:
                text, ink = "@", ALERT
            picture.write(top + row - first, left + column * size, text.center(size), ink)
    return picture


def taxi(moment: Moment) -> Picture:
    place, trip = divmod(int(moment.pose[0]), 20)
    passenger, destination = divmod(trip, 4)
    picture = Picture(moment.width, moment.height)
    top, left = max((moment.height - 6) // 2, 0), max((moment.width - 20) // 2, 0)
    stands = {cell: name for name, cell in TAXI_STANDS.items()}
    for cell in np.ndindex(5, 5):
        state = (cell[0] * 5 + cell[1]) * 20 + trip  # the policy for this same trip
        arrow = "↓↑→←PD"[moment.sample.actions[state]] if moment.sample.actions else "·"
        row, column = top + cell[0], left + 4 * cell[1]
        picture.write(row, column, stands.get(cell, " "), GOOD)
        is_here = cell == divmod(place, 5)
        picture.write(row, column + 1, "@" if is_here else arrow, ALERT if is_here else PLAIN)
        picture.write(row, column + 3, "│" * (cell in TAXI_WALLS), MUTED)
    names = [*TAXI_STANDS, "aboard"]
    picture.centre(top + 5, f"{names[passenger]} → {names[destination]}")
    return picture
