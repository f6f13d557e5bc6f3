"""Numbers and users' text, made fit for a terminal."""

import math
import os
import re
import unicodedata
from functools import cache
from typing import IO, Any

from rich.cells import cell_len

from tui_rl.runs.labels import short_name
from tui_rl.runs.scores import Score
from tui_rl.settings import show

# Control characters, surrogates, and the marks that reorder or break lines.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
STAND_INS = {
    "-": "─━┄╌−–—╴╶╸╺▔▁", "|": "│┃┊▏▕▎▊▌▐", "+": "┌┐└┘╭╮╰╯├┤┬┴┼", "#": "█▓▄▀▂▃▅▆▇▉▋▍",
    ":": "▒", ".": "░·…", "*": "★●•", "x": "✕×╳", "o": "○", "!": "◆", "~": "≈±", "'": "’′",
    "/": "↗↙", "\\": "↖↘", "<": "←◀≤", ">": "→▶›≥", "^": "↑▲", "v": "↓▼▾",
    "L": "λ", "a": "α", "g": "γ", "t": "τ", "e": "ε", "S": "§",
}  # fmt: skip
METRIC_TITLES = {
    "reward": "Reward",
    "length": "Episode length",
    "episodes": "Episodes ended",
    "eval_reward": "Evaluation reward",
    "eval_length": "Evaluation length",
    "rms_error": "RMS error",
    "train/rms_error": "RMS error",
    "rms_pbe": "RMS PBE",
    "grad_norm": "Gradient norm",
}


def plain(text: object) -> str:
    """Text that a terminal will only display."""
    return UNSAFE.sub(lambda found: " " if found[0].isspace() else "\ufffd", str(text))


@cache
def _stand_in(character: str) -> str:
    for replacement, originals in STAND_INS.items():
        if character in originals:
            return replacement
    letter = unicodedata.normalize("NFKD", character)[0]
    return (letter if letter.isascii() else "?") * cell_len(character)


def one_cell_each(text: str) -> str:
    """With ? for each character that is not one cell wide, so that a grid stays in line."""
    return "".join(character if cell_len(character) == 1 else "?" for character in text)


def to_ascii(text: str) -> str:
    """The nearest ASCII of the same width."""
    return text if text.isascii() else "".join(c if c.isascii() else _stand_in(c) for c in text)


def needs_ascii(stream: IO[Any] | None) -> bool:
    if chosen := os.environ.get("TUI_RL_ASCII"):
        return chosen != "0"
    encoding = (getattr(stream, "encoding", None) or "utf-8").lower()
    return os.environ.get("TERM") == "linux" or not encoding.startswith("utf")


def value_name(value: Any) -> str:
    return plain(short_name(f"{value:.4g}" if type(value) is float else show(value)))


def metric_title(name: str) -> str:
    return METRIC_TITLES.get(name) or plain(name).replace("_", " ").capitalize()


def is_a_share(metric: str) -> bool:
    return metric.endswith("_share")


def score_title(score: Score) -> str:
    return re.sub(r"\brms$", "RMS error", plain(score.name).replace("_", " "))


def number(value: float | None, digits: int = 4) -> str:
    if value is None or math.isnan(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e7:
        return f"{value:.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:.{digits}g}")


def fixed(value: float, places: int) -> str:
    """With this many decimals, and never as -0.0."""
    return f"{round(value, places) + 0.0:.{places}f}"


def percentage(share: float) -> str:
    return number(100 * share) + ("%" if not math.isnan(share) else "")


def compact(value: float, digits: int = 3) -> str:
    """1234567 as 1.23M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e12:
            return number(value / size, digits) + suffix
    return number(value, digits)


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.2g} s" if seconds >= 0.01 else "<0.01 s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def without_middle(text: str, size: int) -> str:
    """Shorten a name in its middle, as long names often differ only at their ends."""
    start = (size - 1) // 2
    return text if len(text) <= size else f"{text[:start]}…{text[len(text) + start + 1 - size :]}"


def dotted(*parts: str) -> str:
    """The parts of a title that are not empty, with dots between them."""
    return " · ".join(filter(None, parts))


def plural(count: int, noun: str, nouns: str = "") -> str:
    nouns = nouns or f"{noun}s"
    return f"{count:,} {noun if count == 1 else nouns}"
