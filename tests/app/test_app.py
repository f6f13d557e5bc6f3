"""Pilot tests: the real app, from the form to replay."""

import asyncio
import copy
import os
import shlex
import threading
from pathlib import Path

import pytest
from support.app import opened

import tui_rl
from tui_rl.app import run_queue, tasks
from tui_rl.app.train.form_state import FormState
from tui_rl.app.viewer import run_display
from tui_rl.app.viewer.contents import contents_of
from tui_rl.cli.options import read_pairs
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.planning.repeats import first_difference
from tui_rl.runs.storage import store
from tui_rl.runs.storage.store import Store

SNAPSHOTS = Path(__file__).parent.parent / "data/snapshots"
ENDLESS = "4e7"


@pytest.fixture(autouse=True)
def capable_terminal(monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.setenv("TUI_RL_ASCII", "0")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("TMUX", raising=False)


def walk(**settings):
    return tui_rl.run("td-lambda", **settings)


async def test_from_the_form_to_a_replay():
    async with opened() as user:
        await user.sees("Ctrl-R  train what the form shows")
        await user.fill(episodes="300", lr="0.005")
        await user.sees("Adam's learning rate")
        record = await user.trained("ctrl+r")
        await user.sees("Reward · moving average 20", "RMS error", "finished", "steps/s")
        outside = tui_rl.run("a2c", episodes=300, lr=0.005, dir=record.path.parent / "outside")
        assert first_difference(outside.record, tui_rl.load(record.path).record) is None

        await user.press("f3")
        await user.sees("a2c lr=0.005", "example:")
        await user.press("enter")
        await user.sees("playing 1×")
        await user.press("space", "home", *["full_stop"] * 9)
        await user.sees("paused 1× · episode 10 of 300", "Agent · episode 10 ")
        assert user.dashboard.main.charts[0].traces[-1].x[-1] == 10
        await user.press("k", "greater_than_sign")
        await user.sees("paused 2× · episode 25 of 300")
        await user.press("n")
        await user.sees("Agent · episode 30 ")
        await user.press("9", "space")
        await user.sees("finished", "Agent · episode 300")


async def test_a_bad_value_is_explained_as_it_is_typed_and_does_not_run(folder):
    async with opened((140, 40)) as user:
        await user.fill(algorithm="td-lambda", alpha="-1")
        await user.sees("alpha must be a finite number from 0")
        await user.press("ctrl+r")
        await user.fill(alpha="0..1/11", lambda_="0,0.5", seeds="3")
        await user.sees("22 configs × 3 seeds = 66")
    assert Store(folder).entries() == []


async def test_divergence_is_marked_and_the_charts_keep_drawing():
    async with opened() as user:
        await user.fill(algorithm="td-lambda", alpha="1", lambda_="1")
        record = await user.trained("ctrl+r")
        await user.sees("✕ diverged")
        assert record.header.status == "diverged"


async def test_pokes_keep_earlier_curves_and_share_a_row():
    async with opened() as user:
        await user.fill(algorithm="td-lambda")
        await user.trained("ctrl+r")
        await user.go_to("alpha")
        for key in "]]]]":
            await user.trained(key)
        await user.trained("[")
        labels = [(str(subject.label), subject.faint) for subject in user.dashboard.shown]
        assert labels == [("alpha=0.25", False), *((f"alpha={a}", True) for a in (0.3, 0.2, 0.15))]
        await user.press("f3")
        await user.sees("6 runs", "▶ 5 pokes")
        await user.press("right")
        await user.sees("▾ 5 pokes", "alpha=0.15")


async def test_a_poke_cancels_an_unfinished_one():
    async with opened() as user:
        await user.fill(algorithm="td-lambda", episodes=ENDLESS)
        await user.go_to("alpha")
        await user.press("]")
        await user.until(lambda: user.app.queue.working)
        (first,) = user.app.queue.working
        await user.press("]")
        await user.until(lambda: first.ended.is_set() and user.app.queue.working)
        assert first.record.header.status == "stopped" and len(user.app.queue.working) == 1


async def test_pause_queue_resize_stop_and_quit():
    async with opened() as user:
        await user.fill(episodes="1e6")
        await user.press("ctrl+r")
        await user.sees("left")
        await user.press("ctrl+t")
        await user.sees("paused")
        (session,) = user.app.queue.working
        await user.pilot.pause(0.5)
        steps = session.record.env_steps
        await user.pilot.resize_terminal(200, 50)
        await user.sees("Entropy")
        assert session.record.env_steps == steps
        await user.press("ctrl+t", "ctrl+r")
        await user.sees("Queued behind 1 run")
        await user.until(lambda: session.record.env_steps > steps)
        await user.press("ctrl+x")
        await user.until(lambda: user.dashboard.records[0] is not session.record)
        assert tui_rl.load(session.record.path).status == "stopped"
        await user.press("ctrl+q")
        await user.sees("Leave it running")
        await user.press("s")
    assert [entry.header.status for entry in Store().entries()] == ["stopped"] * 2


async def test_the_form_is_remembered_and_can_be_reset():
    async with opened() as user:
        await user.fill(algorithm="n-step-td", alpha="0.37")
    async with opened() as user:
        await user.sees("n-step-td", "0.37")
        await user.press("ctrl+n")
        await user.until(lambda: "0.37" not in user.screen)


async def test_pairings_that_work_are_offered_first():
    async with opened((100, 40)) as user:
        await user.fill(algorithm="sac")
        await user.sees("Pendulum-v1")
        await user.press("down", "enter")
        await user.sees("MountainCarContinuous-v0", "not for sac", "CartPole-v1")
        marks = ("MountainCarContinuous", "not for sac", "CartPole-v1")
        assert sorted(marks, key=user.screen.index) == list(marks)
        await user.press(*"Blackjack-v1", "enter")
        await user.sees("sac cannot run on Blackjack-v1")
        await user.press("enter", *"end of a row", "enter")
        await user.sees("sac cannot run on RandomWalk-v0, so")
        assert user.app.screen.form.experiment().env == ["RandomWalk-v0"]
        await user.press("up", "enter")
        await user.sees("Prediction", "not for RandomWalk-v0")
        assert user.screen.index("Prediction") < user.screen.index("not for")


async def test_inspecting_a_chart():
    path = tui_rl.run("a2c", episodes=200).path
    async with opened(attach=path) as user:
        await user.sees("finished")
        await user.press("left")
        await user.sees("episode 200  ● a2c:")
        await user.press("plus", "plus")
        assert user.dashboard.main.charts[0].x_range == (150, 200)
        await user.press("H")
        assert user.dashboard.main.charts[0].x_range == (137.5, 187.5)
        await user.press("z", "w", "l", "x", "m", *"grad", "enter", "f")
        await user.sees("Gradient norm · moving average 50", "environment steps")
        assert user.dashboard.main.charts[0].y_log and "RMS error" not in user.screen
        await user.press("escape", "e")
        await user.sees("Evaluation, greedy", "Evaluation, sampled", "Training, last sixth")
        await user.press("escape")
        await user.sees("greedy episode")


async def test_a_search_from_the_form_and_its_winners_on_fresh_seeds():
    async with opened() as user:
        await user.fill(algorithm="td-lambda", seeds="4", alpha="0.01..0.9")
        await user.sees("is a range")
        await user.go_to("search")
        await user.press("enter")
        await user.fill(trials="6")
        search = await user.trained("ctrl+r")
        await user.sees("mean RMS error by alpha")
        fresh = await user.trained("escape", "r")
        assert len(search.configs) == 6 and len(fresh.configs) == 3
        assert min(fresh.configs[0].seeds) > max(search.configs[0].seeds)


async def test_tidying_and_comparing_runs(folder):
    slow, fast = walk(alpha=0.01, name="[bold]slow\x1b[2J"), walk(alpha=0.3, name="fast")
    (folder / "broken.json").write_text("{")
    async with opened() as user:
        await user.press("f3")
        await user.sees("[bold]slow\ufffd[2J", "damaged")
        await user.press("slash", *"alpha < 0.1 slow", "enter")
        assert [entry.path for entry in user.app.screen.table.rows] == [slow.path]
        await user.press("asterisk", "n", *"a note", "enter", "escape", "r")
        await user.type("careful")
        await user.press("enter")
        await user.sees("★ careful", "a note")
        assert store.read_header(slow.path).name == "careful"

        await user.press("d")
        assert not slow.path.exists()
        await user.press("u")
        assert (
            tui_rl.load(slow.path).name == "careful" and slow.path.with_suffix(".weights").exists()
        )

        await user.press("home", "space", "space", "enter")
        await user.sees("Settings that differ", "● alpha=0.3", "● alpha=0.01")
        assert user.dashboard.differences.rows == ["alpha"]
        await user.press("escape", "escape", "home", "y")
        await user.sees("Copied")
        words = shlex.split(user.app.clipboard)
        again = walk(**read_pairs([word for word in words[3:] if not word.startswith("--")]))
        assert words[:3] == ["tui-rl", "run", "td-lambda"]
        assert first_difference(fast.record, again.record) is None


async def test_import_export_and_resume_from_the_runs_screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("episode,reward\n1,3\n2,5\n3,4\n")
    run = walk(episodes=10)
    async with opened() as user:
        await user.press("f3", "R")
        await user.sees("how many episodes")
        assert (await user.trained("enter")).longest == 20
        await user.press("o")
        await user.type("out.csv")
        await user.press("enter")
        await user.until(Path("out.csv").exists)
        await user.press("escape", "i", *"log.csv", "enter")
        await user.sees("2 runs")
        await user.press("enter")
        await user.sees("log · unknown", "final reward")
    assert tui_rl.load(run.path).record.longest == 20


async def test_the_train_screen_follows_its_run_when_that_is_resumed_elsewhere():
    async with opened() as user:
        await user.fill(algorithm="td-lambda")
        first = await user.trained("ctrl+r")
        await user.press("f3")
        await user.sees("td-lambda")
        await user.press("R")
        await user.sees("how many episodes")
        await user.trained("enter")
        await user.press("f2")
        assert [record.longest for record in user.dashboard.records] == [2 * first.longest]


async def test_outside_code_in_a_run_is_asked_about_before_it_is_loaded(tmp_path):
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    run = walk()
    run.path.write_text(run.path.read_text().replace("RandomWalk-v0", f"{tmp_path}/theirs.py:Env"))
    async with opened() as user:
        await user.press("f3", "v")
        await user.sees("RMS error")
        await user.press("escape", "l")
        await user.sees("names outside code")
        await user.press("n")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {
            "algorithm": "td-lambda",
            "alpha": "0..1/4",
            "seeds": 3,
            "seed": 7,
            "env_args": {"states": [5, 9]},
        },
        {
            "algorithm": ["a2c", "reinforce"],
            "hidden": "8",
            "steps": 50,
            "env_args": {"max_episode_steps": 9},
        },
        {"algorithm": "td-lambda", "score": "pooled_rms", "alpha": "0.2~0", "solved_window": 7},
        {"algorithm": "q-learning", "env": "FrozenLake-v1,CliffWalking-v1", "episodes": 3},
        {"algorithm": "q-learning", "env": "FrozenLake-v1,Taxi-v4,MountainCar-v0"},
    ],
)
def test_a_run_loads_back_into_the_form_whole(settings):
    old, draft = tui_rl.run(**settings).record, FormState()
    draft.load(old)
    assert not draft.study
    new = new_record(plan(draft.experiment()))
    assert [(c.algorithm, c.env, c.settings, c.seeds, c.budget) for c in new.configs] == [
        (c.algorithm, c.env, c.settings, c.seeds, c.budget) for c in old.configs
    ]
    assert new.details.scores == old.details.scores


