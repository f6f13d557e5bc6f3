"""The table of what differs between runs."""

from support.records import configuration, record

from tui_rl.views.shown import shown_of
from tui_rl.views.tables.differences import differences


def test_sweeps_differ_even_if_the_values_that_are_listed_do_not():
    sweeps = [[*range(12), last] for last in (12, 13, 13)]
    runs = [record(*(configuration([1.0, 2.0], lr=lr) for lr in sweep)) for sweep in sweeps]
    columns, names = differences(shown_of(runs[:2]))
    assert names == ["lr"]
    assert columns[1].cell("lr").endswith("10, 11, …")
    assert differences(shown_of(runs[1:]))[1] == []
