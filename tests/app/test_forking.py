"""Forking and steering, by keyboard."""

import re
import weakref

import numpy as np
import pytest
from support.app import opened

import tui_rl
from tui_rl.agents import catalogue
from tui_rl.app import tasks
from tui_rl.app.messages import OpenRuns
from tui_rl.execution import launch
from tui_rl.experiment import Experiment
from tui_rl.runs.storage.store import Store


def changes(config):
    return [(change.at, change.settings) for change in config.timeline]


async def forked(user, *keys):
    """Press keys that fork, and return the fork once it has ended."""
    before = user.dashboard.records
    await user.press(*keys)
    await user.until(lambda: user.dashboard.records[-1] not in before)
    await user.until(lambda: not (user.app.queue.working or user.dashboard.refresher.busy))
    await user.pilot.pause()
    return user.dashboard.records[-1]


async def trained_walk(user, **fields):
    await user.fill(algorithm="td-lambda", episodes="100", **fields)
    return await user.trained("ctrl+r")


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_the_tours_fork_rescues_a_collapsed_seed(size):
    async with opened(size) as user:
        await user.fill(episodes="300", lr="0.02", seed="490")
        parent = await user.trained("ctrl+r")
        await user.press("escape", "2")
        await user.sees("FORK  at episode 60", "nudges lr=0.02", "Fork at episode 60")
        fork = await forked(user, "[")
        await user.sees("lr@60=0.01", "◆")
    old, new = (record.configs[0].series("reward") for record in (parent, fork))
    assert np.array_equal(old[:60], new[:60])
    assert old[-50:].mean() < 30 and new[-50:].mean() > 400


async def test_a_fork_does_not_open_on_the_setting_of_an_earlier_runs_replay():
    async with opened() as user:
        await trained_walk(user, **{"lambda": "0.5"})
        await user.press("escape", "2")
        await user.sees("nudges lambda=0.5")
        await user.press("ctrl+f", "ctrl+f")
        await user.fill(seed="7")
        await user.trained("ctrl+r")
        await user.press("escape", "2")
        await user.sees("nudges alpha=0.1")


async def test_a_finished_task_lets_go_of_its_arguments():
    """Or each replaced fork would stay in memory until a full collection."""

    @tasks.task()
    async def work(node, large):
        pass

    async with opened() as user:
        kept = weakref.ref(large := np.zeros(1))
        work(user.app, large)
        workers = [*user.app.workers]  # as their own cycle would keep them
        del large
        await user.until(lambda: kept() is None)
        assert workers


def test_the_tours_collapse_and_rescue_do_not_hang_on_rounding():
    """Another processor rounds differently, which most seeds' late collapses do not survive."""
    rates = [0.02 * (1 + k * 3e-7) for k in (-2, -1, 1, 2)]
    parent = tui_rl.run("a2c", episodes=300, lr=rates, seed=490)
    ends = [
        [c.series("reward")[-50:].mean() for c in run.configs]
        for run in (parent, parent.fork(60, lr=0.01))
    ]
    assert max(ends[0]) < 30 and min(ends[1]) > 400


async def test_nudges_at_one_point_replace_each_other_and_a_later_one_forks_the_fork():
    async with opened((140, 40)) as user:
        parent = await trained_walk(user, seeds="3")
        await user.press("escape", "4")
        first, second = await forked(user, "]"), await forked(user, "]")
        assert user.dashboard.records == [parent, second]
        assert user.dashboard.earlier_pokes == [first]
        assert second.header.parent.id == parent.header.id
        third = await forked(user, "7", "[")
        assert user.dashboard.records == [parent, second, third]
        await user.press("f3")
        await user.sees("  └ alpha=0.15 at episode 70", "Forked from")
    timeline = [{"episode": 40, "alpha": 0.2}, {"episode": 70, "alpha": 0.15}]
    fresh = tui_rl.run("td-lambda", episodes=100, seeds=3, timeline=timeline).record
    assert np.array_equal(third.configs[0].grid("rms_error"), fresh.configs[0].grid("rms_error"))


async def test_a_held_key_trains_few_forks_and_ends_on_the_last_value():
    async with opened() as user:
        await trained_walk(user)
        await user.press("escape", "5")
        user.send(*"]" * 8)
        await user.sees("alpha@50=0.5", "finished")
        assert len(user.dashboard.records) == 2 and len(Store().entries()) < 9


