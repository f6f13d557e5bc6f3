"""A large replay is saved and restored in pieces, and is not read to play."""

import sqlite3
import tracemalloc
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from support.training import checkpoint_of, outcome, restarts, resumed, small, stopped, train

import tui_rl
from tui_rl.execution import checkpoint_timer
from tui_rl.runs.storage import checkpoints
from tui_rl.runs.storage.checkpoints import Checkpoint, Checkpoints

WIDTH, STEPS = 2000, 4000
REPLAY_BYTES = 2 * 4 * WIDTH * STEPS  # 64 MB
SETTINGS = {"buffer_size": STEPS, "learning_starts": STEPS - 40, "hidden": "8", "batch_size": 8}


class Wide(tui_rl.Environment):
    observation_space, action_space = tui_rl.Box(0, 1, (WIDTH,)), tui_rl.Discrete(2)

    def __init__(self, settings):
        self.observation = np.zeros(WIDTH)

    def reset(self):
        return self.observation

    def step(self, action):
        self.observation[self.rng.below(WIDTH)] = self.rng.uniform()
        return self.observation, self.observation[action], False


class WideInPython(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (WIDTH,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(WIDTH, np.float32), {}

    def step(self, action):
        return self.np_random.random(WIDTH, np.float32), float(action), False, False, {}


def wide(env=Wide, steps=STEPS):
    return small("dqn", SETTINGS, env=env, steps=steps, seeds=1)


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("env", "replays"), [(Wide, 1), (WideInPython, 0)])
def test_saving_and_resuming_make_no_copy_and_lose_nothing(env, replays):
    whole = train(wide(env, STEPS + 60))
    first, saving = peak_of(lambda: train(wide(env)))
    again, resuming = peak_of(lambda: resumed(first, steps=STEPS + 60, jobs=1))
    assert max(saving, resuming) < (replays + 0.4) * REPLAY_BYTES
    assert not restarts(again) and outcome(again, ["timeline"]) == outcome(whole, ["timeline"])
    ours, theirs = checkpoint_of(again), checkpoint_of(whole)
    assert (
        len(ours.content) < REPLAY_BYTES / 20 and ours.copied().buffers == theirs.copied().buffers
    )


def test_playing_reads_none_of_the_replay_and_resuming_notices_damage(monkeypatch):
    run = tui_rl.load(train(wide()).path)
    with closing(sqlite3.connect(run.path.with_suffix(".weights"))) as database, database:
        database.execute("update checkpoints set content = zeroblob(9) where part = -3")
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "_buffer", pytest.fail)
        assert np.isfinite(run.evaluate(1).greedy).all() and run.policy()(np.zeros(WIDTH)) in (0, 1)
    with pytest.warns(UserWarning, match="trained again"):
        assert tui_rl.resume(run, steps=STEPS + 1, jobs=1).status == "finished"


def test_a_fork_takes_the_replay_with_it():
    parent = tui_rl.load(train(wide()).path)
    longer = tui_rl.resume(parent, steps=STEPS + 60, jobs=1)
    heirs = Checkpoints(parent.path.with_name("heir.json"), "heir")
    heirs.inherit(Checkpoints(longer.path, longer.id), [0], longer.configs)
    assert heirs.read(0, 0).copied() == checkpoint_of(longer.record).copied()


def test_a_last_one_that_cannot_be_written_at_once_is_kept_until_it_can(monkeypatch):
    write, failures = Checkpoints.write, [OSError("busy")]

    def write_later(*args, **options):
        if failures:
            raise failures.pop()
        write(*args, **options)

    monkeypatch.setattr(Checkpoints, "write", write_later)
    record = stopped(wide(), 700)
    found = checkpoint_of(record)
    assert not failures and found.steps == record.env_steps and len(found.buffers) > 2


def test_earlier_ones_keep_to_their_room_with_their_buffers(tmp_path):
    saved, piece = Checkpoints(tmp_path / "run.json", "id"), bytes(100_000)
    for steps in range(1, 20):
        saved.write({(0, 0): Checkpoint(steps, b"policy", [piece] * 3)}, room=1_000_000)
    assert len(saved.listed()) == 4 and saved.path.stat().st_size < 1.05 * 1_300_000


@pytest.mark.parametrize("growth", [1e5, 3e6, 1e9])
@pytest.mark.parametrize("rate", [3e7, 1e9])
def test_they_take_a_small_share_of_the_time_however_the_replay_grows(growth, rate, monkeypatch):
    clock = {"now": 0.0}
    monkeypatch.setattr(
        checkpoint_timer, "time", type("Clock", (), {"monotonic": lambda: clock["now"]})
    )
    timer, saving, count = checkpoint_timer.CheckpointTimer(3.0), 0.0, 0
    for trained in range(1, 20_000):
        clock["now"] += 1
        if timer.is_due:
            started, size = clock["now"], min(1e7 + growth * trained, 4e9)
            if is_saved := timer.can_afford(size):
                clock["now"] += size / rate
                saving, count = saving + size / rate, count + 1
            timer.note(started, size, is_saved)
    assert count > 3 and saving < 0.05 * clock["now"]
