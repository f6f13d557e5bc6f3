"""The user's own agents, envs and networks, starting from the manual's examples."""

import copy
import json
import os
import random
import shlex
import subprocess
import sys
import time
from collections import defaultdict, deque, namedtuple
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from support.manual import COMMANDS, FILES, assert_same_episodes, write_examples
from support.training import rerun, rows_after_a_stop, rows_of

import tui_rl
from tui_rl.agents.deep import a2c
from tui_rl.experiment import Experiment
from tui_rl.planning.repeats import first_difference

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")

AGENT = "my_agent.py:ExpectedSarsa"


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def command(line):
    return python("-P", "-m", "tui_rl", *shlex.split(line))


def test_each_example_is_under_forty_lines():
    assert len(FILES) >= 5
    lines = {name: len(source.splitlines()) for name, source in FILES.items()}
    assert lines.pop("play.py") < 60  # it is to be copied whole, and reads every kind of policy
    assert max(lines.values()) < 40


def test_the_manuals_commands_work(tmp_path):
    for line in COMMANDS:
        done = command(line.removeprefix("tui-rl") + " --json")
        assert (done.returncode, done.stderr) == (0, ""), line
        assert json.loads(done.stdout).get("error") is None
    assert torch.load(tmp_path / "policy.pt", weights_only=True)["algorithm"] == "ppo"


def test_classes_can_come_from_a_script_itself(tmp_path):
    assert float(python("my_script.py").stdout) > -7
    script = FILES["my_agent.py"] + FILES["my_env.py"] + FILES["my_script.py"].split("\n\n")[1]
    assert float(python("-c", script).stdout) > -7
    assert "a script or a notebook" in command("evaluate last --trust").stderr


def test_the_example_agent_learns_and_can_be_searched():
    run = tui_rl.search(AGENT, alpha="0.5..1", trials=2, episodes=200, jobs=1)
    assert len({config.settings["alpha"] for config in run.configs}) == 2
    assert np.isfinite(run.configs[0].series("td_error")).all()
    assert run.evaluate(1, trust=True).greedy.min() >= -17


def test_a_saved_run_imports_nothing_until_it_is_trusted(tmp_path):
    (tmp_path / "my_agent.py").write_text(FILES["my_agent.py"] + "open('imported', 'w').close()")
    run = tui_rl.run(AGENT, episodes=3)
    (tmp_path / "imported").unlink()
    for line in ("list", "show last", "export last --to table.csv"):
        assert command(line).returncode == 0
    assert "--trust" in command("resume last --episodes 4").stderr
    for attempt in (run.evaluate, run.policy, lambda: run.export("policy.pt")):
        with pytest.raises(tui_rl.InputError, match="--trust"):
            attempt()
    assert not (tmp_path / "imported").exists()
    assert command("resume last --episodes 4 --trust").returncode == 0
    assert (tmp_path / "imported").exists()


Move = namedtuple("Move", "observation action")


@dataclass
class Tally:
    steps: int = 0


class Hoarder(tui_rl.Agent):
    """Its report depends on every kind of thing that it keeps."""

    reports = ("digest",)

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.generator, self.dice = np.random.default_rng(seed), random.Random(seed)
        self._visits = defaultdict(lambda: np.zeros(task.actions))
        self.moves, self.tally, self.phase, self.latest = deque(maxlen=9), Tally(), "", None
        self.totals = [0.0]
        self.same_totals = self.totals
        self.net = torch.nn.Sequential(torch.nn.Linear(4, 2), torch.nn.Dropout(0.2))
        self.adam = torch.optim.Adam(self.net.parameters(), 0.01)
        self.decay = torch.optim.lr_scheduler.ExponentialLR(self.adam, 0.99)
        calls = [0]
        self.count_call = lambda: calls.append(calls.pop() + 1) or calls[0]

    def start(self, step):
        self.target = copy.deepcopy(self.net)

    def act(self, step):
        step.actions[0] = self.generator.integers(2) if step.learning else self.tally.steps % 2

    def observe(self, step):
        observation, action = step.observations[0].copy(), int(step.actions[0, 0])
        self._visits[tuple((observation > 0).tolist())][action] += 1
        self.moves.append(Move(observation, action))
        self.tally.steps += 1
        self.phase += "x"
        self.same_totals[0] += random.random() + np.random.random() + self.dice.random()
        x = torch.from_numpy(self.moves[0].observation)
        loss = (self.net(x) - self.target(x).detach() - 1).square().sum()
        loss.backward()
        if self.tally.steps % 3 == 0:  # so that gradients are waiting when it stops
            self.adam.step()
            self.adam.zero_grad()
            self.decay.step()
        visits = sum(counts[0] for counts in self._visits.values())
        counts = visits + len(self.phase) + self.count_call() + (self.latest or 0) / 2
        self.digest = self.latest = loss.item() + self.totals[0] + counts


