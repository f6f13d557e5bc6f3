"""`tui-rl watch` in the real app: how soon a row shows, and what following a long log costs."""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench_app import App
from measuring import SCRATCH, heading, row
from tensorboard.compat.proto.event_pb2 import Event

from tui_rl.exchange.tensorboard import SIZE, checksum

ROWS, SECONDS = 1_000_000, 300  # long enough for the charts of such logs to be drawn again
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


def reward(k: int) -> int:
    return 10 + k * 7919 % 490


def event(k: int) -> bytes:
    logged = Event(wall_time=k / 100, step=250 * k)
    logged.summary.value.add(tag="charts/episodic_return", simple_value=reward(k))
    data = logged.SerializeToString()
    return (size := SIZE.pack(len(data))) + checksum(size) + data + checksum(data)


LOGS: dict[str, tuple[bytes, Callable[[int], bytes]]] = {  # each one's header, and its kth row
    "monitor.csv": (
        b'#{"t_start": 1700000000.0, "env_id": "CartPole-v1"}\nr,l,t\n',
        lambda k: f"{reward(k)}.0,{reward(k)},{k / 100}\n".encode(),
    ),
    "progress.csv": (
        b"time/total_timesteps,rollout/ep_rew_mean,a,b,c,d,e,f\n",
        lambda k: f"{250 * k},{reward(k)}{f',{1 / reward(k):.5f}' * 6}\n".encode(),
    ),
    "events.out.tfevents.1": (b"", event),
}


def long_logs() -> None:
    """An app for each, all at once. Every log gains ten rows a second."""
    folder, apps, opening = Path(tempfile.mkdtemp(dir=SCRATCH.name)), {}, {}
    for name, (header, make) in LOGS.items():
        (folder / name).write_bytes(header + b"".join(map(make, range(ROWS))))
        apps[name] = App("watch", str(folder / name), opens_on="●")
        apps[name].settle(3)
        opening[name] = apps[name].cpu_seconds()

    waits: dict[str, list[float]] = {name: [] for name in LOGS}
    before = {name: app.cpu_seconds() for name, app in apps.items()}

    def grow(name: str) -> None:
        for count in range(ROWS + 10, ROWS + 10 * SECONDS + 1, 10):
            written = time.perf_counter()
            with (folder / name).open("ab") as file:
                file.write(b"".join(map(LOGS[name][1], range(count - 10, count))))
            waits[name].append(apps[name].until(lambda s, n=count: f"{n:,} rows" in s) - written)

    start = time.perf_counter()
    with ThreadPoolExecutor() as threads:
        list(threads.map(grow, LOGS))
    took = time.perf_counter() - start
    heading(f"{ROWS:,} rows", "Opening, CPU s", "Following, of a core", "Until a row is counted")
    for name, app in apps.items():
        share = (app.cpu_seconds() - before[name]) / took
        row(f"`{name}`", f"{opening[name]:.1f}", f"{share:.1%}", spread(waits[name]))
        app.close()


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.1f} s, {max(seconds):.1f} s"


def main() -> None:
    heading("Watching a log, in the app", "Measured")
    found = delays()
    row(f"Until a Stable-Baselines3 episode shows: median, most of {len(found)}", spread(found))
    long_logs()


if __name__ == "__main__":
    main()
