"""The app: its screens, the keys that work everywhere, and its answers to the screens' messages."""

import asyncio
import gc
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import BindingType
from textual.command import CommandPalette
from textual.filter import LineFilter
from textual.message import Message
from textual.reactive import var
from textual.screen import ModalScreen, Screen
from textual.widgets import OptionList

from tui_rl.agents import catalogue
from tui_rl.api import read_study
from tui_rl.app import logs, messages, palette
from tui_rl.app.help import help_text
from tui_rl.app.key_queue import KeyQueue
from tui_rl.app.keys import GLOBAL_KEYS
from tui_rl.app.preferences import Preferences
from tui_rl.app.preparation import Preparation
from tui_rl.app.run_actions import RunActions
from tui_rl.app.run_queue import RunQueue
from tui_rl.app.run_source import RunSource
from tui_rl.app.runs.screen import RunsScreen
from tui_rl.app.studies.screen import StudiesScreen
from tui_rl.app.tasks import answer, in_thread, showing_errors, task, tell, waiting
from tui_rl.app.train.screen import TrainScreen
from tui_rl.app.viewer.change_form import ChangeForm
from tui_rl.app.viewer.dashboard import Dashboard
from tui_rl.app.viewer.dashboard_screen import DashboardScreen
from tui_rl.app.viewer.forking import on_every_env
from tui_rl.app.viewer.screen import ViewerScreen
from tui_rl.app.widgets.bars import TABS
from tui_rl.app.widgets.dialogs import Notice, Prompt, Question
from tui_rl.app.widgets.terminal_style import ASCII, AsciiFilter
from tui_rl.planning.plan import plan
from tui_rl.runs.labels import distinct, short_name
from tui_rl.runs.model import UNDER_WAY
from tui_rl.runs.storage.store import Store
from tui_rl.views.text import plain, plural

if TYPE_CHECKING:
    from tui_rl.exchange.importing.watch import Watch
    from tui_rl.execution.session import Session

STATUS_EVERY = 0.5
QUIT_ANSWERS = {
    "s": "Stop and save; it can be resumed",
    "l": "Leave it running; `tui-rl attach` shows it",
}


