"""A live run, as other processes and other hosts see it."""

import errno
import fcntl
import io
import json
import os
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace

import pytest
from support.saved import begin, lease_to_another_host, new_record, results_of, train

from tui_rl.errors import InputError
from tui_rl.runs.model import Sample
from tui_rl.runs.storage import header, journal, lease, store
from tui_rl.runs.storage.journal import JournalWriter
from tui_rl.runs.storage.store import Store


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.1)


@pytest.fixture
def left():
    """The path of a run whose trainer holds no lock that this host can see."""
    record = new_record()
    writer = begin(record)
    writer.append([train(record, 5)], record, range(0))
    writer.close(remove=False)
    return record.path


def test_a_follower_gets_all_that_the_journal_was_given():
    record = new_record(seeds=2)
    writer, config = begin(record), record.configs[0]
    follower = store.Follower(record.path)
    record.configs.append(replace(config.untrained(), settings={"lr": 0.5}))
    update = replace(train(record, 3), samples=[Sample(episode=1)], notes=["n"], backend="python")
    config.apply(update)
    writer.append([update], record, range(1, 2))
    assert results_of(follower.poll()) == results_of(record)
    writer.append([train(record, 97), train(record, 4, trial=1)], record, range(0))
    assert results_of(follower.poll()) == results_of(record)
    assert follower.record.header.status == "running"
    writer.close(remove=False)
    assert follower.poll().header.status == "interrupted"


def test_a_journal_cut_anywhere_gives_the_updates_before_the_cut():
    record = new_record()
    writer = begin(record)
    writer.append([train(record, 2) for _ in range(6)], record, range(0))
    writer.close(remove=False)
    content, counts = writer.path.read_bytes(), []
    for size in [*range(0, len(content), 61), len(content)]:
        writer.path.write_bytes(content[:size] + bytes(size % 2 * 50))
        (config,) = store.load(record.path).configs
        assert config.series("reward").tolist() == list(range(config.episodes[0]))
        counts.append(config.episodes[0])
    assert list(dict.fromkeys(counts)) == [0, 2, 4, 6, 8, 10, 12]


def test_listing_a_long_live_run_reads_none_of_its_results(monkeypatch):
    record, shelf = new_record(episodes=10**6), Store()
    monkeypatch.setattr(header, "monotonic", lambda: record.env_steps)
    writer = begin(record)
    shelf.entries()
    for done in (300_000, 600_000):
        writer.append([train(record, 300_000)], record, range(0))
        tracemalloc.start()
        (entry,) = shelf.entries()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak - io.DEFAULT_BUFFER_SIZE < 100_000 < writer.path.stat().st_size / 50
        assert (entry.header.status, entry.header.env_steps) == ("running", 10 * done)
    assert entry.header.score == store.load(record.path).header.score
    store.edit(record.path, name="renamed")
    assert shelf.entries()[0].header.name == "renamed"
    writer.close(remove=False)


def test_a_run_on_another_host_is_live_without_a_lock(left):
    shelf = Store()
    assert shelf.entries()[0].header.status == "interrupted"
    lease_to_another_host(left)
    assert shelf.entries()[0].header.status == store.load(left).header.status == "running"
    with pytest.raises(InputError, match="being trained on 'node7'"):
        JournalWriter(left)
    with pytest.raises(InputError, match="Stop that run"):
        shelf.delete(left)
    assert store.request_stop(left)
    assert left.with_suffix(".stop").exists()
    assert store.load(left).env_steps == 50


def test_a_run_whose_host_has_gone_silent_can_be_taken_over(left):
    lease_to_another_host(left, silent_for=61)
    follower = store.Follower(left)
    assert follower.record.header.status == "interrupted"
    assert not store.request_stop(left)
    writer = JournalWriter(left)
    assert follower.poll().header.status == "running"
    writer.close(remove=False)
    assert not left.with_suffix(".lease").exists()


def test_a_kill_before_the_lease_is_written_does_not_keep_the_run(left):
    left.with_suffix(".lease").write_text("")
    JournalWriter(left).lease.release()


def test_an_empty_lease_holds_if_its_maker_then_names_itself(left, monkeypatch):
    left.with_suffix(".lease").write_text("")
    monkeypatch.setattr(time, "sleep", lambda _: lease_to_another_host(left))
    with pytest.raises(InputError, match="being trained on"):
        JournalWriter(left)


def test_a_host_with_a_slow_clock_keeps_its_run(left, monkeypatch):
    lease_to_another_host(left, silent_for=3600)
    monkeypatch.setattr(time, "sleep", lambda _: lease_to_another_host(left, silent_for=3599))
    with pytest.raises(InputError, match="node7"):
        JournalWriter(left)


def test_a_trainer_that_was_killed_on_this_host_frees_its_run_at_once(left):
    with subprocess.Popen([sys.executable, "-c", "pass"]) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        holder = replace(lease.Holder.this_process(), pid=child.pid)
        left.with_suffix(".lease").write_text(json.dumps(vars(holder)) + "\n")
        if sys.platform == "linux":
            assert not journal.is_locked(left)
    assert not journal.is_locked(left)
    JournalWriter(left).close(remove=False)


def test_a_file_system_with_no_locks_still_has_one_trainer(left, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    writer = JournalWriter(left)
    assert store.read_header(left).status == "running"
    with pytest.raises(InputError, match="already being trained"):
        JournalWriter(left)
    store.edit(left, starred=True)
    writer.close(remove=False)
    assert store.read_header(left).status == "interrupted"


def test_the_heartbeat_goes_on_without_training(left):
    writer, path = JournalWriter(left), left.with_suffix(".lease")
    os.utime(path, (0, 0))
    while not path.stat().st_mtime:
        assert writer.lease._heart.is_alive()
        time.sleep(0.01)
    writer.close(remove=False)


def test_a_trainer_that_lost_its_run_leaves_the_new_ones_files(left):
    writer = JournalWriter(left)
    left.with_suffix(".lease").unlink()
    theirs = lease_to_another_host(left)
    assert writer.lease.is_lost
    writer.close(remove=True)
    assert theirs.exists()
    assert writer.path.exists()
