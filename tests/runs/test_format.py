"""The file format: frozen files, the schema, and reading whatever is put in front of it."""

import json
import shutil
from contextlib import suppress

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.saved import DATA, FROZEN, begin, new_record, results_of, strict, train

import tui_rl
from tui_rl.cli import output
from tui_rl.errors import InputError
from tui_rl.exchange.export import export
from tui_rl.planning.trust import check_trainable
from tui_rl.runs.storage import document, journal, store

SCHEMA = json.loads((DATA.parent.parent / "docs" / "run.schema.json").read_text())
CONTENTS = {  # status, configurations, steps, the first configuration's score
    "finished": ("finished", 1, 569, 11.875),
    "grid": ("finished", 4, 296, 0.4045455),
    "search": ("finished", 3, 216, 12),
    "diverged": ("diverged", 1, 328, None),
    "interrupted": ("interrupted", 1, 59, 0),
}


@pytest.fixture(autouse=True)
def frozen_copies(folder):
    shutil.copytree(FROZEN, folder)


@pytest.mark.parametrize("name", CONTENTS)
def test_version_1_files_open_and_are_left_as_they_are(name, folder):
    run = tui_rl.load(name)
    found = (run.status, len(run.configs), run.env_steps, run.summary()[0]["score"])
    assert found == pytest.approx(CONTENTS[name])
    assert all(path.read_bytes() == (FROZEN / path.name).read_bytes() for path in folder.iterdir())


def test_a_version_1_interrupted_run_plays_and_resumes():
    assert tui_rl.load("interrupted").policy()(0) in range(4)
    run = tui_rl.resume("interrupted")
    assert (run.status, run.record.longest) == ("finished", 30)


@pytest.mark.parametrize("name", ["finished", "grid", "search"])
def test_a_version_1_run_extends(name):
    with pytest.warns(UserWarning, match="no checkpoint"):
        run = tui_rl.resume(name, episodes=25)
    assert {count for config in run.configs for count in config.episodes} == {25}


def stored(name, version):
    if version == 1:
        return strict(FROZEN / f"{name}.json")
    return json.loads(b"".join(document.encode(store.load(FROZEN / f"{name}.json"))))


def rules_of(schema):
    """Without the parts that mean nothing, and that vary with pydantic's version."""

    def meaningful(node):
        empty = [("additionalProperties", True), ("items", {})]
        return {k: v for k, v in node.items() if k != "description" and (k, v) not in empty}

    return json.loads(json.dumps(schema), object_hook=meaningful)


def test_the_published_schema_is_current():
    assert rules_of(document.schema()) == rules_of(SCHEMA), "docs/files.md says how to renew it"


def test_new_runs_are_strict_json_that_fits_the_schema_and_reads_back():
    for run in (
        tui_rl.run("td-lambda", alpha=[0.1, 1], lambda_=1, seeds=3),
        tui_rl.search("a2c", lr="1e-3..1e-2", trials=2, steps=300, seeds=2),
        tui_rl.run("q-learning", env="FrozenLake-v1", episodes=5),
    ):
        jsonschema.validate(strict(run.path), SCHEMA)
        assert b"".join(document.encode(store.load(run.path))).count(b"\n") == len(run.configs) + 4
        assert tui_rl.load(run.path).summary() == run.summary()


def test_a_run_in_another_encoding_is_refused(folder):
    (folder / "edited.json").write_text(json.dumps(stored("grid", 2)), "utf-16")
    with pytest.raises(InputError, match="not valid JSON"):
        tui_rl.load("edited")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_run_reads_the_same_after_an_editor(version, encoding, folder):
    text = json.dumps(stored("grid", version), indent=4, sort_keys=True)
    (folder / "edited.json").write_text(text, encoding, newline="\r\n")
    assert tui_rl.load("edited").summary() == tui_rl.load("grid").summary()
    store.edit(folder / "edited.json", starred=True)
    assert store.read_header(folder / "edited.json").starred


def test_tables_and_their_journal_keep_their_order_when_keys_are_sorted():
    record = new_record()
    record.configs[0].tables = dict(reversed(record.configs[0].tables.items()))
    writer = begin(record)
    writer.append([train(record, 3)], record, range(0))
    writer.close(remove=False)
    record.path.write_text(json.dumps(strict(record.path), sort_keys=True))
    assert results_of(store.load(record.path)) == results_of(record)


