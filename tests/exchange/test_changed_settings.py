"""A table has the settings that were in force on each row, and still comes back whole."""

import numpy as np
import pandas
import pytest
from support.exchange import make_config, make_record, make_table, read

from tui_rl.exchange import table
from tui_rl.exchange.export import export
from tui_rl.experiment import Budget, Change


def branch(*timeline):
    rows = {0: [[10, 1]] * 4, 1: [[5, 2]] * 4}
    config = make_config("a2c", {"lr": 0.5}, rows, budget=Budget("episodes", 4))
    config.timeline = [Change(at=at, unit=unit, settings={"lr": lr}) for at, unit, lr in timeline]
    return config


@pytest.mark.parametrize(
    ("timeline", "rates"),
    [
        ([(2, "episodes", 0.25)], [0.5, 0.5, 0.25, 0.25] * 2),
        ([(15, "steps", 2)], [0.5, 2, 2, 2, 0.5, 0.5, 0.5, 2]),
        ([(3, "episodes", 3), (1, "episodes", "1~0")], [0.5, "1~0", "1~0", 3] * 2),
    ],
)
def test_a_row_has_the_value_that_its_episode_ended_with(timeline, rates, tmp_path):
    record = make_record(branch(*timeline))
    assert table.frame([record]).lr.tolist() == rates
    written = pandas.read_csv(export([record], tmp_path / "out.csv"), dtype=str)
    assert written.lr.tolist() == list(map(str, rates))


def test_rows_by_step_change_where_their_seed_ends_the_episode():
    config = branch((2, "episodes", 0.25))
    config.tables["steps"] = make_table("step", ["step", "loss"], [[[10, 1], [20, 1], [30, 1]]] * 2)
    tidy = table.frame([make_record(config)], tidy=True)
    assert tidy[tidy.series == "loss"].lr.tolist() == [0.5, 0.5, 0.25, 0.5, 0.25, 0.25]


def test_branches_come_back_apart_with_or_without_their_description(tmp_path):
    record = make_record(*(branch((1, "episodes", 0.1), (2, "episodes", lr)) for lr in (1, 2)))
    path = export([record], tmp_path / "out.csv")
    rows = pandas.read_csv(path)
    assert rows.config.unique().tolist() == ["lr@1=0.1 lr@2=1", "lr@1=0.1 lr@2=2"]
    (back,) = read(path)
    for old, new in zip(record.configs, back.configs, strict=True):
        assert (new.settings, new.timeline) == (old.settings, old.timeline)
        assert np.array_equal(new.grid("reward"), old.grid("reward"))

    rows.drop(columns="about").to_csv(path, index=False)
    (back,) = read(path)
    assert [(c.settings["lr"], "lr" in c.metrics) for c in back.configs] == [(0.5, False)] * 2
