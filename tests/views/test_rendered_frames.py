"""An env's frames in a terminal's cells."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rich.segment import Segment

from tui_rl.views.scenes.rendered import lines_of
from tui_rl.views.terminal.picture import Look

LOOKS = [Look("dark"), Look("ansi"), Look("none"), Look("ansi", True), Look("none", True)]


def text_of(lines):
    return ["".join(segment.text for segment in line) for line in lines]


@given(arrays(np.uint8, (6, 9, 3), elements=st.sampled_from([0, 255])))
def test_half_blocks_give_back_every_pixel(pixels):
    found = []
    for line in lines_of(pixels, 9, 3, Look("dark")):
        cells = [(mark, segment.style) for segment in line for mark in segment.text]
        for inked in ("▀█", "▄█"):
            found.append([(s.color if mark in inked else s.bgcolor).triplet for mark, s in cells])
    np.testing.assert_equal(found, pixels)


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("shape", [(1, 1), (10, 10), (210, 160), (3, 240)])
@pytest.mark.parametrize("room", [(1, 1), (38, 5), (138, 36)])
def test_a_picture_fits_and_uses_only_what_the_terminal_has(look, shape, room):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    lines = lines_of(pixels, *room, look)
    assert len(lines) == room[1] and 0 < max(map(Segment.get_line_length, lines)) <= room[0]
    colours = [c for line in lines for s in line for c in (s.style.color, s.style.bgcolor) if c]
    assert look.has_shades or all(colour.number < 16 for colour in colours)
    assert look.has_colour or not colours
    assert not look.ascii or "".join(text_of(lines)).isascii()


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("background", [0, 255])
def test_a_small_ball_is_still_seen(look, background):
    empty = np.full((200, 200, 3), background, np.uint8)
    with_ball = empty.copy()
    with_ball[100:104, 100:103] = 255 - background
    assert lines_of(with_ball, 40, 20, look) != lines_of(empty, 40, 20, look)


def test_text_keeps_its_colours_and_no_other_escape():
    lines = lines_of(
        "a\x1b[41mb\x1b[0m\x1b[2J\x1b]8;;http://x\x1b\\c\x07\n[bold]d\te", 11, 2, LOOKS[0]
    )
    assert [line.strip(" �") for line in text_of(lines)] == ["abc", "[bold]d e"]
    styles = {segment.text[:1]: segment.style for segment in lines[0]}
    assert styles["b"].bgcolor.number == 1 and not styles["c"].link
