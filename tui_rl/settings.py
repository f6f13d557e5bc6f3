"""Declaring a setting, and reading what users type for it.

A declaration is the only description of a setting: the form, the command line, the search space
and the docs all read it.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple, NoReturn, Self, cast

import numpy as np
import orjson

from tui_rl import limits, user_code
from tui_rl.errors import InputError, as_text, quoted

NUMBER = re.compile(r"[+-]?(\d+(_\d+)*\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
RANGE = re.compile(r"([^/]+?)\.\.([^/]+)(?:/(.*))?")
CONVOLUTION = r"([1-9][0-9]{0,2})k([1-9][0-9]?)(?:s([1-9][0-9]?))?"
SWITCH_WORDS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
LONGEST_VALUE = 1000  # characters
LARGEST_WHOLE = 2**53  # beyond it, floats and JSON skip whole numbers
LARGEST_PERCENT = 1e6


class Span(NamedTuple):
    """A range for a search to sample."""

    low: float
    high: float


def show(value: Any) -> str:
    """A value as a user would type it."""
    if isinstance(value, Span):
        return f"{show(value.low)}..{show(value.high)}"
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "none" if value is None else json.dumps(value)


@dataclass(frozen=True)
class Setting:
    name: str
    default: Any
    help: str
    _: KW_ONLY
    # It applies only if that other setting has this value, or one of a tuple of them.
    when: tuple[str, Any] | None = None
    live: bool = False  # can change during a trial; otherwise it is structural

    @property
    def allowed(self) -> str:
        raise NotImplementedError

    def one(self, value: Any) -> Any:
        """Check a single value, typed or from Python, and return its canonical form."""
        raise NotImplementedError

    def nudge(self, value: Any, direction: int) -> Any:
        """The next value up (+1) or down (−1) on this setting's scale."""
        return value

    def at(self, default: Any) -> Self:
        """The same setting, with another default."""
        return replace(self, default=default)

    @property
    def needs(self) -> tuple[Any, ...]:
        """The values that `when` allows."""
        wanted = self.when[1] if self.when else ()
        return wanted if isinstance(wanted, tuple) else (wanted,)

    def applies(self, chosen: Mapping[str, Any]) -> bool:
        return self.when is None or chosen.get(self.when[0]) in self.needs

    def read(self, given: Any) -> list[Any]:
        """Every value that `given` stands for: one, a list, or a range. Repeats count once."""
        if isinstance(given, np.ndarray):
            given = given.tolist()
        items = given if isinstance(given, list | tuple | range) else [given]
        self._check_count(len(items))
        values: dict[str, Any] = {}
        for item in items:
            for part in self._split(item) if isinstance(item, str) else [item]:
                values |= {repr(value): value for value in self._expand(part)}
                self._check_count(len(values))
        if not values:
            self.refuse(given)
        return list(values.values())

    def refuse(self, value: Any, hint: str = "") -> NoReturn:
        raise InputError(
            f"{self.name} must be {self.allowed}, not {quoted(value)}.{hint}", self.name
        )

    def _check_count(self, count: int) -> None:
        if count > limits.CONFIGURATIONS:
            raise InputError(
                f"{self.name} has {count:,} values; a run holds at most "
                f"{limits.CONFIGURATIONS:,} configurations.",
                self.name,
            )

    def _split(self, text: str) -> list[str]:
        # Pasted text often has a typographic minus.
        parts = [part.strip() for part in text.replace("−", "-").split(",")]
        if max(map(len, parts)) > LONGEST_VALUE or as_text(text) != text:
            self.refuse(text)
        if len(parts) > 1 and any(re.match(r"0\d", part) for part in parts[1:]):
            self._refuse_ambiguous_comma(text)
        return [part for part in parts if part]

    def _refuse_ambiguous_comma(self, text: str, hint: str = "") -> NoReturn:
        raise InputError(
            f"{self.name}: is {quoted(text)} one number? A comma separates the values of a list. "
            f"Write decimals with a point (0.001) and thousands with nothing (1000).{hint}",
            self.name,
        )

    def _expand(self, part: Any) -> Iterable[Any]:
        return [self.one(part)]


