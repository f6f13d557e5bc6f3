"""JSON whose long lists of numbers pass to and from arrays, a block at a time.

Parsed whole, a run would take several times the memory that it trained in.
"""

import codecs
import re
import struct
from array import array
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import Any, BinaryIO

import numpy as np
import orjson

from tui_rl import limits
from tui_rl.arrays import Floats, Ints
from tui_rl.runs.storage.files import Unreadable

BLOCK = 2**18  # bytes read, or numbers written, at a time
# A string, a brace, what lies between those, or a string that the end of the block has cut.
TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[{}]|[^"{}]++|(?P<cut>.+)', re.DOTALL)
NOT_NUMBERS = "a series must hold a list of numbers for each seed"
KeyPath = tuple[str, ...]  # keys from the top down, passing through lists; "*" is any last key


def dumps(value: Any) -> bytes:
    """Strict JSON: NaN and infinities become null."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def loads(content: bytes | bytearray) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError as error:
        if "memory" in error.msg:
            raise MemoryError from None
        cause = f"not valid JSON: {error.msg}" if content else "the file is empty"
        raise Unreadable(cause) from None


class Ragged:
    """Lists of numbers, of any lengths, packed end to end."""

    def __init__(self, lists: Any = None) -> None:
        self.numbers = array("d")
        self.lengths: list[int] = []
        if lists is not None:
            self.extend(lists)

    def extend(self, lists: Any, continues: bool = False) -> None:
        """Add lists. If it `continues`, the first of them is the rest of our last."""
        if not isinstance(lists, list) or not set(map(type, lists)) <= {list}:
            raise Unreadable(NOT_NUMBERS)
        lengths = list(map(len, lists))
        numbers = _as_array(lists[0] if len(lists) == 1 else [*chain.from_iterable(lists)])
        self.numbers.frombytes(numbers.data.cast("B"))
        if continues:
            self.lengths[-1] += lengths.pop(0)
        self.lengths += lengths

    def move_into(self, rows: Floats) -> None:
        """Put each list at the start of its row, and give up the memory."""
        numbers, self.numbers = np.frombuffer(self.numbers), array("d")
        if numbers.size == rows.size:
            rows[:] = numbers.reshape(rows.shape)
        else:
            rows[np.arange(rows.shape[1]) < np.array(self.lengths)[:, None]] = numbers


def _as_array(numbers: list[Any]) -> Floats:
    """`struct` takes a third of NumPy's time, but refuses a null, which is NaN."""
    for code in ("q", "d"):  # integers, or else floats
        with suppress(struct.error):
            packed = struct.Struct(f"{len(numbers)}{code}").pack(*numbers)
            return np.frombuffer(packed, code).astype(float, copy=False)
    try:
        return np.fromiter(numbers, float, len(numbers))
    except (TypeError, ValueError):
        raise Unreadable(NOT_NUMBERS) from None


def dump_ragged(rows: Floats, lengths: Ints) -> Iterator[bytes]:
    """The start of each row, as a list of lists."""
    at_once = BLOCK // max(rows.shape[1], 1)
    for first in range(0, len(rows), at_once or 1):
        yield b"," if first else b"["
        if at_once:
            yield _dump_short_rows(rows[first : first + at_once], lengths[first : first + at_once])
        else:
            yield from _dump_long_row(rows[first, : lengths[first]])
    yield b"]"


def _dump_short_rows(rows: Floats, lengths: Ints) -> bytes:
    if not rows.size:
        return b",".join([b"[]"] * len(rows))
    block = _compact(rows)
    if lengths.min() != rows.shape[1]:
        block = [row[:length] for row, length in zip(block, lengths, strict=True)]
    return dumps(block)[1:-1]


def _dump_long_row(row: Floats) -> Iterator[bytes]:
    yield b"["
    for start in range(0, len(row), BLOCK):
        yield (b"," if start else b"") + dumps(_compact(row[start : start + BLOCK]))[1:-1]
    yield b"]"


def _compact(values: Floats) -> Any:
    """Whole numbers as integers: 500, not 500.0."""
    if values.size and values.item(-1).is_integer() and np.abs(values).max() < 2**53:
        integers = values.astype(np.int64, order="C")
        if (integers == values).all():
            return integers
    return np.ascontiguousarray(values)


def load(file: BinaryIO, ragged: Collection[KeyPath] = ()) -> Any:
    """Parse a file, however it is laid out. The values at these paths become `Ragged`.

    Each is read by itself and leaves its index in the text, which is then parsed whole.
    """
    rest, found = bytearray(), list[Ragged]()
    for is_ragged, group in groupby(_marked(_tokens(file), ragged), key=lambda pair: pair[0]):
        if is_ragged:
            numbers, ending = _read_ragged(token for _, token in group)
            rest += b":%d%b" % (len(found), ending)
            found.append(numbers)
            continue
        for _, token in group:
            rest += token
            if token.startswith(b"\0"):
                raise Unreadable("not valid JSON: it holds zero bytes")
            if len(rest) > limits.RUN_FILE_BYTES:
                raise Unreadable(f"over {limits.RUN_FILE_BYTES // 2**30} GiB of it is not results")
    data = loads(rest)
    for path in ragged:
        _put_back(data, path, found)
    return data


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    yield file.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    yield from iter(lambda: file.read(BLOCK), b"")


def _tokens(file: BinaryIO) -> Iterator[bytes]:
    cut = b""
    for block in _blocks(file):
        if len(cut) > 64 * 2**20:
            raise Unreadable("not valid JSON: a string does not end")
        text, cut = cut + block, b""
        if not any(mark in text for mark in b'"{}'):  # all numbers: the pattern would be slow
            yield text
            continue
        for match in TOKEN.finditer(text):
            if match.lastgroup:
                cut = match[0]
            else:
                yield match[0]
    yield cut


def _marked(tokens: Iterable[bytes], paths: Collection[KeyPath]) -> Iterator[tuple[bool, bytes]]:
    """Each token, and whether it belongs to a value at one of the paths."""
    wanted = {tuple(map(dumps, path[:-1])): dumps(path[-1]) for path in paths}
    keys: list[bytes] = []  # the last string in each open object, which before a value is its key
    for token in tokens:
        inside = False
        if token == b"{":
            keys.append(b"")
        elif token == b"}":
            del keys[-1:]
        elif token.startswith(b'"'):
            keys[-1:] = [token]
        elif keys and keys[-1] and len(keys) <= limits.FILE_NESTING:
            inside = wanted.get(tuple(keys[:-1])) in (keys[-1], b'"*"')
        yield inside, token


def _read_ragged(tokens: Iterable[bytes]) -> tuple[Ragged, bytes]:
    """From text such as `:[[1,2],[3]],` in pieces. Also the comma after it, if there is one."""
    numbers, text, depth = Ragged(), b"", 0

    def add(part: bytes, is_last: bool) -> int:
        """Parse a part that starts inside `depth` lists. Return how many are open after it."""
        part = part.strip() if depth else part.strip().removeprefix(b":")
        # `in` is much quicker than `count`, and most parts have no bracket.
        opened, closed = (part.count(mark) if mark in part else 0 for mark in b"[]")
        end = 0 if is_last else depth + opened - closed
        lacks_a_value = not part or (depth and part.startswith(b"]")) or part.endswith(b"[")
        if lacks_a_value or not (is_last or end):
            raise Unreadable(f"not valid JSON: {NOT_NUMBERS}")
        numbers.extend(loads(b"[" * depth + part + b"]" * end), continues=depth == 2)
        return end

    for token in tokens:
        if len(text) >= BLOCK // 2:  # cut at a comma, and close the lists that are open there
            part, comma, _ = text.rstrip()[:-1].rpartition(b",")
            if comma:
                depth, text = add(part, is_last=False), text[len(part) + 1 :]
        text += token
    text = text.rstrip()
    add(text.removesuffix(b","), is_last=True)
    return numbers, b"," if text.endswith(b",") else b""


def _put_back(node: Any, path: KeyPath, found: list[Ragged]) -> None:
    if isinstance(node, list):
        for item in node:
            if isinstance(item, dict):
                _put_back(item, path, found)
    elif isinstance(node, dict):
        for key in node.keys() if path[0] == "*" else node.keys() & path[:1]:
            if path[1:]:
                _put_back(node[key], path[1:], found)
            elif type(node[key]) is int and 0 <= node[key] < len(found):
                node[key] = found[node[key]]
