"""Small questions, asked over the current screen."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from tui_rl.runs.labels import short_name
from tui_rl.views.text import plain

Answer = TypeVar("Answer")


class TextInput(Input):
    """One line of text. Its cursor does not blink, so an idle app sends nothing."""

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(plain(value), placeholder, compact=True)
        self.cursor_blink = False

    def update_node_styles(self, animate: bool = True) -> None:
        """Textual would style a new field three times over before mounting it, and then again."""
        if self.is_attached:
            super().update_node_styles(animate)

    def action_cut(self) -> None:
        """Ctrl-X means stop. Pressed just after a run has ended, it must not erase a value."""

    def replace(self, text: str, start: int, end: int) -> None:
        super().replace(plain(text), start, end)  # a paste can hold anything


class Dialog(ModalScreen[Answer | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "answer(None)", "Cancel")]

    def box(self, title: str, keys: str) -> Vertical:
        box = Vertical(classes="dialog")
        box.border_title, box.border_subtitle = Text(plain(title)), Text(keys)
        return box

    def action_answer(self, answer: Answer | None) -> None:
        if self.is_active:  # `dismiss` closes the top screen, which may just have become another
            self.dismiss(answer)


class Prompt(Dialog[str]):
    def __init__(self, title: str, hint: str, value: str = "") -> None:
        super().__init__()
        self._title, self._hint, self._value = title, hint, value

    def compose(self) -> ComposeResult:
        with self.box(self._title, "enter OK · esc Cancel"):
            yield Static(Text(plain(self._hint)), classes="hint")
            yield TextInput(self._value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.action_answer(event.value.strip())


class Question(Dialog[str]):
    """Answered with one key."""

    def __init__(self, title: str, question: str, answers: dict[str, str]) -> None:
        super().__init__()
        self._title, self._question, self.answers = title, question, answers

    def compose(self) -> ComposeResult:
        with self.box(self._title, "esc Cancel"):
            yield Static(Text(plain(self._question)), classes="hint")
            for key, meaning in self.answers.items():
                yield Static(Text.assemble((f" {key} ", "bold reverse"), " ", meaning))

    def on_key(self, event: events.Key) -> None:
        if event.key in self.answers:
            event.stop()
            self.action_answer(event.key)


class Notice(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,q,question_mark", "answer(None)", "Close")
    ]

    def __init__(self, title: str, content: RenderableType, keys: str = "esc Close") -> None:
        super().__init__()
        self._title, self.content, self._keys = title, content, keys

    def compose(self) -> ComposeResult:
        with self.box(self._title, self._keys), VerticalScroll():
            yield Static(self.content)


class Group(NamedTuple):
    heading: str
    names: list[str]
    dim: bool = False


class Picker(Dialog[str]):
    """Pick from a list, which typing narrows. Text that matches nothing is the answer as it is."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"move({action!r})", priority=True)
        for key, action in {
            "up": "cursor_up",
            "down": "cursor_down",
            "pageup": "page_up",
            "pagedown": "page_down",
        }.items()
    ]

    def __init__(
        self,
        title: str,
        options: dict[str, str],
        current: str,
        hint: str = "type to narrow",
        groups: Sequence[Group] = (),
    ) -> None:
        """`options` describes each name."""
        super().__init__()
        self._title, self._options, self._current, self._hint = title, options, current, hint
        self._groups = groups or [Group("", list(options))]

    def compose(self) -> ComposeResult:
        with self.box(self._title, "↑↓ Move · enter Choose · esc Cancel"):
            yield TextInput(placeholder=self._hint)
            options = OptionList(compact=True)
            options.can_focus = False
            yield options

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def _matches(self, wanted: str) -> list[str]:
        """The names that match, the closest first, then those whose description or heading does."""

        def closeness(name: str, heading: str) -> list[bool]:
            text, described = name.lower(), f"{self._options[name]} {heading}".lower()
            return [text == wanted, text.startswith(wanted), wanted in text, wanted in described]

        found = {
            name: closeness(name, group.heading.partition(":")[0])
            for group in self._groups
            for name in group.names
        }
        return sorted((n for n in found if any(found[n])), key=found.__getitem__, reverse=True)

    def _narrow(self, typed: str) -> None:
        wanted = typed.rpartition(",")[2].strip().lower()  # of a list, only the last name
        width = max((len(short_name(name)) for name in self._options), default=0) + 2
        dimmed = {name for group in self._groups if group.dim for name in group.names}
        rows: list[Option] = []
        for group in [Group("", self._matches(wanted))] if wanted else self._groups:
            if group.heading:
                rows.append(Option(Text(plain(group.heading)), disabled=True))
            for name in group.names:
                label = plain(short_name(name)).ljust(width)
                text = Text.assemble(" " if group.heading else "", (label, "bold"))
                text.append(plain(self._options[name]))
                text.stylize("dim" if name in dimmed else "")
                rows.append(Option(text, id=name))
        options = self.query_one(OptionList).set_options(rows)
        options.action_first()
        if self._current in self._options and not wanted:
            options.highlighted = options.get_option_index(self._current)

    async def action_move(self, action: str) -> None:
        options = self.query_one(OptionList)
        await options.run_action(action)
        if options.highlighted == 1:  # so that the first heading can be seen again
            options.scroll_home(animate=False)

    def _choose(self, option: Option | None) -> None:
        earlier, comma, last = self.query_one(TextInput).value.rpartition(",")
        name = (option.id or "") if option else last.strip()
        self.action_answer(earlier + comma + name)

    def on_input_submitted(self) -> None:
        self._choose(self.query_one(OptionList).highlighted_option)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._choose(event.option)
