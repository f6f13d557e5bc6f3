"""A run's name, notes and star, from the command line and from Python."""

import json

import pytest

import tui_rl
from tui_rl.cli import execute


@pytest.fixture
def run():
    return tui_rl.run("td-lambda", episodes=3, name="first")


def test_they_are_set_and_seen_from_the_command_line(run, capsys):
    assert execute(["edit", "first", "--name", "[b]est", "--notes", "a\x1b[2Jb", "--star"]) == 0
    capsys.readouterr()
    for command in (["edit", run.id], ["show", run.id]):
        assert execute(command) == 0
        printed = capsys.readouterr().out
        assert "★ [b]est" in printed and "[2Jb" in printed and "\x1b[2J" not in printed
    assert execute(["edit", run.id, "--no-star", "--notes", "", "--json"]) == 0
    edited = json.loads(capsys.readouterr().out)
    assert (edited["name"], edited["notes"], edited["starred"]) == ("[b]est", "", False)


def test_an_edit_changes_only_what_is_given(run):
    assert run.edit(notes="kept").edit(starred=True).notes == "kept"
    saved = tui_rl.load(run.id)
    assert (saved.name, saved.notes, saved.starred) == ("first", "kept", True)
    assert saved.summary() == run.summary()


@pytest.mark.parametrize(
    "change", [{"name": " "}, {"name": "x" * 10_000}, {"notes": 5}, {"starred": "maybe"}]
)
def test_a_bad_edit_changes_nothing(run, change):
    before = run.path.read_bytes()
    with pytest.raises(tui_rl.InputError, match=next(iter(change))):
        run.edit(**{"name": "second"} | change)
    assert run.path.read_bytes() == before and run.name == "first"
