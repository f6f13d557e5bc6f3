"""A snapshot's bytes."""

import json
from typing import Any

BUFFER_BYTES = 2**22


def pieces(data: Any) -> list[memoryview]:
    return [data[start : start + BUFFER_BYTES].data for start in range(0, len(data), BUFFER_BYTES)]


def pack(outline: Any, *chunks: Any) -> bytes:
    """As safetensors, with two arrays of bytes. The library would copy them three times."""
    text, size = json.dumps(outline).encode(), sum(map(len, chunks))
    ends = {"data": (0, size), "outline": (size, size + len(text))}
    places = {
        k: {"dtype": "U8", "shape": [b - a], "data_offsets": [a, b]} for k, (a, b) in ends.items()
    }
    header = json.dumps(places).encode()
    return b"".join([len(header).to_bytes(8, "little"), header, *chunks, text])


def unpack(content: bytes) -> tuple[Any, memoryview]:
    body = 8 + int.from_bytes(content[:8], "little")
    places, rest = json.loads(content[8:body]), memoryview(content)[body:]
    text, data = (rest[slice(*places[name]["data_offsets"])] for name in ("outline", "data"))
    return json.loads(bytes(text)), data