def use_in_every_way(path):
    """Whether it opens. Anything but an InputError fails the test."""
    shelf = store.Store(path.parent)
    entries = [entry for entry in shelf.entries() if entry.path == path]
    for as_json in (True, False):
        output.print_list(shelf, entries, as_json)
    try:
        record = store.load(path)
    except InputError:
        return False
    for as_json in (True, False):
        output.print_runs([record], as_json)
    for suffix in (".csv", ".toml", ".json"):
        (target := path.parent.parent / f"exported{suffix}").unlink(missing_ok=True)
        with suppress(InputError):
            export([record], target)
    with suppress(InputError):
        check_trainable(record, trust=False)
    return True


ODD_VALUES = [
    *(None, True, 0, 1, -1, 2**53, 10**30, 0.5, 1e308, -1e308, 5e-324),
    *("", "algorithm", "running", "\x1b[2J[/bold]", "0001-01-01T00:00:00+14:00"),
    *([], [None], [[]], [1, 1], [1e308, -1e308], {}, {"0": []}, {"algorithm": [1]}),
]


def spoil(data, pick):
    """Replace, rename or remove something, at any depth. `pick` chooses from a list."""
    keys = list(data) if isinstance(data, dict) else list(range(len(data)))
    key = pick([key for key in keys if key not in ("format", "version")])
    if data[key] and isinstance(data[key], list | dict) and pick([True] * 7 + [False]):
        spoil(data[key], pick)
    elif pick([True] * 5 + [False]):
        data[key] = json.loads(json.dumps(pick(ODD_VALUES)))
    elif isinstance(data, dict) and pick([True, False]):
        data[pick(["", "algorithm", "seed", "env.x", "\x1b[2J"])] = data.pop(key)
    else:
        del data[key]


def check_spoilt_run(folder, pick):
    data = stored(pick(list(CONTENTS)), version=pick([1, 2]))
    spoil(data, pick)
    (folder / "interrupted.json").write_text(json.dumps(data))
    opens = use_in_every_way(folder / "interrupted.json")
    entry = next(e for e in store.Store(folder).entries() if e.path.stem == "interrupted")
    assert opens == (entry.problem is None)


def check_spoilt_journal(folder, pick):
    facts = {"config": 0, "trials": [0], "statuses": [1], "steps": [9], "seconds": [0.1]}
    sample = {"episode": 1, "frames": [[0]], "values": [0.0] * 16, "actions": [0] * 16}
    facts |= {"samples": [sample], "error": None, "train_seconds": 1}
    rows = np.array([[0, 0, 0.1, 4, 1, 0.5], [0, 1, 0.1, 5, 0, 0.5]])
    if (version := pick([1, 2])) == 2:
        facts |= {"rows": [["episodes", 2]], "episodes": [2], "notes": ["a note"]}
    if pick([True, False]):
        spoil(facts, pick)
    else:
        rows[pick([0, 1]), pick(range(6))] = pick([np.nan, np.inf, -1, 0.5, 1e9, 1e308, -1e308])
    entry = journal.entry(json.dumps(facts).encode(), rows.tobytes()[: pick([96, 96, 96, 50, 0])])
    data = stored("interrupted", version)
    data["header"]["status"] = "running"
    (folder / "interrupted.json").write_text(json.dumps(data))
    (folder / "interrupted.journal").write_bytes(entry)
    assert use_in_every_way(folder / "interrupted.json")


@pytest.mark.parametrize("check", [check_spoilt_run, check_spoilt_journal])
@settings(max_examples=80)
@given(random=st.randoms(use_true_random=True))
def test_a_spoilt_file_gives_a_result_or_a_clear_error(check, folder, random):
    check(folder, random.choice)


@given(st.binary(max_size=40), st.integers(0, 4800), st.sampled_from([1, 2]))
def test_any_bytes_in_a_run_give_a_result_or_a_clear_error(folder, junk, place, version):
    content = json.dumps(stored("grid", version), separators=(",", ":")).encode()
    (folder / "grid.json").write_bytes(content[:place] + junk + content[place + len(junk) :])
    assert use_in_every_way(folder / "grid.json") or junk
