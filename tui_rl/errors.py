"""The error for input that a user can correct."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import accumulate
from typing import Any

LONGEST_LIST = 380  # characters, of the choices in a message


class InputError(ValueError):
    """Bad input. The message names the cause, and is shown without a traceback."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field  # the setting or option at fault, for the form to mark


class TrialError(Exception):
    """A trial failed, and the message says why in full."""


def quoted(value: object) -> str:
    """A user's value as it appears in a message: escaped, and cut if long."""
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"


def as_text(text: str) -> str:
    """A command line or a file's name can hold bytes that are not text, and JSON cannot."""
    return text.encode(errors="replace").decode()


def closest(name: str, known: list[str]) -> str:
    close = get_close_matches(name[:60].lower(), known, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def unknown(kind: str, name: str, known: Iterable[str], field: str | None = None) -> InputError:
    choices = list(known)
    fitting = sum(end <= LONGEST_LIST for end in accumulate(len(one) + 2 for one in choices))
    listed = ", ".join(choices[:fitting])
    listed += f", or {len(choices) - fitting} more" if choices[fitting:] else ""
    hint = closest(name, choices)
    return InputError(f"Unknown {kind} {quoted(name)}.{hint} Choose from: {listed}.", field)


def first_complaint(error: Any) -> str:
    """The place and the cause of the first problem in a pydantic ValidationError."""
    problem = error.errors(include_url=False, include_input=False)[0]
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p[:60]}" for p in problem["loc"])
    message = problem["msg"]
    return f"{place.lstrip('.') or 'entry'}: {message[0].lower()}{message[1:]}"
