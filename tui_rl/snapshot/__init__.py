"""Objects as an outline in JSON and a block of bytes. Nothing is pickled, and nothing imported.

A snapshot is read back into newly made objects, which supply what is code rather than data. An
object that was in two places is in both again. Large arrays can be left out of the block, as
buffers: pieces of their own memory, which are written and read one at a time.

The outline of a number or a text is itself. Any other is a list that starts with a tag, such as
["array", [dtype, shape, start]]. `Writer.outline` writes these, and `Reader._value` reads them.
"""

from tui_rl.snapshot.content import pack
from tui_rl.snapshot.kinds import (
    GENERATORS,
    SIMPLE,
    generator_state,
    is_experience,
    parts_of,
    rows_in_use,
    saved_attributes,
    set_generator_state,
)
from tui_rl.snapshot.reader import Misfit, Reader
from tui_rl.snapshot.writer import NotSaveable, Writer, dumps

__all__ = [
    "GENERATORS",
    "SIMPLE",
    "Misfit",
    "NotSaveable",
    "Reader",
    "Writer",
    "dumps",
    "generator_state",
    "is_experience",
    "pack",
    "parts_of",
    "rows_in_use",
    "saved_attributes",
    "set_generator_state",
]
