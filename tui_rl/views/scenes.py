"""The agent in its environment, drawn in text from a replay sample."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tui_rl.runs.model import Results, Sample
from tui_rl.views import terminal
from tui_rl.views.charts import framed
from tui_rl.views.picture import ALERT, GOOD, HEAT, HEAT_LEVELS, MUTED, PLAIN, Look, Picture
from tui_rl.views.plot import Plot, Series
from tui_rl.views.terminal import Canvas
from tui_rl.views.text import number

BODY, LIMB = 0, 1
ARROWS = {"<": "←", ">": "→", "^": "↑", "v": "↓"}
TAXI_STANDS = {"R": (0, 0), "G": (0, 4), "Y": (4, 0), "B": (4, 3)}
TAXI_WALLS = {(0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)}  # each is to the right of this cell


@dataclass
class Moment:
    scene: dict[str, Any]
    config: Results
    sample: Sample
    pose: Any  # None if the sample has only values
    width: int
    height: int
    look: Look


def sample_to_show(config: Results, episode: int | None) -> Sample | None:
    """A run that ends in mid-episode has no last film, so it borrows the one before."""
    sample = config.sample_at(episode)
    if sample is None or sample.frames or not (earlier := config.sample_at(sample.episode - 1)):
        return sample
    return replace(sample, frames=earlier.frames) if sample.values else earlier


def draw(
    scene: dict[str, Any],
    config: Results,
    sample: Sample,
    frame: int,
    width: int,
    height: int,
    look: Look,
) -> Picture:
    pose = sample.frames[min(frame, len(sample.frames) - 1)] if sample.frames else None
    picture = Picture(width, height)
    if width >= 8 and height >= 3:
        try:
            painter = PAINTERS.get(str(scene.get("kind")), _numbers)
            return painter(Moment(scene, config, sample, pose, width, height, look))
        except (TypeError, ValueError, LookupError, ArithmeticError):  # the file can hold anything
            picture.centre(height // 2, "nothing to draw")
    return picture


class Stage:
    """A canvas in the env's own units, on which circles stay round."""

    def __init__(
        self, moment: Moment, x: tuple[float, float], y: tuple[float, float], stretch: bool = False
    ) -> None:
        self.canvas = canvas = Canvas(moment.width, moment.height, moment.look)
        tall = 2 if moment.look.ascii else 1  # a character is twice as tall as it is wide
        self.x_scale, self.y_scale = (
            (canvas.x_dots - 1) / (x[1] - x[0]),
            (canvas.y_dots - 1) / (y[1] - y[0]),
        )
        if not stretch:
            self.y_scale = min(self.y_scale, self.x_scale / tall)
            self.x_scale = self.y_scale * tall
        self.middle = (sum(x) / 2, sum(y) / 2)

    def dots(self, x: Any, y: Any) -> tuple[Any, Any]:
        canvas = self.canvas
        across = (np.asarray(x, float) - self.middle[0]) * self.x_scale + (canvas.x_dots - 1) / 2
        up = (np.asarray(y, float) - self.middle[1]) * self.y_scale + (canvas.y_dots - 1) / 2
        return np.clip(across, -1, canvas.x_dots), np.clip(up, -1, canvas.y_dots)

    def line(self, x: Any, y: Any, ink: int, symbol: str = "#") -> None:
        self.canvas.stroke(*self.dots(x, y), ink, symbol=symbol)

    def finish(self, *marks: tuple[float, float, str, int]) -> Picture:
        picture = self.canvas.picture()
        for x, y, text, ink in marks:
            row, column = self.canvas.cell(*map(float, self.dots(x, y)))
            picture.write(row, column - len(text) // 2, text, ink)
        return picture


def _cartpole(moment: Moment) -> Picture:
    position, angle = moment.pose
    canvas = Canvas(moment.width, moment.height, moment.look)
    x = (min(max(position, -2.6), 2.6) / 5.6 + 0.5) * (canvas.x_dots - 1)
    length = min(canvas.y_dots - canvas.down - 1, 8 * canvas.down)
    lean = length * math.sin(angle) * (2 if moment.look.ascii else 1)
    slant = "|" if abs(angle) < 0.06 else "/" if angle > 0 else "\\"
    canvas.stroke(
        [x, x + lean], [canvas.down, canvas.down + length * math.cos(angle)], LIMB, symbol=slant
    )
    picture, ground = canvas.picture(), moment.height - 1
    margin = round(moment.width * 0.4 / 5.6)
    picture.write(ground, margin, "├" + "─" * (moment.width - 2 * margin - 2) + "┤", MUTED)
    picture.write(
        ground, canvas.cell(x, 0)[1] - 2, "▐███▌" if not moment.look.ascii else "[###]", BODY
    )
    return picture


def _mountain_car(moment: Moment) -> Picture:
    (position,) = moment.pose
    stage = Stage(moment, (-1.2, 0.6), (-1.1, 1.4), stretch=True)
    road = np.linspace(-1.2, 0.6, 40)
    stage.line(road, np.sin(3 * road), MUTED, ".")
    return stage.finish(
        (0.5, 1.35, "▶", GOOD), (position, math.sin(3 * position) + 0.12, "██", BODY)
    )


def _pendulum(moment: Moment) -> Picture:
    cos, sin = moment.pose
    stage = Stage(moment, (-1.05, 1.05), (-1.05, 1.05))
    stage.line([0, -sin], [0, cos], LIMB)
    return stage.finish((0, 0, "○", MUTED), (-sin, cos, "●", BODY))


def _acrobot(moment: Moment) -> Picture:
    upper, lower = (math.atan2(sin, cos) for cos, sin in (moment.pose[:2], moment.pose[2:]))
    knee = (math.sin(upper), -math.cos(upper))
    foot = (knee[0] + math.sin(upper + lower), knee[1] - math.cos(upper + lower))
    stage = Stage(moment, (-2.05, 2.05), (-2.05, 2.05))
    stage.line([-3, 3], [1, 1], MUTED, "-")
    stage.line([0, knee[0]], [0, knee[1]], BODY)
    stage.line([knee[0], foot[0]], [knee[1], foot[1]], LIMB)
    return stage.finish((0, 0, "○", MUTED))


def value_plot(config: Results, sample: Sample) -> Plot:
    """Estimated against true values, over the states that are not terminal."""
    truth = np.array(config.true_values, float)
    states = np.flatnonzero(np.isfinite(truth[: len(sample.values)]))
    plot = Plot(f"Values after episode {sample.episode:,}", "state", "value", y_range=(-1.0, 1.0))
    plot.x_range = (0.0, max(len(truth) - 1.0, 1.0))
    estimates = np.array(sample.values, float)[states]
    plot.series = [
        Series(states * 1.0, truth[states], 2, label="true", faint=True),
        Series(states * 1.0, estimates, 0, label="estimated"),
    ]
    return framed([plot])[0]


def _walk(moment: Moment) -> Picture:
    drawing = terminal.draw(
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
                "●" if not moment.look.ascii else "@",
                LIMB,
            )
    return picture


def _grid(moment: Moment) -> Picture:
    rows, sample = [str(row) for row in moment.scene["map"]], moment.sample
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
                    ARROWS[moment.scene["moves"][sample.actions[state]]] if sample.actions else "·"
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


def _taxi(moment: Moment) -> Picture:
    place, errand = divmod(int(moment.pose[0]), 20)
    passenger, destination = divmod(errand, 4)
    picture = Picture(moment.width, moment.height)
    top, left = max((moment.height - 6) // 2, 0), max((moment.width - 20) // 2, 0)
    stands = {cell: name for name, cell in TAXI_STANDS.items()}
    for cell in np.ndindex(5, 5):
        state = (cell[0] * 5 + cell[1]) * 20 + errand  # the policy for this same errand
        arrow = "↓↑→←PD"[moment.sample.actions[state]] if moment.sample.actions else "·"
        row, column = top + cell[0], left + 4 * cell[1]
        picture.write(row, column, stands.get(cell, " "), GOOD)
        is_here = cell == divmod(place, 5)
        picture.write(row, column + 1, "@" if is_here else arrow, ALERT if is_here else PLAIN)
        picture.write(row, column + 3, "│" * (cell in TAXI_WALLS), MUTED)
    names = [*TAXI_STANDS, "aboard"]
    picture.centre(top + 5, f"{names[passenger]} → {names[destination]}")
    return picture


def _numbers(moment: Moment) -> Picture:
    """An env with no picture of its own: a gauge for each part of the observation."""
    picture, frames = Picture(moment.width, moment.height), np.array(moment.sample.frames, float)
    length = moment.width - 11
    for row, value in enumerate(moment.pose[: moment.height]):
        low, high = np.fmin.reduce(frames[:, row]), np.fmax.reduce(frames[:, row])
        picture.write(row, 0, f"{row} {number(value, 3):>7} " + "─" * length, MUTED)
        if value is not None and length > 0:
            share = (value - float(low)) / (float(high) - float(low)) if high > low else 0.5
            picture.write(row, 10 + round(share * (length - 1)), "●", BODY)
    return picture


PAINTERS: dict[str, Callable[[Moment], Picture]] = {
    "cartpole": _cartpole,
    "mountain-car": _mountain_car,
    "pendulum": _pendulum,
    "acrobot": _acrobot,
    "walk": _walk,
    "grid": _grid,
    "taxi": _taxi,
}
