"""The user's own code in the app: copies, saves, diffs and envs."""

import os
import shutil
from pathlib import Path

import pytest
from support.app import opened

import tui_rl
from tui_rl.app.messages import OpenRuns
from tui_rl.app.viewer import agent_pane
from tui_rl.planning.plan import default_budget

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
PAYER = """\
import tui_rl
import pay

class Payer(tui_rl.Environment):
    settings = (tui_rl.Number("tip", 0.25, "Added to the reward."),)

    def __init__(self, settings):
        self.tip = settings.tip
        self.observation_space = self.action_space = tui_rl.Discrete(2)

    def reset(self):
        return 0

    def step(self, action):
        return 0, pay.WAGE + self.tip, True
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TUI_RL_ASCII", "0")
    Path("payer.py").write_text(PAYER)
    Path("pay.py").write_text("WAGE = 1.0\n")


def reward(record):
    return record.configs[0].series("reward").mean()


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def flat(user, width=30):
    """The form's text, without its line breaks."""
    return " ".join(" ".join(line[1 : width - 1] for line in user.screen.splitlines()).split())


async def pay_once(user):
    await user.fill(algorithm="q-learning", env="Payer", episodes="5")
    return await user.trained("ctrl+r")


async def test_a_key_copies_the_algorithm_with_its_settings_and_overwrites_nothing():
    Path("my_td_lambda.py").write_text("# mine\n")
    async with opened() as user:
        await user.fill(algorithm="td-lambda", alpha="0.37")
        original = await user.trained("ctrl+r")
        await user.press("ctrl+g")
        await user.sees("MyTDLambda", "Edit ")
        assert "my_td_lambda_2.py" in next(iter(user.app._notifications)).message
        assert Path("my_td_lambda.py").read_text() == "# mine\n"
        assert user.app.focused.setting.name == "alpha"
        copied = await user.trained("ctrl+r")
        assert copied.configs[0].algorithm == f"{Path.cwd()}/my_td_lambda_2.py:MyTDLambda"
        assert copied.configs[0].settings == original.configs[0].settings
        await user.press("ctrl+g")
        await user.sees("not built in")
        assert not Path("my_td_lambda_3.py").exists()


async def test_on_the_env_field_the_key_copies_the_env():
    async with opened() as user:
        await user.fill(algorithm="td-lambda", alpha="0.37")
        await user.go_to("env")
        await user.press("ctrl+g")
        await user.sees("MyRandomWalk", "td-lambda", "0.37")
        assert user.app.preferences.form.env.startswith(f"{Path.cwd()}/my_randomwalk.py:")


async def test_saving_a_file_or_its_helper_trains_again_with_the_earlier_curves_behind():
    async with opened(code=[Path("payer.py")]) as user:
        first = await pay_once(user)
        edit("payer.py", "+ self.tip", "- self.tip")
        second = await user.trained()
        Path("pay.tmp").write_text("WAGE = 2.0\n")
        os.replace("pay.tmp", "pay.py")
        third = await user.trained()
        assert [reward(run) for run in (first, second, third)] == [1.25, 0.75, 1.75]
        assert [one.record for one in user.dashboard.shown if one.faint] == [second, first]
        await user.sees("code=now", "code=-1", "code=-2")
        await user.press("escape", "D")
        await user.sees("-WAGE = 1.0", "+WAGE = 2.0")


@pytest.mark.parametrize("begin", [os.remove, lambda file: os.truncate(file, 0)])
async def test_a_file_that_is_half_saved_is_not_loaded(begin, monkeypatch):
    monkeypatch.setattr("tui_rl.app.train.watched_code.MID_SAVE", 1000)
    async with opened(code=[Path("payer.py")]) as user:
        await pay_once(user)
        begin("pay.py")
        await user.pilot.pause(0.3)
        assert not user.app.train_screen.form.code.problem and len(user.dashboard.shown) == 1
        Path("pay.py").write_text("WAGE = 2.0\n")
        assert reward(await user.trained()) == 2.25


async def test_an_error_is_shown_with_its_line_and_the_last_good_curve_stays():
    async with opened(code=[Path("payer.py")]) as user:
        first = await pay_once(user)
        Path("pay.py").write_text("\nWAGE = (\n")
        await user.until(lambda: "SyntaxError in pay.py, line 2" in flat(user))
        await user.fill(seeds="2")
        Path("pay.py").write_text("\n\nfrom rates import WAGE\n")
        await user.until(lambda: "ModuleNotFoundError in pay.py, line 3" in flat(user))
        assert user.dashboard.records == [first] and not user.app._notifications
        Path("rates.py").write_text("WAGE = 2.0\n")
        mended = await user.trained()
        assert (reward(mended), mended.header.seeds) == (2.25, 2)
        assert "Error" not in user.screen


