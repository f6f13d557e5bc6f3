"""The experiment form, generated from the settings' declarations."""

import os
import threading
from collections.abc import Sequence
from copy import copy, deepcopy
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from tui_rl import user_code
from tui_rl.agents import catalogue
from tui_rl.app.keys import FIELD_KEYS
from tui_rl.app.messages import AlgorithmOrEnvChosen, Train
from tui_rl.app.tasks import Refresher, in_thread, showing_errors, task, tell
from tui_rl.app.train.fields import Chooser, Explanation, Field, Value
from tui_rl.app.train.form_state import OF_THE_RUN, FormState
from tui_rl.app.train.pickers import algorithm_picker, env_picker
from tui_rl.app.train.watched_code import WatchedCode
from tui_rl.discovery import summary
from tui_rl.envs.catalogue import built_in as built_in_envs
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment
from tui_rl.planning.copies import unused_file, write_copy
from tui_rl.planning.families import about_env
from tui_rl.planning.grid import suited_to
from tui_rl.planning.plan import plan
from tui_rl.runs.labels import short_name
from tui_rl.settings import Choice, Code, Number, Setting
from tui_rl.studies.contents import label_of
from tui_rl.studies.pokes import BETWEEN_GRIDS, suggested
from tui_rl.views.terminal.picture import MUTED
from tui_rl.views.text import plain, plural
from tui_rl.wrappers import WRAPPERS

CHOOSERS = ("algorithm", "env")  # the first fields, which open lists


