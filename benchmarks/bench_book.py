"""The book's studies as whole commands, against their limits. Words pick some of them:

python benchmarks/bench_book.py bandit
"""

import os
import sys
from pathlib import Path

from measuring import command, cores, heading, row, start_afresh

import tui_rl

SECONDS, PEAK_MB, SAVED_MB = 10, 600, 30  # for each study
ALL_SECONDS = 180


def saved_megabytes() -> float:
    files = Path(os.environ["TUI_RL_DIR"]).rglob("*")
    return sum(path.stat().st_size for path in files if path.is_file()) / 1e6


def against(value: float, limit: float, digits: int) -> str:
    return f"{value:,.{digits}f}" if value <= limit else f"**{value:,.{digits}f}, over**"


def main(words: str = "") -> None:
    studies = [study for study in tui_rl.contents(words) if words or study["chapter"]]
    every = ("study", "--all", f"--find={words}")
    limits = (f"Seconds, of {SECONDS}", f"Peak MB, of {PEAK_MB}", f"Saved MB, of {SAVED_MB}")
    heading("Study, warm kernels, two cores", "Seeds", *limits)
    with cores(2):
        command(*every, "--seeds=1")  # compiles
        for study in studies:
            start_afresh()
            took, peak = command("study", study["name"])
            row(
                f"`{study['name']}`",
                f"{study['seeds']:,}" + ", scaled down" * bool(study["full"]),
                against(took, SECONDS, 1),
                against(peak, PEAK_MB, 0),
                against(saved_megabytes(), SAVED_MB, 1),
            )
        start_afresh()
        took, peak = command(*every)
    heading("One command", "Studies", f"Seconds, of {ALL_SECONDS}", "Peak MB", "Saved MB")
    sizes = (f"{peak:,.0f}", f"{saved_megabytes():,.0f}")
    row("`tui-rl study --all`", len(studies), against(took, ALL_SECONDS, 1), *sizes)


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