async def test_the_form_can_leave_a_broken_file():
    async with opened(code=[Path("payer.py")]) as user:
        await user.fill(algorithm="q-learning", env="Payer")
        Path("payer.py").write_text("class (")
        await user.sees("SyntaxError")
        await user.fill(env="Taxi-v4")
        await user.until(lambda: "SyntaxError" not in user.screen)


async def test_a_files_defaults_take_effect_unless_a_value_was_typed():
    async with opened((140, 40), code=[Path("payer.py")]) as user:
        await pay_once(user)
        edit("payer.py", "0.25", "0.5")
        assert reward(await user.trained()) == 1.5
        await user.fill(**{"env.tip": "0.125"})
        edit("payer.py", '0.5, "Added to the reward."),', '2.0, ""), tui_rl.Count("legs", 4, "")')
        assert reward(await user.trained()) == 1.125
        await user.sees("env.legs")
        assert user.app.focused.setting.name == "env.tip"


async def test_the_form_follows_a_class_that_is_renamed():
    async with opened(code=[Path("payer.py")]) as user:
        await pay_once(user)
        edit("payer.py", "Payer", "Boss")
        renamed = await user.trained()
        assert renamed.configs[0].env.endswith(":Boss") and renamed.header.episodes == 5


def test_a_budget_that_a_subclass_declares_beats_the_tuned_one():
    Path("brief.py").write_text("import tui_rl\nclass Brief(tui_rl.PPO):\n  default_episodes = 7")
    assert tuple(default_budget("brief.py:Brief", "CartPole-v1")) == ("episodes", 7)


async def test_a_save_waits_until_the_train_screen_is_in_view():
    async with opened(code=[Path("payer.py")]) as user:
        await pay_once(user)
        await user.press("f3")
        edit("pay.py", "1.0", "2.0")
        await user.until(lambda: user.app.train_screen._has_new_code)
        assert not user.app.queue.working and len(user.app.train_screen.dashboard.shown) == 1
        assert reward(await user.trained("f2")) == 2.25


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_comparing_runs_shows_how_their_code_differs_as_plain_text(size):
    old = tui_rl.run("q-learning", env="payer.py", episodes=5)
    Path("pay.py").write_text("WAGE = 2.0  # [/b][red]x \x1b[2J\n" + "# more\n" * 60 + "# last\n")
    new = tui_rl.run("q-learning", env="payer.py", episodes=5)
    async with opened(size) as user:
        user.app.post_message(OpenRuns([new.path, old.path]))
        await user.sees("Code that differs", "-WAGE = 1.0", "+WAGE = 2.0  # [/b][red]x")
        assert "\x1b" not in user.screen
        await user.press("D", *["down"] * 50)
        await user.sees("+# last")


async def test_an_env_of_ones_own_has_fields_metrics_and_a_picture():
    shutil.copy(EXAMPLES / "inventory.py", ".")
    async with opened((140, 40), code=[Path("inventory.py")]) as user:
        await user.fill(algorithm="q-learning", env="Inventory", episodes="20")
        await user.fill(**{"env.capacity": "4"})
        run = await user.trained("ctrl+r")
        assert run.configs[0].settings["env.capacity"] == 4
        await user.press("escape", "m", *"lost", "enter")
        await user.until(lambda: user.dashboard.view.metric == "lost_sales")
        await user.press("g")
        await user.sees("in stock")
        assert agent_pane.STEPS_A_SECOND[run.configs[0].scene["kind"]] <= 5
        edit("inventory.py", '("lost_sales",)', "()")
        await user.trained()
        assert user.dashboard.view.metric == "reward"


async def test_the_app_says_when_a_cluster_has_no_workers(monkeypatch):
    monkeypatch.setattr("tui_rl.execution.session.Session.waiting", True)
    async with opened() as user:
        await user.fill(algorithm="td-lambda", episodes="4e7")
        await user.press("ctrl+r")
        await user.sees("waiting for")


async def test_the_app_says_when_code_runs_as_python():
    edit(
        "payer.py", "        return 0, pay", "        open('pay.py').close()\n        return 0, pay"
    )
    async with opened(code=[Path("payer.py")]) as user:
        await pay_once(user)
        await user.sees("runs as Python")