async def test_nudging_back_shows_the_parent_and_trains_nothing():
    async with opened() as user:
        parent = await trained_walk(user)
        await forked(user, "escape", "5", "]")
        await user.press("[")
        await user.until(lambda: user.dashboard.records == [parent])
        assert len(Store().entries()) == 2


async def test_the_fork_starts_where_the_cursor_reads_and_leaving_it_pokes_again():
    async with opened() as user:
        await trained_walk(user)
        await user.go_to("lambda")
        await user.press("escape", *["left"] * 12)
        at = user.dashboard.point.size
        await user.sees(f"│episode {at} ", f"FORK  at episode {at}", "nudges lambda=")
        fork = await forked(user, "escape", *"0.1,0.3", "enter")
        assert [changes(c) for c in fork.configs] == [[(at, {"lambda": v})] for v in (0.1, 0.3)]
        await user.press("ctrl+f")
        await user.until(lambda: "FORK" not in user.screen)
        assert (await user.trained("]")).header.parent is None


async def test_a_replay_forks_the_selected_configuration():
    path = tui_rl.run("td-lambda", episodes=100, lambda_=[0, 0.8]).path
    async with opened(replay=path) as user:
        await user.sees("FORK", "playing")
        await user.press("space", "2", "down")
        selected = user.dashboard.selected.config
        (config,) = (await forked(user, "]")).configs
        assert config.settings == selected.settings and changes(config) == [(20, {"alpha": 0.15})]


async def test_a_structural_setting_or_a_bad_value_is_refused_with_the_reason():
    async with opened((140, 40)) as user:
        await user.fill(episodes="20")
        await user.go_to("hidden")
        await user.sees("◆lr", " hidden", "Structural")
        await user.trained("ctrl+r")
        await user.press("ctrl+f", "]")
        await user.sees("Pick a ◆ live setting")
        assert "hidden is structural" in [*user.app._notifications][-1].message
        await user.press("up", "x", "enter")
        await user.until(lambda: any("'x'" in shown.message for shown in user.app._notifications))
        assert len(Store().entries()) == 1


async def test_steering_changes_the_run_itself_and_a_plain_nudge_does_not():
    async with opened() as user:
        await user.fill(episodes="1e6")
        await user.go_to("lr")
        await user.press("ctrl+r")
        await user.until(lambda: user.dashboard.is_live and user.dashboard.records[0].longest)
        (record,) = user.dashboard.records
        await user.press("ctrl+s")
        await user.sees("STEER  [ ] nudges lr=0.0025 in this run")
        await user.press("[")
        await user.until(lambda: record.configs[0].timeline)
        assert record.configs[0].timeline[0].settings == {"lr": 0.00125}
        await user.until(lambda: any(t.changes for t in user.dashboard.main.charts[0].traces))
        await user.press("ctrl+x")
        await user.sees("The run has ended")
        await user.press("[", "ctrl+s")
        assert len(Store().entries()) == 1 and len(record.configs[0].timeline) == 1
        await user.fill(episodes="10")
        await user.go_to("lr")
        assert (await user.trained("]")).configs[0].timeline == []


async def test_a_run_that_is_trained_elsewhere_can_be_steered():
    session = launch.start(Experiment.of("a2c", episodes=10**6), Store(), launch.workers_for(1))
    try:
        async with opened(attach=session.record.path) as user:
            await user.until(lambda: user.dashboard.is_live and user.dashboard.records[0].longest)
            await user.press("ctrl+s", *"0.001", "enter")
            await user.until(lambda: user.dashboard.records[0].configs[0].timeline)
            await user.sees("nudges lr=0.001")
            assert session.record.configs[0].timeline[0].settings == {"lr": 0.001}
    finally:
        session.stop()
        session.ended.wait()


async def test_a_replay_runs_no_outside_code_until_it_is_trusted(tmp_path):
    file, mark = tmp_path / "mine.py", tmp_path / "ran"
    tui_rl.new("td-lambda", file)
    file.write_text(f"{file.read_text()}\nopen({str(mark)!r}, 'w').close()\n")
    path = tui_rl.run(str(file), episodes=100).path
    mark.unlink()
    async with opened(replay=path) as user:
        await user.sees("playing")
        await user.press("space", "5", "]")
        await user.sees("Outside code")
        assert not mark.exists()
        await user.press("y")
        await user.sees("nudges alpha=0.1")
        assert changes((await forked(user, "]")).configs[0]) == [(50, {"alpha": 0.15})]


