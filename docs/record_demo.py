"""Record the README's animation from the real app, in real time: python docs/record_demo.py

It needs the `benchmarks` extra. Run it twice after an edit, so that no compiling is in the film.
"""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pyte
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

COLUMNS, LINES, WIDTH, HEIGHT = 110, 30, 8, 16  # the last two are a cell's pixels
FRAME = 0.2  # seconds
DOWN, ESCAPE, RUN, FORK, STUDIES = "\x1b[B", "\x1b", "\x12", "\x06", "\x1bOS"
SCRIPT = [  # a caption, the keys to press, and the seconds to wait
    ("Ctrl-R trains", DOWN * 5 + RUN, 1.6),
    ("] doubles the learning rate, and trains again", "]", 1.2),
    ("] doubles the learning rate, and trains again", "]", 1.6),
    ("Esc, 1 rewinds", ESCAPE, 0.4),
    ("Esc, 1 rewinds", "1", 1.2),
    ("] doubles the rate from there on, in a fork", "]", 2.2),
    ("F4 lists the book's experiments", STUDIES, 1.4),
    ("/ searches them", "/example 6.6", 1.0),
    ("Enter runs one", "\r", 0.4),
    ("Enter runs one", "\r", 2.0),
    ("] pokes it", "]", 2.4),
]
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]  # by bit
FONT = ImageFont.truetype(font_manager.findfont("DejaVu Sans Mono"), 13)


def colour(name: str, default: str) -> str:
    return (
        default if name == "default" else name if name.isalpha() and len(name) != 6 else f"#{name}"
    )


@cache
def cell(character: Any) -> Image.Image:
    ink, paper = colour(character.fg, "#e0e0e0"), colour(character.bg, "#121212")
    ink, paper = (paper, ink) if character.reverse else (ink, paper)
    image = Image.new("RGB", (WIDTH, HEIGHT), paper)
    pen, dots = ImageDraw.Draw(image), ord(character.data or " ") - 0x2800
    if not 0 <= dots < 256:
        pen.text((0, 0), character.data, ink, FONT)
    for bit, (x, y) in enumerate(BRAILLE_DOTS):  # the font has none
        if 0 <= dots < 256 and dots >> bit & 1:
            pen.rectangle((1 + 4 * x, 1 + 4 * y, 2 + 4 * x, 2 + 4 * y), ink)
    return image


def picture(screen: pyte.Screen, caption: str) -> Image.Image:
    image = Image.new("RGB", (COLUMNS * WIDTH, (LINES + 2) * HEIGHT), "#f4f4f4")
    for line in range(LINES):
        for column in range(COLUMNS):
            image.paste(cell(screen.buffer[line][column]), (column * WIDTH, line * HEIGHT))
    ImageDraw.Draw(image).text(
        (image.width / 2, (LINES + 1) * HEIGHT), caption, "black", FONT, "mm"
    )
    return image.quantize(64, dither=Image.Dither.NONE)


def output_of(terminal: int, seconds: float) -> bytes:
    data, end = b"", time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        data += os.read(terminal, 1 << 16) if select.select([terminal], [], [], left)[0] else b""
    return data


def play(folder: str) -> Iterator[tuple[str, bytes]]:
    """Each frame's caption, and what the app sent during it."""
    terminal, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", LINES, COLUMNS, 0, 0))
    environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    environment |= {"LC_ALL": "C.UTF-8", "XDG_STATE_HOME": folder, "TUI_RL_DIR": f"{folder}/runs"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    app = subprocess.Popen([sys.executable, "-m", "tui_rl"], env=environment, **streams)
    try:
        yield SCRIPT[0][0], output_of(terminal, 4)
        for caption, keys, seconds in SCRIPT:
            os.write(terminal, keys.encode())
            for _ in range(round(seconds / FRAME)):
                yield caption, output_of(terminal, FRAME)
    finally:
        app.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recorded = list(play(scratch))
    screen, frames = pyte.Screen(COLUMNS, LINES), []
    stream = pyte.ByteStream(screen)
    for caption, data in recorded:
        stream.feed(data)
        frames.append(picture(screen, caption))
    path = Path(__file__).with_name("demo.gif")
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=1000 * FRAME, loop=0)
