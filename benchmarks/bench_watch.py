"""`tui-rl watch` in the real app: how soon a row shows, and what following a long log costs."""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from bench_app import App
from measuring import SCRATCH, heading, row

ROWS, SECONDS = 1_000_000, 120  # long enough for the charts of such a log to be redrawn twice
TRAINER = """
import sys, gymnasium, torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor

torch.set_num_threads(1)
model = PPO("MlpPolicy", Monitor(gymnasium.make("CartPole-v1"), sys.argv[1]), n_steps=512, seed=0)
model.set_logger(configure(sys.argv[1], ["csv"]))
model.learn(12_000)
"""


def delays() -> list[float]:
    """From the end of each episode, by the trainer's clock, until the app's table counts it."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name), "theirs")
    folder.mkdir()
    app = App("watch", str(folder), opens_on="waiting for")
    trainer = subprocess.Popen([sys.executable, "-c", TRAINER, str(folder)])
    chunks, offset = [], time.time() - time.perf_counter()
    while trainer.poll() is None:
        chunks += app.listen(1)
    chunks += app.listen(3)
    app.close()

    shown: list[float] = []
    for arrived, data in chunks:
        app.stream.feed(data)
        if found := re.search(r"● theirs +([\d,]+) ", "\n".join(app.screen.display)):
            shown += [arrived + offset] * (int(found[1].replace(",", "")) - len(shown))
    first, _, *rows = (folder / "monitor.csv").read_text().splitlines()
    ended = [json.loads(first[1:])["t_start"] + float(line.split(",")[2]) for line in rows]
    return [seen - written for seen, written in zip(shown, ended, strict=True)]


def long_log() -> None:
    log = Path(tempfile.mkdtemp(dir=SCRATCH.name), "monitor.csv")
    lengths = np.random.default_rng(0).integers(10, 500, ROWS).tolist()
    rows = "".join(f"{length}.0,{length},{k / 100}\n" for k, length in enumerate(lengths))
    log.write_text('#{"t_start": 1700000000.0, "env_id": "CartPole-v1"}\nr,l,t\n' + rows)
    app = App("watch", str(log), opens_on="solved")
    app.settle(5)
    row(f"Opening a log of {ROWS:,} rows", f"{app.cpu_seconds():.1f} s of CPU")

    before = app.cpu_seconds()
    app.settle(30)
    row("Following it while it is still", f"{(app.cpu_seconds() - before) / 30:.1%} of a core")

    before, start, count, waits = app.cpu_seconds(), time.perf_counter(), ROWS, []
    while (written := time.perf_counter()) < start + SECONDS:
        with log.open("a") as file:
            file.writelines(f"9.0,9,{(count + k) / 100}\n" for k in range(10))
        count += 10
        waits.append(app.until(lambda text, n=count: f"{n:,} rows" in text) - written)
    share = (app.cpu_seconds() - before) / (time.perf_counter() - start)
    pace = (count - ROWS) / SECONDS
    row(f"Following it at {pace:.0f} new rows a second", f"{share:.1%} of a core")
    row("Until its status line counts a row: median, most", spread(waits))
    app.close()


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.1f} s, {max(seconds):.1f} s"


def main() -> None:
    heading("Watching a log, in the app", "Measured")
    found = delays()
    row(f"Until a Stable-Baselines3 episode shows: median, most of {len(found)}", spread(found))
    long_log()


if __name__ == "__main__":
    main()
