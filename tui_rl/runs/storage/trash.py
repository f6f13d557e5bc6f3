"""Deleted runs, kept for a while so that a deletion can be undone."""

import glob
import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tui_rl.errors import InputError
from tui_rl.runs.storage.files import JOURNAL, LEASE, STEER, STOP, WEIGHTS, beside

KEPT_SECONDS = 7 * 24 * 3600
KEPT_BYTES = 100 * 10**6
UNDO_SECONDS = 3600  # for this long, another process may want its deletion back, whatever the size


class Trash:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / ".trash"
        self._undoable: set[str] = set()  # deleted through this object, by the stem of the name

    def put(self, path: Path) -> None:
        self.folder.mkdir(exist_ok=True)
        self._move(path, self.folder / path.name)
        self._undoable.add(path.stem)
        for suffix in (LEASE, STEER, STOP):
            beside(path, suffix).unlink(missing_ok=True)
        self.tidy()

    def restore(self, path: Path) -> None:
        if os.path.lexists(path):
            raise InputError(f"There is another {path.name} in its place.")
        if not os.path.lexists(self.folder / path.name):
            raise InputError("That run is no longer in the trash.")
        self._move(self.folder / path.name, path)
        self._undoable.discard(path.stem)

    def _move(self, source: Path, target: Path) -> None:
        if self.folder.is_symlink():
            raise InputError(f"{self.folder} is a symbolic link, which is not followed.")
        weights = source.parent.glob(f"{glob.escape(source.stem)}{WEIGHTS}*")  # damaged ones too
        for suffix in (JOURNAL, *[path.suffix for path in weights if path.stem == source.stem]):
            with suppress(FileNotFoundError):
                beside(source, suffix).rename(beside(target, suffix))
        source.rename(target)

    def tidy(self, closing: bool = False) -> None:
        """Keep the latest deletions that fit. Until `closing`, also keep all that were ours."""
        if self.folder.is_symlink():
            return
        runs: dict[str, dict[Path, os.stat_result]] = defaultdict(dict)
        with suppress(OSError):
            for path in self.folder.iterdir():
                runs[path.stem][path] = path.lstat()
        # Moving a file sets its ctime.
        deleted = {stem: max(f.st_ctime for f in files.values()) for stem, files in runs.items()}
        room = KEPT_BYTES
        for stem in sorted(runs, key=lambda stem: -deleted[stem]):
            age, size = time.time() - deleted[stem], sum(f.st_size for f in runs[stem].values())
            is_past_undoing = closing if stem in self._undoable else age > UNDO_SECONDS
            if age < KEPT_SECONDS and size <= room:
                room -= size
            elif is_past_undoing:
                for path in runs[stem]:
                    with suppress(OSError):
                        path.unlink()
