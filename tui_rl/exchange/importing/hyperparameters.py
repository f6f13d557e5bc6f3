"""The settings that trainers write into their logs, or beside them."""

import ast
import json
import re
from contextlib import suppress
from typing import Any, BinaryIO

from tui_rl.exchange.importing.sources import LogFile

LARGEST = 2**20  # bytes
MOST = 500
FILE_NAMES = ("params.json", "config.json", "args.json")  # RLlib's, Spinning Up's, and scripts'
TABLE_ROW = re.compile(r"^\|([^|\n]+)\|(.*)\|\s*$", re.MULTILINE)


def in_text(tag: str, text: str) -> dict[str, Any]:
    """CleanRL logs a Markdown table, and Tianshou's examples an `argparse.Namespace`."""
    if tag.startswith("hyperparameters") and len(text) < LARGEST:
        return {name.strip(): value.strip() for name, value in TABLE_ROW.findall(text)[2:]}
    if text.startswith("Namespace(") and len(text) < LARGEST:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            given = getattr(ast.parse(text, mode="eval").body, "keywords", [])
            return {one.arg: ast.unparse(one.value).strip("'") for one in given if one.arg}
    return {}


class SettingsFile(LogFile):
    """It only adds to a log, so one that cannot be understood counts as empty."""

    settings: dict[str, Any] = {}

    def _read(self, file: BinaryIO) -> None:
        self.settings, text = {}, file.read(LARGEST)
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            if self.path.suffix == ".json":
                self.settings = _flat(dict(json.loads(text)))
            elif self.path.name == "config.yml":
                self.settings = _flat(_zoo_pairs(text))
            else:  # the rest of RL Zoo's arguments say how it was launched
                given = _zoo_pairs(text)
                self.settings = {name: given[name] for name in ("algo", "env", "seed")}
                self.settings = _flat(self.settings) | _flat(given.get("env_kwargs"), "env.")


def _zoo_pairs(text: bytes) -> dict[str, Any]:
    """An OrderedDict, as PyYAML dumps it. `BaseLoader` makes only texts, lists and dicts."""
    import yaml

    try:
        loaded = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return {}
    return dict(loaded[0] if isinstance(loaded, list) else loaded)


def _flat(nested: Any, prefix: str = "", depth: int = 2) -> dict[str, Any]:
    if not isinstance(nested, dict):
        return {}
    found: dict[str, Any] = {}
    for name, value in nested.items():
        if len(found) >= MOST:
            break
        if isinstance(value, dict):
            found |= _flat(value, f"{prefix}{name}.", depth - 1) if depth else {}
        elif not isinstance(value, list):
            found[f"{prefix}{name}"] = value
        elif not any(isinstance(item, list | dict) for item in value):
            found[f"{prefix}{name}"] = f"[{', '.join(map(str, value[:MOST]))}]"
    return found
