"""A run as JSON: the format, its schema, and the checks made on reading it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, cast

import numpy as np
from annotated_types import MaxLen

from tui_rl import limits
from tui_rl.arrays import Floats, Ints
from tui_rl.errors import InputError, first_complaint, quoted
from tui_rl.experiment import Budget, Change, Experiment, Whole
from tui_rl.runs.model import (
    FINISHED,
    MOST_NOTES,
    TRIAL_STATUSES,
    Amount,
    Configuration,
    Details,
    Header,
    Record,
    Sample,
    TrialStatus,
)
from tui_rl.runs.series import EPISODE_TABLE, Axis, Table
from tui_rl.runs.storage.files import Unreadable
from tui_rl.runs.storage.streaming import Ragged, dump_ragged, dumps

FORMAT, VERSION = "tui-rl-run", 2
SERIES = ("configurations", "tables", "columns", "values")  # where the long lists are
FEW_TRIALS = 100  # up to this many, each has its own list in every column
ENDING = b"\n]}\n"
Part = TypeVar("Part")


class ByTrialAndRow:
    """Describes a column's numbers in the schema. `Ragged` checks them, far faster."""

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, Any]:
        return {"type": "array", "items": {"type": "array", "items": {"type": ["number", "null"]}}}


@dataclass(kw_only=True)
class StoredColumn:
    name: str
    shared: bool = False  # `values` has one list, which is every trial's
    values: Annotated[Any, ByTrialAndRow()]


@dataclass(kw_only=True)
class StoredTable:
    """Tables and columns are in lists, so that an editor that sorts keys keeps their order."""

    name: str
    axis: Axis = "episode"
    columns: Annotated[list[StoredColumn], MaxLen(limits.METRICS + 8)]


@dataclass(kw_only=True)
class StoredConfiguration:
    """Lists are by trial, in the order of `seeds`. Maps are keyed by a trial's place in it."""

    algorithm: str
    env: str
    settings: dict[str, Any]
    seeds: Annotated[list[Whole], MaxLen(limits.TRIALS)]
    budget: Budget | None = None
    timeline: Annotated[list[Change], MaxLen(limits.CHANGES)] = field(default_factory=list)
    binned_after: Whole | None = None
    resolution: Whole | None = None
    cuts: Annotated[list[Whole], MaxLen(limits.CUTS)] = field(default_factory=list)
    only_scored: bool = False
    round: Whole | None = None
    stops: list[Whole] = field(default_factory=list)
    threshold: float | None = None
    scene: dict[str, Any] = field(default_factory=dict)
    true_values: list[float | None] = field(default_factory=list)
    step_name: str = "step"
    backend: str = ""
    notes: Annotated[list[str], MaxLen(10 * MOST_NOTES)] = field(default_factory=list)
    statuses: list[TrialStatus] | None = None  # by default, all have finished
    episodes: list[Whole] | None = None  # by default, the rows in the table of episodes
    steps: list[Whole]
    seconds: list[Amount]
    clocks: dict[Whole, list[tuple[Whole, Amount]]] = field(default_factory=dict)
    errors: dict[Whole, str] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    tables: Annotated[list[StoredTable], MaxLen(limits.METRICS)]


@dataclass(kw_only=True)
class Document:
    """A tui-rl run."""

    format: Literal["tui-rl-run"]
    version: Literal[2]
    header: Header
    experiment: Experiment
    details: Details
    configurations: Annotated[list[StoredConfiguration], MaxLen(limits.CONFIGURATIONS)]


# What a configuration and its stored form hold alike.
DESCRIPTION = tuple(name for name in Configuration.__annotations__ if name != "tables")


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | _adapter(Document).json_schema()


def validate(kind: type[Part], data: Any, place: str = "") -> Part:
    from pydantic import ValidationError

    try:
        return _adapter(cast(Any, kind)).validate_python(data)
    except ValidationError as error:
        complaint = first_complaint(error)
        raise Unreadable(f"{place}.{complaint}" if place else complaint) from None


