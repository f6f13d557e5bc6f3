"""Studies: experiments kept as short TOML files. The built-in ones are beside this file."""

import os
import re
from pathlib import Path

from tui_rl.errors import InputError, closest, quoted

FOLDER = Path(__file__).parent
KINDS = {"fig": "Figure", "example": "Example", "exercise": "Exercise"}
NUMBERED = re.compile(rf"({'|'.join(KINDS)})-(\d+)-(\d+)")  # as in the book


def built_in() -> list[str]:
    """The numbered ones first: each chapter's figures, then its examples and its exercises."""

    def place(name: str) -> tuple[object, ...]:
        if found := NUMBERED.match(name):
            return 0, int(found[2]), list(KINDS).index(found[1]), int(found[3]), name
        return 1, name

    return sorted((path.stem for path in FOLDER.glob("*.toml")), key=place)


def locate(name: str | os.PathLike[str]) -> Path:
    text, names = os.fspath(name), built_in()
    if text in names:
        return FOLDER / f"{text}.toml"
    if text.lower().endswith(".toml") or os.path.isfile(text):
        return Path(os.path.expanduser(text))
    parts = [name for name in names if name.startswith(f"{text}-")]
    hint = f" Choose from: {', '.join(parts)}." if parts else closest(text, names)
    raise InputError(f"Unknown study {quoted(text)}.{hint} `tui-rl study` lists them all.")