class Form(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [*FIELD_KEYS]

    class CodeSaved(Message):
        pass

    class FieldChanged(Message):
        pass

    def __init__(self, state: FormState, code: Sequence[Path]) -> None:
        super().__init__()
        self.state, self._code = state, code
        self.checker: Refresher[str | InputError] = Refresher(self, self._show_check)
        self._explanation = Explanation()
        self.current = "algorithm"  # the field that was focused last
        self.border_subtitle = "◆ live, else structural"
        self._title = ""
        self._fields: dict[str, Field] = {}
        self.code = WatchedCode()  # the form goes on working while a file is broken
        self.code.reload(state.applicable)
        self._watch_ended = threading.Event()

    def compose(self) -> ComposeResult:
        self._fields = {name: Field(name, Chooser(id=name)) for name in CHOOSERS}
        self._fields |= self._setting_fields()
        yield VerticalScroll(*self._fields.values(), can_focus=False)
        yield self._explanation

    def _setting_fields(self) -> dict[str, Field]:
        return {
            name: Field(name, Value(s, self.state.text(s))) for name, s in self._settings().items()
        }

    def _settings(self) -> dict[str, Setting]:
        with self.code.sources.in_use():
            return self.state.fields()

    def experiment(self) -> Experiment:
        with self.code.sources.in_use():
            return self.state.experiment()

    def on_mount(self) -> None:
        self.sync()
        self._watch_code()

    def on_unmount(self) -> None:
        self._watch_ended.set()

    def watch_settings_code(self, texts: dict[str, str]) -> None:
        """Also watch the files that a run has read for its settings, such as a network's.

        The form does not load those as they are typed, so it learns of them only from a run.
        """
        if texts.keys() - self.code.texts and any(".py:" in t for t in self.state.edited.values()):
            self.code.texts = texts | self.code.texts
            self._watch_code()

    def _watch_code(self) -> None:
        self._watch_ended.set()
        self._watch_ended = threading.Event()
        if self.code.texts:
            self._follow_saves(self.code, self._watch_ended)

    @task()
    async def _follow_saves(self, code: WatchedCode, ended: threading.Event) -> None:
        """Wait for a save of the user's code, then reload it and update the fields."""
        await in_thread(code.wait_for_save, ended)
        state, reloaded = deepcopy(self.state), copy(code)
        if not ended.is_set():
            await in_thread(reloaded.reload, partial(_load_named_code, state))
        if ended.is_set():  # the form names something else now
            return
        self.code = reloaded
        self._watch_code()
        if not reloaded.problem:
            with reloaded.sources.in_use():
                self.state.follow_renamed_classes()
        self.post_message(self.CodeSaved())
        if list(self._settings()) == list(self._fields)[len(CHOOSERS) :]:
            self.sync()
        else:
            await self._replace_fields()

    async def rebuild(self) -> None:
        """Replace the fields, after the algorithm or the env has changed."""
        self.code.reload(self.state.applicable)
        self._watch_code()
        await self._replace_fields()
        self.post_message(AlgorithmOrEnvChosen())

    async def _replace_fields(self) -> None:
        async with self.batch():
            kept, fresh = dict(list(self._fields.items())[: len(CHOOSERS)]), self._setting_fields()
            current, had_focus = self.current, isinstance(self.screen.focused, Value | Chooser)
            if had_focus:  # or Textual would focus each field in turn as they are removed
                self.screen.set_focus(None)
            await self.query_one(VerticalScroll).remove_children(
                list(self._fields.values())[len(CHOOSERS) :]
            )
            self._fields = kept | fresh
            self.current = current if current in self._fields else "algorithm"
            await self.query_one(VerticalScroll).mount_all(fresh.values())
            self.sync()
            if had_focus:
                self.focus_current()

    def sync(self, typing_in: Value | None = None) -> None:
        """Show the state, check it, and explain the current field."""
        state = self.state
        title = plain(label_of(state.study.experiment)) if state.study else "Experiment"
        if title != self._title:
            self._title, self.border_title = title, Text(title)
        self.checker.request(partial(_check, deepcopy(state), self.code))
        with self.code.sources.in_use():
            applicable = state.applicable()
        for name, field in self._fields.items():
            control = field.control
            if isinstance(control, Chooser):
                control.show_names(state.envs if name == "env" else state.algorithms)
            elif setting := applicable.get(name):
                control.declare(setting)  # a save may have changed it
                if control is not typing_in:
                    control.show_text(state.text(setting))
                field.fit()
            field.display = name in applicable or isinstance(control, Chooser)
            field.label.set_class(name in state.edited, "edited")
        self._explain()

    def _show_check(self, outcome: str | InputError) -> None:
        wrong = isinstance(outcome, InputError)
        self._explanation.problem = str(outcome) if wrong else ""
        self._explanation.size_line = "" if wrong else str(outcome)
        self._explanation.redraw()
        for name, field in self._fields.items():
            field.label.set_class(getattr(outcome, "field", None) in (name, f"env.{name}"), "wrong")

    def _explain(self) -> None:
        explanation, state = self._explanation, self.state
        more = ""
        if self.current == "algorithm":
            with self.code.sources.in_use():
                text = " ".join(summary(catalogue.find(name)) for name in state.algorithms)
        elif self.current == "env":
            text = " ".join(map(about_env, state.envs))
            more = "Enter lists them, with those that suit the algorithm first."
        else:
            control = self._fields[self.current].control
            assert isinstance(control, Value)
            text, more = control.setting.help, f"Takes {control.setting.allowed}."
            if isinstance(control.setting, Number) and self.current not in OF_THE_RUN:
                more = ("For a schedule: FROM~TO. " if control.setting.live else "") + more
                more += " For a grid: a,b,c or low..high/count."
            if not (control.setting.live or self.current in OF_THE_RUN):
                more += " Structural: a fork or a steer cannot change it."
            if state.study and BETWEEN_GRIDS in control.value:
                more = f"{BETWEEN_GRIDS} parts the study's grids. {more}"
            if state.study and self.current == suggested(state.study.experiment):
                text = f"{state.study.experiment.guide.poke} {text}".strip()
        if self.current in CHOOSERS and self.code.texts:
            text = f"Saving {self._files()} trains again. {text}"
        explanation.help = Text.assemble(
            plain(text), " ", (plain(more), explanation.look.style(MUTED))
        )
        explanation.redraw()
        self.post_message(self.FieldChanged())

    def _files(self) -> str:
        return " or ".join(map(os.path.basename, self.code.sources.texts))

    def on_input_changed(self, event: Input.Changed) -> None:
        if isinstance(control := event.input, Value) and control.has_focus:
            with showing_errors(self), self.code.sources.in_use():
                self.state.edit(control.setting.name, control.value)
                self.sync(typing_in=control)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        """Enter steps through a field's few choices, and anywhere else it runs."""
        if isinstance(event.input, Value) and isinstance(event.input.setting, Choice):
            self.nudge(1)
        else:
            self.post_message(Train())

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.parent is not self._fields.get(self.current):
            self._follow_focus(event.widget)

    def _follow_focus(self, control: Widget) -> None:
        if isinstance(field := control.parent, Field) and field.name in self._fields:
            self.current = field.name
            with showing_errors(self):
                self._explain()

    def reset(self) -> None:
        if self.state.study and not self.state.edited:
            self.state.study = None
            return self._rebuild_before_next_key()
        self.state.edited.clear()
        with showing_errors(self):
            self.sync()

    def focus_suggested(self) -> None:
        """Focus the setting that the study suggests poking, or else the current field."""
        study = self.state.study
        field = self._fields.get(suggested(study.experiment)) if study else None
        if field and field.display:
            self._follow_focus(field.control)
        self.focus_current()

    def focus_current(self) -> None:
        self._fields[self.current].control.focus()

    def action_move(self, step: int) -> None:
        shown = [field.control for field in self._fields.values() if field.display]
        place = shown.index(self.screen.focused) if self.screen.focused in shown else 0
        self.screen.set_focus(control := shown[(place + step) % len(shown)])
        self._follow_focus(control)  # the focus event would come a frame later

    def nudge(self, direction: int) -> bool:
        """Nudge the current field, and return whether its value moved."""
        before = dict(self.state.edited)
        with showing_errors(self), self.code.sources.in_use():
            self.state.nudge(self.current, direction)
            self.sync()
        return self.state.edited != before

    @task()
    async def on_chooser_opened(self, message: Chooser.Opened) -> None:
        is_algorithm, state = message.field == "algorithm", self.state
        with self._latest_sources().in_use():
            picker = (algorithm_picker if is_algorithm else env_picker)(state, self._code)
        if answer := await self.app.push_screen_wait(picker):
            with self._latest_sources().in_use():
                if is_algorithm:
                    state.choose_algorithm(answer)
                elif answer in built_in_envs() and not state.suits(answer):
                    old, new = ",".join(map(short_name, state.algorithms)), suited_to(answer)[0]
                    state.algorithm, state.env, state.study = new, answer, None
                    tell(self, f"{old} cannot run on {answer}, so the algorithm is now {new}.")
                else:
                    state.choose_env(answer)
            self._rebuild_before_next_key()

    def _latest_sources(self) -> user_code.Sources:
        return self.code.sources if self.code.problem else user_code.Sources()

    @task(holds_keys=True)
    async def copy_code(self) -> None:
        """Write an editable copy of the algorithm, or of the env, and use that instead."""
        is_env = self.current == "env" or self.current.startswith(("env.", "env "))
        names = self.state.envs if is_env else self.state.algorithms
        built_in = built_in_envs() if is_env else catalogue.built_in()
        if not (name := next((name for name in names if name in built_in), None)):
            hint = f" Saving {self._files()} trains again." if self.code.texts else ""
            return tell(self, f"{short_name(names[0])} is not built in, so it has no copy.{hint}")
        if "," in os.getcwd():
            raise InputError("The form cannot name a file whose path has a comma. Start elsewhere.")
        written = write_copy(name, unused_file(name))
        self.state.substitute(name, written.reference)
        await self.rebuild()
        tell(self, f"Edit {written.path}. Saving it trains again.", seconds=10)

    @task(holds_keys=True)
    async def _rebuild_before_next_key(self) -> None:
        await self.rebuild()


def _load_named_code(state: FormState) -> None:
    """Load every file that the form names, so that they are all watched and checked."""
    state.follow_renamed_classes()
    for setting in state.applicable().values():
        if isinstance(setting, Code) and state.text(setting):
            for name in filter(None, setting.read(state.text(setting))):
                user_code.resolve(name)
    if ".py" in (chains := state.edited.get("wrappers", "")):
        from tui_rl.envs.gym import wrapping

        for chain in WRAPPERS.read(chains):
            wrapping.looked_up(chain)


def _check(state: FormState, code: WatchedCode) -> str | InputError:
    """The size of the run, or what is wrong with it."""
    if code.problem:
        return code.problem
    try:
        with code.sources.in_use():
            checked = plan(state.experiment(), code.sources)
    except InputError as error:
        return error
    count, seeds = checked.configurations, len(checked.seeds)
    if cap := checked.experiment.max_seeds:
        return f"{plural(count, 'config')} × {seeds} to {cap} seeds"
    if (search := checked.experiment.search) and search.minutes:
        return f"{search.minutes:g} min × {plural(seeds, 'seed')} a config"
    total = f" = {count * seeds:,}" if count > 1 and seeds > 1 else ""
    return f"{plural(count, 'config')} × {plural(seeds, 'seed')}{total}"
