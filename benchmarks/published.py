"""Our CartPole results beside Nicola Dainese's, and the figures in docs/results.md.

His figures are from github.com/nicoladainese96/Policy-based-RL: 10 seeds of 5,000 episodes.
Exits with 1 if a method's median is not within a factor of 1.6 of his. It takes a few minutes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import heading, row

import tui_rl
from tui_rl.runs.summary import summarise

FIGURES = Path(__file__).parent.parent / "docs/figures"
FAILED_BELOW = 250  # a final reward that is half of the best possible

# The median of episodes to solve, and how many of the 10 seeds ended below 250.
METHODS = {1: (2584, 1), 5: (854, 2), 10: (771, 0), 50: (324, 0), "mc": (255, 0), None: (373, 2)}
ABLATION = {  # by n_steps, twin and tau: with bootstrapping, then without
    (1, True, 0.197): ((1914, 0), (1721, 0)),
    (1, True, 1): ((2022, 1), (2178, 3)),
    (1, False, 0.197): ((2084, 2), (1187, 4)),
    (1, False, 1): ((2514, 2), (1702, 3)),
    ("mc", True, 1): ((268, 0), (265, 0)),
    ("mc", False, 1): ((253, 0), (275, 0)),
}
COLUMNS = (
    "Solved at, published",
    "Ours",
    "Ratio",
    "Ended below 250, published",
    "Ours",
    "Our final reward",
)


def compare(label: str, run: tui_rl.Run, place: int, published: tuple[int, int]) -> float:
    summary = summarise(run.record, run.configs[place])
    ratio, failed = summary.solved_at / published[0], np.mean(summary.seed_scores < FAILED_BELOW)
    final = f"{summary.score:.0f} ± {summary.margin:.0f}"
    row(
        label,
        published[0],
        f"{summary.solved_at:.0f}",
        f"{ratio:.2f}",
        f"{published[1] / 10:.0%}",
        f"{failed:.0%}",
        final,
    )
    return ratio


def main(folder: str) -> bool:
    heading("100 seeds", *COLUMNS)
    ratios = []
    for n_steps, published in METHODS.items():
        settings = (
            {"algorithm": "a2c", "n_steps": n_steps} if n_steps else {"algorithm": "reinforce"}
        )
        run = tui_rl.run(**settings, episodes=5000, seeds=100, solved_window=20, dir=folder)
        ratios.append(
            compare(f"a2c n_steps={n_steps}" if n_steps else "reinforce", run, 0, published)
        )

    heading("50 seeds", *COLUMNS)
    run = tui_rl.study("cartpole-bootstrap", seeds=50, dir=folder)
    for place, (config, summary) in enumerate(zip(run.configs, run.summary(), strict=True)):
        settings = config.settings
        both = ABLATION[settings["n_steps"], settings["twin"], settings["tau"]]
        label = summary["config"].partition(" terminal_reward")[0]
        compare(label, run, place, both[not settings["bootstrap"]])

    heading("Study", "JSON, MB", "Best", "Score")
    for name in ("cartpole-methods", "cartpole-n-steps", "cartpole-bootstrap", "cartpole-search"):
        run = tui_rl.study(name, dir=folder)
        run.figure().savefig(FIGURES / f"{name}.png", dpi=80)
        best = min(run.summary(), key=lambda summary: summary["rank"])
        row(name, f"{run.path.stat().st_size / 1e6:.1f}", best["config"], f"{best['score']:.4g}")
    return all(1 / 1.6 < ratio < 1.6 for ratio in ratios)


if __name__ == "__main__":
    FIGURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(scratch))
