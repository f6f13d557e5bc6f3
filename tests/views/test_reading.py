"""Charts can be read: curves stay whole, the range fits, and axes and legends lose nothing."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from support.app import opened
from support.records import configuration, record

import tui_rl
from tui_rl.exchange import figures
from tui_rl.experiment import Change
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import DIVERGED, Sample
from tui_rl.runs.storage import store
from tui_rl.views import scenes
from tui_rl.views.charts import charts
from tui_rl.views.charts.heights import y_moved
from tui_rl.views.options import checked_view
from tui_rl.views.shown import shown_of
from tui_rl.views.terminal.canvas import Canvas
from tui_rl.views.terminal.panel import Panel
from tui_rl.views.terminal.picture import FAINT, SYMBOLS, Look
from tui_rl.views.terminal.plots import draw
from tui_rl.views.view import View, opening_view

COLOUR, NO_COLOUR, ASCII = LOOKS = [Look("dark"), Look("none"), Look("none", ascii=True)]
RAW = View(window=1)
RISING = np.linspace(0, 100, 300)
EARLY_FALL = [-25_000.0, *np.linspace(-100, -20, 299)]


def run_of(*curves):
    return record(*(configuration(curve, lr=place) for place, curve in enumerate(curves)))


def plot_of(run, view=RAW, behind=()):
    (plot,) = charts(shown_of([run], behind), view)
    return plot


def text_of(plot, width, height, look=COLOUR, cursor=None):
    lines = Panel(plot, width, height, look).lines(Console(), cursor)
    return ["".join(segment.text for segment in line) for line in lines]


def dots_of(plot, traces):
    drawing = draw(replace(plot, traces=traces), 80, 16, COLOUR)
    rows = [row[drawing.left :] for row in drawing.picture.characters[: drawing.rows]]
    return np.array([[max(ord(character) - 0x2800, 0) for character in row] for row in rows])


def columns_showing(drawing, colour, look):
    """Those in which a reader can tell that this curve is there."""
    picture = drawing.picture
    return sorted(
        column
        for row in range(drawing.rows)
        for column in range(drawing.left, picture.width)
        if (
            picture.inks[row][column] in (colour, colour + FAINT)
            if look.has_colour
            else picture.characters[row][column] == SYMBOLS[colour]
        )
    )


def longest_gap(drawing, colour, look):
    return max(np.diff([drawing.left, *columns_showing(drawing, colour, look), 79]))


def test_crossing_curves_keep_every_dot():
    plot = plot_of(run_of(RISING, RISING[::-1], 50 + 30 * np.sin(RISING / 9), RISING + 2))
    singly = [dots_of(plot, [trace]) for trace in plot.traces]
    assert (dots_of(plot, plot.traces) == np.bitwise_or.reduce(singly)).all()


def test_a_jump_is_one_unbroken_stroke():
    plot = plot_of(run_of([0.0] * 150 + [100.0] * 150))
    rows = np.flatnonzero(dots_of(plot, plot.traces).any(axis=1))
    assert len(rows) > 10 and (np.diff(rows) == 1).all()


@pytest.mark.parametrize(("look", "gap"), [(COLOUR, 12), (NO_COLOUR, 45), (ASCII, 12)])
def test_curves_that_run_together_all_show_from_end_to_end(look, gap):
    drawing = draw(plot_of(run_of(RISING, RISING, RISING)), 80, 16, look)
    assert all(longest_gap(drawing, colour, look) <= gap for colour in range(3))


@pytest.mark.parametrize("look", [COLOUR, ASCII])
def test_earlier_pokes_show_beside_the_current_one_which_leads(look):
    current, *earlier = (record(configuration([5.0] * 300, lr=lr)) for lr in range(4))
    drawing = draw(plot_of(current, behind=earlier), 80, 16, look)
    assert len(columns_showing(drawing, 0, look)) >= 36 and longest_gap(drawing, 0, look) <= 5
    assert all(longest_gap(drawing, colour, look) <= 24 for colour in (1, 2, 3))


def test_jagged_curves_do_not_hide_each_other():
    drawing = draw(plot_of(run_of([0.0, 9.0] * 900, [9.0, 0.0] * 900)), 80, 16, COLOUR)
    assert all(longest_gap(drawing, colour, COLOUR) <= 12 for colour in (0, 1))


def test_the_cliff_example_opens_on_its_learning_and_marks_its_first_fall():
    run = tui_rl.load(store.EXAMPLES / "example1.json")
    plot = plot_of(run.record, opening_view([run.record]))
    assert run.configs[0].series("reward").min() < -20_000 and -1000 < plot.y_range[0] < -200
    assert re.search("▼.* to -23.5k", text_of(plot, 80, 14)[-4])
    (axes,) = run.figure().axes
    assert axes.get_ylim()[0] > -1000 and [text.get_text() for text in axes.texts] == ["to -23.5k"]
    assert "v" in [line.get_marker() for line in axes.lines]


@pytest.mark.parametrize(
    "rewards",
    [
        [20.0] * 5 + [500.0] * 995,  # learnt at once
        [9.0] * 500 + [500.0] * 10 + [9.0] * 490,  # learnt and lost
        [0.001] * 990 + [1.0] * 10,  # learnt at last
        [0.0] * 700 + [-1.0] + [0.0] * 299,
        [-25_000.0, -30.0, -20.0],  # too short to tell
    ],
)
def test_what_is_no_outlier_stays_on_the_chart(rewards):
    assert plot_of(run_of(rewards)).y_range == (min(rewards), max(rewards))


def test_a_late_spike_in_an_error_is_cut_off_and_marked_where_it_is():
    errors = np.linspace(2, 1, 300)
    errors[200] = 1e6
    plot = plot_of(run_of(errors), replace(RAW, metric="rms_error"))
    drawing = draw(plot, 80, 16, COLOUR)
    top = str(drawing.picture).splitlines()[0]
    assert plot.y_range == (1, 2) and "to 1M" in top
    assert abs(top.index("▲") - drawing.column_of(201)) <= 1


def test_a_raw_value_off_the_chart_is_marked_too():
    rewards = np.linspace(-100, -20, 300)
    rewards[200] = -400
    drawing = draw(plot_of(run_of(rewards), View(y_bounds=(-100, -20))), 80, 16, COLOUR)
    assert drawing.picture.characters[drawing.rows - 1][drawing.column_of(201)] == "▼"


def test_a_sweep_opens_on_its_better_scores():
    plot = plot_of(run_of([-1.0], [-2.0], [-3.0], [-1e9]), View(chart="sweep"))
    assert plot.y_range == (-3, -1) and "▼" in text_of(plot, 80, 14)[-4]


def test_a_sweep_that_diverges_is_not_flattened_by_its_way_there():
    run = run_of([-1.0], [-1.2], [-1.4], [-6.0], [-9.0])
    assert plot_of(run, View(chart="sweep")).y_range == (-9, -1)
    run = record(*run.configs[:4], configuration([-9.0], statuses=[DIVERGED], lr=4))
    assert plot_of(run, View(chart="sweep")).y_range == (-1.4, -1)


def test_curves_wholly_off_the_chart_each_have_an_arrow():
    plot = plot_of(run_of(RISING, RISING + 500, RISING + 600), replace(RAW, y_bounds=(0, 100)))
    picture = draw(plot, 80, 16, COLOUR).picture
    marks = zip(picture.characters[0], picture.inks[0], strict=True)
    assert sorted(ink for character, ink in marks if character == "▲") == [1, 2]


def test_y_zooms_around_the_result_and_pans_as_far_as_the_data_goes():
    run = run_of(EARLY_FALL)

    def after(view, times, **move):
        for _ in range(times):
            view = y_moved(view, [plot_of(run, view)], **move)
        return view

    closer = after(RAW, 2, zoom=1)
    assert plot_of(run).y_range == (-100, -20)
    assert plot_of(run, closer).y_range == pytest.approx((-40, -20))
    assert plot_of(run, after(closer, 2, pan=-1)).y_range == pytest.approx((-50, -30))
    assert after(closer, 3, pan=1) == closer and after(closer, 2, zoom=-1) == RAW
    widest = after(RAW, 30, zoom=-1)
    assert plot_of(run, widest).y_range == pytest.approx((-25_000, -20))
    assert plot_of(run, after(widest, 1, zoom=1)).y_range == pytest.approx((-12_510, -20))


async def test_the_keys_zoom_and_pan_in_y():
    async with opened(replay=store.EXAMPLES / "example1.json") as user:
        await user.sees("q-learning")
        await user.press("end")
        await user.sees("to -23.5k")

        async def range_after(keys):
            await user.press(*keys)
            return user.dashboard.main.charts[0].y_range

        low, high = await range_after("")
        closer = await range_after("uu")
        assert np.ptp(closer) == pytest.approx((high - low) / 4)
        assert (await range_after("J"))[0] == pytest.approx(closer[0] - np.ptp(closer) / 4)
        assert (await range_after("U" * 9))[0] < -23_000 and "▼" not in user.screen
        assert await range_after("z") == (low, high)


def test_the_y_range_can_be_asked_for():
    run = run_of(EARLY_FALL)
    for asked, expected in (("all", (-25_000, -20)), ("-60..0", (-60, 0))):
        assert plot_of(run, checked_view([run], y=asked)).y_range == pytest.approx(expected)
    assert plot_of(run_of(RISING + 2), checked_view([run], y="0..50", log=True)).y_range == (2, 50)
    for wrong in ("5", "3..1", "0..inf", "a..b"):
        with pytest.raises(tui_rl.InputError, match="rising range"):
            checked_view([run], y=wrong)


@given(st.floats(-900, 900), st.floats(0.01, 900), st.integers(4, 60), st.booleans(), st.booleans())
def test_y_labels_are_evenly_spaced_and_stand_at_their_values(low, span, height, log, ascii):
    low = abs(low) + 0.01 if log else low
    plot = plot_of(run_of([low, low + span]), replace(RAW, log=log))
    drawing = draw(plot, 80, height, Look(ascii=ascii))
    lines = str(drawing.picture).splitlines()[: drawing.rows]
    labels = {row: line[: drawing.left - 1].strip() for row, line in enumerate(lines)}
    ticks = {row: float(label.replace("k", "e3")) for row, label in labels.items() if label}
    assert len({below - above for above, below in pairwise(ticks)}) == 1 or height < 6
    assert all(drawing.row_of(value) == row for row, value in ticks.items())
    assert not {"▲", "▼"} & set("".join(lines))


@pytest.mark.parametrize("width", range(24, 140, 7))
def test_x_labels_are_evenly_spaced(width):
    names = ["a", "b", "a-long-name", "c", "another-one", "d", "e", "f"]
    run = record(*(configuration([1.0 + len(name)], net=name) for name in names))
    for plot in (plot_of(run, View(chart="sweep")), plot_of(run_of(RISING))):
        axis = next(line for line in text_of(plot, width, 12) if "└" in line)
        gaps = np.diff([found.start() for found in re.finditer("┬", axis)])
        assert len(gaps) and np.ptp(gaps) <= 1


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("size", [(78, 20), (46, 9), (38, 8), (24, 12)])
def test_a_legend_and_a_readout_lose_no_curve(size, look):
    values = ["0", "0.4", "0.8", "0.9", "0.95", "0.975", "0.99", "1"]
    run = record(*(configuration([11.0 + k] * 9, lam=float(v)) for k, v in enumerate(values)))
    for cursor, wanted in ((None, values), (0.5, range(11, 19))):
        footer = " ".join(text_of(plot_of(run), *size, look, cursor)[-5:]) + " "
        assert all(re.search(rf"[ ●:]{re.escape(str(word))} ", footer) for word in wanted)


def test_long_labels_lose_their_middles_and_stay_apart():
    runs = [record(configuration(RISING), name=f"a rather long name, take {n}") for n in range(6)]
    (plot,) = charts(shown_of(runs), RAW)
    footer = " ".join(text_of(plot, 46, 9)[-3:])
    assert footer.count("●") == 6 and all(f"take {n}" in footer for n in range(6))


def steered(unit, at):
    config = configuration(RISING, RISING, lengths=[[2] * 300, [4] * 300])
    config.timeline = [
        Change(at=at, unit=unit, settings={"lr": 0.0005}),
        Change(at=20, unit=unit, budget=900),
        Change(at=9000, unit=unit, settings={"lr": 0}),
    ]
    return record(config)


@pytest.mark.parametrize(
    ("unit", "x", "expected"),
    [
        ("episodes", "episodes", 120),
        ("episodes", "steps", 360),
        ("steps", "episodes", 45),
        ("steps", "steps", 120),
        ("steps", "time", 1.2),
    ],
)
def test_a_change_is_placed_on_any_axis(unit, x, expected):
    ((at, text),) = plot_of(steered(unit, 120), replace(RAW, x=x)).traces[-1].changes.items()
    assert (at, text) == (pytest.approx(expected), "lr=0.0005")


@pytest.mark.parametrize("look", LOOKS)
def test_a_change_is_marked_on_its_curve_and_named_under_the_cursor(look):
    plot = plot_of(steered("episodes", 121))
    drawing = draw(plot, 80, 16, look)
    cell = drawing.picture.characters[drawing.row_of(RISING[120])][drawing.column_of(121)]
    assert cell == look.change and str(drawing.picture).count(look.change) == 1
    readouts = [text_of(plot, 80, 16, look, step / 75)[-1] for step in range(76)]
    named = [line for line in readouts if f"{look.change} lr=0.0005" in line]
    assert 1 <= len(named) <= 2 and named[0].startswith("episode 121")


def test_a_change_shows_in_a_figure_but_not_before_a_replay_reaches_it():
    run = steered("episodes", 120)
    assert [text.get_text() for text in figures.draw([run], RAW).axes[0].texts] == ["lr=0.0005"]
    assert not plot_of(run, replace(RAW, upto=Length("episode", 100))).traces[-1].changes


@pytest.mark.parametrize(("width", "height"), [(78, 20), (138, 36)])
def test_a_grid_fills_its_pane(width, height):
    config = configuration([1.0])
    config.scene = {"kind": "grid", "map": ["F" * 12] * 3 + ["S" + "H" * 10 + "G"], "moves": "^"}
    sample = Sample(episode=1, frames=[[36]], values=[*-np.arange(48.0)], actions=[0] * 48)
    picture = scenes.draw(config, sample, 0, width, height, COLOUR)
    painted = np.array(picture.inks) != picture.inks[0][0]
    assert painted.any(axis=1).all() and painted.any(axis=0).mean() > 0.9
    assert str(picture).count("@") == 1 and str(picture).count("↑") == 36


def test_episode_dots_stand_only_where_episodes_are():
    plot = plot_of(run_of(np.random.default_rng(0).choice([0.0, 100.0], 1000)), View())
    lit = dots_of(plot, [trace for trace in plot.traces if trace.kind == "raw"]).any(axis=1)
    assert lit.sum() == 2


@pytest.mark.parametrize("width", [30, 48, 78])
def test_a_readout_leaves_the_x_axis_in_view(width):
    plot = plot_of(run_of(*(RISING + 10 * place for place in range(5))))
    lines = text_of(plot, width, 13, cursor=0.5)
    axis = next(place for place, line in enumerate(lines) if "└" in line)
    assert len(lines) == 13 and lines[axis + 1].split()[0] == "0"
    assert "".join(lines[axis + 2 :]).count("●") == 5


@pytest.mark.parametrize("status", ["finished", "running"])
def test_a_figure_ends_at_its_last_point(status):
    lengths = [np.full(300, 2), np.full(300, 3)]
    run = record(*(configuration(RISING, RISING, lengths=lengths, lr=lr) for lr in (1, 2)))
    run.header.status = status
    (axes,) = figures.draw([run], View(x="steps")).axes
    assert axes.get_xlim()[1] == max(line.get_xdata().max() for line in axes.lines) == 600


def test_a_scene_keeps_nothing_of_the_frame_before():
    def frame(*x):
        canvas = Canvas(20, 5, COLOUR)
        canvas.stroke(x, [0, 19], 0)
        return canvas.picture()

    first = frame(0, 39)
    before = str(first)
    assert str(frame(39, 0)) != before
    assert str(frame(0, 39)) == before == str(first)


def sweep_of(**grids):
    """Each setting has an algorithm of its own, which scores its value of that setting."""
    run = record(*(configuration([v] * 6, **{k: v}) for k, own in grids.items() for v in own))
    for config in run.configs:
        (config.algorithm,) = config.settings
    run.experiment.grids = [{"algorithm": [name], name: own} for name, own in grids.items()]
    return plot_of(run, View(chart="sweep", against=",".join(grids)))


def test_a_cursor_reads_no_value_where_a_sweeps_line_has_not_begun():
    footer = text_of(sweep_of(epsilon=[0.01, 0.1], c=[0.5, 2.0]), 120, 16, cursor=0.0)[-1]
    assert "by epsilon: 0.01" in footer and "by c: –" in footer


def test_a_cursor_reads_the_last_point_of_a_sweep_over_negative_values():
    footer = text_of(sweep_of(initial_value=[-10.0, -5.0]), 80, 16, cursor=1.0)[-1]
    assert footer.split()[-1] == "-5"


def test_a_sweep_of_several_settings_says_when_it_leaves_lines_out():
    plot = sweep_of(**{f"setting{place}": [1.0, 2.0] for place in range(12)})
    assert (len(plot.traces), plot.note) == (10, "10 of 12 lines")


def test_a_figure_with_nothing_to_draw_says_what_it_needs():
    with pytest.raises(tui_rl.InputError, match="an env with a grid or a plane"):
        figures.draw([run_of(RISING)], View(chart="map"))


def test_an_x_label_of_a_study_takes_a_line_if_the_legend_leaves_it_no_room():
    label = "computation, as % of an expected update of every pair"
    usual = plot_of(run_of(*[RISING] * 6))
    lines = text_of(replace(usual, x_label=label), 78, 11)
    assert len(lines) == 11 and lines[-1].strip() == label
    assert lines[-2].count("●") == 6
    assert len(text_of(replace(usual, x_label=label), 78, 11, cursor=0.5)) == 11
