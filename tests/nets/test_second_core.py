"""A second core takes work from large networks, and changes no result."""

import math
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from support.training import job_of

from tui_rl import snapshot
from tui_rl.execution.workers import LocalWorker
from tui_rl.experiment import Experiment
from tui_rl.jit import kernel
from tui_rl.maths.random import Random
from tui_rl.nets.early_start import EarlyStart
from tui_rl.nets.helper import DONE, TAKEN, helping
from tui_rl.nets.network import Network
from tui_rl.runs.model import STARTED
from tui_rl.training import spreading

ROWS = 203
INPUTS, GRADIENT = (np.random.default_rng(n).normal(size=(ROWS, n)).astype("f") for n in (3, 1))


def network(hidden, is_twin, source=None):
    made = Network(SimpleNamespace(hidden=hidden), 3, 1, ROWS, source, is_twin=is_twin)
    made.initialise(Random())
    return made


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_the_helper_does_each_call_of_a_twin_as_it_would_be_done_alone():
    source = network("96x96", is_twin=False)
    alone, twin = (network("96x96", is_twin, source) for is_twin in (False, True))
    early, (shared,) = twin.early_start(), twin.shared_work()
    calls = {
        "forward": (INPUTS,),
        "input_gradient": (GRADIENT,),
        "backward": (INPUTS, GRADIENT, 0.01, 0.5),
        "soft_update": (0.25,),
    }
    with helping([shared]):
        for name, arguments in calls.items():
            kernel(getattr(EarlyStart, name))(early, *arguments)
            wait_until(lambda: shared.handover.state[0] == DONE)
            found = kernel(getattr(type(shared), name))(shared, *arguments)
            np.testing.assert_array_equal(found, getattr(alone, name)(*arguments))
            np.testing.assert_array_equal(twin.model.weights, alone.model.weights)


def test_work_that_fails_on_the_helper_fails_for_its_caller():
    twin, wrong = network("96x96", is_twin=True), np.zeros((2, 4), np.float32)
    early, (shared,) = twin.early_start(), twin.shared_work()
    with helping([shared]):
        kernel(EarlyStart.forward)(early, wrong)
        wait_until(lambda: all(thread.name != "second core" for thread in threading.enumerate()))
        assert shared.handover.state[0] != TAKEN
        with pytest.raises(ValueError, match="do not fit"):
            kernel(type(shared).forward)(shared, wrong)


def test_shared_products_give_the_same_bits():
    alone, helped = (network("256x200", is_twin=False) for _ in range(2))
    (shared,) = helped.shared_work()
    helpers_scratch = shared._helpers_multiply.function.__self__._panel

    def learn_and_see_if_helped():
        for each in (alone, helped):
            each.forward(INPUTS)
            each.backward(INPUTS, GRADIENT, 0.001, math.inf)
        np.testing.assert_array_equal(helped.model.weights, alone.model.weights)
        return helpers_scratch.any()

    with helping([shared]):
        for _ in range(3):
            helpers_scratch[:] = 0
            wait_until(learn_and_see_if_helped)


@pytest.mark.parametrize("algorithm", ["sac", "td3"])
def test_a_trial_ends_in_the_same_state_with_an_idle_core(algorithm, monkeypatch):
    settings = {"hidden": "256x256", "batch_size": 128, "learning_starts": 0}
    job, helped = job_of(Experiment.of(algorithm, settings, steps=30)), []
    monkeypatch.setattr(spreading, "helping", lambda work: helped.append(work) or helping(work))

    def final_state(cores):
        worker = LocalWorker()
        worker.cores = cores
        worker.begin(job)
        while (update := worker.advance(0.02)).statuses == [STARTED]:
            pass
        assert not update.error
        return snapshot.dumps({"agent": worker._trainer.trial.agent})

    alone = final_state(1)
    assert not helped
    assert final_state(2) == alone
    assert len(helped[0]) == {"sac": 3, "td3": 4}[algorithm]  # the second twins, and the actors
