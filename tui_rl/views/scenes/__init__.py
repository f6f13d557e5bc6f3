"""The agent in its env, drawn in text from a replay sample. A new painter joins `PAINTERS`."""

from collections.abc import Callable

import numpy as np

from tui_rl.runs.layout import MALFORMED
from tui_rl.runs.model import Configuration, Sample
from tui_rl.views.scenes import classic, states, text
from tui_rl.views.scenes.stage import BODY, Moment
from tui_rl.views.terminal.picture import MUTED, Look, Picture
from tui_rl.views.text import number

PAINTERS: dict[str, Callable[[Moment], Picture]] = {
    "cartpole": classic.cartpole,
    "mountain-car": classic.mountain_car,
    "pendulum": classic.pendulum,
    "acrobot": classic.acrobot,
    "walk": states.line,
    "line": states.line,
    "arms": states.line,
    "plane": states.plane,
    "grid": states.grid,
    "taxi": states.taxi,
    "text": text.own_picture,
}


def is_drawn_by_env(config: Configuration, sample: Sample) -> bool:
    """Whether only the env can draw the sample, as the run holds just its moves or poses."""
    poses_only = config.scene.get("kind") == "text" and sample.frames and not sample.pictures
    return bool(sample.moves or poses_only)


def draw(
    config: Configuration, sample: Sample, frame: int, width: int, height: int, look: Look
) -> Picture:
    picture = Picture(width, height)
    if width >= 8 and height >= 3:
        try:
            kind = "numbers" if is_drawn_by_env(config, sample) else str(config.scene.get("kind"))
            painter = PAINTERS.get(kind, _numbers)
            return painter(Moment(config, sample, frame, width, height, look))
        except MALFORMED:
            picture.centre(height // 2, "nothing to draw")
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
