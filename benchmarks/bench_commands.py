"""Whole commands, from the shell's point of view, with saving."""

import statistics
import tempfile

from measuring import command, cores, heading, row

from tui_rl.agents import catalogue
from tui_rl.runs.storage.store import Store


def main() -> None:
    heading("Command, warm kernels, two cores", "Seconds", "Peak MB", "JSON, MB")
    with cores(2):
        for words, repeats in (
            ("--version", 5),
            ("--help", 5),
            ("run a2c", 5),
            ("study fig-12-3", 3),
            ("study fig-12-6", 3),
            ("study fig-12-8", 3),
            ("study cartpole-n-steps", 1),
            ("list", 5),
            ("show last", 3),
        ):
            trains = words.startswith(("run", "study"))
            command(*words.split(), *["--episodes=1", "--seeds=1"] * trains)
            took, peaks = zip(*(command(*words.split()) for _ in range(repeats)), strict=True)
            size = f"{Store().find('last').stat().st_size / 1e6:.1f}" if trains else ""
            row(f"`tui-rl {words}`", f"{statistics.median(took):.2f}", f"{max(peaks):.0f}", size)

        heading("With an empty kernel cache", "Seconds", "Peak MB")
        for name in catalogue.built_in():
            words = ["run", name, *["--episodes=1"] * (name != "a2c")]
            with tempfile.TemporaryDirectory() as empty:
                took, peak = command(*words, TUI_RL_CACHE=empty)
            row(f"`tui-rl {' '.join(words)}`", f"{took:.1f}", f"{peak:.0f}")
