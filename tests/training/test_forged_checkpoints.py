"""Anybody may have written a checkpoint, so it is refused or harmless."""

import subprocess

import numpy as np
import pytest
from support.forgery import forged, kind_of, leaves, unpacked, values_in
from support.training import checkpoint_of, outcome, restarts, resumed, small, stopped, train

import tui_rl
from tui_rl import snapshot
from tui_rl.agents.catalogue import built_in
from tui_rl.errors import InputError
from tui_rl.execution.workers import python_command
from tui_rl.runs.storage import store
from tui_rl.runs.storage.checkpoints import Checkpoints

pytestmark = pytest.mark.filterwarnings("ignore:A trial was trained again")


def rewrite(record, change):
    found = checkpoint_of(record)
    new = found._replace(content=change(found.content))
    Checkpoints(record.path, record.header.id).write({(0, 0): new})


def every(kind, wild):
    def change(content):
        names = [name for name, value in values_in(content).items() if kind_of(value) == kind]
        return forged(content, dict.fromkeys(names, wild))

    return change


def test_no_made_up_number_crashes_training_or_playing():
    command, environment = python_command("support.forgery")
    cases = [*built_in(), "dqn@FrozenLake-v1", "ppo@FrozenLake-v1"]
    done = subprocess.run([*command, *cases], env=environment, capture_output=True, text=True)
    tried = done.stdout.splitlines()
    assert done.returncode == 0, (tried[-1:], done.stderr[-2000:])
    assert len(tried) > 50 * len(cases)


@pytest.mark.parametrize("algorithm", ["a2c", "ppo", "dqn", "sac", "sarsa-lambda"])
def test_made_up_positions_are_refused_and_made_up_weights_play(algorithm):
    experiment = small(algorithm, seeds=1)
    twin, record = train(experiment), stopped(experiment)
    rewrite(record, every("i", -(2**30)))
    record = resumed(record)
    assert restarts(record) and outcome(record) == outcome(twin)
    for wild in (np.nan, -1e30, np.inf):
        rewrite(record, every("f", wild))
        assert tui_rl.load(record.path).evaluate(1).sampled.shape == (1, 1)


def test_weights_of_the_wrong_shape_are_refused():
    def reshaped(content):
        stored, data = unpacked(content)
        for _, owner, key in leaves(stored["values"]):
            if isinstance(owner[key], list):
                owner[key][1] = ["<f4", [7, 2], 0]
        return snapshot.pack(stored, data)

    record = train(small("a2c", seeds=1))
    rewrite(record, reshaped)
    with pytest.raises(InputError, match="do not fit"):
        tui_rl.load(record.path).policy()
    assert "another shape" in restarts(resumed(record, episodes=30))[0]


def test_a_checkpoint_is_not_taken_by_a_run_with_a_smaller_buffer():
    record = stopped(small("dqn"))
    record.configs[0].settings["buffer_size"] = 50
    store.save(record)
    assert "another shape" in restarts(resumed(record))[0]


def test_reading_calls_nothing_that_a_checkpoint_names(monkeypatch):
    calls = []

    class Recorder:
        def __init__(self, values):
            calls.append(values)

    stored = {"exact": True, "facts": {}, "values": {"x": ["tuple", "mine:Recorder", [1]]}}
    content = snapshot.pack(stored, np.zeros(0, np.uint8))
    monkeypatch.setattr(snapshot.reader, "_classes_of", lambda _: {"mine:Recorder": Recorder})
    with pytest.raises(snapshot.Misfit, match="never saved as a tuple"):
        snapshot.Reader(content).read("x")
    assert not calls


def test_a_policy_takes_no_array_of_another_size_for_a_built_in_agent():
    def swapped(content):
        stored, data = unpacked(content)
        stored["values"]["agent"][1]["w"] = ["array", ["<f8", [1], 0]]
        return snapshot.pack(stored, data)

    record = train(small("q-learning", seeds=1))
    rewrite(record, swapped)
    with pytest.raises(InputError, match="w has another shape"):
        tui_rl.load(record.path).policy()
