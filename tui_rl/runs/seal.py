"""Telling the states that this user's tui-rl saved from everybody else's.

A state holds positions in buffers, which compiled code uses unchecked, so a made-up one could write
anywhere in memory. A seal is an HMAC of the state and of the settings that size those buffers.
"""

import hmac
import os
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_state_path

from tui_rl.runs.document import dumps
from tui_rl.runs.model import Record

KEY_BYTES = 32


@cache
def _key(path: Path) -> bytes:
    fresh = secrets.token_bytes(KEY_BYTES)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b", 0) as file:
            if os.fstat(file.fileno()).st_size < KEY_BYTES:
                file.write(fresh)  # appended, so two processes that race agree on the first
            if len(stored := os.pread(file.fileno(), KEY_BYTES, 0)) == KEY_BYTES:
                return stored
    return fresh  # with nowhere to keep it, seals hold for this process only


def seal(record: Record, place: int, content: bytes) -> bytes:
    config = record.configs[place]
    context = dumps([record.header.env, config.algorithm, sorted(config.settings.items())])
    signature = hmac.new(_key(user_state_path("tui-rl") / "key"), context, "sha256")
    signature.update(content)
    return signature.digest()
