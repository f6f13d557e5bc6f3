"""How trials are spread over GPUs, with torch made to count three."""

import pytest
import torch

from tui_rl.errors import InputError
from tui_rl.execution import gpus, workers
from tui_rl.experiment import Experiment
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record


@pytest.fixture(autouse=True)
def three_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(workers, "usable_cores", lambda: 32)


def planned(device):
    return plan(Experiment.of("dqn", {"device": device}))


@pytest.mark.parametrize(
    ("device", "jobs", "gpus_used", "count"),
    [("cuda", None, 3, None), ("cuda:1", None, 1, None), ("cpu", None, 0, 32), ("cuda", 9, 0, 9)],
)
def test_the_gpus_limit_the_workers_unless_jobs_is_given(device, jobs, gpus_used, count):
    made = workers.local_workers(jobs)(planned(device).experiment)
    assert len(made) == (count or gpus_used * gpus.TRIALS_PER_GPU)


def test_workers_take_the_gpus_in_turn_unless_one_is_named():
    def taken(device):
        return [gpus.on_own_gpu({"device": device}, worker)["device"] for worker in range(4)]

    assert taken("cuda") == ["cuda:0", "cuda:1", "cuda:2", "cuda:0"]
    assert taken("cuda:1") == ["cuda:1"] * 4


def test_the_launcher_checks_a_gpu_without_using_it():
    assert new_record(planned("cuda:2")).configs[0].settings["device"] == "cuda:2"
    with pytest.raises(InputError, match="finds only 3 CUDA GPUs"):
        new_record(planned("cuda:3"))
    assert not torch.cuda.is_initialized()
