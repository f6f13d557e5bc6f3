"""Deleting the compiled code that other versions have left in the kernel cache."""

import os
import shutil
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

KEPT_FOR = 30 * 24 * 3600  # seconds since its last run: another install may still be in use


@cache  # once in a process
def delete_old_kernels(current: Path) -> None:
    with suppress(OSError):
        os.utime(current)
        for folder in current.parent.glob("kernels-" + "[0-9a-f]" * 12):
            if time.time() - folder.stat().st_mtime > KEPT_FOR:
                shutil.rmtree(folder, ignore_errors=True)
