"""Playing a trained policy on fresh episodes, without learning."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from tui_rl import user_code
from tui_rl.agents.base import Agent
from tui_rl.arrays import Floats
from tui_rl.envs import Step
from tui_rl.errors import InputError, TrialError
from tui_rl.execution.weights import final_weights, trials_with_weights
from tui_rl.execution.workers import LocalWorker, Worker
from tui_rl.experiment import Budget
from tui_rl.planning.trust import check_trainable
from tui_rl.runs import stats
from tui_rl.runs.estimates import mean_of_known, quietly
from tui_rl.runs.labels import distinct, short_name
from tui_rl.runs.model import STARTED, Record, Sample, Update
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.settings import Count, Device
from tui_rl.snapshot import Misfit
from tui_rl.training import checkpoint
from tui_rl.training.job import Job, Trials, make_job, sources_of
from tui_rl.training.layout import refuse_if_redrawn
from tui_rl.training.timeline import settings_at, settings_for

EPISODES = Count("episodes", 20, "Fresh episodes to play.", high=1_000_000)
FRESH_SEEDS = 2**40  # far above any seed that training uses
Mode = Literal["greedy", "sampled"]


@dataclass(frozen=True)
class Evaluation:
    """Rewards by seed and episode. Greedy takes the best action; sampled draws as in training."""

    config: int
    seeds: list[int]
    greedy: Floats
    sampled: Floats
    sample: Sample | None  # the first greedy episode
    # The mean of each of the env's own metrics, such as is_success, in each mode.
    metrics: dict[str, dict[Mode, float]]


def _chosen_config(record: Record, config: int | None, trust: bool) -> int:
    """By default, the best."""
    check_trainable(record, trust)
    if config is None and record.configs:
        config = record.configs.index(stats.ranked(record)[0])
    if config is None or config not in range(len(record.configs)):
        raise InputError(f"This run has {len(record.configs)} configurations, numbered from 0.")
    return config


def policy_job(
    record: Record, config: int | None, seed: int | None, best: bool, trust: bool
) -> Job:
    """The job that plays a trial's policy: by default, the best configuration's first seed."""
    place = _chosen_config(record, config, trust)
    seeds = record.configs[place].seeds
    if seed is not None and seed not in seeds:
        raise InputError(f"This run's seeds are {seeds[0]} to {seeds[-1]}.")
    with closing(LocalWorker()) as worker:
        return _policy_job(record, place, 0 if seed is None else seeds.index(seed), best, worker)


def _policy_job(record: Record, place: int, trial: int, best: bool, worker: Worker) -> Job:
    config = record.configs[place]
    with sources_of(record).in_use():
        job = make_job(record, Trials(place, [trial]), None)
    name = short_name(config.algorithm)
    if job.task.actions == 1:
        raise InputError(f"{name} only predicts values: it has no policy.")
    if best and job.agent.keep_best is Agent.keep_best and not job.evaluate_every:
        raise InputError(f"{name} has no keep_best method, so only its last policy was saved.")
    found = final_weights(record, job, worker)

    # The live settings stay where training left them. One row at a time needs no GPU.
    written, moving = settings_at(
        job.agent, config, trial, found.steps, int(config.episodes[trial])
    )
    settings = written | moving
    settings |= {s.name: "cpu" for s in job.agent.settings if isinstance(s, Device)}
    return replace(
        job,
        env=job.env.for_trial(job.seeds[0], found.steps),
        settings=settings,
        timeline=[],
        columns={EPISODE_TABLE: ["reward"]},
        binned_after=None,
        checkpoint=found.content,
        buffers=found.buffers,
        evaluate="greedy",
        evaluate_every=None,
        best=best and bool(config.episodes[trial] or job.evaluate_every),
    )


def evaluate(
    record: Record,
    episodes: Any = EPISODES.default,
    config: int | None = None,
    best: bool = False,
    trust: bool = False,
) -> Evaluation:
    """Each trained seed of one configuration plays its own fresh episodes."""
    budget = Budget("episodes", EPISODES.one(episodes))
    place = _chosen_config(record, config, trust)
    trials, seeds = trials_with_weights(record, place) or [0], record.configs[place].seeds
    results: dict[Mode, list[dict[str, Floats]]] = {"greedy": [], "sampled": []}
    samples: list[Sample] = []
    worker, retrainer = LocalWorker(), LocalWorker()
    try:
        for trial in trials:
            job = _policy_job(record, place, trial, best, retrainer)
            refuse_if_redrawn(job.task)
            job = replace(job, budget=budget, seeds=[FRESH_SEEDS + seeds[trial]])
            job.columns = {EPISODE_TABLE: ["reward", *job.task.reports]}
            for mode, played in results.items():
                worker.begin(replace(job, evaluate=mode, sampling=None if samples else (1,)))
                updates = [worker.advance(1.0)]
                while updates[-1].statuses == [STARTED]:
                    updates.append(worker.advance(1.0))
                if updates[-1].error:
                    raise TrialError(updates[-1].error)
                played.append(_by_episode(job, updates))
                samples += [sample for update in updates for sample in update.samples][:1]
    except TrialError as error:
        raise InputError(f"The policy could not be played: {error}") from None
    finally:
        worker.close()
        retrainer.close()
    greedy, sampled = (np.array([one.pop("reward") for one in own]) for own in results.values())
    metrics = {
        name: {mode: _mean_over_seeds(name, played) for mode, played in results.items()}
        for name in distinct(name for played in results.values() for one in played for name in one)
    }
    return Evaluation(place, [seeds[t] for t in trials], greedy, sampled, samples[0], metrics)


def _by_episode(job: Job, updates: list[Update]) -> dict[str, Floats]:
    """NaN where an episode gave none. A number in the env's info may first come in any update."""
    found = defaultdict[str, Floats](lambda: np.full(job.budget.size, np.nan))
    for update in updates:
        rows, names = update.rows[EPISODE_TABLE], (update.columns or job.columns)[EPISODE_TABLE]
        for name, values in zip(names, rows[:, 2:].T, strict=True):
            found[name][rows[:, 1].astype(int)] = values
    return dict(found)


