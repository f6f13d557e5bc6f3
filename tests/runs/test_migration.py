"""Every frozen run of format version 1 opens whole, and is left as it is."""

import heapq
import itertools
import json
import os
import shutil
import sqlite3
from contextlib import closing

import jsonschema
import numpy as np
import pytest
from support.saved import DATA, FROZEN, contents, results_of, strict

import tui_rl
from tui_rl.runs.storage import migration, store
from tui_rl.runs.storage.checkpoints import Checkpoint, Checkpoints

SCHEMA = json.loads((DATA.parent.parent / "docs" / "run.schema.json").read_text())
FILES = sorted(DATA.glob("v1*/*.json"))
WITH_WEIGHTS = [path for path in FILES if path.with_suffix(".weights").exists()]
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def changed(tmp_path, path, change):
    data = strict(path)
    change(data)
    (tmp_path / "changed.json").write_text(json.dumps(data))
    return store.load(tmp_path / "changed.json")


@each_file
def test_it_opens_with_all_that_its_file_holds(path):
    before, old, record = contents(path.parent), strict(path), store.load(path)
    assert contents(path.parent) == before
    header, details, experiment = old["header"], old["details"], record.experiment
    for name in ("id", "name", "env", "episodes", "steps", "seeds", "first_seed", "score_name"):
        assert getattr(record.header, name) == header[name]
    assert (experiment.env, experiment.episodes) == ([header["env"]], header["episodes"])
    assert record.details.versions == details["versions"]
    for stored, config in zip(old["configurations"], record.configs, strict=False):
        assert (config.threshold, config.scene) == (details["threshold"], details["scene"])
        assert stored["settings"].items() <= config.settings.items()
        assert config.true_values == stored["true_values"]
        for sample in stored["samples"]:
            assert sample.items() <= vars(config.samples[sample["episode"]]).items()
        for name, trials in stored["metrics"].items():
            for trial, values in enumerate(trials):
                if header["status"] != "running" and (name != "length" or not details["averaged"]):
                    np.testing.assert_array_equal(config.series(name, trial), np.float64(values))


@each_file
def test_it_is_saved_again_in_the_current_format(path, tmp_path):
    record = store.load(path)
    store.write(record, tmp_path / "new.json")
    jsonschema.validate(strict(tmp_path / "new.json"), SCHEMA)
    again = store.load(tmp_path / "new.json")
    assert results_of(again) == results_of(record)
    assert (again.experiment, again.details) == (record.experiment, record.details)


@each_file
def test_it_lists_as_it_opens(path):
    listed, opened = store.read_header(path), store.load(path).header
    assert (listed.status, listed.env_steps) == (opened.status, opened.env_steps)
    assert listed.score == pytest.approx(opened.score)


@each_file
def test_its_grids_hold_exactly_its_configurations(path):
    record = store.load(path)
    grids = record.experiment.grids
    if record.details.imported_from:
        assert (grids, record.configs[0].budget) == ([], None)
    elif record.experiment.search:
        ((algorithm, space),) = strict(path)["details"]["search"]["space"].items()
        assert grids == [{"algorithm": [algorithm], **space}]
        assert record.details.search_complete == (record.header.status == "finished")
    else:
        assert covered(grids) == settings_of(record)


def covered(grids):
    choices = [zip(g, c, strict=True) for g in grids for c in itertools.product(*g.values())]
    return sorted(repr(sorted(choice)) for choice in choices)


def settings_of(record):
    found = [{"algorithm": config.algorithm} | config.settings for config in record.configs]
    return sorted(repr(sorted(settings.items())) for settings in found)


def test_part_of_a_grid_becomes_several(tmp_path):
    record = changed(tmp_path, FROZEN / "grid.json", lambda data: data["configurations"].pop())
    assert len(record.experiment.grids) == 2
    assert covered(record.experiment.grids) == settings_of(record)


def test_an_extended_search_draws_no_more(tmp_path):
    def extend(data):
        data["header"]["status"], data["details"]["search"]["space"] = "stopped", {}

    record = changed(tmp_path, FROZEN / "search.json", extend)
    assert record.details.search_complete
    assert covered(record.experiment.grids) == settings_of(record)


def test_settings_keep_the_meaning_that_they_had():
    settings = {
        name: store.load(DATA / "v1-agents" / f"{name}.json").configs[0].settings
        for name in ("a2c", "dqn", "sac", "ppo", "reinforce")
    }
    assert [found.get("reward_scale") for found in settings.values()] == [1, 1, 1, 0.1, None]
    assert (settings["dqn"]["schedule_steps"], settings["dqn"]["exploration_steps"]) == (50000, 300)


def test_only_the_cartpole_studies_keep_a_window_of_20(tmp_path):
    question = "Do twin critics and a slow target copy make A2C steadier?"
    path = FROZEN / "finished.json"
    study = changed(tmp_path, path, lambda data: data["details"].update(question=question))
    assert (study.experiment.solved_window, store.load(path).experiment.solved_window) == (20, 100)


def test_imported_means_stand_at_their_steps():
    (config,) = store.load(DATA / "v1-imported" / "progress.json").configs
    (table,) = config.tables.values()
    assert (table.axis, config.episodes.tolist()) == ("step", [0])
    assert table.positions("step").tolist() == list(range(500, 4001, 500))
    assert config.series("reward")[-1] == 23.19


def test_a_killed_search_has_the_configurations_in_its_journal():
    record = store.load(DATA / "v1-killed-search" / "killed-search.json")
    assert (record.header.status, len(record.configs), record.env_steps) == ("interrupted", 9, 270)
    assert np.mean(record.configs[0].grid("rms_error")) > 0


