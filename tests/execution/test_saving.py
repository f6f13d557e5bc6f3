"""Saved work only moves forward, and what cannot be saved is said."""

import errno
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from support.saved import contents, lease_to_another_host
from support.terminals import eventually
from support.training import checkpoint_of, outcome, restarts, small, stopped, stopped_after, train
from typer.testing import CliRunner

import tui_rl
from tui_rl import cli
from tui_rl.errors import InputError
from tui_rl.execution import dispatcher, launch
from tui_rl.execution.workers import LocalWorker
from tui_rl.runs.storage import checkpoints, store
from tui_rl.runs.storage.checkpoints import Checkpoints
from tui_rl.snapshot import Misfit
from tui_rl.training.trainer import Trainer


def weights_of(record):
    return Checkpoints(record.path, record.header.id)


def test_a_run_goes_on_from_its_weights_on_another_machine(tmp_path, monkeypatch):
    record = train(small("a2c"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
    extended = stopped_after(5, lambda workers: launch.resume(record.path, workers, episodes=99))
    assert not restarts(extended)
    assert checkpoint_of(extended).steps == record.configs[0].steps[0] + 5


def test_a_restart_that_is_stopped_keeps_the_trained_weights(monkeypatch):
    record = train(small("a2c"))
    trained = checkpoint_of(record)

    def refuse(*_):
        raise Misfit("it is from another release")

    monkeypatch.setattr("tui_rl.training.checkpoint.restore", refuse)
    restarted = stopped_after(5, lambda workers: launch.resume(record.path, workers, episodes=99))
    assert "another release" in restarts(restarted)[0]
    assert checkpoint_of(restarted) == trained
    assert restarted.env_steps == record.env_steps


def test_a_restart_is_never_silent():
    first, second = stopped(small("a2c")), stopped(small("a2c"))
    for record in (first, second):
        weights_of(record).path.unlink()
    with pytest.warns(UserWarning, match="trained again from its seed"):
        tui_rl.resume(first.path)
    printed = CliRunner().invoke(cli.app_for(["resume"]), ["resume", str(second.path)]).output
    assert "trained again from its seed" in printed


def test_weights_that_cannot_be_written_fail_the_run(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EFBIG, "File too large")

    record = train(small("a2c", seeds=1))
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "write", refuse)
        with pytest.warns(UserWarning, match="File too large"):
            assert tui_rl.resume(record.path, episodes=40).status == "failed"
    run = tui_rl.load(record.path)
    assert (run.status, run.record.longest) == ("failed", 40)
    assert "File too large" in run.record.header.error
    with pytest.raises(InputError, match=f"saved weights are from step {record.env_steps}"):
        run.policy()
    assert tui_rl.resume(run).status == "finished"
    assert checkpoint_of(record).steps == run.env_steps


def test_weights_that_cannot_be_captured_fail_the_run_and_keep_its_episodes(monkeypatch):
    def refuse(_):
        raise MemoryError

    monkeypatch.setattr(Trainer, "checkpoint", refuse)
    with pytest.warns(UserWarning, match="last weights could not be saved: MemoryError"):
        run = tui_rl.run("a2c", episodes=9)
    assert (tui_rl.load(run.path).status, run.record.longest) == ("failed", 9)


def test_older_weights_beside_a_finished_run_are_trained_to_its_end(tmp_path):
    record = stopped(small("a2c", seeds=1))
    older = shutil.copy(weights_of(record).path, tmp_path / "older")
    run = tui_rl.resume(record.path)
    shutil.copy(older, weights_of(record).path)
    with pytest.raises(InputError, match="`resume` trains them to the end"):
        run.evaluate()
    assert outcome(tui_rl.resume(run).record) == outcome(run.record)
    assert checkpoint_of(record).steps == run.env_steps


def test_a_stop_waits_for_a_slow_checkpoint(monkeypatch):
    checkpoint = LocalWorker.checkpoint
    train(small("a2c"))
    monkeypatch.setattr(dispatcher, "PATIENCE", 0.3)
    monkeypatch.setattr(LocalWorker, "checkpoint", lambda w: time.sleep(1) or checkpoint(w))
    record = stopped(small("a2c"))
    assert checkpoint_of(record).steps == record.env_steps > 0


def test_locked_weights_stop_a_resume_and_are_left_alone(folder, monkeypatch):
    record = stopped(small("a2c"))
    monkeypatch.setattr(checkpoints, "PATIENCE_SECONDS", 0.01)
    before = contents(folder)
    with closing(sqlite3.connect(weights_of(record).path)) as database:
        database.execute("begin exclusive")
        for attempt in (tui_rl.resume, lambda path: tui_rl.load(path).policy()):
            with pytest.raises(InputError, match="locked"):
                attempt(record.path)
    assert contents(folder) == before
    assert not restarts(tui_rl.resume(record.path).record)


def test_a_trainer_whose_run_was_resumed_elsewhere_saves_its_own_copy():
    live = launch.start(small("a2c", episodes=10**7), store.Store(), launch.workers_for(1))
    path = live.record.path
    eventually(lambda: live.record.env_steps)
    before = path.read_bytes()
    path.with_suffix(".lease").unlink()
    lease_to_another_host(path)
    eventually(live.ended.is_set)
    assert "another process has resumed it" in live.recorder.problem
    assert (path.read_bytes(), path.with_suffix(".journal").exists()) == (before, True)
    copy = store.load(live.record.path)
    assert (copy.path != path, copy.header.status) == (True, "stopped")
    assert checkpoint_of(copy).steps == copy.env_steps


@pytest.mark.filterwarnings("ignore:A trial was trained again")
@pytest.mark.parametrize("keeps_earlier", [False, True])
def test_a_policy_that_has_not_caught_up_with_the_results_is_refused(keeps_earlier):
    record = train(small("a2c", seeds=1))
    earlier = checkpoint_of(record)
    record = tui_rl.resume(record.path, episodes=40).record
    weights_of(record).path.unlink()
    if keeps_earlier:
        weights_of(record).write({(0, 0): earlier})
    stopped_after(5, lambda workers: launch.resume(record.path, workers, episodes=50))
    with pytest.raises(InputError, match=f"reached step {record.env_steps:,}, but its saved"):
        tui_rl.load(record.path).policy()
    assert tui_rl.resume(record.path).evaluate(1).seeds == [0]


def test_a_finished_seed_gets_its_missing_weights_back():
    record = train(small("a2c"))
    first, second = checkpoint_of(record), checkpoint_of(record, 1)
    weights_of(record).path.unlink()
    weights_of(record).write({(0, 0): first})
    with pytest.warns(UserWarning, match="trained again from its seed"):
        assert outcome(tui_rl.resume(record.path).record) == outcome(record)
    assert checkpoint_of(record, 1).steps == second.steps
    with pytest.raises(InputError, match="complete"):
        tui_rl.resume(record.path)


def test_a_rescue_that_fails_leaves_no_stray_weights(tmp_path, monkeypatch):
    record, write = train(small("a2c", seeds=1)), Checkpoints.write

    def refuse_later_ones(self, saved, *_):
        if saved[0, 0].steps > record.env_steps:
            raise OSError(errno.EFBIG, "File too large")
        write(self, saved)

    monkeypatch.setattr(Checkpoints, "write", refuse_later_ones)
    monkeypatch.setattr("tui_rl.execution.recorder._refuges", lambda: [tmp_path / "refuge"])
    with pytest.warns(UserWarning, match="File too large"):
        tui_rl.resume(record.path, episodes=40)
    assert not list((tmp_path / "refuge").iterdir())
    assert checkpoint_of(record).steps == record.env_steps


def test_weights_from_a_later_save_are_named_as_such():
    record = train(small("a2c", seeds=1))
    earlier = record.path.read_bytes()
    later = tui_rl.resume(record.path, episodes=40).env_steps
    record.path.write_bytes(earlier)
    with pytest.raises(InputError, match=f"from step {later:,}: they belong to a later save"):
        tui_rl.load(record.path).policy()
