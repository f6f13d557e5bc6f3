"""Playing a trained policy on fresh episodes, without learning."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from tui_rl import agents, user_code
from tui_rl.agents.base import Agent
from tui_rl.arrays import Floats
from tui_rl.envs.task import Step
from tui_rl.errors import InputError
from tui_rl.runs import stats
from tui_rl.runs.labels import short_name
from tui_rl.runs.model import STARTED, Record, Sample
from tui_rl.runs.weights import Weights
from tui_rl.settings import Count
from tui_rl.training.schedule import Share, assign
from tui_rl.training.trainer import Assignment, build_agent
from tui_rl.training.trust import check_trainable
from tui_rl.training.workers import LocalWorker, TrialError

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
    film: Sample | None  # the first greedy episode


def trained_job(
    record: Record, config: int | None, seed: int | None, best: bool, trust: bool
) -> Assignment:
    """The job that plays a trial's policy: by default, the best configuration's first seed."""
    check_trainable(record, trust)
    if config is None and record.configs:
        config = record.configs.index(stats.ranked(record)[0])
    if config is None or not 0 <= config < len(record.configs):
        raise InputError(f"This run has {len(record.configs)} configurations, numbered from 0.")
    results = record.configs[config]
    agent, name = agents.find(results.algorithm), short_name(results.algorithm)
    if agent.predicts:
        raise InputError(f"{name} only predicts values: it has no policy.")
    if best and agent.keep_best is Agent.keep_best:
        raise InputError(f"{name} has no keep_best method, so only its last policy was saved.")
    seed = results.seeds[0] if seed is None else seed
    if seed not in results.seeds:
        raise InputError(f"This run's seeds are {results.seeds[0]} to {results.seeds[-1]}.")
    return _with_weights(record, Share(config, [results.seeds.index(seed)]), best)


def _with_weights(record: Record, share: Share, best: bool) -> Assignment:
    assert record.path
    job, weights = assign(record, share, None), Weights(record.path, record.header.id)
    state = weights.read(share.config, job.seeds[0])
    if state is None:
        problem = f"Seed {job.seeds[0]} has no saved weights in {weights.path.name} beside the run."
        if user_code.is_outside_code(record.configs[share.config].algorithm):
            problem += " An agent that holds something like an open file cannot be saved."
        raise InputError(problem)
    if job.settings.get("backend") == "torch":  # one row at a time needs no GPU
        job = replace(job, settings=job.settings | {"device": "cpu"})
    best = best and bool(record.configs[share.config].episodes[share.trials[0]])
    return replace(
        job, state=state.content, evaluate="greedy", best=best, steps=None, sampling=None
    )


def trained_agent(job: Assignment) -> Agent:
    try:
        with user_code.quietly():
            return build_agent(job)
    except (KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"The saved weights do not fit this agent: {error}") from error


def evaluate(
    record: Record,
    episodes: Any = EPISODES.default,
    config: int | None = None,
    best: bool = False,
    trust: bool = False,
) -> Evaluation:
    """Each trained seed of one configuration plays its own fresh episodes."""
    count = EPISODES.one(episodes)
    place = trained_job(record, config, None, best, trust).config
    results = record.configs[place]
    assert record.path
    saved = Weights(record.path, record.header.id).steps()
    trials = [t for t, seed in enumerate(results.seeds) if (place, seed) in saved]
    rewards: dict[Mode, list[Floats]] = {"greedy": [], "sampled": []}
    films, worker = [], LocalWorker()
    try:
        for trial in trials:
            job = _with_weights(record, Share(place, [trial]), best)
            for mode, played in rewards.items():
                fresh = [FRESH_SEEDS + job.seeds[0]]
                worker.begin(
                    replace(job, evaluate=mode, episodes=count, seeds=fresh, sampling=(1,))
                )
                updates = [worker.advance(1.0)]
                while updates[-1].statuses == [STARTED]:
                    updates.append(worker.advance(1.0))
                if updates[-1].error:
                    raise TrialError(updates[-1].error)
                played.append(np.concatenate([update.rows[:, 3] for update in updates]))
                films += [sample for update in updates for sample in update.samples][:1]
    except TrialError as error:
        raise InputError(f"The policy could not be played: {error}") from None
    finally:
        worker.close()
    seeds = [results.seeds[trial] for trial in trials]
    return Evaluation(
        place, seeds, np.array(rewards["greedy"]), np.array(rewards["sampled"]), films[0]
    )


def policy(job: Assignment, env_name: str, greedy: bool) -> Callable[[Any], Any]:
    """A function from the env's observations to its actions, in Gymnasium's own types."""
    from tui_rl import envs
    from tui_rl.envs import adapter, spaces

    spec = adapter.recipe(env_name)
    with user_code.quietly():
        env = adapter.make(spec, envs.arguments_in(job.settings))
        env.close()
    encode = spaces.observation_encoder(env.observation_space, job.task.numbered)
    decode = spaces.action_decoder(env.action_space)
    agent, step = trained_agent(job), Step(job.task)
    step.learning, step.greedy = False, greedy

    def act(observation: Any) -> Any:
        step.observations[0] = encode(observation)
        agent.act(step)
        return decode(step.actions[0])

    return act
