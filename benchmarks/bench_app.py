"""The real app in a 120×40 pseudo-terminal, timed from the terminal's side."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import termios
import time
from collections.abc import Callable
from pathlib import Path

import pyte
from measuring import COMMAND, command, cores, heading, row, seconds, start_afresh
from rich.console import Console

import tui_rl
from tui_rl.runs.storage.store import Store
from tui_rl.views.charts import charts
from tui_rl.views.shown import shown_of
from tui_rl.views.terminal.panel import Panel
from tui_rl.views.terminal.picture import Look
from tui_rl.views.view import View

DOWN, UP, F3, RUN, STOP = "\x1b[B", "\x1b[A", "\x1bOR", "\x12", "\x18"
ESCAPE, FORK = "\x1b", "\x06"


class App:
    def __init__(self, *words: str, opens_on: str = "Welcome") -> None:
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
        self.screen = pyte.Screen(120, 40)
        self.stream = pyte.ByteStream(self.screen)
        environment = os.environ | {
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "LC_ALL": "C.UTF-8",
        }
        environment |= {"COLUMNS": "120", "LINES": "40"}
        start = time.perf_counter()
        self.process = subprocess.Popen(
            [*COMMAND, *words],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=environment,
            start_new_session=True,
        )
        os.close(theirs)
        self.first_frame = self.until(lambda text: opens_on in text) - start

    def listen(self, duration: float) -> list[tuple[float, bytes]]:
        """What arrives, and when. It is parsed later, so that parsing is not in any timing."""
        chunks, end = [], time.perf_counter() + duration
        while select.select([self.terminal], [], [], max(end - time.perf_counter(), 0))[0]:
            chunks.append((time.perf_counter(), os.read(self.terminal, 1 << 16)))
            if time.perf_counter() > end:
                break
        return chunks

    def until(self, shows: Callable[[str], bool], patience: float = 1.0) -> float:
        for _ in range(int(60 / patience)):
            found = None
            for arrived, data in self.listen(patience):
                self.stream.feed(data)
                if found is None and shows("\n".join(self.screen.display)):
                    found = arrived
            if found:
                return found
        raise TimeoutError("\n".join(self.screen.display))

    def press(
        self, keys: str, shows: Callable[[str], bool] | None = None, patience: float = 1.0
    ) -> float:
        start = time.perf_counter()
        os.write(self.terminal, keys.encode())
        if shows:
            return self.until(shows, patience) - start
        self.settle(0.5)
        return 0.0

    def settle(self, duration: float) -> int:
        data = b"".join(chunk for _, chunk in self.listen(duration))
        self.stream.feed(data)
        return len(data)

    def status(self, field: str) -> int:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def nudges(self, name: str, values: list[str]) -> float:
        """The median time from the key to the new value's finished curve."""
        times = []
        for value in values:
            label = f"● {name}={value} "
            times.append(
                self.press("]", lambda text, label=label: label in text and "finished" in text)
            )
        return statistics.median(times)

    def close(self) -> None:
        self.process.terminate()
        while self.process.poll() is None:
            select.select([self.terminal], [], [], 0.1)
            try:
                os.read(self.terminal, 1 << 16)
            except OSError:
                self.process.wait()
        os.close(self.terminal)


def redraw_seconds(episodes: int) -> float:
    shown, console = shown_of([tui_rl.run("td-lambda", episodes=episodes).record]), Console()

    def redraw() -> None:
        Panel(charts(shown, View(metric="rms_error"))[0], 80, 20, Look("dark")).lines(console)

    return statistics.median(seconds(redraw) for _ in range(21))


def poke_on_the_cliff() -> None:
    app = App()
    app.settle(2)
    choices = ("\r", "q-learning", "\r", DOWN, "\r", "CliffWalking-v1", "\r")
    for keys in (*choices, DOWN + "500", DOWN * 2 + "100"):
        app.press(keys)
    app.press(DOWN + RUN, lambda text: "finished" in text)
    before, values = app.cpu_seconds(), ["0.55", "0.6", "0.65", "0.7", "0.75"]
    took = app.nudges("alpha", values)
    row(
        "Nudge to finished curve, 100 seeds of 500 cliff episodes",
        f"{took:.2f} s, and {(app.cpu_seconds() - before) / len(values):.2f} s of CPU time",
    )
    app.close()