def first_line(header: Any, version: int = VERSION) -> bytes:
    return dumps({"format": FORMAT, "version": version, "header": header})[:-1] + b",\n"


def encode(record: Record) -> Iterator[bytes]:
    """The file in pieces, a configuration to a line, so that it is never all in memory."""
    yield first_line(record.header)
    yield dumps({"experiment": record.experiment, "details": record.details})[1:-1]
    yield b',\n"configurations":['
    for place, config in enumerate(record.configs):
        yield b",\n" if place else b"\n"
        yield from encode_configuration(config)
    yield ENDING


def encode_configuration(config: Configuration) -> Iterator[bytes]:
    is_finished = (config.statuses == FINISHED).all()
    facts = {name: getattr(config, name) for name in DESCRIPTION} | {
        "budget": config.budget and tuple(config.budget),
        "only_scored": config.only_scored or None,
        "statuses": None if is_finished else [TRIAL_STATUSES[s] for s in config.statuses.tolist()],
        "episodes": None if (config.episodes == _rows(config)).all() else config.episodes.tolist(),
        "steps": config.steps.tolist(),
        "seconds": config.seconds.round(6).tolist(),
        "clocks": config.clocks,
        "errors": config.errors,
        "samples": [
            _present(vars(samples[time]))
            for samples in (config.samples, config.step_samples)
            for time in sorted(samples)
        ],
    }
    yield dumps(_present(facts) | {"settings": config.settings})[:-1] + b',"tables":['
    for place, (name, table) in enumerate(config.tables.items()):
        about = {"name": name} | ({} if table.axis == "episode" else {"axis": table.axis})
        yield (b"," if place else b"") + dumps(about)[:-1] + b',"columns":['
        counts = table.rows.copy()  # first, as a writer adds the rows before it counts them
        for index, column in enumerate(table.columns):
            values = table.values[index, :, : counts.max(initial=0)]
            is_shared = _is_shared(values, counts)
            facts = {"name": column} | ({"shared": True} if is_shared else {})
            yield (b"," if index else b"") + dumps(facts)[:-1] + b',"values":'
            trials = 1 if is_shared else len(counts)
            yield from dump_ragged(values[:trials], counts[:trials])
            yield b"}"
        yield b"]}"
    yield b"]}"


def _is_shared(values: Floats, counts: Ints) -> bool:
    """Whether many trials have the very same list, as they do of their bins' positions."""
    if len(counts) <= FEW_TRIALS or not values.size or counts.min() < values.shape[1]:
        return False
    # The second trial is compared first, as that is quick and often settles it.
    return bool((values[1] == values[0]).all() and (values == values[0]).all())


def _present(facts: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in facts.items() if value not in (None, [], {})}


def _rows(config: Configuration) -> Any:
    return config.tables[EPISODE_TABLE].rows if EPISODE_TABLE in config.tables else 0


def check_nesting(value: Any) -> None:
    if limits.nested_beyond(limits.FILE_NESTING, value):
        raise Unreadable(f"values are nested more than {limits.FILE_NESTING} deep")


def decode_header(data: Any) -> Header:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise Unreadable("not a tui-rl run")
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise Unreadable(f"version: expected {VERSION}, not {quoted(version)}")
    if version > VERSION:
        raise Unreadable(
            f"saved in format {quoted(version)} by a newer tui-rl; this one reads up to {VERSION}"
        )
    header = validate(Header, data.get("header"), "header")
    check_nesting(header.settings)
    check_nesting(header.parent and header.parent.changes)
    if not 1970 < header.created.year < 9000:
        raise Unreadable("header.created: not a plausible date")
    header.created = header.created.astimezone()
    return header


