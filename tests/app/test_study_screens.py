"""From the table of contents to a poke."""

from dataclasses import replace

import pytest
from support.app import opened

import tui_rl
from tui_rl import studies
from tui_rl.api import read_study
from tui_rl.app.train.form_state import FormState
from tui_rl.app.viewer.contents import contents_of
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.studies import pokes
from tui_rl.views.shown import shown_of
from tui_rl.views.terminal.picture import Look
from tui_rl.views.view import opening_view

TWO_GRIDS = """\
title = "Two walkers"
question = "Which?"
look_for = "The lower curve."
poke = "Raise alpha."
episodes = 5
seeds = 2

[[grid]]
algorithm = "td-lambda"
alpha = 0.1
env.max_episode_steps = 500

[[grid]]
algorithm = "n-step-td"
alpha = [0.2, 0.4]

[chart]
y_range = [0, 1]

[full]
seeds = 4
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mine.toml").write_text(TWO_GRIDS)
    return tmp_path / "mine.toml"


def alphas(record):
    return [config.settings["alpha"] for config in record.configs]


@pytest.mark.parametrize("name", studies.built_in())
def test_the_form_holds_a_study_whole_and_can_nudge_what_it_suggests(name):
    study, state = plan(read_study(name)).experiment, FormState()
    state.hold(study)
    assert plan(state.experiment()).experiment == study

    setting = pokes.suggested(study)
    assert setting in study.guide.poke, "its advice must spell a setting as it is typed"
    for direction in (1, -1):
        if not state.edited:
            state.nudge(setting, direction)
    nudged = plan(state.experiment()).experiment
    assert nudged != study
    sizes = {name: getattr(study, name) for name in ("seeds", "episodes", "steps")}
    assert replace(nudged, grids=study.grids, name=name, defaults=study.defaults, **sizes) == study


def test_a_poked_epsilon_does_not_decay_in_the_book():
    for study in map(read_study, studies.built_in()):
        for options in plan(study).options if study.guide.chapter else ():
            assert options.values.get("epsilon_end", [1]) == [1], study.name


def test_beside_a_sweep_are_the_curves_of_its_score():
    records = [tui_rl.run("td-lambda", alpha="0.05..0.6/12", episodes=3, jobs=1).record]
    view = opening_view(records)
    (side,) = contents_of(shown_of(records), view, None, Look(), False, 1).side
    assert view.chart == "sweep" and side.title == "RMS error"


def test_one_configuration_of_a_study_keeps_its_chart(path):
    record, state = new_record(plan(read_study(path))), FormState()
    state.load(record, record.configs[2])
    one = new_record(plan(state.experiment()))
    assert alphas(one) == [0.4] and one.experiment.chart == record.experiment.chart


def test_a_held_study_takes_another_budget_and_a_copy_of_its_code(path, tmp_path):
    state = FormState()
    state.hold(plan(read_study(path)).experiment)
    state.edit("steps", "70")
    state.nudge("env.max_episode_steps", 1)
    state.substitute("td-lambda", f"{tui_rl.new('td-lambda', tmp_path / 'a.py')}:MyTDLambda")
    first, second, _ = new_record(plan(state.experiment())).configs
    assert first.algorithm.endswith("MyTDLambda") and first.budget == ("steps", 70)
    assert first.settings["env.max_episode_steps"] == 1000
    assert "env.max_episode_steps" not in second.settings


def test_what_a_poke_left_unchanged_is_drawn_once(path):
    before = new_record(plan(read_study(path)))
    after = new_record(plan(read_study(path, settings={"lambda": 0.1})))
    shown = shown_of([after], [before])
    assert [one.faint for one in shown] == [False, False, False, True]
    assert not any("mine" in str(one.label) for one in shown)


async def test_the_contents_are_searched_and_browsed_by_chapter():
    async with opened() as user:
        await user.press("f4", "end")
        await user.sees("Beyond the book", "cartpole-search")
        await user.press("left", "left", "home")
        assert user.app.screen.study.name == studies.built_in()[0]
        await user.press("slash", *"no such thing")
        await user.sees("No match")
        await user.press("down", "enter", "enter", "l", "right", "ctrl+l", "escape")
        await user.press("slash", *"12.6", "enter")
        await user.sees("Chapter 12", "1 study", "How closely does TD(λ) follow", "Look for:")
        await user.press("s")
        await user.type("3")
        await user.trained("enter")
        lines = user.screen.splitlines()
        assert any("td-lambda" in line and "offline-lambda" in line for line in lines)
        await user.press("v", "c")
        await user.sees("pooled RMS error", "→ alpha")
        await user.press("s")
        await user.sees("config▼")
        await user.press("escape", "l")
        await user.sees("Figure 12.6", "240 configs × 100 seeds")


async def test_a_nudge_on_a_study_retrains_each_of_its_grids(path):
    async with opened() as user:
        await user.press("f4", "o")
        await user.type(str(path))
        first = await user.trained("enter")
        await user.sees("[ ] pokes alpha", "Scaled down to 2 seeds")
        await user.press("ctrl+l")
        await user.sees("mine: Two walkers", "The lower curve.", "The full scale is 4 seeds")
        await user.press("escape", "]")
        await user.until(lambda: user.app.dashboard.records not in ([], [first]))
        poked = user.dashboard.records[0]
        assert alphas(poked) == [0.15, 0.25, 0.45] and poked.header.name.startswith("mine alpha=")
        assert poked.experiment.chart == first.experiment.chart
        await user.sees("Raise alpha.")

        await user.press("ctrl+n")
        assert alphas(await user.trained("ctrl+r")) == alphas(first)
        await user.press("ctrl+n")
        await user.sees("Experiment")
        assert not user.app.preferences.form.study


async def test_a_long_value_is_whole_in_the_narrow_form_or_shows_that_it_is_cut():
    async with opened() as user:
        await user.press("enter")
        await user.type("td-lambda")
        await user.press("enter")
        await user.fill(features="aggregation")
        await user.sees("features aggregation")
        await user.fill(alpha="0.1,0.2,0.3,0.4,0.5,0.6,0.7")
        await user.sees("alpha …", "0.6,0.7")


async def test_a_fork_of_a_study_starts_on_the_setting_that_it_advises(tmp_path):
    text = 'poke = "Lower lambda."\nepisodes = 10\n[[grid]]\nalgorithm = "td-lambda"'
    (path := tmp_path / "mine.toml").write_text(text)
    async with opened() as user:
        await user.press("f4", "o")
        await user.type(str(path))
        await user.trained("enter")
        await user.press("5")
        await user.sees("nudges lambda=0.8")


async def test_a_study_keeps_its_text_beside_its_fork(path):
    async with opened() as user:
        await user.press("f4", "o")
        await user.type(str(path))
        await user.trained("enter")
        await user.press("ctrl+f", "]")
        await user.until(lambda: len(user.dashboard.records) == 2 and not user.app.queue.working)
        await user.press("ctrl+f")
        await user.pilot.pause()
        assert "^l says what to look for" in user.screen and "Which?" in user.screen
        assert "[ ] pokes" not in user.screen, "beside a fork, a nudge needs a point"
        await user.press("]")
        await user.sees("Pick a point")
        await user.press("ctrl+l")
        await user.sees("mine: Two walkers", "The lower curve.")
