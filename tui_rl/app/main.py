"""The app: its screens, the keys that work everywhere, and its link to the work under way."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.filter import LineFilter
from textual.screen import ModalScreen, Screen

from tui_rl import studies
from tui_rl.app.background import BackgroundApp
from tui_rl.app.bars import TopBar
from tui_rl.app.dialogs import Ask, Notice, Prompt
from tui_rl.app.inspector import Inspector
from tui_rl.app.keys import key
from tui_rl.app.lab import Lab, Source
from tui_rl.app.looks import AsciiFilter, look_for
from tui_rl.app.memory import Memory
from tui_rl.app.runs_screen import RunsScreen
from tui_rl.app.studies_screen import StudiesScreen
from tui_rl.app.train_screen import TrainScreen
from tui_rl.app.viewer_screen import ViewerScreen
from tui_rl.runs import store
from tui_rl.runs.labels import short_name
from tui_rl.training.plan import plan
from tui_rl.views.picture import Look
from tui_rl.views.text import needs_ascii, plain, plural

if TYPE_CHECKING:
    from tui_rl.training.session import Session

STATUS_EVERY = 0.5
GLIMPSE = 0.04  # a run that ends this soon is drawn once, whole, not first empty


class LabApp(BackgroundApp):
    """Its result is "leave" if the work under way is to go on without it."""

    TITLE = "tui-rl"
    CSS_PATH = "style.tcss"
    MODES: ClassVar = {"train": TrainScreen, "runs": RunsScreen, "studies": StudiesScreen}
    DEFAULT_MODE = "train"
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "narrow"), (110, "wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = [(0, "short"), (32, "tall")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "ctrl+r",
            "run",
            "Run",
            "Train what the form shows; it queues behind other runs",
            True,
            priority=True,
        ),
        key("ctrl+x", "stop", "Stop", "Stop training, and save", True, priority=True),
        key("ctrl+t", "pause", "Pause", "Pause or continue training", True, priority=True),
        key("f2", "go('train')", "Train", "Go to Train"),
        key("f3", "go('runs')", "Runs", "Go to Runs"),
        key("f4", "go('studies')", "Studies", "Go to Studies"),
        key("ctrl+o", "go", "Next screen", "Go to the next of those three"),
        key(
            "ctrl+p",
            "command_palette",
            "Commands",
            "Search all commands and themes",
            True,
            priority=True,
        ),
        key(
            "question_mark,f1",
            "help",
            "Help",
            "Show the keys (also F1)",
            True,
            key_display="?",
            priority=True,
        ),
        key(
            "ctrl+q", "quit", "Quit", "Quit; work under way can stop or go on", True, priority=True
        ),
        key(
            "ctrl+c",
            "interrupt",
            "Stop and quit",
            "Stop all training, save it, and quit",
            priority=True,
        ),
    ]

    def __init__(
        self,
        lab: Lab,
        code: Sequence[Path] = (),
        replay: Path | None = None,
        attach: Path | None = None,
    ) -> None:
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.lab, self.code, self.memory = lab, code, Memory.recall()
        self.trusted: set[str] = set()  # outside code that the user has agreed to run
        self.just_started: Path | None = None  # since the list of runs was last on the screen
        self.animation_level = "none"  # every frame is bytes over the link
        self._to_open, self._plays = replay or attach, bool(replay)
        self._ascii = AsciiFilter(needs_ascii(sys.__stderr__))
        self._was_busy = False
        few_colours = self.no_color or self.console.color_system == "standard"
        if few_colours or self.memory.theme in self.available_themes:
            self.theme = "ansi-dark" if few_colours else str(self.memory.theme)

    @property
    def look(self) -> Look:
        return look_for(self.current_theme, self.no_color, self._ascii.enabled)

    def clear_selection(self) -> None:
        # From Python 3.12 on, the first screen's fields are made before it is on the stack.
        if self.screen_stack:
            super().clear_selection()

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *[self._ascii] * self._ascii.enabled]

    @property
    def train_screen(self) -> TrainScreen:
        screen = self.get_screen_stack("train")[0]
        assert isinstance(screen, TrainScreen)
        return screen

    def on_ready(self) -> None:
        self._clock = self.set_interval(STATUS_EVERY, self.show_status)
        self.theme_changed_signal.subscribe(
            self, lambda theme: setattr(self.memory, "theme", theme.name)
        )
        if self._to_open:
            self.open_runs([self._to_open], self._plays)
        elif self.lab.sessions:  # a command with --tui has started them
            for session in self.lab.sessions:
                self._await_end(session)
            self.open_viewer(Source(self.lab.sessions[0]))
        else:
            self.in_background(self._find_other_work, self.train_screen.show_if_empty)
            self.warm_up()

    def on_unmount(self) -> None:
        self.memory.keep()

    def _find_other_work(self) -> Source | None:
        running = [
            e.path
            for e in store.Store(self.lab.store.folder).entries()
            if e.header and e.header.status == "running"
        ]
        return Source(running[0]) if running and not self.lab.sessions else None

    def status(self) -> str:
        working, shown = self.lab.working, self._shown()
        live = [*(s for s in shown if s.is_live), *map(Source, working)]
        # A queued run has nothing to tell; the one that it waits for has.
        source = min(live, key=lambda s: s.record.header.status == "queued", default=None)
        if self.doing:
            return self.doing[-1]
        if source:
            queued = f" · {len(working) - 1} more" * (len(working) > 1)
            pace = source.pace()
            return pace if pace.startswith("compiling") else f"{pace}{queued}"
        if self.lab.warming:
            return f"compiling {plain(short_name(self.lab.warming))}…"
        return plain(
            " vs ".join(f"{s.record.header.name}" for s in shown)
            + "".join({f" · {short_name(s.record.header.env)}" for s in shown})
        )

    def _shown(self) -> list[Source]:
        dashboard = getattr(self.screen, "dashboard", None)
        return dashboard.sources if dashboard else []

    def show_status(self) -> None:
        if not self.screen_stack:  # the clock can tick while the app is closing
            return
        for bar in self.screen.query(TopBar):
            bar.redraw()
        busy = bool(self.lab.working) or any(source.is_live for source in self._shown())
        if busy != self._was_busy:
            self._was_busy = busy
            self.screen.refresh_bindings()

    # Starting and opening runs

    def warm_up(self) -> None:
        draft = self.memory.draft
        self.in_background(partial(self.lab.warm, draft.algorithms, draft.env), lambda _: None)

    def launch(self, start: "Callable[[], Session]", show: Callable[[Source], None]) -> None:
        def begin() -> "Session":
            session = start()
            session.ended.wait(GLIMPSE)
            return session

        def begun(session: "Session") -> None:
            if not isinstance(self.screen, RunsScreen):
                self.just_started = session.record.path
            show(Source(session))
            self._await_end(session)

        self.in_background(begin, begun, ordered=True)

    def _await_end(self, session: "Session") -> None:
        def ended(_: object) -> None:
            if session.recorder.problem:
                self._offer_another_folder(session)
            if isinstance(self.screen, RunsScreen):
                self.screen.reload()
            for dashboard in self.screen.query(Inspector):
                dashboard.update()

        self.in_background(session.ended.wait, ended)

    def _offer_another_folder(self, session: "Session") -> None:
        def save(folder: str | None) -> None:
            try:
                if folder:
                    session.recorder.save_in(Path(folder).expanduser())
                    self.tell(f"Saved {session.record.path}")
            except OSError as error:
                self.complain(error)
                self._offer_another_folder(session)

        self.push_screen(
            Prompt("Save elsewhere", f"{session.recorder.problem} Save it in which folder?"), save
        )

    def train(self, poke: bool = False) -> None:
        with self.reporting():
            experiment = self.memory.draft.experiment()
            plan(experiment)
            start = self.lab.poke if poke else self.lab.start
            self.launch(lambda: start(experiment), partial(self._show_trained, poke))

    def _show_trained(self, poked: bool, source: Source) -> None:
        """A queued run waits its turn on the screen too."""
        ahead = [s for s in self.lab.working if s is not source.session]
        if (
            source.record.header.status == "queued"
            and ahead
            and self.train_screen.dashboard.is_live
        ):
            self.tell(f"Queued behind {plural(len(ahead), 'run')}.")
            self.in_background(
                lambda: [s.ended.wait() for s in ahead], lambda _: self.train_screen.show(source)
            )
        else:
            self.train_screen.show(source, poked)

    def start_study(self, name: str, seeds: str | None = None) -> None:
        from tui_rl.api import read_study

        self.launch(lambda: self.lab.start(read_study(name, seeds=seeds)), self.open_viewer)

    def open_viewer(self, *sources: Source, play: bool = False) -> None:
        self.push_screen(ViewerScreen(sources, play))

    def open_runs(self, paths: Sequence[Path], play: bool = False) -> None:
        own = {session.record.path: session for session in self.lab.working}
        self.in_background(
            lambda: [Source(own.get(path, path)) for path in paths],
            lambda sources: self.open_viewer(*sources, play=play),
            "opening…",
        )

    async def open_form(self) -> None:
        await self.action_go("train")
        self.train_screen.dashboard.action_enlarge(None)
        await self.train_screen.form.rebuild()
        self.train_screen.form.focus_current()

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "stop":
            return bool(self.lab.working or self._stoppable())
        if isinstance(self.screen, ModalScreen):
            return action in ("quit", "interrupt", "focus_next", "focus_previous")
        return bool(self.lab.working) if action == "pause" else True

    async def action_go(self, mode: str | None = None) -> None:
        modes = list(self.MODES)
        await self.switch_mode(mode or modes[(modes.index(self.current_mode) + 1) % len(modes)])
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        self.show_status()

    def action_run(self) -> None:
        self.call_later(self.action_go, "train")
        self.train()

    def _stoppable(self) -> list[Callable[[], object]]:
        """What the screen shows in training, even another process's."""
        if isinstance(self.screen, RunsScreen) and (entry := self.screen.table.selected):
            live = entry.header and entry.header.status in ("queued", "running")
            return [partial(store.request_stop, entry.path)] if live else []
        return [source.stop for source in self._shown() if source.is_live]

    def action_stop(self) -> None:
        with self.reporting():
            for stop in self._stoppable() or [session.stop for session in self.lab.working[:1]]:
                stop()

    def action_pause(self) -> None:
        paused = not any(session.paused for session in self.lab.working)
        for session in self.lab.working:
            session.paused = paused
        self.show_status()
        for dashboard in self.screen.query(Inspector):
            dashboard.update()

    def action_help(self) -> None:
        from tui_rl.app.help import help_text

        on_charts = isinstance(self.focused, Inspector)
        here = (
            "Charts"
            if on_charts
            else {"train": "The form", "runs": "Runs", "studies": "Studies"}[self.current_mode]
        )
        self.push_screen(Notice("Keys", help_text(here), id="help"))

    async def action_quit(self) -> None:
        def answered(answer: str | None) -> None:
            if answer == "s":
                self.action_interrupt()
            elif answer == "l":
                self.exit("leave")

        # One that is only being saved needs no question: closing waits for it.
        working = [session for session in self.lab.working if Source(session).is_live]
        if not working:
            self.exit()
        elif not isinstance(self.screen, Ask):
            answers = {
                "s": "Stop and save; it can be resumed",
                "l": "Leave it running; `tui-rl attach` shows it",
            }
            self.push_screen(
                Ask("Quit", f"Training is under way ({plural(len(working), 'run')}).", answers),
                answered,
            )

    def action_interrupt(self) -> None:
        self.lab.stop_all()
        self.exit()

    def leave_from_anywhere(self) -> None:
        """For a signal handler, or another thread."""
        for session in self.lab.working:
            session.paused = False  # nobody is left to continue it
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self.exit)

    def _toggle_ascii(self) -> None:
        self._ascii.enabled = not self._ascii.enabled
        self.theme_changed_signal.publish(self.current_theme)
        self.refresh_css()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for node in (*screen.query("Inspector, RunTable, StudyTable"), screen, self):
            for binding in node.BINDINGS:
                if (
                    isinstance(binding, Binding)
                    and binding.tooltip
                    and not binding.action.endswith("(1)")
                    and binding.action != "command_palette"
                ):
                    yield SystemCommand(
                        binding.tooltip,
                        self.get_key_display(binding).split(",")[0],
                        partial(self.call_later, self.run_action, binding.action, node),
                    )
        for name in studies.built_in():
            yield SystemCommand(f"Run study {name}", "", partial(self.start_study, name))
        yield SystemCommand(
            "Change theme", "Light, dark, or the terminal's own colours", self.action_change_theme
        )
        yield SystemCommand("ASCII mode on or off", "For fonts without braille", self._toggle_ascii)
