"""The experiment form, generated from the settings' declarations."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, ClassVar

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Input, Label, Static

from tui_rl import agents, envs
from tui_rl.app.dialogs import Line, Picker
from tui_rl.app.draft import MORE_ENVS, Draft, own_classes
from tui_rl.app.lines import Lines
from tui_rl.errors import InputError
from tui_rl.runs.labels import short_name
from tui_rl.settings import Choice, Number, Setting, Word, show
from tui_rl.training.plan import plan
from tui_rl.views.picture import ALERT, GOOD, MUTED
from tui_rl.views.text import plain, plural

if TYPE_CHECKING:
    from tui_rl.app.main import LabApp


class Value(Line):
    def __init__(self, setting: Setting, text: str) -> None:
        super().__init__(text)
        self.setting = setting

    def check_consume_key(self, key: str, character: str | None) -> bool:
        """The keys for poking and for help work in any field but free text."""
        is_command = character in ("[", "]", "?") and not isinstance(self.setting, Word)
        return not is_command and super().check_consume_key(key, character)


class Chooser(Static, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,space", "screen.choose", "Choose", key_display="enter")
    ]

    def on_click(self) -> None:
        self.call_later(self.run_action, "screen.choose")


class Field(Horizontal):
    def __init__(self, name: str, control: Value | Chooser) -> None:
        self.label = Label(Text(plain(name)))
        super().__init__(
            self.label, control, name=name, classes="choice" * isinstance(control, Chooser)
        )
        self.control = control


class Explanation(Lines):
    """The focused field's help, or what is wrong; then the size of the run."""

    help, problem, size_line = Text(), "", ""

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        look = self.app.look
        text = Text(plain(self.problem), look.style(ALERT)) if self.problem else self.help
        room = height - (not self.problem)
        lines = list(text.wrap(self.app.console, width))
        if len(lines) > room > 0:  # say that there is more, or half a sentence reads as the whole
            lines[room - 1].rstrip()
            lines[room - 1].truncate(width - 1)
            lines[room - 1].append("…", look.style(MUTED))
        lines = [*(lines + [Text()] * room)[:room], Text(self.size_line, look.style(GOOD))]
        return [self.text_line(line, width) for line in lines[:height]]


