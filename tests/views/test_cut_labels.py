"""Labels that are too long for their table."""

from tui_rl.views.tables.layout import Column, aligned


def test_a_column_that_keeps_its_end_shows_the_newest_change():
    column = Column("config", str, left=True, least=20, keeps_end=True)
    table = aligned([column], ["a2c", "lr@400=0.01 lr@516=0.005"], 20)
    lines = "".join(segment.text for segment in table.segments).splitlines()
    assert [line.rstrip() for line in lines] == ["config", "a2c", "lr@40…1 lr@516=0.005"]
