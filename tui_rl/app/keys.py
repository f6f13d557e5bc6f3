"""Declaring keys once, for the key bar, the help screen, the command palette and the manual."""

from collections.abc import Iterable, Iterator

from textual.binding import Binding


def key(
    keys: str, action: str, word: str, meaning: str, show: bool = False, **more: object
) -> Binding:
    more.setdefault("key_display", "enter" if keys == "enter" else None)
    return Binding(keys, action, word, show=show, tooltip=meaning, **more)  # type: ignore[arg-type]


def pair(
    back: str,
    on: str,
    action: str,
    display: str,
    word: str,
    meaning: str,
    show: bool = False,
    priority: bool = False,
) -> tuple[Binding, Binding]:
    """Two keys that do one thing in opposite directions, and are explained together."""
    return (
        Binding(back, f"{action}(-1)", show=False, priority=priority),
        key(on, f"{action}(1)", word, meaning, show, key_display=display, priority=priority),
    )


def explained(bindings: Iterable[object]) -> Iterator[tuple[str, str]]:
    for binding in bindings:
        if isinstance(binding, Binding) and binding.tooltip:
            name = binding.key.split(",")[0]
            yield binding.key_display or name.replace("escape", "esc"), binding.tooltip
