"""A folder of runs survives bad files, failing disks and failing trials."""

import errno
import json
import os
import shutil

import pytest
from support.saved import FROZEN, contents

import tui_rl
from tui_rl.errors import InputError
from tui_rl.execution.workers import LocalWorker
from tui_rl.planning.trust import NeedsTrust
from tui_rl.runs.storage import document, store
from tui_rl.runs.storage.checkpoints import SQLITE_MAGIC, Checkpoints
from tui_rl.runs.storage.journal import JournalWriter
from tui_rl.runs.storage.store import Store

pytestmark = pytest.mark.filterwarnings("ignore:A trial was trained again")
GOOD = (FROZEN / "grid.json").read_bytes()


@pytest.fixture
def shelf(folder):
    shutil.copytree(FROZEN, folder)
    return Store()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (GOOD[:100], "not valid JSON"),
        (GOOD[:-200], "not valid JSON"),
        (bytes(range(256)), "not valid JSON"),
        (b'{"name": "left-pad"}', "not a tui-rl run"),
        (b"[" * 100_000, "not valid JSON"),
        (GOOD.replace(b'"version":1', b'"version":3'), "newer tui-rl"),
        (GOOD.replace(b'"seeds":3', b'"seeds":"many"'), "header.seeds"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_flagged_and_untouched_and_the_others_open(content, cause, shelf, folder):
    (folder / "bad.json").write_bytes(content)
    before = contents(folder)
    *good, bad = shelf.entries()
    assert [entry.problem for entry in good] == [None] * 5
    assert cause in bad.problem
    for attempt in (tui_rl.load, tui_rl.resume):
        with pytest.raises(InputError, match=cause):
            attempt("bad")
    assert contents(folder) == before


def test_links_pipes_and_folders_are_flagged_without_being_read(shelf, folder):
    (folder / "link.json").symlink_to(FROZEN / "grid.json")
    os.mkfifo(folder / "pipe.json")
    (folder / "tree.json").mkdir()
    problems = [entry.problem for entry in shelf.entries()[5:]]
    assert problems == ["a symbolic link, which is not followed", *["not a regular file"] * 2]


@pytest.mark.parametrize("suffix", [".journal", ".weights", ".weights-journal", ".stop", ".lease"])
def test_a_companion_that_is_a_link_is_never_followed(suffix, shelf, folder, tmp_path):
    companion, outside = folder / f"interrupted{suffix}", tmp_path / "outside"
    content = companion.read_bytes() if companion.exists() else b"precious"
    outside.write_bytes(content)
    companion.unlink(missing_ok=True)
    companion.symlink_to(outside)
    if suffix == ".journal":
        assert tui_rl.load("interrupted").env_steps == 0
        with pytest.raises(InputError, match="symbolic link"):
            tui_rl.resume("interrupted")
    else:
        assert tui_rl.resume("interrupted").status == "finished"
    assert outside.read_bytes() == content


def test_a_rollback_journal_cannot_name_a_file_for_sqlite_to_delete(shelf, folder, tmp_path):
    victim = tmp_path / "precious"
    victim.write_text("years of work")
    name = bytes(victim)
    trailer = len(name).to_bytes(4) + sum(name).to_bytes(4) + SQLITE_MAGIC
    (folder / "interrupted.weights-journal").write_bytes(b"x" * 1024 + name + trailer)
    assert tui_rl.resume("interrupted").status == "finished"
    assert victim.exists()


@pytest.mark.parametrize("place", ["env", "comma", "algorithm", "network", "space", "nested"])
def test_outside_code_is_not_imported_without_trust(place, shelf, folder, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    code, data = f"{tmp_path}/planted.py:Thing", json.loads((folder / "search.json").read_text())
    config, space = data["configurations"][0], data["details"]["search"]["space"]
    table, key, value = {
        "env": (data["header"], "env", "planted:Thing-v0"),
        "comma": (data["header"], "env", "planted.x,gymnasium:Thing-v0"),
        "algorithm": (config, "algorithm", f"a2c,{code}"),
        "network": (config["settings"], "network", code),
        "space": (space, code, {}),
        "nested": (space["reinforce"], "network", [code]),
    }[place]
    table[key] = value
    (folder / "search.json").write_text(json.dumps(data))
    run = tui_rl.load("search")
    assert len(run.summary()) == 3
    for suffix in ("csv", "toml"):
        run.export(tmp_path / f"out.{suffix}")
    for attempt in (run.policy, run.evaluate, lambda: tui_rl.resume(run, episodes=9)):
        with pytest.raises(NeedsTrust):
            attempt()
    assert not (tmp_path / "ran").exists()


def test_a_search_space_cannot_smuggle_in_an_algorithm(shelf):
    data = json.loads((shelf.folder / "search.json").read_text())
    data["details"]["search"]["space"]["reinforce"]["algorithm"] = ["planted.py:Thing"]
    (shelf.folder / "search.json").write_text(json.dumps(data))
    record = tui_rl.load("search").record
    assert record.experiment.grids[0]["algorithm"] == ["reinforce"]


def test_an_unwritable_folder_is_reported_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr(LocalWorker, "begin", pytest.fail)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"Cannot save runs in .*file/runs: Not a directory"):
        tui_rl.run("a2c", dir=tmp_path / "file" / "runs")


def test_a_write_that_fails_half_way_leaves_the_old_file(shelf, folder, monkeypatch):
    def half(record):
        yield b"{"
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(folder)
    monkeypatch.setattr(document, "encode", half)
    with pytest.raises(OSError, match="No space"):
        store.write(tui_rl.load("grid").record, folder / "grid.json")
    assert contents(folder) == before


def when_training_begins(monkeypatch, action):
    begin = LocalWorker.begin
    monkeypatch.setattr(LocalWorker, "begin", lambda self, job: (action(job), begin(self, job)))


@pytest.mark.parametrize("mishap", ["full", "removed"])
def test_a_run_that_cannot_be_saved_is_rescued(mishap, folder, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill(job):
        write = Checkpoints.write
        monkeypatch.setattr(store, "save", refuse)
        monkeypatch.setattr(JournalWriter, "append", refuse)
        monkeypatch.setattr(
            Checkpoints,
            "write",
            lambda w, s, *_: (refuse if w.path.parent == folder else write)(w, s),
        )

    when_training_begins(monkeypatch, fill if mishap == "full" else lambda _: shutil.rmtree(folder))
    with pytest.warns(UserWarning, match="Could not save in .* The run is in .* instead"):
        run = tui_rl.run("a2c", episodes=30)
    assert run.path.parent == tmp_path / "data" / "tui-rl" / "rescued"
    rescued = tui_rl.load(run.path)
    assert (rescued.status, rescued.record.longest) == ("finished", 30)
    assert rescued.policy()([0, 0, 0, 0]) in (0, 1)


def test_an_exception_fails_one_trial_and_resume_tries_it_again(monkeypatch):
    with monkeypatch.context() as patch:
        when_training_begins(patch, lambda job: 1 / (job.seeds[0] - 1))
        with pytest.warns(UserWarning, match="1 of 3 trials failed: ZeroDivisionError"):
            run = tui_rl.run("a2c", episodes=10, seeds=3)
    (config,) = tui_rl.load(run.path).configs
    assert (config.episodes.tolist(), list(config.errors)) == ([10, 0, 10], [1])
    (config,) = tui_rl.resume(run).configs
    assert (config.episodes.tolist(), config.errors) == ([10, 10, 10], {})


def test_an_edit_changes_only_the_header(shelf, folder):
    store.edit(folder / "grid.json", name="λ \udcff", notes="two\nlines", starred=True)
    header = tui_rl.load("grid").record.header
    assert (header.name, header.notes, header.starred) == ("λ ?", "two\nlines", True)
    assert (folder / "grid.json").read_bytes().partition(b"\n")[2] == GOOD.partition(b"\n")[2]