def decode(data: Any) -> Record:
    header = decode_header(data)
    check_nesting([data.get("experiment"), data.get("details")])
    experiment = validate(Experiment, data.get("experiment"), "experiment")
    if not all(isinstance(values, list) for grid in experiment.grids for values in grid.values()):
        raise Unreadable("experiment.grids: each setting needs a list of values")
    details = validate(Details, data.get("details"), "details")
    if not details.scores:
        raise Unreadable("details.scores: a run needs a score")
    return Record(header, experiment, details, decode_configurations(data.get("configurations")))


def decode_configurations(listed: Any) -> list[Configuration]:
    if not isinstance(listed, list) or len(listed) > limits.CONFIGURATIONS:
        raise Unreadable(f"configurations: expected a list of up to {limits.CONFIGURATIONS:,}")
    for place, data in enumerate(listed):
        try:
            listed[place] = decode_configuration(data)  # in place, to free what was parsed
        except InputError as error:
            raise Unreadable(f"configurations[{place}].{error}") from None
        if listed[place].seeds == listed[0].seeds:  # one list will do for all
            listed[place].seeds = listed[0].seeds
    return listed


def decode_configuration(data: Any) -> Configuration:
    stored = validate(StoredConfiguration, data)
    check_nesting([stored.settings, stored.scene, *(c.settings for c in stored.timeline)])
    check_nesting([sample.scene for sample in stored.samples])
    trials = len(stored.seeds)
    by_trial = (
        stored.statuses,
        stored.episodes,
        stored.steps,
        stored.seconds,
        stored.stops or None,
    )
    if not trials or any(values is not None and len(values) != trials for values in by_trial):
        raise Unreadable("seeds: each seed needs its status, episodes, steps and seconds")
    if max([0, *stored.clocks, *stored.errors]) >= trials:
        raise Unreadable("clocks and errors must belong to one of the seeds")
    if stored.budget and not stored.budget.size:
        raise Unreadable("budget: it must be above 0")

    tables = {table.name: _decode_table(table, trials) for table in stored.tables}
    config = Configuration(**{name: getattr(stored, name) for name in DESCRIPTION}, tables=tables)
    if len(tables) < len(stored.tables) or len(set(config.metrics)) < len(config.metrics):
        raise Unreadable("tables: a name is used twice")
    config.statuses[:] = list(map(TRIAL_STATUSES.index, stored.statuses or ["finished"]))
    config.episodes[:] = stored.episodes or _rows(config)
    config.steps[:], config.seconds[:] = stored.steps, stored.seconds
    config.clocks, config.errors = stored.clocks, stored.errors
    config.add_samples(stored.samples)
    return config


def _decode_table(stored: StoredTable, trials: int) -> Table:
    table = Table(stored.axis, [column.name for column in stored.columns], trials)
    columns = [
        c.values if isinstance(c.values, Ragged) else Ragged(c.values) for c in stored.columns
    ]
    if not columns or len(set(table.columns)) < len(columns):
        raise Unreadable(f"tables: {quoted(stored.name)} needs columns with different names")
    lengths = [
        column.lengths * trials if given.shared and len(column.lengths) == 1 else column.lengths
        for given, column in zip(stored.columns, columns, strict=True)
    ]
    for name, own in zip(table.columns, lengths, strict=True):
        if len(own) != trials or own != lengths[0]:
            raise Unreadable(f"tables: {quoted(name)} does not have a value for every seed and row")
    counts, written = lengths[0], sum(len(column.numbers) for column in columns) / len(columns)
    if trials * max(counts) > limits.ROWS + 1000 * written:  # the table would be mostly padding
        raise Unreadable(f"tables: {quoted(stored.name)} has too many rows")
    table.values, table.rows[:] = np.zeros((len(columns), trials, max(counts))), counts
    for column, rows in zip(columns, table.values, strict=True):
        column.move_into(rows[: len(column.lengths)])
        rows[len(column.lengths) :] = rows[0]
    return table
