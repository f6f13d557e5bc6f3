"""A trial's whole state as bytes, so that stopping, saving and resuming are one thing."""

from typing import Any

import numpy as np

from tui_rl import snapshot
from tui_rl.agents.base import Agent
from tui_rl.jit.objects import attributes, is_shared
from tui_rl.runs.storage import migration
from tui_rl.snapshot import Misfit
from tui_rl.training.job import Job
from tui_rl.training.seeding import global_generators
from tui_rl.training.timeline import Timeline
from tui_rl.training.trial import Trial


def _parts(trial: Trial) -> dict[str, Any]:
    return {name: getattr(trial, name) for name in ("agent", "env", "step", "tracker", "frames")}


def capture(trial: Trial, timeline: Timeline, seconds: float) -> bytes:
    """Raises NotSaveable if the agent holds something like an open file."""
    generators = {} if trial.compiled_only else global_generators()
    states = {name: snapshot.generator_state(g) for name, g in generators.items()}
    facts: dict[str, Any] = {"passed": timeline.passed} if timeline.passed else {}
    return snapshot.dumps(_parts(trial), seconds=seconds, generators=states, **facts)


def _reader(job: Job) -> snapshot.Reader:
    assert job.checkpoint
    content = migration.checkpoint(job.checkpoint, job.task)
    return snapshot.Reader(content, snapshot.classes_of(job.agent))


def restore(trial: Trial, timeline: Timeline) -> float:
    """Put the job's checkpoint into a new trial, and return its seconds of training.

    Anybody may have written it. Every array must have the shape and type that the trial's has,
    and a position is checked either here, by its part, or wherever compiled code uses it.
    """
    reader = _reader(trial.job)
    if not reader.exact:
        raise Misfit("the agent keeps something that cannot be copied exactly, such as a view")
    for name, part in _parts(trial).items():
        reader.read(name, part)
    step, tracker, limit = trial.step, trial.tracker, trial.job.task.time_limit
    in_range = 0 <= step.elapsed.min() <= step.elapsed.max() <= limit
    if not (
        in_range and step.learning and tracker.interval_start <= step.count >= tracker.episodes
    ):
        raise Misfit("its counts do not add up")
    try:
        passed = dict(reader.facts.get("passed", {}))
        timeline.passed = {k: (int(steps), int(ended)) for k, (steps, ended) in passed.items()}
        if not all(0 <= n <= step.count for point in timeline.passed.values() for n in point):
            raise ValueError("its counts do not add up")
        for name, generator in ({} if trial.compiled_only else global_generators()).items():
            if name in reader.facts["generators"]:  # last, as restoring may have drawn from them
                snapshot.set_generator_state(generator, reader.facts["generators"][name])
        return min(max(float(reader.facts["seconds"]), 0.0), 1e15)
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise Misfit(str(error)) from error


def restore_policy(agent: Agent, job: Job) -> dict[str, Any]:
    """Only the agent, to act. Return what the checkpoint holds of a Gymnasium env's wrappers."""
    reader = _reader(job)
    reader.read("agent", agent)
    if job.best:
        _use_best(agent)
    return reader.state_of("env") if job.env.uses_gymnasium else {}


def _use_best(agent: Agent) -> None:
    """In the agent and its parts, each `best_x` takes the place of `x`."""
    for part in snapshot.parts_of(agent, set()):
        for name, value in attributes(part).items():
            if hasattr(type(value), "use_best"):
                value.use_best()
            elif name.startswith("best_"):
                current = vars(part).get(name.removeprefix("best_"))
                in_place = is_shared(part) or not part.saves_private
                if in_place and isinstance(current, np.ndarray):
                    current[...] = value
                else:
                    setattr(part, name.removeprefix("best_"), value)
