"""The pictures that an env drew itself."""

from tui_rl.views.scenes.stage import Moment
from tui_rl.views.terminal.picture import Picture
from tui_rl.views.text import one_cell_each, plain


def own_picture(moment: Moment) -> Picture:
    """The frame's picture, placed as the episode's largest is, so that it does not jump about."""
    picture, pictures = Picture(moment.width, moment.height), moment.sample.pictures
    sizes = [(len(rows), max(map(len, rows), default=0)) for rows in map(str.splitlines, pictures)]
    height, width = map(max, zip(*sizes, strict=True))
    top, left = max((moment.height - height) // 2, 0), max((moment.width - width) // 2, 0)
    for row, line in enumerate(pictures[int(moment.pose[0])].splitlines(), top):
        picture.write(row, left, one_cell_each(plain(line)))
    return picture
