"""Deleting a run can be undone, and does not use the disk for good."""

import shutil
import time

import pytest
from support.saved import FROZEN, contents, new_record

from tui_rl.errors import InputError
from tui_rl.runs.storage import trash
from tui_rl.runs.storage.store import Store


@pytest.fixture
def shelf(folder):
    shutil.copytree(FROZEN, folder)
    with (folder / "grid.weights").open("wb") as file:
        file.truncate(trash.KEPT_BYTES + 1)
    return Store()


def kept(folder):
    return sorted({path.stem for path in (folder / ".trash").iterdir()})


def wait(monkeypatch, seconds):
    later = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: later)


def test_a_deleted_run_comes_back_with_its_companions(shelf, folder):
    (folder / "grid.weights").unlink()
    for suffix in ("weights-damaged", "weights-damaged1", "weights-damaged-journal"):
        (folder / f"interrupted.{suffix}").write_text(suffix)
    before = contents(folder)
    shelf.delete(folder / "interrupted.json")
    assert not list(folder.glob("interrupted*"))
    shelf.restore(folder / "interrupted.json")
    (folder / ".trash").rmdir()
    assert contents(folder) == before


def test_every_deletion_of_a_sitting_can_be_undone(shelf, folder, monkeypatch):
    shelf.delete(folder / "grid.json")
    Store().entries()
    wait(monkeypatch, 2 * trash.KEPT_SECONDS)
    shelf.delete(folder / "search.json")
    shelf.restore(folder / "grid.json")
    assert (folder / "grid.weights").stat().st_size > trash.KEPT_BYTES


def test_what_does_not_fit_goes_when_the_sitting_ends(shelf, folder):
    for name in ("search", "grid", "finished"):
        shelf.delete(folder / f"{name}.json")
    shelf.trash.tidy(closing=True)
    assert kept(folder) == ["finished", "search"]
    with pytest.raises(InputError, match="no longer in the trash"):
        shelf.restore(folder / "grid.json")


def test_later_use_of_the_folder_empties_the_trash(shelf, folder, monkeypatch):
    for name in ("search", "grid"):
        shelf.delete(folder / f"{name}.json")
    wait(monkeypatch, 2 * trash.UNDO_SECONDS)
    Store().entries()
    assert kept(folder) == ["search"]
    wait(monkeypatch, trash.KEPT_SECONDS)
    Store().place(new_record())
    assert kept(folder) == []


def test_a_trash_that_is_a_link_is_not_followed(shelf, folder, tmp_path, monkeypatch):
    (outside := tmp_path / "outside").mkdir()
    (outside / "precious.json").touch()
    (folder / ".trash").symlink_to(outside)
    wait(monkeypatch, 2 * trash.KEPT_SECONDS)
    shelf.entries()
    with pytest.raises(InputError, match="symbolic link"):
        shelf.delete(folder / "search.json")
    assert list(contents(outside)) == ["precious.json"]
