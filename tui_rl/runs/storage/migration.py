"""Opening runs of format version 1. Only this and `checkpoint_migration` know what they hold."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import heapreplace
from typing import Any, BinaryIO, Literal

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.errors import InputError
from tui_rl.experiment import Chart, Experiment, Grid, Search
from tui_rl.runs.labels import grouped, values_taken
from tui_rl.runs.model import UNDER_WAY, Configuration, Details, Header, Record
from tui_rl.runs.scores import ERROR_SCORES, REWARD_SCORES, Score
from tui_rl.runs.series import AXES, EPISODE_TABLE, STEP_TABLE, Table
from tui_rl.runs.storage import document, journal
from tui_rl.runs.storage.files import Unreadable
from tui_rl.runs.storage.header import refresh_header

SERIES = ("configurations", "metrics", "*")  # where the long lists are
CORRECTIONS = 12
UNSCALED = ("a2c", "dqn", "sac")  # they had no reward_scale
LATER_SETTINGS = {  # with the values that do what was done without them
    "action_heads": False,
    "conv": None,
    "huber": True,
    "layer_norm": False,
    "orthogonal": False,
    "log_std": "state",
    "noise_correlation": 0.0,
    "normalise": False,
    "normalise_reward": False,
    "schedule": "constant",
}
UNPREPROCESSED = (  # these envs were as Gymnasium makes them
    r"(.*:)?((ALE/|MinAtar/|MiniGrid-|BabyAI-).+"
    r"|(\w+NoFrameskip|BipedalWalker(Hardcore)?|CarRacing)-v\d+)"
)
# A run did not record its study, but did record the study's question.
CARTPOLE_QUESTIONS = (
    "Do twin critics and a slow target copy make A2C steadier?",
    "What is lost by treating the time limit as the end of the task?",
    "What does a critic add to REINFORCE, with TD and with Monte Carlo advantages?",
    "How many rewards should A2C sum before it trusts its critic?",
    "Which learning rate, τ and network suit one-step A2C with twin critics?",
)


@dataclass(kw_only=True)
class OldSearch:
    trials: int = 20
    sampler: Literal["random", "tpe"] = "random"
    space: dict[str, dict[str, list[Any]]] = field(default_factory=dict)  # emptied when extended


@dataclass(kw_only=True)
class OldDetails:
    question: str = ""
    threshold: float | None = None
    scene: dict[str, Any] = field(default_factory=dict)
    log_settings: list[str] = field(default_factory=list)
    chart: Chart = field(default_factory=Chart)
    search: OldSearch | None = None
    imported_from: str | None = None
    averaged: bool = False  # a row was a mean over episodes; its length, the steps since the last
    versions: dict[str, str] = field(default_factory=dict)


def applies_to(data: Any) -> bool:
    return isinstance(data, dict) and data.get("version") == 1


def outdates(data: Any, header: Header) -> bool:
    """Whether a stored header's score may be one that is now worked out differently."""
    whole_episodes = header.episodes and header.status == "finished" and not header.error
    return applies_to(data) and not whole_episodes


def decode(data: dict[str, Any], entries: BinaryIO | None) -> Record:
    """The run, with what its journal adds."""
    header = document.decode_header(data)
    document.check_nesting(data.get("details"))
    old = document.validate(OldDetails, data.get("details"), "details")
    try:
        experiment = _experiment(header, old)
    except InputError as error:
        raise Unreadable(f"header: {error}") from None
    details = Details(
        scores=_scores(header.score_name),
        log_settings=old.log_settings,
        imported_from=old.imported_from,
        versions=old.versions,
    )
    shared: dict[str, Any] = {"env": header.env, "budget": experiment.budget}
    shared |= {"threshold": old.threshold, "scene": old.scene}
    listed = data.pop("configurations", None)
    if isinstance(listed, list):
        listed = [_configuration(config, shared) for config in listed]
    record = Record(header, experiment, details, document.decode_configurations(listed))
    if entries and header.status in UNDER_WAY:
        _read_journal(record, entries, shared)

    for config in record.configs:
        if old.averaged:
            _put_on_step_axis(config)
        elif not old.imported_from:
            _add_step_column(config)
            if config.algorithm in UNSCALED:
                config.settings.setdefault("reward_scale", 1.0)
            if re.fullmatch(UNPREPROCESSED, header.env):
                config.settings.setdefault("env.preprocess", False)
    if not old.imported_from:
        _add_grids(record, old.search)
    refresh_header(record)
    return record


