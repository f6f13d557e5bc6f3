"""Runs that are made up from lists of numbers, with no training."""

import numpy as np

from tui_rl.experiment import Budget, Experiment
from tui_rl.runs.model import DIVERGED, FINISHED, Configuration, Header, Record, Update
from tui_rl.runs.series import Table


def configuration(
    *rewards,
    lengths=None,
    statuses=None,
    budget=None,
    steps=None,
    env="CartPole-v1",
    threshold=None,
    first_seed=0,
    **settings,
):
    """Each list is one seed's rewards, and also its errors. Episodes take one step by default."""
    trials = range(len(rewards))
    lengths = lengths or [np.ones(len(own)) for own in rewards]
    config = Configuration(
        algorithm="a2c",
        env=env,
        settings=settings,
        seeds=[first_seed + trial for trial in trials],
        budget=budget or Budget("episodes", max(map(len, rewards))),
        tables={"episodes": Table("episode", ["length", "reward", "rms_error"], len(rewards))},
        threshold=threshold,
    )
    for trial, own in enumerate(rewards):
        fill(
            config,
            trial,
            {"episodes": np.column_stack([lengths[trial], own, own])},
            statuses[trial] if statuses else FINISHED,
            len(own),
            steps[trial] if steps else int(sum(lengths[trial])),
        )
    return config


def fill(config, trial, tables, status, episodes, steps):
    """Record one trial. Each table is given as rows of its columns."""
    rows = {
        name: np.column_stack([np.full(len(own), trial), np.arange(len(own)), own])
        for name, own in tables.items()
        if len(own)
    }
    update = Update(
        config=0,
        rows=rows,
        trials=[trial],
        statuses=[status],
        episodes=[episodes],
        steps=[steps],
        seconds=[steps / 100],
    )
    config.apply(update)


def record(*configs, status="finished", name="test", **experiment):
    header = Header(name=name, status=status)
    return Record(header, Experiment(grids=[], **experiment), configs=list(configs))


def over_envs(scores, name="test", **experiment):
    """A run from {algorithm: {env: each seed's score}}. NaN stands for a seed that diverged."""
    configs = []
    for env in dict.fromkeys(env for own in scores.values() for env in own):
        for algorithm, own in scores.items():
            if env in own:
                statuses = [DIVERGED if np.isnan(score) else FINISHED for score in own[env]]
                config = configuration(*([s] * 6 for s in own[env]), statuses=statuses, env=env)
                config.algorithm = algorithm
                configs.append(config)
    return record(*configs, name=name, **experiment)
