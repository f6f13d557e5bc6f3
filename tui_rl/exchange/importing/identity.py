"""Which env, algorithm and seed a trial is, and so which trials are seeds of one configuration."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from tui_rl import limits
from tui_rl.exchange.importing import hyperparameters, names
from tui_rl.exchange.importing.assemble import LoggedTrial, configuration_key, printable
from tui_rl.exchange.importing.choices import Choices
from tui_rl.exchange.importing.exported import setting_value
from tui_rl.runs.variants import UNKNOWN_ALGORITHM

# Trainers name their folders after these.
ALGORITHM = (
    "a2c|a3c|appo|ars|c51|crossq|ddpg|dqn|impala|npg|ppo|ppo2|qrdqn|rainbow|reinforce|sac|td3|tqc"
    "|trpo|vpg"
)
ENV_SETTINGS = ("env_id", "gym_id", "env", "env_name", "task", "game")
ALGORITHM_SETTINGS = ("algo", "algorithm", "algo_name", "method", "exp_name")
# Settings that say where, when and as whom a trial ran. They make no configuration.
INCIDENTAL = re.compile(
    r"(^|[_.-])(seed|dir|logdir|path|folder|timestamp|uuid|wandb|logger|device|cuda|gpu|video|hf"
    r"|pid|key|token|secret|password)($|[_.-])|^((run|log|experiment)_)?(name|id)$"
    r"|^(track|log|save_model|upload_model)$",
    re.IGNORECASE,
)
ADDRESS = re.compile(r" at 0x[0-9a-f]+", re.IGNORECASE)
CLEANRL = re.compile(r"(?P<env>[^/]+?)__(?P<algorithm>[^/]+?)__(?P<seed>\d{1,10})__\d{9,}")
RESTART = re.compile(r"#\d+$")
SEEDS = [  # each with the time that may follow it
    re.compile(r"[-_,]?(?<![a-z])seed[-_= ]?(\d{1,10})(?!\d)(_\d{4,}[-_\d]*)?", re.IGNORECASE),
    re.compile(r"_s(\d{1,10})(?=$|/)"),  # Spinning Up
    re.compile(r"(?:^|/)(\d{1,10})/\d{6}-\d{6}$"),  # Tianshou
]


def placed(trial: LoggedTrial, log: str, path: Path, settings: dict[str, Any]) -> LoggedTrial:
    """The trial with its env, algorithm and seed, from its settings or else from its name.

    `log` is `path` relative to what is imported. `settings` are written as training ends, so they
    count only where there are no others: they would set a finished seed apart from the rest.
    """
    origin, given = trial.origin, trial.origin.settings or settings
    if origin.exported:
        return trial
    is_only = log == "."
    name = (trial.name or path.name) if is_only else f"{log} {trial.name}".rstrip()
    own_name = f"{path.parent.name}/{path.name}/{trial.name}".rstrip("/")
    cleanrl = CLEANRL.search(trial.name or path.name)
    env = origin.env or _take(given, ENV_SETTINGS) or _env_in(trial.name, path)
    algorithm = origin.algorithm or _take(given, ALGORITHM_SETTINGS)
    if cleanrl:
        env, algorithm = env or cleanrl["env"], algorithm or cleanrl["algorithm"]

    # The family is what the names of one configuration's seeds have in common.
    seed, family = trial.seed, trial.name if is_only else name
    if seed is None:
        seed = _seed(given.get("seed", cleanrl and cleanrl["seed"]))
        if seed is None:
            seed = _seed_in(name, own_name)
        else:
            family = os.path.dirname(log)  # its own name holds the time, or a number
    if seed is not None:
        for pattern in (RESTART, *SEEDS):
            family = pattern.sub("", family).strip("/_- ")
    if is_only and not family:
        family = path.name
    kept = [(k, v) for k, v in given.items() if k not in (*ENV_SETTINGS, *ALGORITHM_SETTINGS)]
    origin = replace(
        origin,
        env=env,
        algorithm=algorithm or _algorithm_in(trial.name, path),
        labels=origin.labels | {"log": family},
        settings={
            printable(k): setting_value(printable(ADDRESS.sub("", str(v))))
            for k, v in kept[: hyperparameters.MOST]
            if not INCIDENTAL.search(k)
        },
    )
    return replace(trial, origin=origin, seed=seed, name=name)


def _take(settings: dict[str, Any], spellings: tuple[str, ...]) -> str:
    found = (settings.get(name) for name in spellings)
    return next((v for v in found if isinstance(v, str) and v not in ("", "None", "null")), "")


def _seed(value: Any) -> int | None:
    number = setting_value(str(value))
    return number if type(number) is int and 0 <= number <= limits.SEED else None


def _seed_in(*texts: str) -> int | None:
    matches = (pattern.search(text) for text in texts for pattern in SEEDS)
    return next((_seed(match[1]) for match in matches if match), None)


@cache
def env_pattern() -> re.Pattern[str]:
    import gymnasium

    known = "|".join({re.escape(spec.name) for spec in gymnasium.registry.values()})
    return re.compile(rf"(?<![A-Za-z])(?:{known}|[A-Z][A-Za-z]+NoFrameskip)-v\d+")


def _env_in(name: str, path: Path) -> str:
    """One of Gymnasium's or Atari's, in the nearest name that has any."""
    for text in (name, *path.parts[:-5:-1]):
        if found := set(env_pattern().findall(text)):
            return found.pop() if len(found) == 1 else ""
    return ""


def _algorithm_in(name: str, path: Path) -> str:
    """As in ppo/CartPole-v1_1, PPO_1 or PPO_CartPole-v1_00000."""
    for text in (name, path.name):
        found = [word for word in names.words(text) if re.fullmatch(ALGORITHM, word)]
        if len(found) == 1 and text.lower().startswith(found[0]):
            return found[0]
    folders = (re.fullmatch(rf"({ALGORITHM})(_\d+)?", p.lower()) for p in path.parts[-2:-4:-1])
    return next((found[1] for found in folders if found), "")


def identified(trials: list[LoggedTrial], choices: Choices) -> list[LoggedTrial]:
    """With what the user says of them, and with no seed twice in a configuration."""
    ours = [trial for trial in trials if trial.origin.exported]
    found = [
        replace(trial, origin=replace(trial.origin, labels=dict(trial.origin.labels)))
        for trial in trials
        if not trial.origin.exported
    ]
    _apply_choices(found, choices)
    _add_missing_settings(found)
    _set_repeated_seeds_apart(found)
    return ours + found


def _apply_choices(found: list[LoggedTrial], choices: Choices) -> None:
    for fact, default in (("env", ""), ("algorithm", UNKNOWN_ALGORITHM)):
        chosen, named = getattr(choices, fact), {getattr(t.origin, fact) for t in found} - {""}
        for trial in found:  # logs that differ in it keep their own
            own = getattr(trial.origin, fact)
            setattr(trial.origin, fact, (own if len(named) > 1 else "") or chosen or own or default)
    if choices.seed is not None:
        unseeded = found if len(found) == 1 else [t for t in found if t.seed is None]
        for trained in (True, False):  # a log of evaluations is not one more seed
            _number_seeds([t for t in unseeded if t.has_reward == trained], choices.seed)


def _add_missing_settings(trials: list[LoggedTrial]) -> None:
    """As None, so that a label can show which trial lacks a setting that others have."""
    known: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    origins = [trial.origin for trial in trials]
    for origin in origins:
        known[origin.env, origin.algorithm] |= dict.fromkeys(origin.settings)
    for origin in origins:
        origin.settings = known[origin.env, origin.algorithm] | origin.settings


def _set_repeated_seeds_apart(trials: list[LoggedTrial]) -> None:
    """The latest attempt at a seed stands for it. Each earlier one becomes a configuration."""
    seen = set()
    for trial in reversed(trials):
        key = configuration_key(trial), trial.seed
        if key in seen:
            trial.origin.labels["log"] = trial.name
            note = f"A later log has seed {trial.seed} too, so this is apart."
            trial.notes = [*trial.notes, note]
        seen.add(key)


def _number_seeds(trials: list[LoggedTrial], first: int) -> None:
    """Logs that share a folder are one configuration's. If no two do, all of them are."""
    folders = [os.path.dirname(trial.name) for trial in trials]
    shared = max(Counter(folders).values(), default=0) > 1
    seeds: dict[str, count[int]] = defaultdict(lambda: count(first))
    for trial, folder in zip(trials, folders, strict=True):
        trial.origin.labels.pop("run", None)
        trial.origin.labels["log"] = folder if shared else ""
        trial.seed = next(seeds[configuration_key(trial)])
