"""Watching values change on a map, and nudging runs of several envs and of none."""

from support.app import opened

import tui_rl
from tui_rl.app.run_source import RunSource
from tui_rl.app.viewer.screen import ViewerScreen


async def view(user, run):
    await user.app.push_screen(ViewerScreen([RunSource(run.path)]))
    await user.until(lambda: user.dashboard.main.charts)


async def test_a_map_is_in_the_cycle_follows_the_playhead_and_survives_a_fork():
    run = tui_rl.run("q-learning", env="CliffWalking-v1", episodes=30)
    async with opened() as user:
        await view(user, run)
        await user.press("T")
        await user.sees("Total reward")
        await user.press("X")
        assert user.dashboard.main.charts[0].x_range == (1, 30)
        await user.press("v")
        await user.sees("Values and policy · episode 30")
        await user.press("home", "n", ".")
        await user.sees("Values and policy · episode 3 ")
        await user.press("]")
        await user.until(lambda: len(user.dashboard.records) == 2 and not user.dashboard.is_live)
        await user.until(lambda: len(user.dashboard.main.charts) == 2)
        assert user.dashboard.view.chart == "map" and user.dashboard.point == ("episode", 3)


async def test_a_studys_times_give_way_to_the_latest_and_the_arrows_step_a_map():
    async with opened() as user:
        await view(user, tui_rl.study("fig-4-1"))
        await user.sees("sweep 0", "sweep 10", "sweep 300")
        await user.press("i")
        await user.sees("Values and policy · sweep 300", "-22")
        await user.press("home", "right")
        await user.sees("sweep 2 of 300", "-1.75")
        await user.press("end", "ctrl+f")
        await user.sees("at step 150")


async def test_a_nudge_forks_the_configuration_on_every_env():
    envs = ["FrozenLake-v1", "CliffWalking-v1"]
    run = tui_rl.run("q-learning", env=envs, episodes=30, alpha=[0.2, 0.5])
    async with opened(size=(120, 30)) as user:
        await view(user, run)
        await user.press("5")
        await user.sees("on 2 envs")
        alpha, first = user.dashboard.selected.config.settings["alpha"], None
        for _ in range(2):  # the second fork takes the place of the first
            await user.press("]")
            await user.until(lambda old=first: user.dashboard.records[1:] not in ([], [old]))
            await user.until(lambda: not user.dashboard.is_live)
            _, first = user.dashboard.records
            assert [(c.env, c.settings["alpha"]) for c in first.configs] == [
                (env, alpha) for env in envs
            ]
            assert first.header.parent.id == run.record.header.id


async def test_a_nudge_with_nothing_to_change_says_why(tmp_path):
    (log := tmp_path / "log.csv").write_text("episode,reward\n1,1\n2,3\n3,2\n")
    async with opened() as user:
        await view(user, tui_rl.import_runs(log)[0])
        await user.press("]")
        await user.sees("Another tool trained this run")
