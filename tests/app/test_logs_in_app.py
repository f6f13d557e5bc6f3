"""Importing and watching other tools' logs, by keyboard."""

from support.app import opened
from support.exchange import LOGS, rewards, write, write_monitor
from textual import events

import tui_rl


async def submit(user, key, title, text):
    await user.press(key)
    await user.sees(title)
    user.app.post_message(events.Paste(text))
    await user.until(lambda: user.app.focused.value == text)
    await user.press("enter")


async def test_an_ambiguous_log_gets_a_question():
    async with opened() as user:
        await user.press("f3")
        await submit(user, "i", "Options can", f"{LOGS / 'two_returns.csv'} --env CartPole-v1")
        await user.sees("Which is the reward?", "train_return", "test_return")
        await user.press("down", "enter")
        await user.sees("took 'test_return'")
    run = tui_rl.load("last")
    assert (rewards(run.configs[0]), run.env) == ([2, 4], "CartPole-v1")


async def test_watching_a_folder_beside_a_saved_run(tmp_path):
    tui_rl.import_runs(LOGS / "monitor.csv", name="baseline")
    async with opened((120, 36)) as user:
        await user.press("f3")
        await user.sees("baseline")
        await user.press("space")
        await submit(user, "w", "Options can", str(tmp_path / "theirs"))
        await user.sees("waiting for theirs")
        log = write_monitor(tmp_path / "theirs/a/monitor.csv", "11,11,1\n", env="CartPole-v1")
        await user.sees("watching · 1 row", "baseline")
        write(log, "437,437,2\n", "a")
        write_monitor(tmp_path / "theirs/b/monitor.csv", "5,5,1\n", env="CartPole-v1")
        await user.sees("3 rows", "log=a", "log=b")
        await user.press("escape")
        await user.sees("running")
        await user.press("escape", "home", "v")
        await user.sees("watching · 3 rows")
        await user.press("ctrl+x")
        await user.sees("finished")
    assert list(map(rewards, tui_rl.load("theirs").configs)) == [[11, 437], [5]]
