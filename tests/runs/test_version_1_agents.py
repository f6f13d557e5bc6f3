"""A stopped version 1 run of every algorithm plays and goes on as it did under that version."""

import json
import shutil

import numpy as np
import pytest
import torch
from support.saved import DATA, contents
from support.training import rerun, restarts

import tui_rl

FROZEN = DATA / "v1-agents"
LINES = map(json.loads, (FROZEN / "expected.jsonl").read_text().splitlines())
EXPECTED = {line["name"]: line for line in LINES}
LOSSES = ("entropy", "policy_loss", "value_loss", "grad_norm", "entropy_weight")

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")


@pytest.fixture(autouse=True)
def copies(folder, monkeypatch):
    shutil.copytree(FROZEN, folder)
    monkeypatch.chdir(folder)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "greedy" in EXPECTED[name]])
def test_it_plays_the_same_policies_without_being_rewritten(name, folder, tmp_path):
    before, run = contents(folder), tui_rl.load(folder / f"{name}.json")
    assert run.status == "stopped"
    for which in EXPECTED[name].keys() & {"greedy", "best"}:
        rewards = run.evaluate(3, best=which == "best", trust=True).greedy[0]
        assert rewards == pytest.approx(EXPECTED[name][which], rel=1e-5)
    if name != "own-agent":  # which does not say what its policy is
        exported = torch.load(run.export(tmp_path / "policy.pt", trust=True), weights_only=True)
        assert exported.keys() & {"table", "state_dict"}
    assert contents(folder) == before


@pytest.mark.parametrize("name", EXPECTED)
def test_it_resumes_from_its_checkpoint_to_the_same_episodes(name, folder):
    record = tui_rl.resume(folder / f"{name}.json", trust=True).record
    assert (record.header.status, restarts(record)) == ("finished", [])
    expected = EXPECTED[name]["series"]
    for (config,) in (record.configs, rerun(record).configs):
        for metric, values in expected.items():
            # Networks round differently on another processor. Losses are kept to three digits.
            rounding = 2e-2 if metric in (*LOSSES, "epsilon") else 1e-4
            rounding *= "grad_norm" in expected
            np.testing.assert_allclose(
                config.series(metric), np.array(values, float), rtol=rounding, err_msg=metric
            )


def test_a_network_on_a_discrete_env_with_no_picture_resumes_from_its_checkpoint(folder):
    record = tui_rl.resume(folder / "a2c-corridor.json", steps=300, trust=True).record
    assert (record.header.status, restarts(record)) == ("finished", [])
    (again,) = rerun(record).configs
    np.testing.assert_array_equal(record.configs[0].series("reward"), again.series("reward"))