def _experiment(header: Header, old: OldDetails) -> Experiment:
    experiment = Experiment(
        grids=[],
        episodes=header.episodes,
        steps=header.steps,
        seeds=header.seeds,
        seed=header.first_seed,
        name=header.name,
        question=old.question,
        score=header.score_name,
        search=Search(trials=old.search.trials, sampler=old.search.sampler) if old.search else None,
        chart=old.chart,
    )
    experiment.env = [header.env]
    if old.question in CARTPOLE_QUESTIONS:
        experiment.solved_window = 20
    return experiment


def _scores(name: str) -> list[Score]:
    for family in (REWARD_SCORES, ERROR_SCORES):
        if any(score.name == name for score in family):
            return sorted(family, key=lambda score: score.name != name)
    raise Unreadable("header.score_name: not a known score")


def _configuration(old: Any, shared: dict[str, Any]) -> dict[str, Any]:
    """As it is stored today."""
    metrics = old.get("metrics") if isinstance(old, dict) else None
    if not isinstance(metrics, dict) or not {"length", "reward"} <= metrics.keys():
        raise Unreadable("configurations: each needs the metrics length and reward")
    names = sorted(metrics, key=lambda name: (name != "length", name != "reward"))
    # A metric that is named after an axis would now be taken for positions on it.
    columns = [{"name": f"{n}_" if n in AXES else n, "values": metrics[n]} for n in names]
    tables = [{"name": EPISODE_TABLE, "columns": columns}]
    return old | shared | {"statuses": old.get("statuses") or [], "tables": tables}


def _read_journal(record: Record, file: BinaryIO, shared: dict[str, Any]) -> None:
    """An entry had rows of episodes only, with their metrics in order of name, and no counts."""
    reached: dict[tuple[int, int], int] = {}  # episodes, by configuration and trial

    def apply(facts: dict[str, Any], numbers: Floats) -> None:
        if "added" in facts:
            facts["added"] = _configuration(facts["added"], shared)
            return journal.apply_entry(record, facts, numbers)
        stored = document.validate(journal.StoredUpdate, facts | {"episodes": []})
        config = record.configs[stored.config]
        names = config.tables[EPISODE_TABLE].columns
        order = [0, 1, *(2 + sorted(names).index(name) for name in names)]
        rows = numbers.reshape(-1, len(order))[:, order]
        for trial, episode in dict(rows[:, :2].tolist()).items():
            reached[stored.config, trial] = episode + 1
        episodes = [reached.get((stored.config, t), config.episodes.item(t)) for t in stored.trials]
        facts |= {"rows": [(EPISODE_TABLE, len(rows))], "episodes": episodes}
        return journal.apply_entry(record, facts, rows.ravel())

    journal.read_entries(file, apply)


def _put_on_step_axis(config: Configuration) -> None:
    """Imported means were stored as if each were one long episode."""
    old = config.tables[EPISODE_TABLE]
    if config.steps.any():  # else the log gave no steps
        table = Table("step", ["step", *old.columns[1:]], len(config.seeds))
        table.values, table.rows = old.values, old.rows
        table.values[0] = np.nancumsum(np.clip(old.values[0], 0, 1e15), axis=1)
        config.tables, config.episodes[:] = {STEP_TABLE: table}, 0