@quietly
def _mean_over_seeds(name: str, played: list[dict[str, Floats]]) -> float:
    means = [mean_of_known(one[name]) if name in one else np.nan for one in played]
    return float(mean_of_known(np.array(means)))


def trained_agent(job: Job) -> tuple[Agent, dict[str, Any]]:
    """The agent, in this process, and the state of its env's wrappers."""
    user_code.remember(job.classes)
    try:
        with user_code.quietly():
            agent = job.agent(settings_for(job.agent, job.settings), job.task, job.seeds[0])
            return agent, checkpoint.restore_policy(agent, job)
    except Misfit as reason:
        raise InputError(f"The saved weights do not fit this run: {reason}.") from None


def trained_env(job: Job) -> Any:
    """A Gymnasium env like the one that the policy learnt in, with its wrappers' statistics."""
    from tui_rl.envs.gym import attributes, describe

    with user_code.quietly():
        if not job.env.uses_gymnasium:
            return job.env.maker.to_gymnasium(**job.env.arguments)
        env = describe.make(job.env.maker, job.env.arguments)
    try:
        with user_code.quietly():
            attributes.prepare_to_play(env, trained_agent(job)[1])
    except Misfit as reason:
        raise InputError(f"The saved weights do not fit this run: {reason}.") from None
    return env


def policy(job: Job, greedy: bool) -> Callable[..., Any]:
    """A function from the env's observations to its actions, in Gymnasium's own types."""
    from tui_rl.envs.gym import masks, spaces

    with trained_env(job) as env:
        encode = spaces.observation_encoder(env.observation_space, job.task.numbered)
        decode = spaces.action_decoder(space := env.action_space, job.task)
    agent, step = trained_agent(job)[0], Step(job.task)
    step.learning, step.greedy = False, greedy

    def act(observation: Any, action_mask: Any = None) -> Any:
        step.observations[0] = encode(observation)
        if job.task.mask_size:
            step.forbidden[0] = masks.forbidden_by(action_mask, space, job.task)
        agent.act(step)
        return decode(step.actions[0])

    return act
