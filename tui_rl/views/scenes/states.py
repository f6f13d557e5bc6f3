"""Envs whose states are drawn with the agent's values and greedy actions, as on the charts."""

import numpy as np

from tui_rl.runs import layout
from tui_rl.views.charts import maps, sampled, values
from tui_rl.views.charts.axes import framed
from tui_rl.views.scenes.stage import LIMB, Moment
from tui_rl.views.terminal import grid as grids
from tui_rl.views.terminal import heat, plots
from tui_rl.views.terminal.picture import ALERT, GOOD, MUTED, PLAIN, Picture

TAXI_STANDS = {"R": (0, 0), "G": (0, 4), "Y": (4, 0), "B": (4, 3)}
TAXI_WALLS = {(0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)}  # each is to the right of this cell


def line(moment: Moment) -> Picture:
    """Value by state, or a bandit's arms."""
    plot = framed(values.value_plots(moment.config, [moment.sample]))[0]
    drawing = plots.draw(plot, moment.width, moment.height, moment.look)
    picture, column = drawing.picture, drawing.left + 1
    has_key = drawing.x and moment.look.has_colour and moment.width > 34
    for trace in plot.traces:
        if has_key and trace.label:
            picture.write(0, column, str(trace.label), trace.colour, under=True)
            column += len(str(trace.label)) + 2
    axes = layout.quantities(moment.config.scene)
    if drawing.x and moment.pose and axes:
        x = moment.pose[0] if axes[0].is_continuous else axes[0].positions[int(moment.pose[0])]
        if plot.x_names and len(plot.x_names) < len(axes[0].positions):
            x -= 1  # the plot leaves out the terminal state at the left end
        estimates = plot.traces[0]
        y = np.interp(x, estimates.x, np.nan_to_num(estimates.y))
        picture.write(drawing.row_of(y), drawing.column_of(x), "@", LIMB)
    return picture


def grid(moment: Moment) -> Picture:
    scene, found = moment.config.scene, maps.grid_map(moment.config, moment.sample)
    if moment.pose:
        found.here = next(iter(maps.cells_passed(scene, [moment.pose])), None)
        if scene.get("path"):
            found.path = maps.cells_passed(scene, moment.sample.frames[: moment.frame + 1])
    return grids.draw(found, moment.width, moment.height, moment.look)


def plane(moment: Moment) -> Picture:
    """The policy, or else the values, on the sheet that the agent is in."""
    config, sample = moment.config, moment.sample
    sheets = maps.policy_maps(config, sample) or maps.value_maps(config, sample)
    shown, places = sheets[0], layout.place_count(config.scene)
    if moment.pose and not shown.x.is_continuous:
        one_hot = (np.arange(places) == moment.pose[0]).astype(float)
        _, _, is_here = sampled.plane_of(config.scene, one_hot)
        for sheet, y, x in np.argwhere([*is_here.values()]).tolist():
            shown = sheets[sheet]
            shown.here = (y, x)
    return heat.draw(shown, moment.width, moment.height, moment.look)


def taxi(moment: Moment) -> Picture:
    place, trip = divmod(int(moment.pose[0]), 20)
    passenger, destination = divmod(trip, 4)
    picture = Picture(moment.width, moment.height)
    tall, wide = grids.cell_size(5, 5, moment.width, moment.height - 1)
    tall, wide = max(tall, 1), max(wide, 4)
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
        if cell in TAXI_WALLS:
            for line in range(tall):
                picture.write(y + line, x + wide - 1, "│", MUTED)
    names = [*TAXI_STANDS, "aboard"]
    picture.centre(top + 5 * tall, f"{names[passenger]} → {names[destination]}")
    return picture
