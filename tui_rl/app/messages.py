"""What the screens ask of the app."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from textual.message import Message
from textual.widget import Widget

from tui_rl.runs.lengths import Length
from tui_rl.runs.model import Configuration, Record, Sample
from tui_rl.views.shown import Shown
from tui_rl.views.view import View

if TYPE_CHECKING:
    from tui_rl.exchange.importing.watch import Watch
    from tui_rl.execution.session import Session

RunActionName = Literal["evaluate", "evaluate_best", "confirm", "resume", "load", "copy", "export"]


@dataclass
class Train(Message):
    """Train what the form shows."""

    poke: bool = False


@dataclass
class StartStudy(Message):
    study: str
    seeds: str | None = None
    full: bool = False


@dataclass
class LoadStudy(Message):
    study: str


@dataclass
class OpenRuns(Message):
    paths: Sequence[Path]
    play: bool = False


@dataclass(repr=False)
class OpenWatch(Message):
    """Go on with a watch that has had its first look, and show it beside these runs."""

    watch: "Watch"
    beside: Sequence[Path] = ()


@dataclass(repr=False)
class RunAction(Message):
    """Do one of `RunActions` to the first record. Only `export` takes them all."""

    action: RunActionName
    origin: Widget
    records: Sequence[Record]
    config: Configuration | None = None  # the selected one
    view: View | None = None
    nudge: int = 0  # after `load`, poke the run in this direction

    @property
    def record(self) -> Record:
        return self.records[0]


@dataclass(repr=False)
class Trust(Message):
    """The outcome is whether the code that this run names may be run."""

    record: Record
    outcome: "asyncio.Future[Any]" = field(default_factory=asyncio.Future)


@dataclass(repr=False)
class Fork(Message):
    """The outcome is the fork's `RunSource`, unless it was refused or a later one replaced it."""

    parent: Shown
    at: Length
    changes: dict[str, Any]
    family: Sequence[Record]  # the runs that the fork must not stop
    outcome: "asyncio.Future[Any]" = field(default_factory=asyncio.Future)


@dataclass
class Launched(Message):
    """Open this run in the viewer, once it has started."""

    starting: "Future[Session]"


@dataclass(repr=False)
class Evaluated(Message):
    config: Configuration
    episode: Sample


@dataclass
class Waiting(Message):
    """What the top bar says while the user waits."""

    words: str
    over: bool = False


class DashboardRedrawn(Message):
    pass


class TogglePause(Message):
    pass


@dataclass
class StudyHighlighted(Message):
    study: str


class AlgorithmOrEnvChosen(Message):
    pass


@dataclass
class FormLoaded(Message):
    nudge: int = 0
