"""Wrappers that are named on the command line, in the form, in Python and in studies."""

import shlex
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from support.training import job_of, rows_after_a_stop, rows_of

import tui_rl
from tui_rl.app.train.form_state import FormState
from tui_rl.cli import execute
from tui_rl.envs.gym.describe import make
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.planning.trust import NeedsTrust, check_trainable
from tui_rl.studies import files
from tui_rl.views.command import reproducing
from tui_rl.wrappers import WRAPPERS, as_setting, calls

SCALED = """
import gymnasium

class Scaled(gymnasium.RewardWrapper):
    def __init__(self, env, by=2, label=""):
        super().__init__(env)
        self.by = by

    def reward(self, reward):
        return self.by * reward
"""


@pytest.fixture
def scaled(tmp_path):
    (folder := tmp_path / "a + b, (c)").mkdir()
    (folder / "scaled.py").write_text(SCALED)
    return folder / "scaled.py"


def experiment(given, env="CartPole-v1", algorithm="a2c"):
    return Experiment.of(algorithm, env=env, episodes=6, wrappers=given)


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("ClipAction", ["ClipAction"]),
        (" A ( 4 , b = zero )+B()", ["A(4, b='zero') + B"]),
        ("none,A(1,2),A+B", [None, "A(1, 2)", "A + B"]),
        ("A('),+', [1, -inf], (84, 84), c=true)", ["A('),+', [1, -inf], (84, 84), c=True)"]),
    ],
)
def test_text_is_read_as_it_is_shown(typed, values):
    assert WRAPPERS.read(typed) == WRAPPERS.read(values) == values


@pytest.mark.parametrize(
    "typed", ["A(print(1))", "A(lambda r: r)", "A(1)(2)", "A(**{})", "A(1", "A B", "A +", "A(x.y)"]
)
def test_only_plain_values_are_read(typed):
    with pytest.raises(InputError):
        WRAPPERS.read(typed)


def test_python_takes_classes_with_or_without_arguments():
    given = [wrappers.ClipAction, (wrappers.TimeLimit, {"max_episode_steps": 5})]
    given += [partial(wrappers.ClipReward, -1, 1), "FlattenObservation"]
    (text,) = as_setting(given).values()
    assert text == (
        "ClipAction + TimeLimit(max_episode_steps=5) + ClipReward(-1, 1) + FlattenObservation"
    )


def test_the_run_is_that_of_the_env_wrapped_by_hand():
    def by_hand():
        env = wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
        return wrappers.FrameStackObservation(env, 3, padding_type="zero")

    gymnasium.register("WrappedByHand-v0", by_hand)
    named = experiment(["NormalizeObservation", "FrameStackObservation(3, padding_type=zero)"])
    task = job_of(named).task
    assert (task.observation_space.shape, task.stacked) == ((3, 4), 3)
    ours, restored = rows_after_a_stop(named, 30)
    theirs = rows_of(experiment(None, "WrappedByHand-v0"))
    assert restored
    assert np.array_equal(ours, theirs, equal_nan=True)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("FrameStack(4)", "Unknown wrapper 'FrameStack'"),
        ("FrameStackObservation", "FrameStackObservation could not wrap it: TypeError"),
        ("RecordVideo(videos)", "cannot be used in training"),
        ("missing.py:Mine", "No such file"),
    ],
)
def test_a_bad_wrapper_is_refused_before_training(given, cause):
    with pytest.raises(InputError, match=cause):
        plan(experiment(given))


def test_own_code_is_kept_with_the_run_and_needs_trust(scaled, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    words = ["run", "a2c", "--episodes=4", "--jobs=1", f"--wrapper={scaled}(3, label='a, b')"]
    assert execute([*words, "--wrapper", "TimeLimit(5)"]) == 0
    run = tui_rl.load("last")
    assert run.record.details.sources == {str(scaled): SCALED}
    with pytest.raises(NeedsTrust):
        check_trainable(run.record, trust=False)
    scaled.unlink()
    config = tui_rl.resume(run, episodes=6, trust=True, jobs=1).record.configs[0]
    assert config.series("reward").tolist() == [15] * 6


def test_they_survive_the_copied_command_the_study_and_the_form(scaled, tmp_path):
    record = new_record(plan(experiment([f"{scaled}:Scaled(by=3)", "ClipReward(0, 2)"])))
    text = record.configs[0].settings["env.wrappers"]
    assert [call.args for call in calls(text)] == [(), (0, 2)]
    assert f"--wrapper={text}" in shlex.split(reproducing(record))
    assert (
        plan(FormState.of(record.experiment).experiment()).options
        == plan(record.experiment).options
    )

    study = scaled.with_name("study.toml")
    study.write_text(files.dumps(record.experiment, scaled.parent))
    assert str(tmp_path) not in study.read_text()
    assert plan(files.read(study)).options[0].values["env.wrappers"] == [text]
    study.write_text(
        'wrappers = ["scaled.py:Scaled(by=3)", "ClipReward(0, 2)"]\n[[grid]]\nalgorithm = "a2c"'
    )
    assert plan(files.read(study)).options[0].values["env.wrappers"] == [text]


def test_a_compiled_env_can_be_wrapped():
    rows = rows_of(experiment("TimeLimit(3)", "RandomWalk-v0", "td-lambda"))
    assert rows[:, 2].tolist() == [3] * 6


REDRAWN = """
import gymnasium, numpy as np

class Redrawn(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 9, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.screen = np.zeros(1, "f")

    def reset(self, *, seed=None, options=None):
        self.screen[:] = 0
        return self.screen, {}

    def step(self, action):
        self.screen += 1
        return self.screen, float(action), self.screen[0] == 9, False, {}

def stacked():
    return gymnasium.wrappers.FrameStackObservation(Redrawn(), 3)
"""


@pytest.fixture
def redrawn(tmp_path):
    (tmp_path / "redrawn.py").write_text(REDRAWN)
    return tmp_path / "redrawn.py"


def test_a_stack_keeps_earlier_frames_of_an_env_that_reuses_its_array(redrawn):
    job = job_of(experiment("FrameStackObservation(3)", f"{redrawn}:Redrawn"))
    env = make(job.env.maker, job.env.arguments)
    env.reset()
    assert [env.step(0)[0].ravel().tolist() for _ in range(3)][-1] == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "given"), [("Redrawn", "FrameStackObservation(3)"), ("stacked", None)]
)
def test_such_a_stack_resumes_exactly(redrawn, name, given):
    stacked = experiment(given, f"{redrawn}:{name}")
    rows, restored = rows_after_a_stop(stacked, 13)
    assert restored and np.array_equal(rows, rows_of(stacked), equal_nan=True)
