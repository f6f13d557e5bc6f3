"""Saved checkpoints only move forward, have any size, and are not mistaken for damage."""

import sqlite3
import threading
from contextlib import closing, contextmanager

import pytest
from support.saved import contents, lease_to_another_host

from tui_rl.errors import InputError
from tui_rl.runs.storage import checkpoints
from tui_rl.runs.storage.checkpoints import Checkpoint, Checkpoints

TRAINED = Checkpoint(1000, b"trained")


@pytest.fixture
def saved(tmp_path):
    saved = Checkpoints(tmp_path / "a run?#%20.json", "id")
    saved.write({(0, 5): TRAINED})
    return saved


@contextmanager
def locked(saved):
    with closing(sqlite3.connect(saved.path, check_same_thread=False)) as database:
        database.execute("begin exclusive")
        yield database


def test_each_trial_of_each_run_has_its_own(saved):
    saved.write({(1, 5): Checkpoint(7, b"")})
    assert saved.steps() == {(0, 5): 1000, (1, 5): 7}
    assert [saved.read(0, 5), saved.read(1, 5), saved.read(0, 6)] == [
        TRAINED,
        Checkpoint(7, b""),
        None,
    ]
    assert Checkpoints(saved.path, "another").steps() == {}


def test_one_is_never_replaced_by_an_earlier_one(saved):
    saved.write({(0, 5): Checkpoint(10, b"restarted")})
    assert (saved.read(0, 5), saved.steps()) == (TRAINED, {(0, 5): 1000})
    assert saved.read(0, 5, at_most=999) == Checkpoint(10, b"restarted")
    saved.write({(0, 5): Checkpoint(1001, b"caught up")})
    assert (saved.read(0, 5), saved.read(0, 5, at_most=1000)) == (
        Checkpoint(1001, b"caught up"),
        None,
    )


def test_one_may_be_larger_than_sqlites_largest_value(saved, monkeypatch):
    def connect(*args, connect=sqlite3.connect, **options):
        database = connect(*args, **options)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, checkpoints.PART_BYTES + 1000)
        return database

    monkeypatch.setattr(sqlite3, "connect", connect)
    large = Checkpoint(2000, bytes(range(251)) * (checkpoints.PART_BYTES // 100))
    for _ in range(3):
        saved.write({(0, 5): large})
    assert saved.read(0, 5) == large
    assert saved.path.stat().st_size < 1.05 * len(large.content)


def test_a_busy_file_is_waited_for(saved):
    with locked(saved) as database:
        (release := threading.Timer(1.2, database.rollback)).start()
        assert saved.read(0, 5) == TRAINED
        release.join()


def test_a_file_that_stays_busy_is_neither_empty_nor_damaged(saved, monkeypatch):
    monkeypatch.setattr(checkpoints, "PATIENCE_SECONDS", 0.01)
    before = contents(saved.path.parent)
    with locked(saved):
        for attempt in (saved.steps, saved.set_aside_if_damaged, lambda: saved.read(0, 5)):
            with pytest.raises(InputError, match="locked"):
                attempt()
        with pytest.raises(OSError, match="locked"):
            saved.write({(0, 5): Checkpoint(2000, b"")})
    assert contents(saved.path.parent) == before


def test_a_write_on_another_host_is_not_taken_for_damage(saved, monkeypatch):
    lease_to_another_host(saved.path)
    whole = saved.path.read_bytes()
    saved.path.write_bytes(whole.replace(b"trained", b"trai\0\0\0"))
    monkeypatch.setattr(checkpoints.time, "sleep", lambda _: None)
    with pytest.raises(InputError, match="just now"):
        saved.read(0, 5)
    monkeypatch.setattr(checkpoints.time, "sleep", lambda _: saved.path.write_bytes(whole))
    assert saved.read(0, 5) == TRAINED


def test_a_flipped_bit_is_noticed(saved):
    saved.path.write_bytes(saved.path.read_bytes().replace(b"trained", b"trainee"))
    assert saved.read(0, 5) is None
    saved.write({(0, 5): Checkpoint(10, b"restarted")})
    assert saved.read(0, 5) == Checkpoint(10, b"restarted")


def test_a_damaged_file_is_kept_whenever_it_is_set_aside(saved):
    for junk in (b"first" * 100, b"second" * 100):
        saved.path.write_bytes(junk)
        assert saved.read(0, 5) is None
        assert saved.set_aside_if_damaged().read_bytes() == junk
        saved.write({(0, 5): TRAINED})
    assert len(list(saved.path.parent.glob("*damaged*"))) == 2


def test_what_is_intact_in_a_damaged_file_is_salvaged(saved):
    saved.write({(1, 5): Checkpoint(9, b"x" * 100_000)})
    with saved.path.open("r+b") as file:
        file.seek(-20_000, 2)
        file.write(b"\xff" * 10_000)
    assert saved.set_aside_if_damaged()
    assert (saved.read(0, 5), saved.read(1, 5)) == (TRAINED, None)
