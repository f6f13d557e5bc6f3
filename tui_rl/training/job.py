"""Dividing what remains of a run into assignments."""

import hmac
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tui_rl import agents, envs, user_code
from tui_rl.runs.model import DIVERGED, FINISHED, Record, Results
from tui_rl.runs.seal import seal
from tui_rl.runs.weights import Weights
from tui_rl.training.grid import task_for
from tui_rl.training.trainer import DECADES, DENSE, SPARSE, Assignment

EPISODES_IN_A_GROUP = 2000  # small trials go together, or setting them up would outlast them


class Share(NamedTuple):
    """Some trials of one configuration."""

    config: int
    trials: list[int]


def sampling(record: Record) -> tuple[float, ...]:
    """Fewer replay samples for each configuration, the more there are."""
    search = record.details.search
    count = search.trials if search else len(record.configs)
    for most, pattern in ((4, DENSE), (24, SPARSE), (100, DECADES)):
        if count <= most:
            return pattern
    return ()


def shares(
    record: Record, configs: list[Results], saved: dict[tuple[int, int], int]
) -> list[Share]:
    """Every configuration's first seed comes first, so that all the curves appear early."""
    places = {id(config): place for place, config in enumerate(record.configs)}
    found = [
        (turn, Share(place, trials))
        for place in sorted({places[id(config)] for config in configs})
        for turn, trials in enumerate(_groups(record, place, saved))
    ]
    return [share for _, share in sorted(found, key=lambda pair: pair[0])]


def _groups(record: Record, place: int, saved: dict[tuple[int, int], int]) -> Iterator[list[int]]:
    config, episodes = record.configs[place], record.header.episodes
    small = config.backend == "compiled" and agents.find(config.algorithm).predicts
    # A prediction agent can start afresh in place. The first seed goes alone to be sampled.
    size = max(EPISODES_IN_A_GROUP // episodes, 1) if small and episodes else 1
    group: list[int] = []
    statuses = config.statuses.tolist()
    for trial, seed in enumerate(config.seeds):
        if statuses[trial] in (FINISHED, DIVERGED):
            continue
        if trial == 0 or (place, seed) in saved:
            yield [trial]
            continue
        group.append(trial)
        if len(group) == size:
            yield group
            group = []
    if group:
        yield group


def assign(
    record: Record, share: Share, weights: Weights | None, trust: bool = False
) -> Assignment:
    """The job continues from its saved state if that is usable, and otherwise from its seed."""
    config, header = record.configs[share.config], record.header
    agent = agents.find(config.algorithm)
    env: Any = envs.compiled_class(header.env, envs.arguments_in(config.settings))
    if env is None:
        from tui_rl.envs.adapter import recipe

        env = recipe(header.env)
    network = config.settings.get("network")
    job = Assignment(
        config=share.config,
        agent=agent,
        settings=config.settings,
        task=task_for(agent, header.env, config.settings),
        env=env,
        trials=share.trials,
        seeds=[config.seeds[trial] for trial in share.trials],
        episodes=header.episodes,
        steps=header.steps,
        sampling=sampling(record) if share.trials == [0] else None,
        classes={network: user_code.resolve(network)} if network else {},
    )
    recorded = config.steps[share.trials[0]]
    state = weights.read(share.config, job.seeds[0]) if weights and recorded else None
    if state is None or state.steps > recorded:  # one that is ahead would leave a hole
        return job
    ours = trust or hmac.compare_digest(state.seal, seal(record, share.config, state.content))
    return replace(job, state=state.content) if ours else job
