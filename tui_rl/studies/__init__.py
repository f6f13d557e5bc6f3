"""Studies: experiments kept as short TOML files. The built-in ones are beside this file."""

import os
from pathlib import Path

from tui_rl.errors import unknown

FOLDER = Path(__file__).parent


def built_in() -> list[str]:
    """The book's figures first."""
    names = (path.stem for path in FOLDER.glob("*.toml"))
    return sorted(names, key=lambda name: (not name.startswith("fig"), name))


def locate(name: str | os.PathLike[str]) -> Path:
    text = os.fspath(name)
    if text in built_in():
        return FOLDER / f"{text}.toml"
    if text.lower().endswith(".toml") or os.path.isfile(text):
        return Path(os.path.expanduser(text))
    raise unknown("study", text, built_in())