def test_a_journal_reads_the_same_after_an_editor_sorted_the_run(folder):
    shutil.copytree(FROZEN, folder)
    path = folder / "interrupted.json"
    before = store.load(path).configs[0]
    path.write_text(json.dumps(strict(path), sort_keys=True))
    after = store.load(path).configs[0]
    assert after.metrics != before.metrics
    assert (after.steps.tolist(), after.episodes.tolist()) == ([59], [len(after.series("reward"))])
    for metric in before.metrics:
        np.testing.assert_array_equal(after.series(metric), before.series(metric))


def test_a_journal_cut_anywhere_gives_the_episodes_before_the_cut(folder):
    shutil.copytree(FROZEN, folder)
    content, counts = (FROZEN / "interrupted.journal").read_bytes(), []
    whole = store.load(folder / "interrupted.json").configs[0].series("length").tolist()
    for size in range(0, len(content), 173):
        (folder / "interrupted.journal").write_bytes(content[:size] + bytes(size % 2 * 50))
        lengths = store.load(folder / "interrupted.json").configs[0].series("length").tolist()
        assert lengths == whole[: len(lengths)]
        counts.append(len(lengths))
    assert counts == sorted(counts)
    assert len(set(counts)) > 5


@pytest.mark.parametrize("indent", [None, 2])
def test_starring_an_interrupted_run_keeps_its_journal_readable(indent, folder):
    shutil.copytree(FROZEN, folder)
    path = folder / "interrupted.json"
    if indent:
        path.write_text(json.dumps(strict(path), indent=indent))
    store.edit(path, starred=True)
    assert (store.load(path).header.starred, store.load(path).env_steps) == (True, 59)


@pytest.mark.parametrize("path", WITH_WEIGHTS, ids=lambda path: path.stem)
def test_its_weights_are_read_until_later_ones_replace_them(path, tmp_path):
    copy = shutil.copy(path.with_suffix(".weights"), tmp_path / "run.weights")
    with closing(sqlite3.connect(copy)) as database:
        ((steps, content),) = database.execute("select steps, state from states")
    checkpoints = Checkpoints(tmp_path / "run.json", strict(path)["header"]["id"])
    assert checkpoints.set_aside_if_damaged() is None
    assert (checkpoints.steps(), checkpoints.read(0, 0)) == (
        {(0, 0): steps},
        Checkpoint(steps, content),
    )
    assert copy.read_bytes() == path.with_suffix(".weights").read_bytes()
    checkpoints.write({(0, 0): Checkpoint(steps - 1, b"earlier")})
    assert checkpoints.read(0, 0) == Checkpoint(steps, content)
    checkpoints.write({(0, 0): Checkpoint(steps + 1, b"later")})
    assert checkpoints.read(0, 0) == Checkpoint(steps + 1, b"later")
    assert checkpoints.read(0, 0, at_most=steps) is None


def episodes_of(envs, ticks, length_at):
    """The end and the length of each episode of envs that step together, in order."""
    under_way, ended = sorted((n := length_at(0), env, n) for env in range(envs)), []
    while under_way[0][0] <= ticks:
        end, env, length = under_way[0]
        ended.append((end, length))
        heapq.heapreplace(under_way, (end + (length := length_at(end)), env, length))
    return np.array(ended).T


@pytest.mark.parametrize(("envs", "ticks"), [(2, 9000), (8, 3750), (32, 3000), (128, 4000)])
def test_the_steps_of_many_envs_are_recovered(envs, ticks):
    ends, lengths = episodes_of(envs, ticks, lambda _: 200)
    assert migration.episode_ends(lengths, envs, ticks).tolist() == ends.tolist()

    random = np.random.default_rng(0)
    ends, lengths = episodes_of(
        envs, ticks, lambda t: int(min(8 + random.gamma(3, 7 + 500 * (t / ticks) ** 2), 500))
    )
    errors = np.abs(migration.episode_ends(lengths, envs, ticks) - ends)
    assert errors.mean() < 0.003 * ticks
    assert errors.mean() < np.abs(np.cumsum(lengths) / envs - ends).mean() / 3


def test_a_run_of_three_envs_has_a_step_for_each_episode():
    (config,) = store.load(DATA / "v1-agents" / "ppo.json").configs
    steps = config.tables["episodes"].positions("step")
    # Lengths 13, 25, 30, 9, 14 and 30 can end in that order in only one way, as none exceeds 30.
    assert (steps[:6] / 3).tolist() == [13, 25, 30, 30 + 9, 25 + 14, 13 + 30]
    assert (np.diff(steps) >= 0).all()
    assert steps[-1] <= config.steps[0]


def test_a_kill_at_any_write_of_a_resume_loses_nothing(folder, tmp_path, monkeypatch):
    shutil.copytree(FROZEN, folder)
    old, copies = store.load(folder / "interrupted.json"), []

    def sync(_):
        copies.append(tmp_path / f"killed {len(copies)}")
        shutil.copytree(folder, copies[-1], ignore=shutil.ignore_patterns(".*", "*.lease"))

    with monkeypatch.context() as patch:
        patch.setattr("tui_rl.runs.storage.lease.HEARTBEAT_SECONDS", 1000)
        patch.setattr(os, "fsync", sync)
        tui_rl.resume("interrupted")
    assert {strict(copy / "interrupted.json")["version"] for copy in copies} == {1, 2}
    rewards = old.configs[0].series("reward").tolist()
    for copy in copies:
        record = store.load(copy / "interrupted.json")
        assert record.env_steps >= 59
        assert record.configs[0].series("reward")[: len(rewards)].tolist() == rewards
        assert Checkpoints(record.path, record.header.id).read(0, 0, record.env_steps).steps >= 59
