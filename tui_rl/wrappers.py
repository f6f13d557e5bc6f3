"""The setting that lists an env's wrappers, innermost first: `ClipAction + TimeLimit(200)`.

Arguments are written as in Python, but only plain values are read. Nothing is evaluated.
"""

import ast
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from tui_rl import limits, user_code
from tui_rl.errors import InputError, as_text, quoted
from tui_rl.settings import Word

LONGEST_TEXT = 10_000  # characters
WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}
# A path that starts with / or ./ may hold any character.
NAME = re.compile(r"\s*((?:[./~].*?|[^,+]+?)\.py(?::\w+)?|[\w.:<>]+)\s*(?=[(+,]|$)")
CLOSE = re.compile(r"\)\s*(?=[+,]|$)")


class Call(NamedTuple):
    wrapper: Any  # its name, and once that is looked up, its class
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = {}

    def __str__(self) -> str:
        words = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.kwargs.items())]
        return f"{self.wrapper}({', '.join(words)})" if words else self.wrapper


class Wrappers(Word):
    """Commas outside brackets make a grid, as for any setting."""

    @property
    def allowed(self) -> str:
        return (
            "names such as ClipAction + FrameStackObservation(4) + FILE.py:Class(size=2), or none"
        )

    def one(self, value: Any) -> Any:
        return renamed(super().one(value), user_code.reference)

    def _split(self, text: str) -> list[str]:
        return alternatives(text)


WRAPPERS = Wrappers("env.wrappers", None, "Wrappers to put around the env, innermost first.")


def alternatives(text: str) -> list[str]:
    return [" + ".join(map(str, chain)) for chain in _chains(text)]


def calls(text: str | None) -> list[Call]:
    """The wrappers of one value of the setting. A grid is refused."""
    if not text:
        return []
    first, *others = _chains(text)
    if others:
        WRAPPERS.refuse(text)
    return first


def renamed(text: str | None, change: Callable[[str], str]) -> str | None:
    return " + ".join(str(c._replace(wrapper=change(c.wrapper))) for c in calls(text)) or None


def as_setting(given: Any) -> dict[str, str]:
    """From --wrapper's texts, or from Python's classes, alone or with a dict of arguments."""
    items = given if isinstance(given, list | tuple) and not _is_pair(given) else [given]
    texts = [_as_text(item) for item in items if item]
    if len(texts) > 1 and any(len(alternatives(text)) > 1 for text in texts):
        raise InputError(f"For a grid, write {WRAPPERS.name}=A+B,A+C instead.", WRAPPERS.name)
    return {WRAPPERS.name: " + ".join(texts)} if texts else {}


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[1], dict)


def _as_text(item: Any) -> str:
    if isinstance(item, partial):
        call = Call(item.func, item.args, item.keywords)
    elif _is_pair(item):
        call = Call(item[0], (), item[1])
    else:
        call = Call(item)
    if isinstance(call.wrapper, str):
        return str(call)
    if not hasattr(call.wrapper, "__qualname__"):
        WRAPPERS.refuse(item)
    if getattr(call.wrapper, "__module__", "").startswith("gymnasium.wrappers"):
        return str(call._replace(wrapper=call.wrapper.__name__))
    if getattr(call.wrapper, "__name__", "") == "<lambda>":
        raise InputError("A run names its wrappers, so use a class or a def.", WRAPPERS.name)
    return str(call._replace(wrapper=user_code.reference(call.wrapper)))


def _chains(text: str) -> Iterator[list[Call]]:
    """A+B,C gives [A, B] and then [C]."""
    if len(text) > LONGEST_TEXT or as_text(text) != text:
        WRAPPERS.refuse(text)
    chain, start = [], 0
    while start <= len(text):
        name = NAME.match(text, start) or WRAPPERS.refuse(text)
        call, end = Call(name[1]), name.end()
        if text.startswith("(", end):
            call, end = _with_arguments(call, text, end)
        chain.append(call)
        if not text.startswith("+", end):
            yield chain
            chain = []
        start = end + 1


def _with_arguments(call: Call, text: str, start: int) -> tuple[Call, int]:
    """The call with its arguments, and their end: the first bracket up to which they parse."""
    for close in CLOSE.finditer(text, start):
        try:
            found = ast.parse(f"f{text[start : close.end()]}", mode="eval").body
            if isinstance(found, ast.Call) and isinstance(found.func, ast.Name):
                args, kwargs = [*map(_value, found.args)], _keywords(found)
                if not limits.nested_beyond(limits.VALUE_NESTING, [args, kwargs]):
                    return Call(call.wrapper, tuple(args), kwargs), close.end()
        except SyntaxError:
            continue
        except (ValueError, TypeError, RecursionError, MemoryError):
            pass
        break
    raise InputError(
        f"A wrapper's arguments must be numbers, text, true, false, none or lists of those, in "
        f"brackets, not {quoted(text[start:])}. Put anything else in a wrapper of your own.",
        WRAPPERS.name,
    )


def _keywords(call: ast.Call) -> dict[str, Any]:
    found = {keyword.arg: _value(keyword.value) for keyword in call.keywords if keyword.arg}
    if len(found) < len(call.keywords):
        raise ValueError
    return found


class _Words(ast.NodeTransformer):
    """A bare word is text, as a shell takes quotes away."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(WORDS.get(node.id.lower(), node.id))


def _value(node: ast.expr) -> Any:
    return ast.literal_eval(_Words().visit(node))
