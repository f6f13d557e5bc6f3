"""A trial's whole state as bytes, so that stopping, saving and resuming are one thing."""

from typing import Any

import numpy as np

from tui_rl import snapshot
from tui_rl.agents.base import Agent
from tui_rl.jit.objects import attributes, is_shared
from tui_rl.runs.storage import checkpoint_migration
from tui_rl.runs.storage.checkpoints import SMALL, Checkpoint
from tui_rl.snapshot import Misfit
from tui_rl.training.evaluator import Evaluator
from tui_rl.training.job import Job
from tui_rl.training.seeding import global_states, set_global_states
from tui_rl.training.timeline import Timeline
from tui_rl.training.trial import Trial

BEST = "best policy"  # by evaluation: a snapshot of its own, with only what acting needs


def _parts(trial: Trial) -> dict[str, Any]:
    return {name: getattr(trial, name) for name in ("agent", "env", "step", "tracker", "frames")}


def capture(
    trial: Trial, timeline: Timeline, evaluator: Evaluator | None, seconds: float
) -> Checkpoint:
    """Raises NotSaveable if the agent holds something like an open file.

    Large buffers are not copied, so the trial must stand still until they have been written.
    """
    values, states = _parts(trial), {} if trial.compiled_only else global_states()
    facts: dict[str, Any] = {"passed": timeline.passed} if timeline.passed else {}
    if evaluator:
        facts["evaluations"], best = evaluator.saved()
        values |= {BEST: np.frombuffer(best, np.uint8)} if best else {}
    buffers: list[Any] = []
    content = snapshot.dumps(values, buffers=buffers, seconds=seconds, generators=states, **facts)
    found = Checkpoint(trial.step.count, content, buffers, sum(map(len, buffers)))
    return found if found.borrowed > SMALL else found.copied()


def _reader(job: Job) -> snapshot.Reader:
    assert job.checkpoint
    content = checkpoint_migration.converted(job.checkpoint, job.task)
    return snapshot.Reader(content, job.agent, job.buffers, acting=bool(job.evaluate))


def _best_policy(reader: snapshot.Reader) -> bytes | None:
    return np.asarray(reader.read(BEST)).tobytes() if BEST in reader.outlines else None


def restore(trial: Trial, timeline: Timeline, evaluator: Evaluator | None) -> float:
    """Put the job's checkpoint into a new trial, and return its seconds of training.

    Anybody may have written it. Every array must have the shape and type that the trial's has,
    and a position is checked either here, by its part, or wherever compiled code uses it.
    """
    reader = _reader(trial.job)
    if not reader.exact:
        raise Misfit("the agent keeps something that cannot be copied exactly, such as a view")
    for name, part in _parts(trial).items():
        reader.read(name, part)
    step, tracker, task = trial.step, trial.tracker, trial.job.task
    limit = step.count if task.continuing else task.time_limit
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
        if evaluator:
            evaluator.restore(reader.facts["evaluations"], _best_policy(reader))
        if not trial.compiled_only:  # last, as restoring may have drawn from them
            set_global_states(reader.facts["generators"])
        return min(max(float(reader.facts["seconds"]), 0.0), 1e15)
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise Misfit(str(error)) from error


def restore_policy(agent: Agent, job: Job) -> dict[str, Any]:
    """Only the agent, to act. Return what the checkpoint holds of a Gymnasium env's wrappers."""
    reader = _reader(job)
    evaluations = reader.facts.get("evaluations")
    was_evaluated = isinstance(evaluations, dict)
    was_better = job.best and isinstance(evaluations, dict) and not evaluations.get("last_is_best")
    if was_better and (best := _best_policy(reader)):
        reader = snapshot.Reader(best, job.agent, acting=True)
    reader.read("agent", agent)
    if job.best and not was_evaluated:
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