async def test_a_nudge_starts_from_where_a_schedule_has_taken_the_setting():
    async with opened((140, 40)) as user:
        await user.fill(algorithm="q-learning", env="Taxi-v4", episodes="100")
        parent = await user.trained("ctrl+r")
        await user.press("escape", "5")
        user.app.screen.change_form.current = "epsilon"
        fork = await forked(user, "]")
    before, after = (record.configs[0].series("epsilon") for record in (parent, fork))
    ((at, changed),) = changes(fork.configs[0])
    assert at == 50 and before[49] < 0.8
    assert changed["epsilon"] == pytest.approx(before[49] + 0.05, abs=0.02)
    assert after[50] == pytest.approx(changed["epsilon"], abs=0.02)


async def test_the_form_does_not_open_again_on_a_structural_setting():
    async with opened((140, 40)) as user:
        await user.fill(episodes="20")
        await user.trained("ctrl+r")
        await user.press("escape", "5")
        user.app.screen.change_form.current = "hidden"
        await user.press("ctrl+f", "ctrl+f", "escape", "5")
        await user.sees("nudges lr=")


async def test_ctrl_f_enters_a_form_that_the_arrows_opened_and_then_leaves_it():
    async with opened() as user:
        await trained_walk(user)
        await user.press("escape", "left", "left")
        await user.sees("^f Edit")
        point = user.dashboard.point
        await user.press("ctrl+f")
        await user.sees("^f Leave")
        assert user.app.focused is user.app.screen.change_form and user.dashboard.point == point
        await user.press("ctrl+f")
        await user.until(lambda: "FORK" not in user.screen)


async def test_a_form_is_drawn_even_if_textual_tells_it_of_no_size():
    async with opened() as user:
        await trained_walk(user)
        screen = user.app.screen
        screen.change_form.show(catalogue.find("td-lambda").declared(), {"alpha": 0.125})
        screen.add_class("changing")
        # After a scroll, asking for any size lays out the screen, and no Resize follows.
        screen._compositor.reflow_visible(screen, screen.size)
        assert screen.change_form in screen._compositor.full_map
        await user.pilot.pause()
        assert "0.125" in user.screen


async def compared(user, *runs):
    user.app.post_message(OpenRuns([run.path for run in runs], False))
    await user.sees("finished")
    await user.until(lambda: not user.dashboard.refresher.busy)
    await user.pilot.pause()


async def test_on_a_small_screen_a_family_keeps_its_chart_its_axis_and_its_fork_line():
    parent = tui_rl.run("td-lambda", episodes=100, seeds=2)
    child = parent.fork(20, alpha=0.3, lambda_=0.25)
    sibling, grandchild = parent.fork(30, alpha=[0.05, 0.2, 0.4, 0.5]), child.fork(40, alpha=0.01)
    for runs in ((child, sibling), (parent, sibling, grandchild)):
        async with opened() as user:
            await compared(user, *runs)
            assert user.dashboard.main.size.height >= 11
            await user.press("left", "left", "ctrl+f")
            for _ in user.dashboard.shown:
                await user.sees("Fork at episode")
                assert "…" not in user.screen.splitlines()[-2][-3:]
                assert re.search(r"└┬─.*\n.*│ +0 +\d+", user.screen)
                user.dashboard.action_select(1)
                await user.pilot.pause()


async def test_a_comparison_says_how_many_differences_it_has_no_room_for():
    others = {"alpha": 0.2, "lambda_": 0.1, "gamma": 0.9, "seeds": 2, "seed": 4, "episodes": 30}
    runs = tui_rl.run("td-lambda", episodes=20), tui_rl.run("td-lambda", **others)
    async with opened() as user:
        await compared(user, *runs)
        await user.sees("d shows 2 more")


async def test_the_cursor_steps_between_sparse_points_and_the_end_is_no_place_to_fork():
    async with opened() as user:
        await user.fill(algorithm="td-lambda", episodes="4")
        await user.trained("ctrl+r")
        await user.press("escape", "left")
        await user.sees("FORK  at episode 4, the end")
        await user.press("]")
        await user.sees("At the run's end")
        for key, episode in (("left", 3), ("left", 2), ("right", 3)):
            await user.press(key)
            assert user.dashboard.point.size == episode


async def test_an_imported_run_says_why_it_cannot_fork_and_has_no_empty_pane(tmp_path):
    (log := tmp_path / "log.csv").write_text("episode,reward\n1,3\n2,5\n3,9\n")
    async with opened() as user:
        await compared(user, *tui_rl.import_runs(log))
        await user.press("ctrl+f")
        await user.sees("Another tool trained this run")
        assert not user.dashboard.side.display
