"""Opening a log, and naming it in every complaint."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tui_rl.errors import InputError
from tui_rl.runs.storage.files import open_for_reading


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}.") from None


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    with blaming(path), open_for_reading(path, follow=True) as file:
        yield file
