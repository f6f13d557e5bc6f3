"""Charts tell the truth, and draw whatever they are given."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from support.records import configuration, fill, record

import tui_rl
from tui_rl.experiment import Budget
from tui_rl.runs.lengths import Length, whole_length
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, STARTED, WAITING, Configuration, Sample
from tui_rl.runs.series import Table
from tui_rl.views import scenes
from tui_rl.views.charts import charts
from tui_rl.views.shown import shown_of, standings
from tui_rl.views.tables import ranking
from tui_rl.views.terminal.panel import Panel
from tui_rl.views.terminal.picture import Look
from tui_rl.views.terminal.plots import draw
from tui_rl.views.terminal.ticks import height_axis, round_ticks
from tui_rl.views.text import plain, to_ascii
from tui_rl.views.verdict import verdicts
from tui_rl.views.view import View, opening_view

LOOKS = [Look("dark"), Look("light"), Look("none"), Look("ansi", ascii=True)]


def plots(run, **view):
    return charts(shown_of([run]), View(**view))


def text_of(panel, cursor=None):
    return ["".join(segment.text for segment in line) for line in panel.lines(Console(), cursor)]


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("window", [1, 20])
def test_one_zero_among_100_000_stays_visible(look, window):
    rewards = np.full(100_000, 500.0)
    rewards[61_803] = 0
    drawing = draw(plots(record(configuration(rewards)), window=window)[0], 80, 16, look)
    bottom = str(drawing.picture).splitlines()[drawing.rows - 1]
    assert bottom.lstrip().startswith("0")
    marks = [column for column in range(drawing.left, 80) if bottom[column] != " "]
    assert marks and all(abs(column - drawing.column_of(61_804)) <= 1 for column in marks)


def test_the_smoothed_past_does_not_change_as_a_run_grows():
    rewards = np.random.default_rng(0).normal(100, 30, 900)
    early, late = (plots(record(configuration(rewards[:n])))[0].traces[-1].y for n in (333, 900))
    assert early.tolist() == late[:333].tolist()
    assert late[:3] == pytest.approx([rewards[0], rewards[:2].mean(), rewards[:3].mean()])


def test_the_playhead_shows_what_a_shorter_run_would():
    rewards = np.random.default_rng(1).normal(size=(4, 200))
    whole, short = record(configuration(*rewards)), record(configuration(*rewards[:, :70]))
    for x in ("episodes", "steps"):
        assert plots(whole, upto=Length("episode", 70), x=x)[0].traces[-1].y == pytest.approx(
            plots(short, x=x)[0].traces[-1].y
        )
    (played,) = standings(shown_of([whole]), View(upto=Length("episode", 70)))
    assert played.summary.score == standings(shown_of([short]), View())[0].summary.score


def test_divergence_is_marked_where_it_happened_and_ends_the_mean():
    config = configuration(np.ones(100), np.append(np.ones(39), 1e9))
    config.statuses[1] = DIVERGED
    (plot,) = plots(record(config), window=1, spread="none")
    drawing = draw(plot, 80, 12, Look())
    assert str(drawing.picture).splitlines()[0].index("✕") == drawing.column_of(40)
    assert plot.traces[-1].x[-1] == 40
    assert plot.y_range[1] < 2


def test_the_cursor_reads_a_real_episode_of_a_long_run():
    rewards = np.arange(1.0, 50_001)
    panel = Panel(plots(record(configuration(rewards)), window=1)[0], 80, 12, Look())
    assert "episode 25000  ● a2c: 25000" in text_of(panel, cursor=0.5)[-1]


def test_the_threshold_is_drawn():
    run = record(configuration(np.full(50, 20.0), threshold=475))
    assert "solved┄┄" in str(draw(plots(run)[0], 60, 14, Look()).picture)


@given(st.floats(-1e9, 1e9), st.floats(1e-3, 1e9), st.integers(2, 12))
def test_ticks_are_round(low, span, most):
    bottom, rise, ticks = height_axis(low, low + span, 3 * most)
    assert bottom - rise / 2 <= low and bottom + rise * (3 * most - 0.5) >= low + span
    for found in (list(ticks.values()), round_ticks(low, low + span, most)):
        if len(found) > 1 and span > abs(low) * 1e-6:
            step = found[1] - found[0]
            assert round(step / 10 ** math.floor(math.log10(step * 1.001)), 2) in (1, 2, 2.5, 5)
            assert all(abs(tick / step - round(tick / step)) < 1e-2 for tick in found)


@given(
    st.lists(
        st.lists(st.lists(st.floats(), max_size=30), min_size=1, max_size=3), min_size=1, max_size=3
    ),
    st.lists(
        st.one_of(st.floats(allow_nan=False, allow_infinity=False), st.text(max_size=4), st.none()),
        min_size=3,
        max_size=3,
    ),
    st.builds(
        View,
        chart=st.sampled_from(["curves", "curves", "sweep", "heat"]),
        x=st.sampled_from(["episodes", "steps", "time"]),
        window=st.sampled_from([1, 3, 20]),
        log=st.booleans(),
        spread=st.sampled_from(["band", "seeds"]),
        zoom=st.sampled_from([(0.0, 1.0), (0.4, 0.4000001), (0.5, 1.0)]),
        y_zoom=st.sampled_from([(0.0, 1.0), (0.9, 0.900001), (-7.0, 3.0), (-math.inf, math.inf)]),
        upto=st.sampled_from([None, Length("episode", 1), Length("episode", 7), Length("step", 3)]),
    ),
    st.integers(0, 120),
    st.integers(0, 30),
    st.sampled_from(LOOKS),
    st.sampled_from([FINISHED, DIVERGED, FAILED, STARTED]),
    st.sampled_from([None, Budget("steps", 20)]),
)
def test_any_floats_draw_at_any_size(rewards, rates, view, width, height, look, status, budget):
    configs = [
        configuration(*seeds, statuses=[status] * 3, budget=budget, lr=lr)
        for seeds, lr in zip(rewards, rates, strict=False)
    ]
    shown = shown_of([record(*configs)])
    for chart in charts(shown, view):
        panel = Panel(chart, width, height, look)
        for cursor in (None, 0.3):
            lines = panel.lines(Console(), cursor)
            assert len(lines) == height
            assert all(sum(segment.cell_length for segment in line) == width for line in lines)
    rows = standings(shown, view)
    for column in ranking.columns(rows, view, look, {}, moving=True):
        assert all(str(column.cell(row)) for row in rows)


def test_a_sweep_has_a_line_for_each_value_and_diverged_cells_leave_the_top():
    run = tui_rl.run("td-lambda", alpha=[0.1, 0.5, 1], lambda_=[0, 1], episodes=10, seeds=20).record
    view = replace(opening_view([run]), chart="sweep", spread="none")
    (plot,) = charts(shown_of([run]), view)
    assert [str(trace.label) for trace in plot.traces] == ["lambda=0", "lambda=1"]
    assert plot.traces[1].x.tolist() == [0.1, 0.5, 1] and plot.traces[1].y[-1] == math.inf
    (heat,) = charts(shown_of([run]), replace(view, chart="heat"))
    assert heat.cells[0].tolist() == plot.traces[0].y.tolist()
    assert "✕" in "".join(text_of(Panel(heat, 60, 10, Look())))


def test_overlapping_configurations_are_said_to_be_tied():
    noise = np.random.default_rng(2).normal(size=(3, 8, 60))
    run = record(
        *(configuration(*(noise[k] + shift), lr=k) for k, shift in enumerate((0, 0.01, -9)))
    )
    rows = standings(shown_of([run]), View())
    assert [row.tied for row in rows] == [False, True, False]
    assert "1 config cannot be told apart" in verdicts(rows)[0]


@pytest.mark.parametrize(
    ("algorithm", "env"),
    [
        ("a2c", "CartPole-v1"),
        ("a2c", "Acrobot-v1"),
        ("a2c", "MountainCar-v0"),
        ("a2c", "Pendulum-v1"),
        ("a2c", "FrozenLake8x8-v1"),
        ("q-learning", "CliffWalking-v1"),
        ("q-learning", "Taxi-v4"),
        ("td-lambda", "RandomWalk-v0"),
    ],
)
def test_every_compiled_env_is_drawn_moving_from_the_json_alone(algorithm, env):
    trained = tui_rl.run(algorithm, env=env, episodes=2)
    trained.path.with_suffix(".weights").unlink()
    run = tui_rl.load(trained.path).record
    config = run.configs[0]
    sample = config.samples[1]
    for look in LOOKS:
        frames = range(min(len(sample.frames), 40))
        pictures = {str(scenes.draw(config, sample, f, 60, 12, look)) for f in frames}
        assert len(pictures) > 1 and not any("nothing to draw" in picture for picture in pictures)
        assert not look.ascii or not any("?" in to_ascii(picture) for picture in pictures)


@given(
    st.sampled_from([*scenes.PAINTERS, "other"]),
    st.lists(st.one_of(st.none(), st.floats(allow_nan=False, allow_infinity=False)), max_size=4),
    st.sampled_from([None, 7, [], ["SF", "F"], ["\x1b[2J"]]),
)
def test_a_made_up_scene_is_drawn_or_declined(kind, pose, grid):
    config, sample = configuration([1.0]), Sample(episode=1, frames=[pose], values=pose)
    config.scene = {"kind": kind, "map": grid, "moves": "<"}
    picture = str(scenes.draw(config, sample, 0, 30, 8, Look("dark")))
    assert [len(line) for line in picture.split("\n")] == [30] * 8 and "\x1b" not in picture


def test_text_for_a_terminal_has_no_controls_and_ascii_keeps_its_width():
    assert plain("a\x1b[31m\nb\x9b\u202e") == "a\ufffd[31m b\ufffd\ufffd"
    assert to_ascii("╭─λ é 日╮") == "+-L e ??+"


def wordy_grid():
    return record(
        *(
            configuration(
                [1.0, 2.0 + place], n_steps=n, bootstrap=bootstrap, terminal_reward=reward
            )
            for place, (n, bootstrap, reward) in enumerate(
                [(1, True, -1), (1, False, -1), (5, True, -2), (5, False, -2)]
            )
        )
    )


def drawn(chart, width, height):
    lines = Panel(chart, width, height, Look()).lines(Console())
    return "\n".join("".join(segment.text for segment in line) for line in lines)


def test_a_legend_too_long_to_fit_names_its_settings_once():
    (plot,) = plots(wordy_grid())
    assert "n_steps=5 bootstrap=false terminal_reward=-2" in drawn(plot, 120, 20)
    narrow = drawn(plot, 40, 15)
    assert "n_steps/bootstrap/terminal_reward" in narrow and "5/false/-2" in narrow


def test_long_labels_are_lined_up_under_their_settings():
    rows = standings(shown_of([wordy_grid()]), View())
    names = ranking.columns(rows, View(), Look(), {}, tabulate=True)[1]
    assert names.title == "  n_steps bootstrap terminal_reward"
    assert names.cell(rows[0]).plain == "  5       false     -2"


def test_narrow_panels_keep_a_scale_and_the_names_of_their_axes():
    run = record(
        *(configuration([a], alpha=a, gamma=g) for a in (0.2, 1.0, 1.8) for g in (0.5, 0.9))
    )
    (sweep,) = plots(run, chart="sweep", against="alpha")
    assert "0.5 1 1.5" in " ".join(drawn(sweep, 25, 12).split())
    (heat,) = plots(run, chart="heat", against="alpha")
    assert "→ alpha  ↑ gamma" in drawn(heat, 25, 12)


def test_a_log_scale_says_when_it_can_show_nothing():
    (plot,) = plots(record(configuration([-3.0, -2.0])), log=True)
    assert "no value is above 0" in drawn(plot, 60, 12)


def test_a_value_with_spaces_or_signs_stays_one_value():
    names = ("a b=c", "d e=f", "g", "h")
    (plot,) = plots(record(*(configuration([1.0, 2.0], note=name) for name in names)))
    assert "note  ● a b=c  ● d e=f  ● g  ● h" in drawn(plot, 80, 12)


def test_each_env_has_a_panel_and_a_scale_of_its_own_and_there_is_no_verdict_across_them():
    runs = [
        record(configuration(*np.full((3, 9), reward) + np.arange(9), env=env))
        for env, reward in (("CartPole-v1", 400.0), ("Acrobot-v1", -90.0))
    ]
    first, second = charts(shown_of(runs), View(window=1))
    assert (first.title, first.y_range) == ("CartPole-v1 · Reward", (400, 408))
    assert (second.title, second.y_range) == ("Acrobot-v1 · Reward", (-90, -82))
    assert verdicts(standings(shown_of(runs), View())) == ["Each env is ranked by itself."]


def test_a_live_run_shows_its_first_seeds_and_says_how_many():
    statuses = [FINISHED, STARTED, WAITING]
    config = configuration([5.0] * 40, [9.0] * 10, [], statuses=statuses)
    run = record(config, status="running")
    (plot,) = plots(run)
    assert [trace.y.tolist() for trace in plot.traces] == [[9] * 10, [5] * 40]
    assert "a2c (1/3 seeds)" in drawn(plot, 60, 12)
    (row,) = rows = standings(shown_of([run]), View())
    cells = {c.title: str(c.cell(row)) for c in ranking.columns(rows, View(), Look(), {}, True)}
    assert (cells["seeds"], cells["episode"], cells["final reward"]) == ("1/3", "40", "5")


def test_a_seed_that_ends_no_episode_is_named_and_the_others_are_drawn_singly():
    given = {"budget": Budget("steps", 30), "steps": [30] * 3}
    (plot,) = plots(record(configuration([1.0] * 30, [2.0] * 30, [], **given)), x="steps")
    assert [set(trace.y) for trace in plot.traces if len(trace.x)] == [{1}, {2}]
    assert "a2c ✕ stuck" in drawn(plot, 60, 12)


def test_a_run_with_no_episodes_charts_its_steps_and_replays_by_them():
    tables = {
        "episodes": Table("episode", ["length", "reward"], 2),
        "steps": Table("step", ["step", "reward_per_step"], 2),
    }
    config = Configuration(
        algorithm="a2c",
        env="e",
        settings={},
        seeds=[0, 1],
        budget=Budget("steps", 90),
        tables=tables,
    )
    for trial in (0, 1):
        fill(config, trial, {"steps": [[10, trial], [50, 2 + trial], [90, 4]]}, FINISHED, 0, 90)
    run = record(config)
    view = opening_view([run])
    assert whole_length([run]) == Length("step", 90)
    for x in ("steps", "episodes"):
        (plot,) = charts(shown_of([run]), replace(view, x=x, upto=Length("step", 60)))
        assert (plot.x_label, plot.y_label) == ("environment steps", "Reward per step")
        assert (plot.traces[-1].x.tolist(), plot.traces[-1].y.tolist()) == ([10, 50], [0.5, 2.5])
    assert "no episode has ended" in drawn(plots(run)[0], 60, 12)


def test_the_time_axis_follows_each_seeds_clock():
    config = configuration([1.0] * 100, [3.0] * 100)
    config.seconds[:] = 1, 4
    mean = plots(record(config), x="time")[0].traces[-1]
    assert (mean.x[0], mean.x[-1], set(mean.y)) == (pytest.approx(0.04), 1, {2})


def test_a_length_that_one_seed_limits_is_named():
    run = record(configuration([1.0] * 90, [2.0] * 12, statuses=[STARTED] * 2), status="stopped")
    assert verdicts(standings(shown_of([run]), View())) == [
        "Scores are over the first 12 episodes."
    ]


def test_the_scale_fits_what_came_before_a_divergence_among_several_seeds():
    rising = np.arange(50.0)
    config = configuration(
        rising, rising, [*rising[:29], 1e9], statuses=[FINISHED] * 2 + [DIVERGED]
    )
    assert plots(record(config), window=1)[0].y_range == (0, 48)