@dataclass(frozen=True, kw_only=True)
class Number(Setting):
    low: float = -math.inf
    high: float = math.inf
    log: bool = False  # the scale of ranges, searches and nudges
    step: float = 0.1  # one nudge on a linear scale, or the first from 0 on a log scale
    whole: bool = False
    words: tuple[str | None, ...] = ()  # other allowed values, such as "mc"; None is typed none
    search: tuple[float, float] | None = None  # what a search samples if given no range at all

    @property
    def allowed(self) -> str:
        text = "a whole number" if self.whole else "a finite number"
        if math.isfinite(self.high):
            text += f" from {self.low:,.15g} to {self.high:,.15g}"
        elif math.isfinite(self.low):
            text += f" of at least {self.low:,.15g}"
        return ", or ".join([text, *map(show, self.words)])

    def one(self, value: Any) -> Any:
        if isinstance(value, str) and "~" in value:
            return self._schedule(value)
        for word in self.words:
            if value is word or (isinstance(value, str) and value.strip().lower() == show(word)):
                return word
        number = _as_number(value)
        if number is None or not self.low <= number <= self.high:
            self.refuse(value)
        if self.whole and (number % 1 or abs(number) > LARGEST_WHOLE):
            self.refuse(value)
        return int(number) if self.whole else number + 0.0  # + 0.0 turns −0 into 0

    def _schedule(self, text: str) -> str:
        if not self.live:
            raise InputError(f"{self.name} is structural, so it takes no schedule.", self.name)
        ends = [self.one(end) for end in text.split("~")]
        if len(ends) != 2 or any(end in self.words for end in ends):
            raise InputError(f"{self.name}: write a schedule as FROM~TO.", self.name)
        return "~".join(map(show, ends))

    def nudge(self, value: Any, direction: int) -> Any:
        if ends := schedule_ends(value):
            return "~".join(show(self.nudge(end, direction)) for end in ends)
        if value in self.words:
            if direction > 0 and self.log:
                return value
            value = self.search[1] * 2 if self.search and self.log else 0
        if not self.log:
            return self.snap(value + direction * self.step, digits=12)
        moved = value * 2.0**direction if value else max(0, direction) * self.step
        if self.whole:
            return self.snap(moved, digits=12)
        return self._clamped(moved)  # not rounded, so that halving undoes doubling exactly

    def snap(self, number: float, digits: int) -> Any:
        """The nearest allowed value with at most `digits` significant digits."""
        tidy = round(number) if self.whole else float(f"{round(number, 14):.{digits}g}")
        return self._clamped(tidy)

    def _clamped(self, number: float) -> Any:
        return self.one(min(max(number, self.low), self.high))

    def _split(self, text: str) -> list[str]:
        parts = super()._split(text)
        if re.fullmatch(r"-?\d+,\d+(e-?\d+)?", text.strip()) and not self.whole:
            second = _as_number(parts[1])
            # 0,1 and 0,1e-3 are fair lists. 0,5 and 2,5e-3 are not: they are decimal commas.
            is_mantissa = "e" in parts[1] and parts[0] != "0"
            if second is None or second > min(self.high, 1) or is_mantissa:
                hint = f" For two values, write {parts[0]}.0,{parts[1]}."
                self._refuse_ambiguous_comma(text, hint)
        return parts

    def _expand(self, part: Any) -> Iterable[Any]:
        if not isinstance(part, str) or not (match := RANGE.fullmatch(part)):
            return [self.one(part)]
        low, high = self.one(match[1]), self.one(match[2])
        if not all(isinstance(end, Real) for end in (low, high)) or "..." in part:
            raise InputError(f"{self.name}: write a range as LOW..HIGH/COUNT.", self.name)
        if self.log and min(low, high) <= 0:
            raise InputError(f"{self.name} has a log scale: start its range above 0.", self.name)
        if match[3] is None:
            return [Span(*sorted((low, high))) if low != high else low]
        count = _as_number(match[3])
        if count is None or count < 2 or count % 1:
            raise InputError(
                f"{self.name}: after the / comes the number of values, 2 or more.", self.name
            )
        self._check_count(int(count))
        shares = [k / (count - 1) for k in range(1, int(count) - 1)]
        inner = (
            low * (high / low) ** share if self.log else low * (1 - share) + high * share
            for share in shares
        )
        return [low, *(self.snap(value, 6 if self.log else 12) for value in inner), high]


