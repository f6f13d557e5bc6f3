"""Saying in one line why something cannot be compiled."""

import os
import re
import traceback

from numba.core.errors import TypingError

from tui_rl.user_code import LIBRARIES

ADVICE = re.compile("«(.*?)»", re.S)

REMEDIES = {  # by a pattern in numba's message; the last matches any
    "n(no|')t unify": "a value changes its type: give it one type on every path",
    r"setitem\(readonly|Cannot modify readonly": "a global array is changed: keep it in self",
    r"setitem\(array.*, Tuple\(": "a tuple has mixed types: store its items one at a time",
    "re-entrant": "a method calls itself: write a loop",
    "": "this cannot be compiled: write it as plain loops over numbers and arrays",
}


def refusal(advice: str, file: str = "", line: int | None = None) -> TypingError:
    """The marks let `explain` find the advice, however numba wraps the error."""
    return TypingError((f'File "{file}", line {line}: ' if file else "") + f"«{advice}»")


def explain(error: Exception) -> str:
    """One line from numba's many: the user's own line, and what stands in the way."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    places = re.findall(r'File "([^"]+)", line (\d+)|at (\S+\.py) \((\d+)\)', text)
    files = [(os.path.abspath(f1 or f2), line1 or line2) for f1, line1, f2, line2 in places]
    files = [(file, line) for file, line in files if os.path.basename(file) != "<string>"]
    own = [place for place in (*files, *_places_in(error)) if not place[0].startswith(LIBRARIES)]
    where = f"{os.path.basename(own[0][0])}, line {own[0][1]}: " if own else ""
    if advice := ADVICE.search(text):
        return where + advice[1]
    if name := re.search(r"Untyped global name '(\w+)'|Unknown attribute '(\w+)'", text):
        return f"{where}compiled code cannot use `{name[1] or name[2]}`: use numbers and arrays"
    if name := re.search(r"NameError: name '(\w+)'", text):
        return f"{where}`{name[1]}` is not defined"
    return where + next(advice for sign, advice in REMEDIES.items() if re.search(sign, text))


def _places_in(error: Exception) -> list[tuple[str, int]]:
    """The statements that numba was working on, for an error whose text names none."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    things = (frame.f_locals.get(name) for frame in frames[::-1] for name in ("inst", "constraint"))
    found = (getattr(thing, "loc", None) for thing in things)
    return [(loc.filename, loc.line) for loc in found if loc and loc.filename.endswith(".py")]
