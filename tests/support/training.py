"""Small real runs: training them, stopping them at a chosen step, and comparing them."""

import json
import threading
from pathlib import Path

import numpy as np

import tui_rl
from tui_rl.agents import catalogue
from tui_rl.envs import lookup
from tui_rl.errors import TrialError
from tui_rl.execution import launch
from tui_rl.execution.workers import LocalWorker
from tui_rl.experiment import Experiment
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.planning.repeats import repeat_of
from tui_rl.planning.trust import check_trainable
from tui_rl.runs.storage import document, store
from tui_rl.runs.storage.checkpoints import Checkpoints
from tui_rl.training.job import Trials, make_job, sources_of
from tui_rl.training.trainer import Trainer

OWN_ENVS = Path(__file__).parents[1] / "data" / "own-envs"
SMALL = {
    "a2c": {"n_steps": 5, "twin": True, "tau": 0.5},
    "ppo": {"n_envs": 3, "rollout": 16, "batch_size": 16},
    "dqn": {"learning_starts": 20, "buffer_size": 100, "train_every": 4, "gradient_steps": 1},
    "pqn": {"n_envs": 2, "rollout": 16, "batch_size": 16},
    "td3": {"learning_starts": 20, "buffer_size": 100, "hidden": "16", "batch_size": 8},
    "sac": {"learning_starts": 20, "buffer_size": 100, "hidden": "16", "batch_size": 8},
}
SHORT_EPISODES = {"env.max_episode_steps": 30}


# Where an algorithm's own env has episodes too short, or rewards too rare, for a small run.
SMALL_ENVS = dict.fromkeys(
    ("dyna-q", "prioritized-sweeping", "mc-control", "off-policy-mc-control", "rtdp"),
    "CliffWalking-v1",
)
SMALL_ENVS |= dict.fromkeys(
    ("value-iteration", "policy-iteration", "q-planning"), "FrozenLake8x8-v1"
)
SMALL_ENVS |= dict.fromkeys(("monte-carlo", "off-policy-monte-carlo"), "RandomWalk-v0")


def own_env(name):
    return f"{OWN_ENVS / 'envs.py'}:{name}"


def small(algorithm, settings=(), **options):
    budget = {} if "steps" in options else {"episodes": 24}
    settings = SMALL.get(algorithm, {}) | SHORT_EPISODES | dict(settings)
    return Experiment.of(algorithm, settings, **budget | {"seeds": 2} | options)


def is_continuing(algorithm):
    return lookup.find(catalogue.find(algorithm).default_env).continuing


def small_of_any(algorithm, settings=(), **options):
    """As `small`, for any built-in algorithm. A task that never ends has a budget of steps."""
    if not is_continuing(algorithm):
        return small(algorithm, settings, env=SMALL_ENVS.get(algorithm), **options)
    return Experiment.of(algorithm, dict(settings), **{"seeds": 2, "steps": 400} | options)


def ended(session):
    assert session.ended.wait(600)
    assert session.record.header.error is None
    return store.load(session.record.path)


def train(experiment, jobs=1):
    return ended(launch.start(experiment, store.Store(), launch.workers_for(jobs)))


def stopped_after(slices, begin):
    """Start a session with `begin(workers)`, and stop it after so many slices of one step."""
    started = threading.Event()

    class Stopper(LocalWorker):
        left = slices

        def advance(self, seconds):
            self.left -= 1
            if not self.left:
                started.wait()
                session.stop()
            return super().advance(0.0)

    session = begin(lambda _: [Stopper()])
    started.set()
    record = ended(session)
    assert record.header.status == "stopped"
    return record


def stopped(experiment, slices=130):
    return stopped_after(slices, lambda workers: launch.start(experiment, store.Store(), workers))


def resumed(record, **options):
    return tui_rl.resume(record.path, **{"jobs": 2} | options).record


def rerun(record, jobs=1):
    record = store.load(record.path)
    check_trainable(record, trust=True)
    return train(repeat_of(record), jobs)


def outcome(record, without=()):
    """All that a run's file holds of its training, but for the times and the notes."""
    stored = json.loads(b"".join(document.encode(record)))["configurations"]
    left_out = dict.fromkeys(("seconds", "clocks", "notes", *without))
    return record.header.status, [config | left_out for config in stored]


def restarts(record):
    return [note for config in record.configs for note in config.notes if "trained again" in note]


def checkpoint_of(record, seed=0):
    return Checkpoints(record.path, record.header.id).read(0, seed)


def job_of(experiment):
    record = new_record(plan(experiment))
    with sources_of(record).in_use():
        return make_job(record, Trials(0, [0]), None)


def rows_after_a_stop(experiment, steps):
    """The episodes of a trial that is stopped and resumed, and whether its checkpoint was used.

    It trains in this process, as starting another for each case would take longer.
    """
    trainer, job = Trainer(job_of(experiment)), job_of(experiment)
    rows = [trainer.advance(0).rows["episodes"] for _ in range(steps)]
    job.checkpoint = (saved := trainer.checkpoint()) and saved.content
    again = Trainer(job)
    rows = rows if again.restored else []
    return np.concatenate([*rows, again.advance(1e9).rows["episodes"]]), again.restored


def rows_of(experiment):
    update = Trainer(job_of(experiment)).advance(1e9)
    if update.error:
        raise TrialError(update.error)
    return update.rows["episodes"]


def load_exported(path):
    import torch  # here, as each worker imports the test module that its env comes from

    return torch.load(path, weights_only=True)
