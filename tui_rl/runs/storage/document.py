"""A run as JSON: the format, its schema, and the checks made on reading it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, cast

import numpy as np
import orjson
from annotated_types import MaxLen

from tui_rl import limits
from tui_rl.errors import InputError, first_complaint, quoted
from tui_rl.runs.model import (
    TRIAL_STATUSES,
    Amount,
    Details,
    Header,
    Record,
    Results,
    Sample,
    TrialStatus,
    Whole,
)

FORMAT, VERSION = "tui-rl-run", 1
Part = TypeVar("Part")


class Unreadable(InputError):
    """A file that is damaged, foreign, or from a newer release."""


@dataclass(kw_only=True)
class Configuration:
    """Lists are by trial, in the order of `seeds`. Maps are keyed by a trial's place in it."""

    algorithm: str
    settings: dict[str, Any]
    backend: str
    seeds: Annotated[list[Whole], MaxLen(limits.TRIALS)]
    statuses: list[TrialStatus]
    steps: list[Whole]
    seconds: list[Amount]
    clocks: dict[Whole, list[tuple[Whole, Amount]]] = field(default_factory=dict)
    errors: dict[Whole, str] = field(default_factory=dict)
    true_values: list[float | None] = field(default_factory=list)
    metrics: Annotated[dict[str, list[list[float | None]]], MaxLen(limits.METRICS)]
    samples: list[Sample] = field(default_factory=list)


@dataclass(kw_only=True)
class Summary:
    format: Literal["tui-rl-run"]
    version: Literal[1]
    header: Header


@dataclass(kw_only=True)
class Document(Summary):
    """A tui-rl run."""

    details: Details
    configurations: Annotated[list[Configuration], MaxLen(limits.CONFIGURATIONS)]


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | _adapter(Document).json_schema()


def validate(kind: type[Part], data: Any) -> Part:
    from pydantic import ValidationError

    try:
        return _adapter(cast(Any, kind)).validate_python(data)
    except ValidationError as error:
        raise Unreadable(first_complaint(error)) from None


def dumps(value: Any) -> bytes:
    """Strict JSON: NaN and infinities become null."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def first_line(header: Header) -> bytes:
    return dumps({"format": FORMAT, "version": VERSION, "header": header})[:-1] + b",\n"


def encode(record: Record) -> Iterator[bytes]:
    """The file in pieces, a configuration to a line, so that it is never all in memory."""
    yield first_line(record.header)
    yield b'"details":' + dumps(record.details) + b',\n"configurations":['
    for place, config in enumerate(record.configs):
        yield b",\n" if place else b"\n"
        yield dumps(flatten(config))
    yield b"\n]}\n"


def flatten(config: Results) -> dict[str, Any]:
    """A `Configuration`, with arrays for its longest lists."""
    counts = config.episodes.tolist()
    metrics: dict[str, Any] = {}
    for name, values in zip(
        config.metrics, config.table[:, :, : max(counts, default=0)], strict=True
    ):
        whole = name in ("length", "reward") and np.abs(values).max(initial=0) < 2**53
        if whole and np.array_equal(integers := values.astype(np.int64), values):
            values = integers  # 500, not 500.0
        values = np.ascontiguousarray(values)
        ragged = len(set(counts)) > 1 or not values.size
        metrics[name] = (
            [row[:n] for row, n in zip(values, counts, strict=True)] if ragged else values
        )
    return {
        "algorithm": config.algorithm,
        "settings": config.settings,
        "backend": config.backend,
        "seeds": config.seeds,
        "statuses": [TRIAL_STATUSES[status] for status in config.statuses.tolist()],
        "steps": config.steps,
        "seconds": config.seconds.round(6),
        "clocks": config.clocks,
        "errors": config.errors,
        "true_values": config.true_values,
        "metrics": metrics,
        "samples": [config.samples[episode] for episode in sorted(config.samples)],
    }


def parse(content: bytes) -> Any:
    try:
        return orjson.loads(content.decode(json.detect_encoding(content)))
    except ValueError as error:
        raise Unreadable(f"not valid JSON: {error}" if content else "the file is empty") from None


def _check_kind(data: Any) -> None:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise Unreadable("not a tui-rl run")
    version = data.get("version")
    if isinstance(version, int) and version > VERSION:
        raise Unreadable(
            f"saved in format {quoted(version)} by a newer tui-rl; this one reads up to {VERSION}"
        )


def _check_nesting(value: Any) -> None:
    if limits.nested_beyond(limits.FILE_NESTING, value):
        raise Unreadable(f"values are nested more than {limits.FILE_NESTING} deep")


def decode_header(data: Any) -> Header:
    _check_kind(data)
    header = validate(Summary, data).header
    _check_nesting(header.settings)
    if not 1970 < header.created.year < 9000:
        raise Unreadable("header.created: not a plausible date")
    header.created = header.created.astimezone()
    return header


def decode(content: bytes) -> Record:
    data = parse(content)
    header = decode_header(data)
    listed = data.get("configurations")
    if not isinstance(listed, list) or len(listed) > limits.CONFIGURATIONS:
        raise Unreadable(f"configurations: expected a list of up to {limits.CONFIGURATIONS:,}")
    details = validate(Document, data | {"configurations": []}).details
    _check_nesting([details.scene, details.search and details.search.space])
    record = Record(header, details)
    for place in range(len(listed)):
        try:
            record.configs.append(restore(listed[place]))
        except Unreadable as error:
            raise Unreadable(f"configurations[{place}].{error}") from None
        listed[place] = None  # as Python lists, its numbers take four times the memory
    return record


def restore(data: Any) -> Results:
    stored = validate(Configuration, data)
    _check_nesting(stored.settings)
    trials, metrics = len(stored.seeds), stored.metrics
    if not {"length", "reward"} <= set(metrics):
        raise Unreadable("metrics: length and reward are required")
    counts = [len(series) for series in metrics["length"]]
    if not trials or {
        len(stored.statuses),
        len(stored.steps),
        len(stored.seconds),
        len(counts),
    } != {trials}:
        raise Unreadable("seeds: each seed needs its status, steps, seconds and metrics")
    if trials * max(counts) > min(2 * limits.EPISODES, 10**6 + 1000 * sum(counts)):
        raise Unreadable("metrics: too many episodes")
    if max([0, *stored.clocks, *stored.errors]) >= trials:
        raise Unreadable("clocks and errors must belong to one of the seeds")

    names = sorted(metrics, key=lambda name: (name != "length", name != "reward"))
    config = Results(
        stored.algorithm, stored.settings, stored.seeds, names, stored.backend, stored.true_values
    )
    config.table = np.zeros((len(names), trials, max(counts)))
    for name, table in zip(names, config.table, strict=True):
        if [len(series) for series in metrics[name]] != counts:
            raise Unreadable(f"metrics: {quoted(name)} does not have a value for every episode")
        for row, series in zip(table, metrics[name], strict=True):
            row[: len(series)] = series
    config.episodes[:], config.steps[:], config.seconds[:] = counts, stored.steps, stored.seconds
    config.statuses[:] = [TRIAL_STATUSES.index(status) for status in stored.statuses]
    config.clocks, config.errors = stored.clocks, stored.errors
    config.samples = {sample.episode: sample for sample in stored.samples}
    return config
