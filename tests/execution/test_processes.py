"""Real processes meet hang-ups, stalls, signals, kills, full disks and each other."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from support.terminals import PATIENCE, TUI_RL, Terminal, eventually

import tui_rl
from tui_rl.errors import InputError
from tui_rl.execution import launch
from tui_rl.experiment import Experiment
from tui_rl.planning.repeats import first_difference
from tui_rl.runs.storage import store
from tui_rl.runs.storage.checkpoints import Checkpoints

ENDLESS = ("run", "a2c", "--episodes", "1e7", "--jobs", "1")
GATED_ENV = """
import os, pathlib, time
import gymnasium

class Gated(gymnasium.Env):
    "Episodes of one step. The 101st does not end until a file named `open` exists."

    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)
    steps = 0

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        here = pathlib.Path(__file__).parent
        self.steps += 1
        if self.steps == 101:
            (here / "pid").write_text(str(os.getpid()))
            (here / "pid").rename(here / "waiting")
            while not (here / "open").exists():
                time.sleep(0.02)
        return 1, float(action), True, False, {}
"""


@pytest.fixture
def gated(tmp_path):
    (tmp_path / "gated.py").write_text(GATED_ENV)
    env = f"{tmp_path}/gated.py:Gated"
    return "run", "q-learning", "--env", env, "--episodes", "200", "--seeds", "2", "--jobs", "1"


@pytest.fixture
def spawn():
    with ExitStack() as stack:

        def start(*arguments, command=TUI_RL):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = subprocess.Popen([*command, *arguments], stdin=subprocess.DEVNULL, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def result(process):
    printed, complaints = process.communicate(timeout=PATIENCE)
    assert "Traceback" not in complaints
    return process.returncode, json.loads(printed)


def in_training():
    """The run, once some of its episodes are on disk."""
    entries = store.Store().entries
    eventually(lambda: any(e.header and e.header.env_steps for e in entries()), "episodes")
    return tui_rl.load("last")


def saved_steps(run):
    return Checkpoints(run.path, run.id).steps().get((0, 0))


def assert_stopped_with_everything(folder):
    run = tui_rl.load("last")
    assert run.status == "stopped"
    assert saved_steps(run) == run.env_steps > 0
    assert {path.suffix for path in folder.glob("[!.]*")} == {".json", ".weights"}


def test_a_hang_up_stops_nothing(gated, tmp_path):
    with Terminal(*TUI_RL, *gated) as terminal:
        eventually((tmp_path / "waiting").exists)
        terminal.hang_up()
        (tmp_path / "open").touch()
        assert terminal.wait() == 0
    run = tui_rl.load("last")
    assert (run.status, run.env_steps) == ("finished", 400)


def test_a_stall_stops_nothing_and_the_process_still_exits(gated, tmp_path):
    impatient = (
        "from tui_rl.execution import signals; signals.STALL_LIMIT = 0.5; import tui_rl.__main__"
    )
    with Terminal(sys.executable, "-c", impatient, *gated) as terminal:
        terminal.stall()
        eventually((tmp_path / "waiting").exists)
        (tmp_path / "open").touch()
        assert terminal.wait() == 0
    run = tui_rl.load("last")
    assert (run.status, run.env_steps) == ("finished", 400)
    assert run.id not in terminal.text


def test_ctrl_c_saves_the_episodes_and_the_model(folder):
    with Terminal(*TUI_RL, *ENDLESS) as terminal:
        in_training()
        terminal.type("\x03")
        assert terminal.wait() == 130
    assert "stopped" in terminal.text
    assert_stopped_with_everything(folder)


def test_sigterm_saves_even_on_a_stalled_terminal(folder):
    with Terminal(*TUI_RL, *ENDLESS) as terminal:
        terminal.stall()
        in_training()
        terminal.process.terminate()
        assert terminal.wait() == 143
    assert_stopped_with_everything(folder)


def test_ctrl_c_saves_before_it_interrupts_a_python_script(folder):
    # A shell's background job, which these tests may be, starts with Ctrl-C ignored.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += "import tui_rl; tui_rl.run('a2c', episodes=10**7)"
    with Terminal(sys.executable, "-c", script) as terminal:
        in_training()
        terminal.type("\x03")
        terminal.wait()
    assert "KeyboardInterrupt" in terminal.text
    assert_stopped_with_everything(folder)


def test_a_killed_run_opens_as_interrupted_and_resumes(spawn):
    process = spawn(*ENDLESS)
    run = in_training()
    eventually(lambda: saved_steps(run), "a checkpoint")
    seen = tui_rl.load("last").env_steps
    process.kill()
    process.wait()
    killed = tui_rl.load("last")
    assert (killed.status, killed.record.header.pid) == ("interrupted", None)
    assert killed.env_steps >= seen

    episodes = killed.record.longest + 20
    session = launch.resume(killed.path, launch.workers_for(1))
    try:
        eventually(lambda: session.record.longest >= episodes)
    finally:
        session.stop()
        session.ended.wait()
    twin = tui_rl.run("a2c", episodes=episodes)
    assert first_difference(twin.record, store.load(killed.path)) is None


def test_other_processes_see_attach_to_and_stop_a_run(spawn, folder):
    trainer = spawn(*ENDLESS, "--json")
    run = in_training()
    watcher = spawn("attach", "--json")
    _, (listed,) = result(spawn("list", "--json"))
    assert (listed["status"], listed["pid"]) == ("running", trainer.pid)
    with pytest.raises(InputError, match="already being trained"):
        tui_rl.resume(run)
    follower = store.Follower(run.path)
    eventually(lambda: follower.poll().env_steps > listed["env_steps"], "live episodes")
    store.edit(run.path, name="renamed meanwhile")

    for process in (spawn("stop", run.id[:4], "--json"), watcher, trainer):
        status, facts = result(process)
        assert (status, facts["status"], facts["name"]) == (0, "stopped", "renamed meanwhile")
    assert_stopped_with_everything(folder)


def test_an_env_whose_step_never_returns_can_be_stopped(gated, spawn, tmp_path):
    process = spawn(*gated, "--json")
    eventually((tmp_path / "waiting").exists)
    process.send_signal(signal.SIGTERM)
    status, facts = result(process)
    assert (status, facts["status"]) == (143, "stopped")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "waiting").read_text()), 0)


def test_several_processes_share_a_folder(spawn, folder):
    script = "import tui_rl\nfor seed in range(10): tui_rl.run('td-lambda', seed=seed)"
    processes = [spawn("-c", script, command=[sys.executable]) for _ in range(3)]
    shared = store.Store()
    seen = set()

    def all_done():
        seen.update(entry.problem or entry.header.status for entry in shared.entries())
        return all(process.poll() is not None for process in processes)

    eventually(all_done)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert seen <= {"running", "finished"}
    assert [entry.header.status for entry in shared.entries()] == ["finished"] * 30


def test_with_no_room_anywhere_the_user_is_asked_where_to_save(tmp_path):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux, to limit another process")
    with Terminal(*TUI_RL, *ENDLESS, env={"TMPDIR": str(tmp_path)}) as terminal:
        run = in_training()
        room = resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, (100, room[1]))
        store.request_stop(run.path)
        terminal.wait_for("Save it in which folder?")
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, room)
        terminal.type(f"{tmp_path}/elsewhere\n")
        assert terminal.wait() == 0
    kept = tui_rl.load("last", dir=tmp_path / "elsewhere")
    assert kept.status == "stopped"
    assert saved_steps(kept) == kept.env_steps >= run.env_steps
    assert tui_rl.load(run.path).status == "interrupted"


@pytest.mark.parametrize("closing", [">&-", "<&- >&- 2>&-"])
def test_a_run_with_its_standard_streams_closed_is_saved(spawn, closing):
    shell = ("sh", "-c", f'exec "$@" {closing}', "sh", *TUI_RL)
    process = spawn("run", "td-lambda", "--episodes", "3", command=shell)
    assert process.communicate(timeout=PATIENCE) == ("", "")
    assert (process.returncode, tui_rl.load("last").status) == (0, "finished")


def test_work_left_running_is_finished_in_turn_by_another_process():
    busy = SimpleNamespace(ended=threading.Event())
    experiment = Experiment(grids=[{"algorithm": "a2c"}], episodes=9)
    paths = []
    for _ in range(2):
        session = launch.start(experiment, store.Store(), launch.workers_for(1), after=[busy])
        paths.append(session.record.path)
        status = store.read_header(paths[-1]).status
        store.request_stop(paths[-1])
        session.ended.wait()
        assert (status, store.read_header(paths[-1]).status) == ("queued", "stopped")
    launch.leave_running(paths, ["--jobs", "1"])
    eventually(lambda: store.read_header(paths[1]).status == "finished")
    assert [store.load(path).longest for path in paths] == [9, 9]


def test_sigterm_to_the_workers_too_stops_and_saves(gated, spawn, tmp_path, folder):
    process = spawn(*gated, "--episodes", "1e7", "--json")
    (tmp_path / "open").touch()
    eventually((tmp_path / "waiting").exists)
    os.kill(int((tmp_path / "waiting").read_text()), signal.SIGTERM)
    process.terminate()
    status, facts = result(process)
    assert (status, facts["status"], facts["error"]) == (143, "stopped", None)
    assert_stopped_with_everything(folder)


def test_sigterm_saves_before_it_ends_a_python_script(spawn, folder):
    script = "import tui_rl; tui_rl.run('a2c', episodes=10**7); print('went on')"
    process = spawn("-c", script, command=[sys.executable])
    in_training()
    process.terminate()
    assert process.communicate(timeout=PATIENCE)[0] == ""
    assert process.returncode == -signal.SIGTERM
    assert_stopped_with_everything(folder)


def test_a_hang_up_lets_a_python_scripts_run_finish(gated, tmp_path):
    script = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
    script += f"import tui_rl; tui_rl.run('q-learning', env={gated[3]!r}, episodes=200)"
    with Terminal(sys.executable, "-c", script) as terminal:
        eventually((tmp_path / "waiting").exists)
        terminal.hang_up()
        (tmp_path / "open").touch()
        assert terminal.wait() == -signal.SIGHUP
    assert (tui_rl.load("last").status, tui_rl.load("last").env_steps) == ("finished", 200)


ELSEWHERE = """
import fcntl, socket
fcntl.flock, socket.gethostname = lambda *_: None, lambda: "node7"
import tui_rl.__main__
"""


def test_a_run_on_a_host_whose_locks_do_not_show_is_listed_watched_and_stopped(spawn, folder):
    trainer = spawn("-c", ELSEWHERE, *ENDLESS, "--json", command=[sys.executable])
    run = in_training()
    watcher = spawn("attach", "--json")
    _, (listed,) = result(spawn("list", "--json"))
    assert listed["status"] == "running"
    with pytest.raises(InputError, match="being trained on 'node7'"):
        tui_rl.resume(run)
    with pytest.raises(InputError, match="Stop that run"):
        store.Store().delete(run.path)
    assert watcher.poll() is None
    for process in (spawn("stop", "last", "--json"), watcher, trainer):
        status, facts = result(process)
        assert (status, facts["status"]) == (0, "stopped")
    assert_stopped_with_everything(folder)