async def test_help_and_the_command_palette():
    async with opened() as user:
        await user.press("down", "down", "question_mark")
        await user.sees("Nudge the field")
        await user.press("escape", "ctrl+p", *"Go to Studies")
        await user.sees("Go to Studies", "f4")
        await user.press("enter")
        await user.sees("Figure 2.2")


@pytest.mark.parametrize(
    ("name", "size", "keys", "environment"),
    [
        ("welcome", (80, 24), [], {}),
        ("studies", (80, 24), ["f4"], {}),
        ("replay", (100, 30), ["f3", "slash", *"random walk learns", "enter", "v", "5"], {}),
        (
            "heat-ascii",
            (80, 24),
            ["f3", "slash", *"configurations>9", "enter", "v", "v", "f", "9"],
            {"TUI_RL_ASCII": "1", "NO_COLOR": "1"},
        ),
    ],
)
async def test_snapshots(name, size, keys, environment, monkeypatch):
    """To accept a change, run with UPDATE_SNAPSHOTS=1 and read the diff."""
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    async with opened(size) as user:
        for key in keys:
            await user.press(key)
            await user.until(lambda: "opening" not in user.screen)
        await user.pilot.pause(0.1)
        if dashboard := getattr(user.app.screen, "dashboard", None):
            dashboard.agent.stop()
            dashboard.agent.show(dashboard.agent.config, dashboard.agent.sample)
        await user.pilot.pause(0.1)
        screen = "".join(f"{line.rstrip()}\n" for line in user.screen.splitlines()[1:])
    if os.environ.get("UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / f"{name}.txt").write_text(screen, "utf-8")
    assert screen == (SNAPSHOTS / f"{name}.txt").read_text("utf-8")
    assert screen.isascii() or "TUI_RL_ASCII" not in environment


async def test_the_clock_is_harmless_once_the_app_has_closed():
    async with opened() as user:
        pass
    user.app.show_status()


async def test_typing_after_a_nudge_replaces_the_whole_value():
    async with opened() as user:
        await user.go_to("search")
        await user.press("enter", *"tpe")
        assert user.app.preferences.form.edited == {"search": "tpe"}


async def test_help_that_does_not_fit_says_so():
    async with opened() as user:
        await user.go_to("n_steps")
        assert user.screen.splitlines()[-4].split("│")[1].rstrip().endswith("…")


async def test_the_list_opens_on_the_run_that_was_just_trained():
    walk()
    async with opened() as user:
        await user.press("f3", "f2")
        await user.fill(episodes="20")
        record = await user.trained("ctrl+r")
        await user.press("f3")
        await user.sees("2 runs")
        assert user.app.screen.table.selected.path == record.path


async def test_a_pause_shows_while_a_queued_run_is_on_the_screen():
    async with opened() as user:
        await user.fill(episodes=ENDLESS)
        await user.press("ctrl+r")
        await user.sees("running")
        await user.press("f4", "enter")
        await user.sees("queued")
        await user.press("ctrl+t")
        await user.sees("paused")


async def test_a_replay_shows_its_keys_and_a_failure_its_whole_cause():
    path = walk().path
    async with opened(replay=path) as user:
        await user.sees("j k Scrub", ", . Step", "< > Speed")
        await user.press("end")
        await user.sees("←→ Read")
        user.dashboard.records[0].header.error = "OSError: " + "cannot load " * 12 + "model.xml"
        user.dashboard.records[0].header.status = "failed"
        user.dashboard.update()
        await user.sees("OSError", "model.xml")


async def test_stop_with_nothing_running_leaves_the_field_alone():
    async with opened() as user:
        await user.fill(lr="0.004")
        await user.press("down", "up", "ctrl+x")
        assert user.app.preferences.form.edited == {"lr": "0.004"}


async def test_the_replay_keys_do_nothing_on_a_run_with_no_episodes_yet():
    async with opened() as user:
        await user.fill(episodes=ENDLESS)
        await user.press("ctrl+r", "f4", "enter")
        await user.sees("queued")
        await user.press(*"j,k.pn5", "home", "end")
        assert user.dashboard.playhead.upto is None and "queued" in user.screen


async def test_a_dialog_can_open_while_the_last_one_is_closing():
    async with opened() as user:
        for opening in (user.app.action_help, user.app.action_command_palette):
            opening()
            await user.pilot.pause()
            user.app.pop_screen()
            opening()
            await user.pilot.pause()
            await user.press("escape")
            assert user.app.screen is user.app.train_screen


async def test_a_key_that_is_held_down_trains_only_its_first_and_last_values(monkeypatch, tmp_path):
    tui_rl.run("n-step-td", episodes=1, dir=tmp_path / "other")  # compiling would delay the keys
    monkeypatch.setattr(run_queue, "KEY_REPEAT", 3.0)  # however slow this machine is
    async with opened() as user:
        await user.fill(algorithm="n-step-td", n_steps="1")
        expected = copy.deepcopy(user.app.preferences.form)
        for _ in range(8):
            expected.nudge("n_steps", 1)
        user.send(*"]" * 8)
        last = int(expected.edited["n_steps"])
        await user.until(
            lambda: [s.config.settings["n_steps"] for s in user.dashboard.shown][:1] == [last]
        )
    assert len(Store().entries()) <= 2


async def test_keys_that_outrun_a_slow_chart_are_drawn_once(monkeypatch):
    drawn, go_on = [], threading.Event()

    def slowly(shown, view, *rest):
        drawn.append(view.upto and view.upto.size)
        go_on.wait(60 if view.upto else 2 * tasks.QUICK)
        return contents_of(shown, view, *rest)

    monkeypatch.setattr(run_display, "contents_of", slowly)
    async with opened(attach=walk(episodes=100).path) as user:
        await user.sees("RMS error")
        user.send(*"," * 30)
        await user.sees("episode 70 of 100")
        go_on.set()
        await user.until(lambda: not user.dashboard.refresher.busy)
        assert drawn[-1] == 70 and len([episode for episode in drawn if episode]) <= 2


async def test_the_runs_screen_leaves_files_to_other_threads(monkeypatch):
    walk()
    threads = []

    def noting(function):
        def noted(*arguments, **options):
            threads.append(threading.current_thread())
            return function(*arguments, **options)

        return noted

    for name in ("entries", "may_have_changed", "delete", "restore"):
        monkeypatch.setattr(Store, name, noting(getattr(Store, name)))
    for name in ("load", "edit"):
        monkeypatch.setattr(store, name, noting(getattr(store, name)))
    async with opened() as user:
        await user.press("f3", "asterisk", "d", "u", "y", "escape")
        await user.sees("1 run", "★")
        await asyncio.to_thread(walk)
        await user.sees("2 runs")
    assert threads and threading.current_thread() not in threads


async def test_the_key_bar_says_what_space_will_do():
    async with opened((200, 40)) as user:
        await user.fill(episodes=ENDLESS)
        await user.press("ctrl+r", "escape")
        await user.sees("space Pause", "^t Pause")
        await user.until(lambda: user.dashboard.playhead.length.size > 10)
        await user.press("space")
        await user.sees("space Continue", "^t Continue")
        await user.press("ctrl+x")
        await user.sees("stopped", "space Play")
        await user.press("space")
        await user.sees("playing", "space Pause")
        await user.press("space")
        await user.sees("paused", "space Play")


async def test_a_live_setting_offers_and_takes_a_schedule():
    async with opened((140, 40)) as user:
        await user.go_to("hidden")
        assert "FROM~TO" not in user.screen
        await user.fill(episodes="20", lr="0.004~0.001")
        await user.sees("FROM~TO")
        assert (await user.trained("]")).configs[0].settings["lr"] == "0.008~0.002"


async def test_notes_on_training_show_with_the_configuration_that_they_are_about():
    record = walk(alpha="0.1,0.2").record
    record.configs[1].notes = ["[b]Seed 0 began again."]
    store.save(record)
    async with opened(attach=record.path) as user:
        await user.sees("alpha=0.2: [b]Seed 0 began again.")


async def test_a_run_in_which_no_episode_ends_is_charted_explained_and_replayed_by_steps():
    async with opened((140, 40)) as user:
        await user.fill(env="MountainCar-v0", steps="1000", env_args="max_episode_steps=1e6")
        record = await user.trained("ctrl+r")
        assert record.longest == 0
        await user.sees("No episode ended in 1,000 steps", "Reward per step")
        await user.press("escape", "5")
        await user.sees("step 500 of 1,000")


async def test_under_a_budget_of_steps_a_replay_steps_from_episode_to_episode():
    run = tui_rl.run("a2c", steps=500)
    ends = run.record.configs[0].series("length").cumsum()
    async with opened(attach=run.path) as user:
        await user.sees("finished")
        await user.press("home", ".", ".", ".", ",")
        await user.sees(f"step {ends[1]:.0f} of 500")


def test_the_form_takes_the_defaults_that_a_run_had():
    record, state = walk().record, FormState()
    record.experiment.defaults["RandomWalk-v0"]["td-lambda"]["alpha"] = 0.03
    state.load(record)
    assert state.edited == {"alpha": "0.03"}


async def test_charts_that_do_not_all_fit_follow_the_selection():
    envs = "FrozenLake-v1,FrozenLake8x8-v1,CliffWalking-v1,CartPole-v1,Taxi-v4"
    path = tui_rl.run("q-learning", env=envs, episodes=2).path
    async with opened((80, 16), attach=path) as user:
        await user.sees("│FrozenLake-v1")
        await user.press(*["down"] * 4)
        await user.sees("Taxi-v4")
        assert "Taxi-v4" in user.screen.splitlines()[2] and "│FrozenLake-v1" not in user.screen


async def test_loading_a_run_that_lacks_the_current_field():
    walk(alpha=0.37)
    async with opened() as user:
        await user.go_to("bootstrap")
        await user.press("f3", "l")
        await user.sees("td-lambda ▾", "0.37")
        assert user.app.focused.id in ("algorithm", "env")


async def test_breaking_an_agents_file_while_the_form_shows_it(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("from tui_rl.agents.catalogue import find\nclass Mine(find('td-lambda')): ...")
    async with opened(code=[file]) as user:
        await user.fill(algorithm="Mine")
        file.write_text("class Mine(:")
        await user.press("down", "up", "up", "x", "down", "down", "down", "5", "]", "ctrl+n")
        await user.press("ctrl+r")
        await user.sees("SyntaxError")
