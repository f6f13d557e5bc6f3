"""Maps, values by state, weights and running totals, from runs that are made up."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rich.console import Console
from support.records import configuration, record

from tui_rl.errors import InputError
from tui_rl.exchange import figures
from tui_rl.exchange.export import export
from tui_rl.experiment import Budget, Chart
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import Sample
from tui_rl.views import scenes
from tui_rl.views.charts import OF_SAMPLES, charts
from tui_rl.views.options import checked_view
from tui_rl.views.shown import shown_of
from tui_rl.views.terminal.arrangement import paged
from tui_rl.views.terminal.panel import Panel
from tui_rl.views.terminal.picture import Look
from tui_rl.views.text import to_ascii

LOOKS = [Look("dark"), Look("ansi"), Look("none"), Look("dark", ascii=True)]
GRID = {"kind": "grid", "map": ["S.#", "H.G"], "moves": "^>v<↗o", "wind": [0, 2, 0]}
TRACK = {"kind": "grid", "map": ["#..G"] * 39 + ["#SS#"], "per_cell": 2, "path": True}
PLANE = {
    "kind": "plane",
    "axes": [
        {"name": "ace", "labels": ["none", "usable"]},
        {"name": "sum", "first": 12, "count": 2},
        {"name": "card", "first": 1, "count": 3},
    ],
    "actions": ["stick", "hit"],
}
SMOOTH = {"kind": "plane", "axes": [{"name": name, "low": -1, "high": 1} for name in "xv"]}
LINE = {"kind": "line", "axes": [{"name": "capital", "count": 5}], "ends": True}
LINE |= {"action_name": "stake", "true_values": [0, 0.1, 0.2, 0.3, 0], "shares": [0, 1, 2, 1, 0]}
SCENES = {"grid": (GRID, 6), "track": (TRACK, 160), "plane": (PLANE, 12), "line": (LINE, 5)}
SCENES |= {"smooth": (SMOOTH, 1024), "arms": ({"kind": "arms", "means": [1, 2, 3]}, 0)}


def swept(name, **chart):
    """After sweep k, state s is worth 100k + s, and its action is 1 where s is odd."""
    scene, states = SCENES[name]
    config = configuration([1.0] * 10, budget=Budget("steps", 10))
    config.scene, config.step_name = scene, "sweep"
    config.add_samples(
        [
            Sample(
                episode=k,
                step=k,
                values=[100.0 * k + s for s in range(states)],
                actions=[s % 2 for s in range(states)],
                weights=[2.0**k, 2.0**k, -1.0 if k < 10 else None],
            )
            for k in range(11)
        ]
        + [Sample(episode=10, frames=[[0], [2]])]
    )
    return with_chart(record(config), **chart)


def with_chart(run, **chart):
    run.experiment.chart = Chart(**chart)
    return run


def drawn(run, upto=None, **options):
    view = replace(checked_view([run], **options), upto=upto and Length("step", upto))
    return charts(shown_of([run]), view)


def text_of(chart, width, height, look=LOOKS[0]):
    lines = Panel(chart, width, height, look).lines(Console())
    return ["".join(segment.text for segment in line) for line in lines]


def test_a_map_has_a_panel_for_each_time_and_follows_the_playhead():
    run = swept("grid", at=[0, 3, 99])
    assert [chart.values[0, 1] for chart in drawn(run)] == [1, 301, 1001]
    assert [chart.title for chart in drawn(run, upto=5)] == ["Values and policy · sweep 5"]
    assert [chart.values[0, 0] for chart in drawn(run, at="2,last")] == [200, 1000]
    assert [chart.values[0, 0] for chart in drawn(run, at="last")] == [1000]
    with pytest.raises(InputError, match="at"):
        drawn(run, at="soon")


def test_a_grid_shows_its_ties_its_wind_and_walls_that_have_moved():
    run = swept("grid")
    last = run.configs[0].step_samples[10]
    last.ties, last.scene = [0b1001, 0b111111, 0b110000, 1, 1, 1], {"map": ["S..", "H#G"]}
    (before,), (after,) = drawn(run, upto=9), drawn(run)
    assert np.isnan(before.values).tolist() == [[False, False, True], [True, False, True]]
    assert np.isnan(after.values).tolist() == [[False] * 3, [True] * 3]
    lines = [line.split() for line in text_of(after, 24, 5, Look("none"))]
    assert lines[:2] == [["S", "←↑", "·", "○↗"], ["1000", "1001", "1002"]]
    assert lines[-1] == ["0", "2", "0"]


def test_a_path_is_not_lost_on_a_track_that_is_taller_than_the_pane():
    (track,) = drawn(swept("track"))
    assert track.path == [(0, 0), (0, 1)]
    assert "@" in text_of(track, 30, 8, Look("none"))[0]


def test_a_plane_shows_each_sheets_policy_over_time_and_then_its_values():
    found = drawn(swept("plane", at=[1, 10]))
    assert [chart.title for chart in found] == [
        *(f"Policy · {ace} · sweep {k}" for ace in ("none", "usable") for k in (1, 10)),
        *(f"Value · {ace} · sweep 10" for ace in ("none", "usable")),
    ]
    assert found[-1].cells.tolist() == [[1006, 1007, 1008], [1009, 1010, 1011]]
    rows = [line.split() for line in text_of(found[0], 40, 4)]
    assert rows[:3] == [["13", "hit", "stick", "hit"], ["12", "stick", "hit", "stick"], [*"123"]]


def test_a_planes_axes_can_be_turned_and_its_values_drawn_as_costs():
    run = swept("smooth")
    run.configs[0].scene = SMOOTH | {"x": "x", "cost": True}
    costs = drawn(run)[0]
    assert (costs.x_label, costs.y_label, costs.title) == ("x", "v", "Cost to go · sweep 10")
    assert costs.cells[:2, :2].tolist() == [[-1000, -1032], [-1001, -1033]]


def test_values_have_a_line_for_each_time_reached_the_truth_and_the_last_policy():
    values, policy = drawn(swept("line", at=[1, 2, 10]), upto=5)
    *lines, shares = values.traces
    assert {str(trace.label): trace.y.tolist() for trace in lines} == {
        **{f"sweep={k}": [100 * k + s for s in (1, 2, 3)] for k in (1, 2, 5)},
        "true": [0.1, 0.2, 0.3],
    }
    assert values.y_range == (0.1, 1003) and shares.x[shares.high.argmax()] == 2
    assert [trace.y.tolist() for trace in policy.traces] == [[1, 0, 1]]


def test_configurations_share_a_panel_only_if_they_share_their_true_values():
    first, second = (swept("line").configs[0] for _ in range(2))
    first.settings, second.settings = {"gamma": 0.5}, {"gamma": 0.9}
    values, _ = drawn(record(first, second), chart="values")
    assert [str(t.label) for t in values.traces if t.label] == ["gamma=0.5", "gamma=0.9", "true"]
    second.scene = LINE | {"true_values": [0, 1, 2, 3, 0]}
    panels = drawn(record(first, second), chart="values")[::2]
    assert [panel.traces[1].y.tolist() for panel in panels] == [[0.1, 0.2, 0.3], [1, 2, 3]]


def test_weights_that_grow_are_drawn_whole_and_equal_ones_once():
    (plot,) = drawn(swept("grid", kind="weights"))
    assert [str(trace.label) for trace in plot.traces] == ["w1–w2", "w3"]
    assert plot.traces[0].y.tolist() == [2**k for k in range(11)]
    assert (plot.x_label, plot.y_range) == ("sweep", (-1, 1024))


def test_totals_add_up_by_episode_and_by_step():
    config = configuration([1.0, 2.0, 4.0], [3.0, 0.0, 0.0], lengths=[[2, 2, 6], [5, 4, 1]])
    run = record(config)

    def heights(at, **options):
        line = drawn(run, **options)[0].traces[-1]
        return np.interp(at, line.x, line.y).tolist()

    assert heights([1, 2, 3], total=True) == [2, 3, 5]
    assert heights([1, 3, 4.5, 7, 10], total=True, x="steps") == [0, 0.5, 1.5, 3, 5]
    assert heights([1, 3, 4.5, 7, 10], metric="episodes") == [0, 0.5, 1, 1.5, 3]


def test_a_binned_row_counts_in_a_total_for_all_that_it_holds():
    config = configuration([1.0, 2.0, 4.0], lengths=[[1, 3, 7]])
    config.tables["episodes"].columns = ["episode", "reward", "left_share"]
    (plot,) = drawn(record(config), total=True)
    assert np.interp([1, 3, 7], plot.traces[-1].x, plot.traces[-1].y).tolist() == [1, 5, 21]
    (shares,) = drawn(record(config), metric="left_share")
    assert "100%" in "".join(text_of(shares, 40, 12))


def test_a_studys_scales_and_labels_hold_only_for_its_own_chart():
    chart = {"x_log": True, "y_range": (0, 9), "y_label": "Loot", "levels": {"best": 8}}
    run = with_chart(record(configuration(np.linspace(1, 5, 1000))), also=["length"], **chart)
    (own,), (other,) = drawn(run), drawn(run, metric="length")
    assert (own.x_range, own.y_range, own.y_label, own.x_log) == ((1, 1000), (0, 9), "Loot", True)
    assert own.traces[-1].dashed and {*own.traces[-1].y} == {1}
    assert "best┄" in "".join(text_of(own, 60, 14))
    assert not (other.x_log or other.levels or other.y_fixed) and other.y_label != "Loot"
    assert not drawn(run, x_log=False)[0].x_log


def test_a_sweep_puts_each_grid_against_its_own_setting():
    by_epsilon = [configuration([e], epsilon=e, c=1) for e in (1 / 8, 1 / 4)]
    run = record(*by_epsilon, *(configuration([c], epsilon=0, c=c) for c in (1, 2)))
    grids = [{"epsilon": [1 / 8, 1 / 4], "c": [1]}, {"epsilon": [0], "c": [1, 2]}]
    run.experiment.grids = [{"algorithm": ["a2c"]} | grid for grid in grids]
    (plot,) = drawn(with_chart(run, x="epsilon,c"))
    lines = {str(trace.label): (trace.x.tolist(), trace.y.tolist()) for trace in plot.traces}
    assert lines == {"c=1 by epsilon": ([1 / 8, 1 / 4],) * 2, "epsilon=0 by c": ([1, 2],) * 2}
    assert [*plot.named_ticks.values()] == ["1/8", "1/4", "1/2", "1", "2"]


@given(
    st.sampled_from([*SCENES]),
    st.sampled_from(OF_SAMPLES),
    st.integers(0, 90),
    st.integers(1, 30),
    st.sampled_from(LOOKS),
)
def test_they_fill_any_space_in_any_look(name, kind, width, height, look):
    for chart in (found := drawn(swept(name, at=[0, 10]), chart=kind)):
        lines = text_of(chart, width, height, look)
        assert [len(line) for line in lines] == [width] * height
        assert "?" not in to_ascii("".join(lines)) or not look.ascii
    page, across = paged(found, width, height, len(found) - 1)
    assert page[-1] == len(found) - 1 and across >= 1


@pytest.mark.parametrize("name", SCENES)
def test_the_agent_pane_draws_every_layout(name):
    config = swept(name).configs[0]
    sample = replace(config.step_samples[9], frames=[[1]] * (name != "arms"))
    picture = str(scenes.draw(config, sample, 0, 50, 12, Look("dark")))
    assert "nothing" not in picture and ("@" in picture) == (name not in ("arms", "smooth"))


@pytest.mark.parametrize("damage", [{"map": 3}, {"axes": [7]}, {"axes": [{}] * 2}, {"moves": 1}])
@pytest.mark.parametrize("name", ["grid", "plane", "line"])
def test_a_damaged_scene_is_drawn_or_declined(name, damage):
    run = swept(name)
    run.configs[0].scene = run.configs[0].scene | damage
    for kind in OF_SAMPLES:
        assert all(len(text_of(chart, 40, 9)) == 9 for chart in drawn(run, chart=kind))


def test_figures_hold_the_numbers_and_can_be_small(tmp_path):
    run = swept("grid")
    (axes,) = figures.draw([run], checked_view([run])).axes
    assert {text.get_text() for text in axes.texts} == {"S", "G", "1000", "1001", "1004"}
    with Image.open(export([swept("smooth")], tmp_path / "small.png", width=300)) as image:
        assert (image.width, image.mode) == (300, "P")
