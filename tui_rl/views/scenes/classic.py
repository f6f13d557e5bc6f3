"""The classic control tasks."""

import math

import numpy as np

from tui_rl.views.scenes.stage import BODY, LIMB, Moment, Stage
from tui_rl.views.terminal.canvas import Canvas
from tui_rl.views.terminal.picture import GOOD, MUTED, Picture


def cartpole(moment: Moment) -> Picture:
    position, angle = moment.pose
    canvas = Canvas(moment.width, moment.height, moment.look)
    x = (min(max(position, -2.6), 2.6) / 5.6 + 0.5) * (canvas.x_dots - 1)
    length = min(canvas.y_dots - canvas.down - 1, 8 * canvas.down)
    lean = length * math.sin(angle) * canvas.aspect
    slant = "/" if angle > 0 else "\\"
    heights = [canvas.down, canvas.down + length * math.cos(angle)]
    canvas.stroke([x, x + lean], heights, LIMB, "|" if abs(angle) < 0.06 else slant)
    picture, ground = canvas.picture(), moment.height - 1
    margin = round(moment.width * 0.4 / 5.6)
    picture.write(ground, margin, "├" + "─" * (moment.width - 2 * margin - 2) + "┤", MUTED)
    picture.write(ground, canvas.cell(x, 0)[1] - 2, "▐███▌", BODY)
    return picture


def mountain_car(moment: Moment) -> Picture:
    (position,) = moment.pose
    stage = Stage(moment, (-1.2, 0.6), (-1.1, 1.4), stretch=True)
    road = np.linspace(-1.2, 0.6, 40)
    stage.line(road, np.sin(3 * road), MUTED, ".")
    return stage.finish(
        (0.5, 1.35, "▶", GOOD), (position, math.sin(3 * position) + 0.12, "██", BODY)
    )


def pendulum(moment: Moment) -> Picture:
    cos, sin = moment.pose
    stage = Stage(moment, (-1.05, 1.05), (-1.05, 1.05))
    stage.line([0, -sin], [0, cos], LIMB)
    return stage.finish((0, 0, "○", MUTED), (-sin, cos, "●", BODY))


def acrobot(moment: Moment) -> Picture:
    upper, lower = (math.atan2(sin, cos) for cos, sin in (moment.pose[:2], moment.pose[2:]))
    knee = (math.sin(upper), -math.cos(upper))
    foot = (knee[0] + math.sin(upper + lower), knee[1] - math.cos(upper + lower))
    stage = Stage(moment, (-2.05, 2.05), (-2.05, 2.05))
    stage.line([-3, 3], [1, 1], MUTED, "-")
    stage.line([0, knee[0]], [0, knee[1]], BODY)
    stage.line([knee[0], foot[0]], [knee[1], foot[1]], LIMB)
    return stage.finish((0, 0, "○", MUTED))
