"""Whole commands, from the shell's point of view, with saving.

python benchmarks/bench_commands.py CHECKOUT times only the first run, beside another checkout's.
"""

import argparse
import compileall
import statistics
import tempfile
from pathlib import Path

from measuring import Cost, command, cores, cost_of, heading, row

import tui_rl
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
        for name in ("a2c", "ppo", "sac", "q-learning", "td-lambda", "ucb", "value-iteration"):
            words = ["run", name] if name == "a2c" else ["run", name, "--steps=1"]
            with tempfile.TemporaryDirectory() as empty:
                took, peak = command(*words, TUI_RL_CACHE=empty)
            row(f"`tui-rl {' '.join(words)}`", f"{took:.1f}", f"{peak:.0f}")


def first_run(checkout: Path, algorithm: str) -> Cost:
    compileall.compile_dir(checkout / "tui_rl", quiet=2)  # as installing does
    with tempfile.TemporaryDirectory() as empty:
        places = {"TUI_RL_CACHE": f"{empty}/cache", "TUI_RL_DIR": f"{empty}/runs"}
        return cost_of(["run", algorithm], places | {"PYTHONPATH": str(checkout)})


def compare(other: Path, algorithm: str, rounds: int) -> None:
    """The two take turns, so that a change in the machine's load falls on both."""
    checkouts = other, Path(tui_rl.__file__).parents[1]
    with cores(1):
        turns = [[first_run(checkout, algorithm) for checkout in checkouts] for _ in range(rounds)]
    title = f"`tui-rl run {algorithm}`, empty kernel cache, one core, median of {rounds}"
    heading(title, "Seconds", "CPU seconds", "Peak MB")
    theirs, ours = (
        [statistics.median(figures) for figures in zip(*costs, strict=True)]
        for costs in zip(*turns, strict=True)
    )
    row(other, *(f"{figure:.3g}" for figure in theirs))
    row("This checkout", *(f"{figure:.3g}" for figure in ours))
    row("Ratio", *(f"{a / b:.2f}" for a, b in zip(ours, theirs, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a folder that holds another tui_rl/")
    parser.add_argument("--algorithm", default="a2c")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not (options.checkout / "tui_rl").is_dir():
        parser.error(f"{options.checkout} holds no tui_rl/")
    compare(options.checkout.resolve(), options.algorithm, options.rounds)