def open_a_long_run() -> None:
    short_episodes = ("env.max_episode_steps=3", "--episodes=1e7")
    _, trained_in = command("run", "q-learning", *short_episodes, "--json")
    app = App("attach", "last", opens_on="final reward")
    row(
        "Starting the app on a run of 10,000,000 episodes",
        f"{app.first_frame:.1f} s, and {app.cpu_seconds():.1f} s of CPU time; "
        f"{app.status('VmHWM') * 1024 / 1e6:.0f} MB, where training took {trained_in:.0f}",
    )
    app.close()


def main() -> None:
    heading("In the app, two cores", "Measured")
    example = tui_rl.run("td-lambda", episodes=10)
    tui_rl.run("a2c", episodes=1)
    with cores(2):
        app = App()
        row("First frame", f"{app.first_frame:.2f} s")
        app.settle(2)
        app.press(DOWN * 5 + RUN, lambda text: "finished" in text)
        row(
            "Nudge to finished curve, 1,000 CartPole episodes",
            f"{app.nudges('lr', ['0.005', '0.01', '0.02']):.2f} s",
        )

        row("Peak memory so far", f"{app.status('VmHWM') * 1024 / 1e6:.0f} MB")

        app.press(UP + DOWN + "0.0025" + RUN, lambda text: "lr=" not in text and "finished" in text)
        app.press(ESCAPE)
        app.press("3", lambda text: "FORK" in text)
        row(
            "Nudge to finished fork, at episode 300 of 1,000",
            f"{app.nudges('lr@300', ['0.005', '0.01', '0.02']):.2f} s",
        )
        app.press(FORK)
        app.press(FORK)
        app.press(UP + DOWN + "0.02")

        app.press(UP)
        app.press("100")
        app.press(DOWN * 3 + "10,50,mc" + UP * 3)
        app.press(RUN, lambda text: "running" in text)
        row("Sent while 3 × 100 seeds train", f"{app.settle(3) / 3e3:.1f} kB/s")
        app.press(STOP, lambda text: "stopped" in text)
        app.press("\x15400" + RUN, lambda text: "running" in text)
        answers = [
            app.press(key, lambda text, wanted=wanted: wanted in text, patience=0.11)
            for _ in range(30)
            for key, wanted in ((DOWN, "Adam's learning"), (UP, "Trials of each"))
        ]
        assert "running" in app.screen.display[0], "the run ended before the keys did"
        row(
            "A key while all cores train, 95th percentile",
            f"{1e3 * statistics.quantiles(answers, n=20)[-1]:.0f} ms",
        )
        app.press(STOP, lambda text: "stopped" in text)

        app.press(UP * 4 + "\r")
        app.press("td-lambda")
        app.press("\r")
        app.settle(1)
        app.press(DOWN * 5 + RUN, lambda text: "finished" in text)
        row(
            "Nudge to finished curve, the walk",
            f"{app.nudges('alpha', ['0.15', '0.2', '0.25', '0.3', '0.35']):.2f} s",
        )

        app.settle(2)
        before, sent = app.cpu_seconds(), app.settle(10)
        row("Idle for 10 s", f"{sent} bytes, {(app.cpu_seconds() - before) / 10:.1%} of a core")
        content = example.path.read_bytes()
        for number in range(2000 - len(Store().entries())):
            example.path.with_name(f"{number}.json").write_bytes(content)
        row(
            "Opening a list of 2,000 runs",
            f"{app.press(F3, lambda text: '2,000 runs' in text):.2f} s",
        )
        row(
            "Peak memory, after a run of 1,200 trials", f"{app.status('VmHWM') * 1024 / 1e6:.0f} MB"
        )
        app.close()

        short, long = redraw_seconds(1000), redraw_seconds(1_000_000)
        row("Redrawing 1,000 and 1,000,000 episodes", f"{1e3 * short:.1f} and {1e3 * long:.1f} ms")
        start_afresh()
        poke_on_the_cliff()
        open_a_long_run()