def schedule_ends(value: Any) -> tuple[float, float] | None:
    """The two ends of a checked value such as 0.001~0.0001."""
    if not (isinstance(value, str) and "~" in value):
        return None
    first, last = map(float, value.split("~"))
    return first, last


def _as_number(value: Any) -> float | None:
    if isinstance(value, str):
        number = float(value) if NUMBER.fullmatch(value.strip()) else math.nan
    elif isinstance(value, Real) and not isinstance(value, bool):
        number = float(value) if abs(cast(float, value)) < 1e308 else math.nan
    else:
        return None
    return number if math.isfinite(number) else None


@dataclass(frozen=True, kw_only=True)
class Count(Number):
    """A whole number on a log scale: a size, or a number of steps."""

    low: float = 1
    log: bool = True
    step: float = 1
    whole: bool = True


@dataclass(frozen=True, kw_only=True)
class Duration(Count):
    """A number of steps; a share of the budget such as 20%; or 1000+, which is that many steps or
    the whole budget, whichever lasts longer."""

    high: float = limits.STEPS

    @property
    def allowed(self) -> str:
        return (
            "a number of steps; 20% of the budget; or 1000+ for the longer of that and the budget"
        )

    def one(self, value: Any) -> Any:
        text = value.strip() if isinstance(value, str) else ""
        if "~" in text:
            self.refuse(value)
        if text.endswith("+"):
            return f"{super().one(text[:-1])}+"
        if not text.endswith("%"):
            return super().one(value)
        percent = _as_number(text[:-1])
        if percent is None or not 0 < percent <= LARGEST_PERCENT:
            self.refuse(value)
        return f"{show(percent)}%"

    def nudge(self, value: Any, direction: int) -> Any:
        if not isinstance(value, str):
            return super().nudge(value, direction)
        moved = float(value[:-1]) * 2.0**direction
        if value.endswith("+"):
            return f"{self.snap(moved, digits=12)}+"
        return self.one(f"{min(moved, LARGEST_PERCENT):.6g}%")


@dataclass(frozen=True, kw_only=True)
class Choice(Setting):
    options: tuple[Any, ...]

    @property
    def allowed(self) -> str:
        *others, last = map(show, self.options)
        return f"{', '.join(others)} or {last}" if others else last

    def one(self, value: Any) -> Any:
        for option in self.options:
            if str(value).strip().lower() == show(option).lower():
                return option
        self.refuse(value)

    def nudge(self, value: Any, direction: int) -> Any:
        return self.options[(self.options.index(value) + direction) % len(self.options)]


@dataclass(frozen=True, kw_only=True)
class Switch(Choice):
    options: tuple[Any, ...] = (True, False)

    def one(self, value: Any) -> Any:
        meaning = (SWITCH_WORDS | {"1": True, "0": False}).get(str(value).strip().lower())
        return self.refuse(value) if meaning is None else meaning


class Layers(Setting):
    @property
    def allowed(self) -> str:
        return f"layer widths such as 64x32 (up to {limits.LAYERS}, each 1 to {limits.LAYER_WIDTH})"

    def one(self, value: Any) -> Any:
        text = str(value).lower().replace("×", "x").replace(" ", "")
        if not re.fullmatch(r"[0-9]{1,6}(x[0-9]{1,6})*", text):
            self.refuse(value)
        sizes = widths(text)
        if len(sizes) > limits.LAYERS or not 1 <= min(sizes) <= max(sizes) <= limits.LAYER_WIDTH:
            self.refuse(value)
        if (weights := sum(a * b for a, b in pairwise(sizes))) > limits.WEIGHTS:
            self.refuse(value, f" That makes {weights:,} weights; the limit is {limits.WEIGHTS:,}.")
        return "x".join(map(str, sizes))

    def nudge(self, value: Any, direction: int) -> Any:
        sizes = [round(width * 2.0**direction) for width in widths(value)]
        return "x".join(str(min(max(size, 1), limits.LAYER_WIDTH)) for size in sizes)