class Viewer(tui_rl.Agent):
    reports = ("digest",)

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.table = np.zeros((2, 2))
        self.row = self.table[0]

    def observe(self, step):
        self.row += 1
        self.digest = self.table.sum()


class PythonViewer(Viewer):
    def start(self, step):
        self.began = time.time()


class Diarist(Viewer):
    def start(self, step):
        self.diary = open(os.devnull, "w")  # noqa: SIM115

    def __del__(self):
        if hasattr(self, "diary"):
            self.diary.close()


class Tweaked(tui_rl.QLearning):
    def observe(self, step):
        self.gamma *= 0.99
        super().observe(step)


NORMED = """
from torch import nn
def Normed(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, outputs)
    )
"""


@pytest.mark.parametrize(
    ("algorithm", "options", "goes_on"),
    [
        (Hoarder, {}, True),
        (Viewer, {}, True),
        (PythonViewer, {}, False),
        (Diarist, {}, False),
        (Tweaked, {"env.max_episode_steps": 9}, True),
        ("a2c", {"network": "normed.py:Normed", "tau": 0.5}, True),
        ("dqn", {"network": "normed.py:Normed", "learning_starts": 10, "batch_size": 8}, True),
    ],
)
def test_resuming_is_exact_whatever_the_agent_keeps(tmp_path, algorithm, options, goes_on):
    (tmp_path / "normed.py").write_text(NORMED)
    torch.set_num_threads(1)
    experiment = Experiment.of(algorithm, options, steps=100)
    expected = rows_of(experiment)
    rows, went_on = rows_after_a_stop(experiment, 50)
    np.testing.assert_array_equal(rows, expected)
    assert went_on == goes_on


def test_a_resumed_run_equals_a_longer_one_and_plays_its_saved_policy():
    resumed = tui_rl.resume(tui_rl.run(AGENT, episodes=20), episodes=60, trust=True)
    longer = tui_rl.run(AGENT, episodes=60)
    assert_same_episodes(resumed, longer)
    ours, theirs = resumed.policy(trust=True), longer.policy(trust=True)
    assert [*map(ours, range(48))] == [*map(theirs, range(48))] != [0] * 48


class Keeper(Viewer):
    def act(self, step):
        step.actions[0] = self.table.sum() > 30

    def keep_best(self, step):
        self.best_table = getattr(self, "best_table", self.table.copy())


def test_an_own_agent_can_keep_its_best_policy():
    run, observation = tui_rl.run(Keeper, episodes=5), np.zeros(4)
    assert (run.policy(best=True)(observation), run.policy()(observation)) == (0, 1)


TROUBLE = """
import ctypes, os, sys, time, gymnasium, tui_rl
from gymnasium.envs.classic_control import CartPoleEnv

def shout():
    print("HELLO"), print("HELLO", file=sys.stderr), os.write(1, b"HELLO")
    ctypes.CDLL(None).puts(b"HELLO")

shout()

class Loud(CartPoleEnv):
    def __init__(self, size=1):
        super().__init__(), shout()

class Fragile(tui_rl.Agent):
    reports = ("pid",)
    def start(self, step):
        self.pid = os.getpid()
    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.seed = seed
    def act(self, step):
        shout()
        if self.seed == 1:
            gymnasium.spaces.Discrete(-1)
        if self.seed == 2:
            ctypes.string_at(0)
        if self.seed == 3:
            sys.exit(7)
"""