class Form(Vertical):
    app: "LabApp"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "up",
            "move(-1)",
            "Field",
            key_display="↑↓",
            tooltip="Move between fields",
            priority=True,
            show=False,
        ),
        Binding("down", "move(1)", show=False, priority=True),
    ]

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self.draft = draft
        self.current = "algorithm"  # the field that was focused last
        self.border_title = "Experiment"
        self._fields: dict[str, Field] = {}

    def compose(self) -> ComposeResult:
        self._fields = {name: Field(name, Chooser(id=name)) for name in ("algorithm", "env")}
        self._fields |= self._setting_fields()
        yield VerticalScroll(*self._fields.values(), can_focus=False)
        yield Explanation()

    def _setting_fields(self) -> dict[str, Field]:
        return {
            name: Field(name, Value(s, self.draft.text(s)))
            for name, s in self.draft.fields().items()
        }

    def on_mount(self) -> None:
        self.sync()

    async def rebuild(self) -> None:
        """For another algorithm or env."""
        kept, fresh = dict(list(self._fields.items())[:2]), self._setting_fields()
        async with self.batch():
            await self.query_one(VerticalScroll).remove_children(list(self._fields.values())[2:])
            self._fields = kept | fresh
            await self.query_one(VerticalScroll).mount_all(fresh.values())
            self.sync()
        self.app.warm_up()

    def sync(self, typing_in: Value | None = None) -> None:
        """Show the draft, check it, and explain the current field."""
        draft, explanation = self.draft, self.query_one(Explanation)
        culprit, explanation.problem = None, ""
        try:
            checked = plan(draft.experiment())
            count, seeds = checked.configurations, len(checked.seeds)
            explanation.size_line = (
                f"{plural(count, 'config')} × {plural(seeds, 'seed')}"
                + f" = {count * seeds:,}" * (count > 1 and seeds > 1)
            )
        except InputError as error:
            culprit, explanation.problem = error.field, str(error)

        applicable = draft.applicable()
        for name, field in self._fields.items():
            control = field.control
            if isinstance(control, Chooser):
                chosen = (
                    ",".join(map(short_name, draft.algorithms))
                    if name == "algorithm"
                    else short_name(draft.env)
                )
                if str(control.content) != (text := f"{plain(chosen)} ▾"):
                    control.update(Text(text), layout=False)
            elif setting := applicable.get(name):
                control.placeholder = show(setting.default) or (
                    "" if isinstance(setting, Word) else "–"
                )
                if control is not typing_in and control.value != (
                    text := plain(draft.text(setting))
                ):
                    with control.prevent(Input.Changed):
                        control.value = text
                    control.select_all()  # as on arriving in the field: typing replaces it
            field.display = name in applicable or isinstance(control, Chooser)
            field.label.set_class(name in draft.edited, "edited").set_class(
                name == culprit, "wrong"
            )
        self._explain()

    def _explain(self) -> None:
        explanation, draft = self.query_one(Explanation), self.draft
        more = ""
        if self.current == "algorithm":
            text = " ".join(agents.summary(agents.find(name)) for name in draft.algorithms)
        elif self.current == "env":
            text, more = _about_env(draft.env), "Enter offers those that suit the algorithm."
        else:
            control = self._fields[self.current].control
            assert isinstance(control, Value)
            text, more = control.setting.help, f"Takes {control.setting.allowed}."
            if isinstance(control.setting, Number) and self.current not in (
                "episodes",
                "steps",
                "seeds",
                "seed",
                "trials",
            ):
                more += " For a grid: a,b,c or low..high/count."
        explanation.help = Text.assemble(
            plain(text), " ", (plain(more), self.app.look.style(MUTED))
        )
        explanation.redraw()

    def on_input_changed(self, event: Input.Changed) -> None:
        control = event.input
        if (
            isinstance(control, Value)
            and control.has_focus
            and control.setting.name in self._fields
        ):
            self.draft.edit(control.setting.name, control.value)
            self.sync(typing_in=control)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        """Enter steps through a field's few choices, and anywhere else it runs."""
        if isinstance(event.input, Value) and isinstance(event.input.setting, Choice):
            self.nudge(1)
        else:
            self.app.action_run()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(field := event.widget.parent, Field) and field.name in self._fields:
            self.current = field.name
            self._explain()

    def focus_current(self) -> None:
        self.current = self.current if self.current in self._fields else "algorithm"
        self._fields[self.current].control.focus()

    def action_move(self, step: int) -> None:
        shown = [field.control for field in self._fields.values() if field.display]
        place = shown.index(self.screen.focused) if self.screen.focused in shown else 0
        self.screen.set_focus(shown[(place + step) % len(shown)])

    def nudge(self, direction: int) -> bool:
        """Return whether the current field moved."""
        before = dict(self.draft.edited)
        if self.current not in ("algorithm", "env"):
            with self.app.reporting():
                self.draft.nudge(self.current, direction)
        self.sync()
        return self.draft.edited != before

    def choose(self) -> None:
        draft, own = self.draft, self.app.code
        if self.screen.focused is self._fields["algorithm"].control:
            names = dict.fromkeys(
                [*own_classes(own, agents.Agent), *agents.BUILT_IN, *draft.algorithms]
            )
            options = {name: agents.summary(agents.find(name)) for name in names}
            hint = "type to narrow, a2c,ppo for several, or FILE.py:Class"
            self._pick(Picker("Algorithm", options, draft.algorithm, hint), draft.choose_algorithm)
        else:
            from gymnasium import Env

            names = dict.fromkeys([*own_classes(own, Env), *envs.COMPILED, *MORE_ENVS, draft.env])
            options = {name: _about_env(name) for name in names if draft.suits(name)}
            hint = "type to narrow, or any Gymnasium id, or FILE.py:Class"
            self._pick(Picker("Environment", options, draft.env, hint), draft.choose_env)

    def _pick(self, picker: Picker, accept: Callable[[str], None]) -> None:
        async def picked(answer: str | None) -> None:
            if answer:
                with self.app.reporting():
                    accept(answer)
                    await self.rebuild()

        self.app.push_screen(picker, picked)


def _about_env(name: str) -> str:
    return envs.ABOUT.get(name, "Runs through Gymnasium, in processes of its own.")