def widths(layers: str) -> list[int]:
    return [int(width) for width in layers.split("x")]


class Convolutions(Setting):
    @property
    def allowed(self) -> str:
        return "auto, none, or layers such as 32k4s2x64k3 (32 filters of 4×4 at stride 2, then 64)"

    def one(self, value: Any) -> Any:
        text = show(value).lower().replace("×", "x").replace(" ", "")
        if text in ("auto", "none"):
            return None if text == "none" else text
        if not re.fullmatch(f"{CONVOLUTION}(x{CONVOLUTION}){{0,{limits.LAYERS - 1}}}", text):
            self.refuse(value)
        return re.sub(r"s1(?!\d)", "", text)

    def nudge(self, value: Any, direction: int) -> Any:
        def scaled(filters: re.Match[str]) -> str:
            return str(min(max(round(int(filters[0]) * 2.0**direction), 1), 999))

        if value in ("auto", None):
            return None if value else "auto"
        return re.sub(r"\d+(?=k)", scaled, value)


def convolutions(layers: str) -> list[tuple[int, int, int]]:
    """Each one's filters, kernel size and stride."""
    return [(int(f), int(k), int(s or 1)) for f, k, s in re.findall(CONVOLUTION, layers)]


class Word(Setting):
    """Free text, or nothing."""

    @property
    def allowed(self) -> str:
        return "text, or none"

    def one(self, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return None if show(value).lower() == "none" else value
        self.refuse(value)


class Device(Word):
    """Where torch computes."""


class Code(Word):
    """A user's class, as FILE.py:Class."""

    def one(self, value: Any) -> Any:
        named = value if isinstance(value, type) else super().one(value)
        return named and user_code.reference(named)


def _is_json(text: str) -> bool:
    """Whether it is one value that is a list or a table, and so keeps its commas."""
    return text.lstrip().startswith(("[", "{"))


class Undeclared(Setting):
    """An argument of somebody else's environment: its type is read from how it is written."""

    @property
    def allowed(self) -> str:
        return "a number, true, false, none, text, or a list of those"

    def one(self, value: Any) -> Any:
        if not isinstance(value, str):
            return self._as_saved(value)
        if (number := _as_number(value)) is not None:
            return int(number) if re.fullmatch(r"[+-]?[\d_]{1,15}", value) else number
        return {"true": True, "false": False, "none": None}.get(value.lower(), value)

    def _as_saved(self, value: Any) -> Any:
        """The value as a run's file would give it back."""
        try:
            saved = orjson.loads(json.dumps(value, allow_nan=False, default=np.generic.item))
        except (TypeError, ValueError, RecursionError):
            self.refuse(value)
        if limits.nested_beyond(limits.VALUE_NESTING, saved):
            self.refuse(value, f" Lists can be nested {limits.VALUE_NESTING} deep.")
        return saved

    def _split(self, text: str) -> list[str]:
        return [text] if _is_json(text) else super()._split(text)

    def _expand(self, part: Any) -> Iterable[Any]:
        if isinstance(part, str) and _is_json(part):
            try:
                return [self.one(json.loads(part))]
            except (ValueError, RecursionError):
                self.refuse(part)
        if not isinstance(part, str) or not (match := RANGE.fullmatch(part)):
            return [self.one(part)]
        ends = [self.one(end.strip()) for end in match.groups()[:2]]
        if not all(type(end) in (int, float) for end in ends):
            return [self.one(part)]
        values = Number(self.name, 0, "").read(part)
        if all(type(end) is int for end in ends):  # keep whole numbers whole
            if match[3] is None:
                return [Span(min(ends), max(ends)) if ends[0] != ends[1] else ends[0]]
            if all(value % 1 == 0 for value in values):
                return map(int, values)
        return values