class TuiRlApp(App[bool]):
    """`run` returns True if the user chose to leave the training running in the background."""

    TITLE = "tui-rl"
    CSS_PATH = "style.tcss"
    DEFAULT_MODE = "train"
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "narrow"), (110, "wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = [(0, "short"), (32, "tall")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [*GLOBAL_KEYS]
    status = var("")  # the top bar watches it

    def __init__(
        self,
        queue: RunQueue,
        code: Sequence[Path] = (),
        replay: Path | None = None,
        attach: Path | None = None,
        watch: "Watch | None" = None,
        beside: Sequence[Path] = (),
        ascii: bool = False,
    ) -> None:
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.queue, self.key_queue, self.preferences = queue, KeyQueue(self), Preferences.load()
        self.key_words: dict[str, str] = {}  # for the key bar
        self._run_actions = RunActions(self, queue, self.preferences.form)
        self._preparation = Preparation(queue, self.preferences.form)
        self._opening: Message | None = messages.OpenWatch(watch, beside) if watch else None
        if path := replay or attach:
            self._opening = messages.OpenRuns([path], bool(replay))
        self._waiting_for: list[str] = []
        self._just_started: Path | None = None  # the Runs screen opens on this one next
        self._ascii_filter = AsciiFilter()
        self.add_mode("train", partial(TrainScreen, self.preferences.form, code))
        self.add_mode("runs", partial(RunsScreen, queue.store))
        self.add_mode("studies", StudiesScreen)
        self.animation_level = "none"  # every frame is bytes over the link
        self.set_class(ascii, ASCII, update=False)
        few_colours = self.no_color or self.console.color_system == "standard"
        if few_colours or self.preferences.theme in self.available_themes:
            self.theme = "ansi-dark" if few_colours else str(self.preferences.theme)

    async def on_event(self, event: events.Event) -> None:
        if self.key_queue.admits(event):
            await super().on_event(event)

    def clear_selection(self) -> None:
        # From Python 3.12 on, the first screen's fields are made before it is on the stack.
        if self.screen_stack:
            super().clear_selection()

    def get_line_filters(self) -> Sequence[LineFilter]:
        filters = super().get_line_filters()
        return [*filters, self._ascii_filter] if self.has_class(ASCII) else filters

    @property
    def train_screen(self) -> TrainScreen:
        screen = self.get_screen_stack("train")[0]
        assert isinstance(screen, TrainScreen)
        return screen

    @property
    def dashboard(self) -> Dashboard | None:
        """The dashboard on the screen, even if it is behind a dialog."""
        screen = next((s for s in self.screen_stack[::-1] if not s.is_modal), None)
        return screen.dashboard if isinstance(screen, DashboardScreen) else None

    def on_ready(self) -> None:
        if not gc.isenabled():  # objects from start-up live on, so collections can skip them
            gc.freeze()
            gc.enable()
        self.set_interval(STATUS_EVERY, self.show_status)
        self.screen_change_signal.subscribe(self, lambda _: self._catch_up_screen())
        self.theme_changed_signal.subscribe(
            self, lambda theme: setattr(self.preferences, "theme", theme.name)
        )
        if self._opening:
            self.post_message(self._opening)
        elif self.queue.sessions:  # a command with --tui has started them
            for session in self.queue.sessions:
                self._follow(session)
            self.push_screen(ViewerScreen([RunSource(self.queue.sessions[0])]))
        else:
            self._show_other_work()
            self.on_algorithm_or_env_chosen()

    def on_unmount(self) -> None:
        self.preferences.save()
        self._preparation.close()

    def _catch_up_screen(self) -> None:
        if self.screen_stack and isinstance(self.screen, RunsScreen):
            self.screen.reload(self._just_started)
            self._just_started = None
        self.show_status()

    # The top bar

    @property
    def _shown_sources(self) -> list[RunSource]:
        return self.dashboard.sources if self.dashboard else []

    def show_status(self) -> None:
        if not self.screen_stack:
            return
        working, shown = self.queue.working, self._shown_sources
        live = [*(source for source in shown if source.is_live), *map(RunSource, working)]
        # A queued run has no progress to show, so a running one is preferred.
        source = min(live, key=lambda s: s.record.header.status == "queued", default=None)
        if self._waiting_for:
            self.status = self._waiting_for[-1]
        elif source:
            pace = source.pace()
            has_more = len(working) > 1 and not pace.startswith("compiling")
            self.status = f"{pace} · {len(working) - 1} more" if has_more else pace
        elif compiling := [*self._preparation.compiling.values()]:
            self.status = f"compiling {plain(short_name(compiling[-1]))}…"
        else:
            shown = shown[-1:] if self.dashboard and self.dashboard.is_family else shown
            names = (source.record.header.name for source in shown)
            envs = distinct(short_name(env) for s in shown for env in s.record.experiment.env)
            self.status = plain(" · ".join([" vs ".join(names), *envs]))
        paused = any(session.paused for session in working)
        words = {"pause": "Continue" if paused else "Pause"} if source else {}
        if words != self.key_words:
            self.key_words = words
            self.screen.refresh_bindings()

    def on_waiting(self, message: messages.Waiting) -> None:
        if message.over:
            self._waiting_for.remove(message.words)
        else:
            self._waiting_for.append(message.words)
        self.show_status()

    # Starting and opening runs

    @task()
    async def _show_other_work(self) -> None:
        """Show a run that another process is training, if the Train screen is still empty."""
        for entry in await in_thread(Store(self.queue.store.folder).entries):
            if entry.header and entry.header.status == "running":
                source = await in_thread(RunSource, entry.path)
                if not (self.queue.sessions or self.train_screen.dashboard.sources):
                    self.train_screen.show(source)
                return

    def on_algorithm_or_env_chosen(self) -> None:
        self._preparation.follow_form()

    def on_study_highlighted(self, message: messages.StudyHighlighted) -> None:
        self._preparation.highlight_study(message.study)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_id and event.option_id in catalogue.built_in():
            self._preparation.highlight_algorithm(event.option_id)

    async def _started(self, starting: "Future[Any]") -> RunSource | None:
        # The shield lets the run start even if the terminal hangs up now.
        if not (session := await asyncio.shield(asyncio.wrap_future(starting))):
            return None
        if not isinstance(self.screen, RunsScreen):
            self._just_started = session.record.path
        self._follow(session)
        return RunSource(session)

    @task()
    async def _follow(self, session: "Session") -> None:
        """Wait for the session to end. If it could not be saved, ask for another folder."""
        self.show_status()
        await in_thread(session.ended.wait)
        self.show_status()
        if self.dashboard:
            self.dashboard.update()
        elif self.screen_stack and isinstance(self.screen, RunsScreen):
            self.screen.reload()
        while problem := session.recorder.problem:
            prompt = Prompt("Save elsewhere", f"{problem} Save it in which folder?")
            if not (folder := await self.push_screen_wait(prompt)):
                return
            with showing_errors(self):
                await in_thread(session.recorder.save_in, Path(os.path.expanduser(folder)))
                return tell(self, f"Saved {session.record.path}")

    def on_train(self, message: messages.Train) -> None:
        with showing_errors(self):
            experiment = self.train_screen.form.experiment()
            start = self.queue.poke if message.poke else self.queue.start
            self._show_when_started(start(lambda: experiment), message.poke)

    @task()
    async def _show_when_started(self, starting: "Future[Any]", poked: bool) -> None:
        if not (source := await self._started(starting)):
            return
        working = self.queue.working
        ahead = working[: working.index(source.session)] if source.session in working else []
        if ahead and not poked and self.train_screen.dashboard.is_live:
            tell(self, f"Queued behind {plural(len(ahead), 'run')}.")
            await in_thread(lambda: [session.ended.wait() for session in ahead])
        self.train_screen.show(source, poked)
        self.show_status()

    @task()
    async def on_trust(self, request: messages.Trust) -> None:
        trusted = False
        with showing_errors(self):
            trusted = await self._run_actions.may_train(request.record)
        answer(request.outcome, trusted)

    @task()
    async def on_fork(self, request: messages.Fork) -> None:
        from tui_rl.planning.forks import fork_of

        record, at, source = request.parent.record, request.at, None
        with showing_errors(self):
            if await self._run_actions.may_train(record):
                twins = on_every_env(record, request.parent.config, at)
                config = [record.configs.index(twin) for twin in twins]
                fork = partial(fork_of, record, at, request.changes, config)
                group = f"{record.header.id} {config} {at}"
                source = await self._started(self.queue.poke(fork, group, request.family))
        answer(request.outcome, source)

    @task()
    async def on_launched(self, message: messages.Launched) -> None:
        if source := await self._started(message.starting):
            if [r.path for r in self.train_screen.dashboard.records] == [source.record.path]:
                self.train_screen.show(source)  # it was resumed, so what that shows is out of date
            self.push_screen(ViewerScreen([source]))

    def on_start_study(self, message: messages.StartStudy) -> None:
        read = partial(read_study, message.study, message.full, seeds=message.seeds)
        self.post_message(messages.Launched(self.queue.start(read)))

    @task(holds_keys=True)
    async def on_load_study(self, message: messages.LoadStudy) -> None:
        checked = await in_thread(lambda: plan(read_study(message.study)))
        self.preferences.form.hold(checked.experiment)
        self.post_message(messages.FormLoaded())

    @task(holds_keys=True)
    async def on_open_runs(self, message: messages.OpenRuns) -> None:
        origins = [self.queue.origin_of(path) for path in message.paths]
        with waiting(self, "opening…"):
            sources = await in_thread(lambda: [RunSource(origin) for origin in origins])
        await self.push_screen(ViewerScreen(sources, message.play))

    @task()
    async def on_open_watch(self, message: messages.OpenWatch) -> None:
        self.queue.follow(message.watch)
        origins, beside = [self.queue.origin_of(path) for path in message.beside], []
        with showing_errors(self):
            beside = await in_thread(lambda: [RunSource(origin) for origin in origins])
        await logs.show_watch(self, message.watch, beside)

    @task()
    async def on_run_action(self, request: messages.RunAction) -> None:
        await getattr(self._run_actions, request.action)(request)

    @task(holds_keys=True)
    async def on_form_loaded(self, message: messages.FormLoaded) -> None:
        shown = self._shown_sources
        await self.action_go("train")
        await self.train_screen.open_form()
        if message.nudge and shown:
            self.train_screen.show(shown[0])
            self.train_screen.action_poke(message.nudge)

    # Keys

    def _shown_in_training(self) -> list[Path]:
        """The runs on the screen that are training, in this process or another."""
        if isinstance(self.screen, RunsScreen) and (entry := self.screen.table.selected):
            return [entry.path] if entry.header and entry.header.status in UNDER_WAY else []
        return [s.record.path for s in self._shown_sources if s.is_live and s.record.path]

    def _shown_watches(self) -> "list[Watch]":
        return [source.watch for source in self._shown_sources if source.watch and source.is_live]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "stop":
            return bool(self.queue.working or self._shown_in_training() or self._shown_watches())
        if isinstance(self.screen, ModalScreen):
            return action in ("quit", "interrupt", "focus_next", "focus_previous")
        return bool(self.queue.working) if action == "pause" else True

    async def action_go(self, mode: str | None = None) -> None:
        modes = list(TABS)
        await self.switch_mode(mode or modes[(modes.index(self.current_mode) + 1) % len(modes)])
        while len(self.screen_stack) > 1:
            await self.pop_screen()

    async def action_run(self) -> None:
        if isinstance(self.focused, ChangeForm) and self.focused.edited:
            return self.focused.action_submit()
        self.on_train(messages.Train())
        await self.action_go("train")

    @task(holds_keys=True)
    async def action_stop(self) -> None:
        watches = self._shown_watches()
        for watch in watches:
            watch.stop()
        shown = self._shown_in_training()
        for path in shown:
            await in_thread(self.queue.stop, path)
        if not (shown or watches) and self.queue.working:
            self.queue.working[0].stop()

    def action_pause(self) -> None:
        self.queue.pause(not any(session.paused for session in self.queue.working))
        self.show_status()
        if self.dashboard:
            self.dashboard.update()

    def on_toggle_pause(self) -> None:
        self.action_pause()

    def action_help(self) -> None:
        section = {"train": "The form", "runs": "Runs", "studies": "Studies"}[self.current_mode]
        first = "Charts" if isinstance(self.focused, Dashboard) else section
        first = "Fork and steer" if isinstance(self.focused, ChangeForm) else first
        self.push_screen(Notice("Keys", help_text(first), "↑↓ Scroll · esc Close"))

    def action_command_palette(self) -> None:
        # Textual gives it an id, which clashes with that of a palette that is still closing.
        self.push_screen(CommandPalette())

    async def action_quit(self) -> None:
        await asyncio.wrap_future(self.queue.all_started())
        if not self.queue.continuing:  # closing waits for any that is only being saved
            self.exit()
        elif not (isinstance(self.screen, Question) and self.screen.answers is QUIT_ANSWERS):
            self._ask_before_quitting()

    @task()
    async def _ask_before_quitting(self) -> None:
        question = f"Training is under way ({plural(len(self.queue.continuing), 'run')})."
        key = await self.push_screen_wait(Question("Quit", question, QUIT_ANSWERS))
        if key == "s":
            self.action_interrupt()
        elif key == "l":
            self.exit(True)

    def action_interrupt(self) -> None:
        self.queue.stop_all()
        self.exit()

    def exit_from_anywhere(self) -> None:
        """Exit from a signal handler, or from another thread."""
        self.queue.pause(False)  # nobody is left to continue it
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self.exit)

    def _toggle_ascii(self) -> None:
        self.toggle_class(ASCII)
        self.theme_changed_signal.publish(self.current_theme)
        self.refresh_css()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        yield from palette.key_commands(self, screen)
        yield from palette.study_commands(self)
        yield SystemCommand(
            "Change theme", "Light, dark, or the terminal's own colours", self.action_change_theme
        )
        yield SystemCommand("ASCII mode on or off", "For fonts without braille", self._toggle_ascii)