def test_noise_is_discarded_and_trouble_fails_only_its_trial(tmp_path):
    (tmp_path / "trouble.py").write_text(TROUBLE)
    done = command(
        "search trouble.py:Fragile --env trouble.py:Loud env.size=1..9 --trials 1 --seeds 5 "
        "--episodes 2 --jobs 2 --json"
    )
    assert json.loads(done.stdout)["status"] == "finished"
    assert "HELLO" not in done.stdout + done.stderr
    (config,) = tui_rl.load("last").configs
    assert config.episodes.tolist() == [2, 0, 0, 0, 2]
    assert ", line 25)" in config.errors[1]
    assert "Segmentation fault" in config.errors[2]
    assert "exit status 7" in config.errors[3]


EDITOR = """
import pathlib, tui_rl

class Editor(tui_rl.Agent):
    def start(self, step):
        pathlib.Path(__file__).write_text("half an edit")
"""


def test_editing_the_file_does_not_change_a_run_in_training(tmp_path):
    (tmp_path / "editor.py").write_text(EDITOR)
    run = tui_rl.run("editor.py:Editor", episodes=1, seeds=3, jobs=1)
    assert run.configs[0].episodes.tolist() == [1, 1, 1]


class Sociable(tui_rl.Agent):
    """Waits until it has seen another process train at the same time."""

    reports = ("pid",)

    def start(self, step):
        self.pid = os.getpid()
        os.makedirs(f"met/{self.pid}", exist_ok=True)
        for _ in range(60_000):
            if len(os.listdir("met")) < 2:
                time.sleep(0.001)


