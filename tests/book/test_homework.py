"""What a student does with the studies: other inputs, the numbers, and a small terminal."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest

import tui_rl
from tui_rl.app.train.form_state import FormState
from tui_rl.runs.notes import notes
from tui_rl.views.charts import charts
from tui_rl.views.options import checked_view
from tui_rl.views.overall import is_worth_summing_up
from tui_rl.views.shown import shown_of
from tui_rl.views.terminal import shades
from tui_rl.views.terminal.arrangement import paged
from tui_rl.views.terminal.panel import picture_of
from tui_rl.views.terminal.picture import Look


@pytest.fixture
def solve(tmp_path):
    return lambda **given: tui_rl.run("value-iteration", dir=tmp_path, jobs=1, **given)


def charts_of(run, **view):
    return charts(shown_of([run.record]), checked_view([run.record], **view))


def test_the_values_of_a_gambler_with_the_odds_are_those_of_gamblers_ruin(solve, tmp_path):
    run = solve(env_args={"goal": 9, "heads": 0.6}, steps=300)
    table, ratio = run.values(), 0.4 / 0.6
    assert table.capital.tolist() == [*range(1, 9)] and set(table.action) == {1}
    assert np.allclose(table.value, (1 - ratio**table.capital) / (1 - ratio**9), atol=1e-6)
    with run.export(tmp_path / "a.values.csv", at="1,last").open() as file:
        rows = [*csv.DictReader(file)]
    assert {row["step"] for row in rows} == {"1", "300"}
    assert [float(row["value"]) for row in rows[-8:]] == table.value.tolist()


def test_a_run_with_no_scene_has_no_values(tmp_path):
    with pytest.raises(tui_rl.InputError, match="no values"):
        tui_rl.run("ucb", steps=10, dir=tmp_path, jobs=1).values()


@pytest.mark.parametrize(("env", "path"), [("WindyGridworld-v0", 15), ("CliffWalking-v1", 13)])
def test_by_default_the_start_is_worth_minus_the_shortest_path(solve, env, path):
    assert solve(env=env).values().query("row == 3 and column == 0").value.item() == -path


def test_sweeps_that_ran_out_early_say_so(solve):
    notes = [row["notes"] for row in solve(env_args={"heads": [0.4, 0.55]}).summary()]
    assert notes[0] == [] and "raise steps" in notes[1][0]


def test_a_map_can_be_one_text():
    class Maze(tui_rl.GridWorld):
        map = """
            S.#
            ..G
        """

    assert Maze(SimpleNamespace()).scene["map"] == ["S.#", "..G"]
    Maze.wind = [0, 1]
    with pytest.raises(ValueError, match="each of 3 columns"):
        Maze(SimpleNamespace())


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("Fig. 4.1", "fig-4-1"),
        ("example 5.4", "fig-5-3"),
        ("5.4", "fig-5-4"),
        ("maximization", "fig-6-5"),
        ("ch7", "fig-7-2"),
    ],
)
def test_a_study_is_found_as_the_book_names_it(words, name):
    assert [row["name"] for row in tui_rl.contents(words)] == [name]


def test_a_poke_cannot_push_the_best_score_off_the_chart(tmp_path):
    small = {"n_steps": [1, 4], "alpha": [0, 0.3], "seeds": 10, "dir": tmp_path, "jobs": 1}
    assert charts_of(tui_rl.study("fig-7-2", **small))[0].y_range == (0.25, 0.55)
    poked = tui_rl.study("fig-7-2", env_args={"states": 5}, **small)
    assert charts_of(poked)[0].y_range[0] <= min(row["score"] for row in poked.summary()) < 0.25


def test_a_poke_cannot_push_a_whole_curve_off_the_chart(tmp_path):
    small = {"seeds": 10, "dir": tmp_path, "jobs": 1}
    assert charts_of(tui_rl.study("example-6-6", **small))[0].y_range == (-100, 0)
    poked = tui_rl.study("example-6-6", epsilon=0.3, **small)
    assert charts_of(poked)[0].y_range[0] <= min(row["score"] for row in poked.summary()) < -100


def test_another_score_does_not_keep_the_study_s_label(tmp_path):
    small = {"alpha": [0.3, 0.5], "episodes": 2, "seeds": 2, "dir": tmp_path, "jobs": 1}
    for score, label in (
        ("lowest_mean_length", "steps an episode"),
        ("final_reward", "final reward"),
    ):
        assert charts_of(tui_rl.study("fig-10-4", score=score, **small))[0].y_label == label


def test_a_predictor_has_a_map_of_a_continuous_plane(tmp_path):
    run = tui_rl.run("td-lambda", env="MountainCar-v0", gamma=0.9, episodes=50, dir=tmp_path)
    # No episode reaches the goal, so a state that is often visited is worth −1 / (1 − γ).
    assert run.values()["value"].min() == pytest.approx(-10, abs=1)


@pytest.mark.parametrize(("settings", "falls"), [({}, True), ({"epsilon_end": 0.2}, False)])
def test_a_note_says_if_a_given_epsilon_falls_unasked(settings, falls, tmp_path):
    run = tui_rl.run("q-learning,dyna-q", epsilon=0.3, episodes=3, dir=tmp_path, **settings)
    found = [" ".join(notes(run.record, config)) for config in run.configs]
    assert ["epsilon falls to 0.1" in text for text in found] == [falls, False]


def test_each_number_of_cars_moved_has_its_own_shade():
    assert len(set(shades.levels(np.arange(-5.0, 6), (-5, 5)))) == 11


def test_narrow_panes_name_both_axes_and_leave_room_for_each_panel(solve):
    drawn = str(picture_of(charts_of(solve(env="Blackjack-v0"))[0], 18, 15, Look()))
    assert "→ dealer showing" in drawn and "↑ player sum" in drawn
    panels = charts_of(solve(env_args={"heads": [0.3, 0.6]}), chart="values", at="1,last")
    assert paged(panels, 48, 15, 0) == (range(4), 2)


@pytest.mark.parametrize(
    ("env", "score"), [("DynaMaze-v0", "mean_length"), ("BlockingMaze-v0", "mean_reward_per_step")]
)
def test_a_maze_that_always_pays_1_ranks_by_speed(env, score, tmp_path):
    run = tui_rl.run("dyna-q", env=env, planning_steps=[0, 50], seeds=10, dir=tmp_path, jobs=1)
    slow, quick = run.summary()
    assert (quick["rank"], slow["tied_with_best"], quick["score"]) == (1, False, quick[score])
    assert FormState(algorithm="dyna-q", env=env).fields()["score"].default == score


def test_configurations_with_an_env_each_are_not_summed_up(tmp_path):
    def walk(states):
        return tui_rl.run(
            "td-lambda",
            env_args={"states": states},
            alpha=1 / np.max(states),
            episodes=2,
            dir=tmp_path,
            jobs=1,
        ).record

    assert not is_worth_summing_up(shown_of([walk(5), walk(7)]))
    assert is_worth_summing_up(shown_of([walk([5, 7])]))
