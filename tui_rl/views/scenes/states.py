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
            row = drawing.row_of(moment.sample.values[state] or 0.0)
            picture.write(row, drawing.column_of(state), "@", LIMB)
    return picture


def _cell_size(rows: int, columns: int, width: int, height: int) -> tuple[int, int]:
    """A cell's lines and characters, so that the grid fills the pane without being very wide."""
    tall = max(height // rows, 1)
    return tall, max(min(width // columns, max(3 * tall, 8)), 1)


def _value_text(value: float, room: int) -> str:
    texts = (f"{value:.{decimals}f}" for decimals in (2, 1, 0))
    return next((text for text in texts if len(text) <= min(room, 5)), "")


def grid(moment: Moment) -> Picture:
    rows, sample = [str(row) for row in moment.config.scene["map"]], moment.sample
    picture, columns = Picture(moment.width, moment.height), len(rows[0])
    tall, wide = _cell_size(len(rows), columns, moment.width, moment.height)
    here = int(moment.pose[0]) if moment.pose else None
    first = max(min((here or 0) // columns - moment.height // 2, len(rows) - moment.height), 0)
    top, left = (
        max((moment.height - tall * len(rows)) // 2, 0),
        max((moment.width - wide * columns) // 2, 0),
    )
    known = [
        v
        for state, v in enumerate(sample.values)
        if v is not None and rows[state // columns][state % columns] not in "HG"
    ]
    low, high = min(known, default=0.0), max(known, default=0.0)
    middle = (tall - 1) // 2
    for row in range(first, min(len(rows), first + moment.height)):
        for column, ground in enumerate(rows[row][: moment.width]):
            state, ink, texts = row * columns + column, PLAIN, [""] * tall
            if ground == "H":
                texts, ink = ["░" * max(wide - 1, 1)] * tall, MUTED
            elif ground == "G":
                texts[middle], ink = "G", GOOD
            else:
                moves = moment.config.scene["moves"]
                texts[middle] = ARROWS[moves[sample.actions[state]]] if sample.actions else "·"
                if sample.values and (value := sample.values[state]) is not None:
                    if tall > 1:
                        texts[middle + 1] = _value_text(value, wide - 1) * (wide >= 4)
                    elif wide >= 6:
                        texts[middle] += _value_text(value, 4)
                    if moment.look.has_shades and high > low:
                        ink = HEAT + round((value - low) / (high - low) * (HEAT_LEVELS - 1))
            y, x = top + (row - first) * tall, left + column * wide
            for line, text in enumerate(texts):
                picture.write(y + line, x, text.center(wide), ink)
            if state == here:
                picture.write(y + middle, x, "@".center(wide), ALERT)
    return picture


def taxi(moment: Moment) -> Picture:
    place, trip = divmod(int(moment.pose[0]), 20)
    passenger, destination = divmod(trip, 4)
    picture = Picture(moment.width, moment.height)
    tall, wide = _cell_size(5, 5, moment.width, moment.height - 1)
    wide = max(wide, 4)
    top, left = max((moment.height - 5 * tall - 1) // 2, 0), max((moment.width - 5 * wide) // 2, 0)
    stands = {cell: name for name, cell in TAXI_STANDS.items()}
    for cell in np.ndindex(5, 5):
        state = (cell[0] * 5 + cell[1]) * 20 + trip  # the policy for this same trip
        arrow = "↓↑→←PD"[moment.sample.actions[state]] if moment.sample.actions else "·"
        y, x = top + tall * cell[0], left + wide * cell[1]
        row, column = y + (tall - 1) // 2, x + wide // 2 - 1
        picture.write(row, column - 1, stands.get(cell, " "), GOOD)
        is_here = cell == divmod(place, 5)
        picture.write(row, column, "@" if is_here else arrow, ALERT if is_here else PLAIN)
        for line in range(tall * (cell in TAXI_WALLS)):
            picture.write(y + line, x + wide - 1, "│", MUTED)
    names = [*TAXI_STANDS, "aboard"]
    picture.centre(top + 5 * tall, f"{names[passenger]} → {names[destination]}")
    return picture