def test_python_trials_train_side_by_side():
    run = tui_rl.run(Sociable, episodes=1, seeds=2, jobs=2)
    assert len({os.getpid(), *run.configs[0].grid("pid").flat}) == 3


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("my_agent.py:ExpectedSara", {}, "Did you mean ExpectedSarsa"),
        ("missing.py:Agent", {}, "No such file"),
        ("my_env.py", {}, "has no algorithm.*FILE.py:Class"),
        ("my_env.py:Corridor", {}, "must be a subclass of tui_rl.Agent"),
        ("broken.py:Agent", {}, "SyntaxError.*line 1"),
        ("leaves.py:Agent", {}, "SystemExit"),
        (AGENT, {"alpha": 2}, "alpha must be a finite number from 0 to 1"),
        ("a2c", {"network": "my_net.py"}, "FILE.py:Class"),
        ("a2c", {"env": "my_net.py"}, "has no env.*FILE.py:Class"),
        ("a2c", {"env": "my_env.py:Corridor", "env_args": {"lenght": 3}}, "lenght"),
        ("a2c", {"device": "gpu"}, "device 'gpu'"),
    ],
)
def test_mistakes_are_named_before_launch(tmp_path, folder, algorithm, options, message):
    (tmp_path / "broken.py").write_text("def (")
    (tmp_path / "leaves.py").write_text("raise SystemExit(2)")
    with pytest.raises(tui_rl.InputError, match=message):
        tui_rl.run(algorithm, **options)
    assert not list(folder.glob("*"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_explained():
    with pytest.raises(tui_rl.InputError, match="finds no CUDA GPU"):
        tui_rl.run("a2c", device="cuda")


class Quitter(Viewer):
    def observe(self, step):
        raise RuntimeError("no more")


def test_a_failure_is_warned_of_at_the_line_that_asked_for_the_training():
    with pytest.warns(UserWarning, match="no more") as caught:
        failed = tui_rl.run(Quitter, episodes=1)
        tui_rl.resume(failed)
    assert len(caught) >= 2 and {warning.filename for warning in caught} == {__file__}


class Brittle(tui_rl.Agent):
    def observe(self, step):
        if step.count == 500:
            raise RuntimeError("snapped")


def test_a_trial_that_raises_keeps_the_episodes_before_it():
    with pytest.warns(UserWarning, match="RuntimeError: snapped"):
        run = tui_rl.run(Brittle)
    lengths = tui_rl.load(run.path).configs[0].series("length")
    assert run.status == "failed" and 480 < lengths.sum() < 500 and run.env_steps >= lengths.sum()


def test_a_subclass_or_a_copy_of_an_algorithm_trains_as_the_original_does(tmp_path):
    (tmp_path / "same.py").write_text("from tui_rl import PPO\n\nclass Same(PPO):\n    pass\n")
    (tmp_path / "copied.py").write_text(Path(a2c.__file__).read_text("utf-8"), "utf-8")
    for algorithms in ("ppo,same.py:Same", "a2c,copied.py:A2C"):
        original, own = tui_rl.run(algorithms, env="Pendulum-v1", steps=5000).configs
        assert (own.settings, own.backend) == (original.settings, "compiled")
        np.testing.assert_array_equal(own.series("reward"), original.series("reward"))


@pytest.mark.parametrize("name", ["reward", "length", "step", "episode", "reward_per_step", "act"])
def test_a_report_cannot_take_one_of_our_names(name):
    with pytest.raises(tui_rl.InputError, match=f"reports '{name}'.*Rename it"):
        tui_rl.run(type("Clash", (tui_rl.Agent,), {"reports": (name,)}))


class Namesake(tui_rl.Agent):
    settings = (
        tui_rl.Choice("device", "phone", "Its own.", options=("phone", "watch")),
        tui_rl.Choice("network", "star", "Its own.", options=("star", "ring")),
        tui_rl.Choice("backend", "torch", "Its own.", options=("torch", "lamp")),
    )
    reports = ("letters",)

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.count = len(settings.device + settings.network + settings.backend)

    def observe(self, step):
        self.letters = float(self.count)


def test_a_setting_may_share_its_name_with_a_built_in_algorithms():
    run = tui_rl.run(Namesake, network="ring", episodes=2)
    assert run.configs[0].series("letters").tolist() == [len("phoneringtorch")] * 2
    assert run.evaluate(1).greedy.shape == (1, 1)


@pytest.mark.parametrize("edited", ["paid.py", "wage.py"])
def test_resume_and_rerun_go_on_with_the_saved_source_and_say_so(tmp_path, edited):
    paid = FILES["my_env.py"].replace("self.place, -1.0,", "self.place, -1.0 * WAGE,")
    (tmp_path / "paid.py").write_text("from wage import WAGE\n" + paid)
    (tmp_path / "wage.py").write_text("WAGE = 1.0\n")
    run = tui_rl.run("q-learning", env="paid.py:Corridor", episodes=5)
    (tmp_path / edited).write_text((tmp_path / edited).read_text().replace("1.0", "7.0"))
    longer = tui_rl.resume(run, episodes=10, trust=True).record
    repeat = rerun(longer)
    for (config,) in (longer.configs, repeat.configs):
        np.testing.assert_array_equal(config.series("reward"), -config.series("length"))
        assert [note for note in config.notes if f"{edited} has changed" in note]
    assert first_difference(longer, repeat) is None
    (fresh,) = tui_rl.run("q-learning", env="paid.py:Corridor", episodes=5).configs
    np.testing.assert_array_equal(fresh.series("reward"), -7 * fresh.series("length"))


class Portable(tui_rl.Agent):
    """Like most torch code, it picks a device for itself."""

    available = "meta"

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.device, self.count = torch.device(self.available), torch.zeros(1)

    def act(self, step):
        step.actions[0] = int(self.count.item() > 0 and self.device.type == "cpu")

    def observe(self, step):
        self.count += 1


def test_an_agent_plays_on_another_device_than_it_trained_on(monkeypatch):
    run = tui_rl.run(Portable, steps=5)
    monkeypatch.setattr(Portable, "available", "cpu")
    assert run.policy()(np.zeros(4)) == 1
