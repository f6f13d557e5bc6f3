"""The widgets that the form is made of."""

from collections.abc import Iterable
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Label, Static

from tui_rl.app.widgets.dialogs import TextInput
from tui_rl.app.widgets.lines import Lines
from tui_rl.runs.labels import short_name
from tui_rl.settings import Setting, Word, show
from tui_rl.views.terminal.picture import ALERT, GOOD
from tui_rl.views.text import plain


class Value(TextInput):
    def __init__(self, setting: Setting, text: str) -> None:
        super().__init__(text)
        self.setting = setting

    def declare(self, setting: Setting) -> None:
        self.setting = setting
        self.placeholder = show(setting.default) or ("" if isinstance(setting, Word) else "–")

    def show_text(self, text: str) -> None:
        """Set the text without reporting it as an edit."""
        if self.value != plain(text):
            with self.prevent(self.Changed):
                self.value = plain(text)
            self.select_all()  # as on arriving in the field: typing replaces it

    def render_line(self, y: int) -> Strip:
        """With … where the text is cut, unless the cursor is there."""
        line, first, width = super().render_line(y), self.scroll_offset.x, self.size.width
        cursor = self.cursor_position - first if self.has_focus else None
        for place, is_cut in ((0, first > 0), (width - 1, first + width < cell_len(self.value))):
            if is_cut and place != cursor:
                mark = Strip([Segment("…", self.rich_style)])
                line = Strip.join([line.crop(0, place), mark, line.crop(place + 1)])
        return line

    def check_consume_key(self, key: str, character: str | None) -> bool:
        """The keys for poking and for help work in any field but free text."""
        is_command = character in ("[", "]", "?") and not isinstance(self.setting, Word)
        return not is_command and super().check_consume_key(key, character)


class Chooser(Static, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,space", "open", "Choose", key_display="enter")
    ]

    class Opened(Message):
        def __init__(self, field: str | None) -> None:
            super().__init__()
            self.field = field

    def show_names(self, names: Iterable[str]) -> None:
        text = plain(",".join(map(short_name, names))) + " ▾"
        if str(self.content) != text:
            self.update(Text(text), layout=False)

    def action_open(self) -> None:
        self.post_message(self.Opened(self.id))

    def on_click(self) -> None:
        self.action_open()


class Field(Horizontal):
    def __init__(self, name: str, control: Value | Chooser) -> None:
        if isinstance(control, Chooser):
            mark, classes = "", "choice"
        else:
            mark, classes = "◆" if control.setting.live else " ", ""
        self.label = Label(Text(mark + plain(name)))
        super().__init__(self.label, control, name=name, classes=classes)
        self.control = control

    def fit(self) -> None:
        """A value too long for its column, in the narrow or the wide form, follows its label."""
        if isinstance(self.control, Value):
            self.set_class(len(self.control.value) > 9, "long")
            self.set_class(len(self.control.value) > 15, "longer")


class Explanation(Lines):
    """The focused field's help, or what is wrong; then the size of the run."""

    help, problem, size_line = Text(), "", ""

    def draw(self, width: int, height: int) -> Iterable[Iterable[Segment]]:
        look = self.look
        text = Text(plain(self.problem), look.style(ALERT)) if self.problem else self.help
        room = height if self.problem else height - 1
        lines = self.wrapped(text, width, room)
        lines = [*(lines + [Text()] * room)[:room], Text(self.size_line, look.style(GOOD))]
        return [self.text_line(line, width) for line in lines[:height]]
