"""Compiled code on disk. A file is named after all that went into it, and checked when read."""

import hashlib
import os
import pickle
import secrets
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.cpython import hashing  # noqa: F401 (code that hashes text links to its symbols)
from platformdirs import user_cache_path

PACKAGE = Path(__file__).parent.parent
CHECKSUM_BYTES = hashlib.sha1().digest_size


@cache
def cache_folder() -> Path:
    """One for each version of the code that generates code."""
    digest = hashlib.sha1(repr((numba.__version__, sys.version)).encode())
    for path in [*sorted(PACKAGE.glob("jit/*.py")), PACKAGE / "nets" / "simd.py"]:
        digest.update(path.read_bytes())
    root = Path(os.environ.get("TUI_RL_CACHE") or user_cache_path("tui-rl"))
    return root / f"kernels-{digest.hexdigest()[:12]}"


class DiskCache(NullCache):
    """What cannot be read or written is compiled again."""

    def __init__(self, key: object) -> None:
        self._key = key

    def _path(self, signature: Any, codegen: Any) -> Path:
        facts = repr((self._key, str(signature), codegen.magic_tuple(), numba.config.BOUNDSCHECK))
        return cache_folder() / hashlib.sha1(facts.encode()).hexdigest()

    def load_overload(self, signature: Any, target: Any) -> Any:
        # Not `target.refresh()`, which imports all that compiling needs and takes 0.3 s.
        rtsys.initialize(target)
        with suppress(OSError):
            stored = self._path(signature, target.codegen()).read_bytes()
            content = stored[CHECKSUM_BYTES:]
            if stored[:CHECKSUM_BYTES] == hashlib.sha1(content).digest():
                return CompileResult._rebuild(target, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses in this process
            return
        content = serialize.dumps(compiled._replace(type_annotation="")._reduce())
        draft = cache_folder() / f".{secrets.token_hex(6)}.tmp"
        with suppress(OSError):
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha1(content).digest() + content)
            draft.replace(self._path(signature, compiled.codegen))
