"""The app as a real process in a pseudo-terminal: hang-ups, stalls, signals and leaving."""

import signal
import subprocess

import pytest
from support.terminals import TUI_RL, Terminal, eventually

import tui_rl
from tui_rl.planning.repeats import first_difference
from tui_rl.runs.storage import journal
from tui_rl.runs.storage.store import Store

DOWN, UP, BACKSPACE, RUN, QUIT = "\x1b[B", "\x1b[A", "\x7f", "\x12", "\x11"
STOP = "\x18"
A_FEW_SECONDS, ENDLESS = "20000", "1e7"


def headers():
    return [entry.header for entry in Store().entries()]


def training(terminal, episodes, runs=1):
    terminal.wait_for("Welcome")
    terminal.type(DOWN * 2 + episodes + RUN * runs)

    def under_way():
        terminal.read()
        found = headers()
        return len(found) == runs and any(header.env_steps for header in found)

    eventually(under_way, "training to begin")


def test_a_burst_of_keys_takes_effect_in_order():
    with Terminal(*TUI_RL) as terminal:
        terminal.wait_for("Welcome")
        terminal.type("\rtd-lambda\r" + DOWN * 2 + "79" + BACKSPACE + DOWN * 3 + "0.35" + RUN)
        terminal.wait_for("finished")
        terminal.type(QUIT)
        assert terminal.wait() == 0
    (header,) = headers()
    assert (header.algorithms, header.episodes, header.settings["alpha"]) == (
        ["td-lambda"],
        7,
        [0.35],
    )


def test_a_hang_up_stops_neither_the_running_nor_the_queued_work():
    with Terminal(*TUI_RL) as terminal:
        training(terminal, A_FEW_SECONDS, runs=2)
        terminal.hang_up()
        assert terminal.wait() == 0
    assert [header.status for header in headers()] == ["finished"] * 2


def test_a_stalled_terminal_does_not_hold_up_training_or_sigterm():
    with Terminal(*TUI_RL) as terminal:
        training(terminal, A_FEW_SECONDS)
        terminal.stall()
        eventually(lambda: headers()[0].status == "finished")
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.wait() == 128 + signal.SIGTERM


@pytest.mark.parametrize("how", ["SIGTERM", "Ctrl-C"])
def test_a_stop_saves_the_episodes_and_the_model(how):
    with Terminal(*TUI_RL) as terminal:
        training(terminal, ENDLESS)
        terminal.type("\x03") if how == "Ctrl-C" else terminal.process.send_signal(signal.SIGTERM)
        terminal.wait()
        assert "Traceback" not in terminal.text and "\x1b[?1049l" in terminal.text
    run = tui_rl.load("last")
    assert run.status == "stopped" and run.evaluate(1).greedy.shape == (1, 1)


def test_work_left_running_is_shown_by_a_new_app_which_can_stop_it(tmp_path):
    try:
        with Terminal(*TUI_RL) as terminal:
            training(terminal, ENDLESS)
            terminal.type(QUIT)
            terminal.wait_for("Leave it running")
            terminal.type("l")
            assert terminal.wait() == 0 and "tui-rl attach" in terminal.text
        path = Store().find("last")
        handed_over_at = tui_rl.load(path).record.longest
        eventually(lambda: tui_rl.load(path).record.longest > handed_over_at)
        with Terminal(*TUI_RL) as terminal:
            terminal.wait_for("steps/s")
            terminal.type("\x18")
            terminal.wait_for("stopped")
        assert not journal.is_locked(path)
    finally:
        subprocess.run([*TUI_RL, "stop", "last"], capture_output=True)
    stopped = tui_rl.load(path).record
    twin = tui_rl.run("a2c", episodes=stopped.longest, dir=tmp_path / "twin")
    assert first_difference(stopped, twin.record) is None


def test_tui_does_the_same_job_inside_the_app_and_replay_opens_it():
    with Terminal(*TUI_RL, "run", "td-lambda", "alpha=0.2", "--tui") as terminal:
        terminal.wait_for("finished")
        terminal.type(QUIT)
        assert terminal.wait() == 0 and headers()[0].id in terminal.text
    with Terminal(*TUI_RL, "replay", "last", env={"TERM": "linux", "TUI_RL_ASCII": ""}) as terminal:
        terminal.wait_for("playing")
        assert terminal.output.isascii()


def test_code_is_offered_in_the_form_and_what_it_prints_stays_off_the_screen(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, tui_rl\n"
        "class Lefty(tui_rl.Agent):\n"
        "    settings = (tui_rl.Number('zeal', 0.5, 'How hard it tries.'),)\n"
        "    default_episodes = 3\n"
        "    def act(self, step):\n"
        "        os.write(1, b'NOISE')\n"
    )
    with Terminal(*TUI_RL, "--code", tmp_path / "mine.py") as terminal:
        terminal.wait_for("Welcome")
        terminal.type("\rLefty\r" + RUN)
        terminal.wait_for("finished")
        assert "zeal" in terminal.text and "NOISE" not in terminal.text


def test_with_no_terminal_it_points_to_the_headless_commands():
    result = subprocess.run(TUI_RL, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 2 and "tui-rl run" in result.stderr and not result.stdout


def test_leaving_hands_over_a_poke_but_not_a_run_that_was_just_stopped():
    try:
        with Terminal(*TUI_RL) as terminal:
            training(terminal, ENDLESS)
            (stopped,) = (entry.path for entry in Store().entries())
            terminal.type(STOP + DOWN * 3 + "]" + QUIT + "l")
            assert terminal.wait() == 0 and "Training goes on" in terminal.text
        poke = Store().find("last")
        handed_over_at = tui_rl.load(poke).record.longest
        eventually(lambda: tui_rl.load(poke).record.longest > handed_over_at)
        assert tui_rl.load(stopped).status == "stopped"
    finally:
        for header in headers():
            subprocess.run([*TUI_RL, "stop", header.id], capture_output=True)