def _add_step_column(config: Configuration) -> None:
    envs, table = config.settings.get("n_envs"), config.tables[EPISODE_TABLE]
    if type(envs) is not int or not 1 < envs <= 2**16:
        return
    steps = np.zeros_like(table.values[:1])
    for trial, count in enumerate(table.rows):
        lengths = np.clip(np.nan_to_num(table.column("length", trial), nan=1), 1, 1e9)
        ends = episode_ends(lengths.astype(np.int64), envs, int(config.steps[trial]) // envs)
        steps[0, trial, :count] = envs * ends
    table.columns, table.values = [*table.columns, "step"], np.concatenate([table.values, steps])


def episode_ends(lengths: Ints, envs: int, ticks: int) -> Ints:
    """When each episode ended, if `envs` envs stepped together for `ticks` steps each.

    Episodes were recorded in the order that they ended, but not with their env. Going backwards,
    each belongs to the env whose next episode began last. So only the starts of the unfinished
    episodes are unknown. They are guessed, then corrected until every env begins at 0.
    """
    if len(lengths) <= envs and (np.diff(lengths) >= 0).all():  # each was its env's first
        return np.minimum(lengths, ticks)
    if lengths.min() == lengths.max():  # the envs kept in step
        return np.minimum((np.arange(len(lengths)) // envs + 1) * lengths, ticks)
    age = max(ticks - lengths.sum() / envs, 0)  # of an unfinished episode, on average
    guess = ticks - 2 * age * (np.arange(envs) + 0.5) / envs
    backwards, best = lengths[::-1].tolist(), (math.inf, [0.0])
    for _ in range(min(CORRECTIONS, 1 + 200_000 // len(lengths))):
        starts, ends = sorted((-start, env) for env, start in enumerate(guess.tolist())), []
        for length in backwards:
            latest, env = starts[0]  # negated, as a heap gives its least
            ends.append(-latest)
            heapreplace(starts, (latest + length, env))
        errors = np.array([-start for start, _ in sorted(starts, key=lambda pair: pair[1])])
        best = min(best, (np.abs(errors).sum(), ends))
        if not best[0]:
            break
        guess = np.minimum(guess - errors, ticks)
    estimate = np.maximum(np.rint(best[1][::-1]).astype(np.int64), lengths)
    return np.minimum(np.maximum.accumulate(estimate), ticks)


def _add_grids(record: Record, search: OldSearch | None) -> None:
    """The request was not stored, so it is worked out from what came of it."""
    experiment = record.experiment
    if search and search.space:
        for algorithm, space in search.space.items():
            added = {"reward_scale": [1.0]} if algorithm in UNSCALED else {}
            if re.fullmatch(UNPREPROCESSED, record.header.env):
                added["env.preprocess"] = [False]
            experiment.grids.append(_grid_for(algorithm, added | space))
    else:
        for algorithm, configs in grouped(record.configs, lambda c: c.algorithm).items():
            experiment.grids += [_grid_for(algorithm, grid) for grid in _factorise(configs)]
    over = record.header.status in ("finished", "diverged")
    record.details.search_complete = bool(search and (over or not search.space))
    defaults = experiment.defaults.setdefault(experiment.env[0], {})
    for grid in experiment.grids:
        # A user's class may be a subclass of one that has gained a setting.
        name = grid["algorithm"][0]
        later = LATER_SETTINGS | ({"reward_scale": 1.0} if ":" in name else {})
        defaults[name] = {k: v for k, v in later.items() if k not in grid}


def _grid_for(algorithm: str, settings: Grid) -> Grid:
    return {"algorithm": [algorithm]} | {k: v for k, v in settings.items() if k != "algorithm"}


def _factorise(configs: Sequence[Configuration]) -> list[Grid]:
    """A few grids that together hold exactly these configurations of one algorithm."""
    values = values_taken(configs)
    alike = all(len(config.settings) == len(values) for config in configs)
    several = [name for name in values if len(values[name]) > 1]
    if not several or (alike and math.prod(map(len, values.values())) <= len(configs)):
        return [values]
    split_on = min(several, key=lambda name: len(values[name]))
    parts = grouped(configs, lambda config: repr(config.settings.get(split_on)))
    return [grid for part in parts.values() for grid in _factorise(part)]
