"""Reading and writing a block at a time gives what the standard library gives."""

import io
import json
import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.saved import new_record, train

from tui_rl.runs.storage import store, streaming
from tui_rl.runs.storage.files import Unreadable

NUMBERS = st.none() | st.integers(-999, 999) | st.floats(allow_nan=False, allow_infinity=False)
LISTS = st.lists(st.lists(NUMBERS, max_size=12), max_size=5)
BLOCKS = st.integers(1, 40)


def unpacked(ragged):
    numbers = iter(ragged.numbers)
    return [[n if (n := next(numbers)) == n else None for _ in range(k)] for k in ragged.lengths]


def load(content, block):
    with patch.object(streaming, "BLOCK", block):
        return streaming.load(io.BytesIO(content), [("runs", "values")])


@given(LISTS, st.text('"\\{}[],:1λ😀'), st.sampled_from([None, 2]), BLOCKS, st.booleans())
def test_any_layout_reads_the_same(lists, text, indent, block, marked):
    other = {"values": lists, "runs": {"values": [[1]]}}
    data = {"a": other, "runs": [{text: text, "values": lists, "z": other}, {"values": []}]}
    content = json.dumps(data, indent=indent, ensure_ascii=False)
    found = load(content.encode("utf-8-sig" if marked else "utf-8"), block)
    for run in found["runs"]:
        run["values"] = unpacked(run["values"])
    assert found == data


@settings(max_examples=600)
@given(st.integers(0, 22), st.integers(0, 2), st.text('[],1 :"{}', max_size=2), st.integers(1, 9))
def test_it_accepts_only_json(place, removed, junk, block):
    text = "[[1,2,3],[],[4,5],[6]]"
    content = '{"runs":{"values":' + text[:place] + junk + text[place + removed :] + "}}"
    try:
        found = load(content.encode(), block)
    except Unreadable:
        assert junk or removed
    else:
        values = found["runs"]["values"]
        assert unpacked(values) == json.loads(content)["runs"]["values"]


@given(LISTS.filter(len), BLOCKS)
def test_rows_are_written_as_their_lists(lists, block):
    lengths = np.array([len(values) for values in lists])
    rows = np.zeros((len(lists), lengths.max()))
    streaming.Ragged(lists).move_into(rows)
    with patch.object(streaming, "BLOCK", block):
        assert json.loads(b"".join(streaming.dump_ragged(rows, lengths))) == lists


@pytest.mark.parametrize("seeds", [1, 2])
def test_a_long_run_opens_in_about_the_memory_of_its_tables(seeds, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "BLOCK", 2**12)
    record, path = new_record(episodes=200_000, seeds=seeds), tmp_path / "long.json"
    for trial in range(seeds):
        train(record, 200_000 - trial, trial)
    store.write(new_record(), path)
    store.load(path)
    size = record.configs[0].tables["episodes"].values.nbytes
    tracemalloc.start()
    store.write(record, path)
    writing = tracemalloc.get_traced_memory()[1]
    with path.open("rb") as file:
        data = streaming.load(file, [store.document.SERIES])
    reading = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert writing < size / 10
    assert reading < 1.2 * size
    loaded = store.document.decode(data).configs[0]
    np.testing.assert_array_equal(loaded.grid("reward"), record.configs[0].grid("reward"))


def test_a_lack_of_memory_is_named(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise MemoryError

    store.write(new_record(), tmp_path / "run.json")
    monkeypatch.setattr(streaming.Ragged, "extend", refuse)
    with pytest.raises(Unreadable, match="not enough memory"):
        store.load(tmp_path / "run.json")
