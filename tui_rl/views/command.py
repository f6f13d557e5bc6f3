"""The command line that trains a run again."""

import shlex
from typing import Any

from tui_rl.experiment import EVALUATE_EPISODES, SOLVED_WINDOW, bounds_text
from tui_rl.runs.labels import values_taken
from tui_rl.runs.model import Record
from tui_rl.settings import show
from tui_rl.views.text import plain
from tui_rl.wrappers import WRAPPERS


def _survives_commas(values: list[Any]) -> bool:
    """Whether the values, typed with commas between them, read back as they are."""
    if any(isinstance(value, list | dict) for value in values):
        return len(values) == 1
    return not any("," in show(value) for value in values)


def reproducing(record: Record) -> str:
    """The command that trains this run again.

    For one algorithm on one env it spells out the defaults, so it holds even if they change.
    """
    experiment, search = record.experiment, record.experiment.search
    grid = dict(experiment.grids[0]) if experiment.grids else {}
    # A wrapper's commas are inside brackets, so a list of them can always be typed.
    chains = grid.pop(WRAPPERS.name, [])
    typable = all(map(_survives_commas, [experiment.env, *grid.values()]))
    has_history = experiment.timeline or record.header.parent or record.details.search_outdated
    if len(experiment.grids) != 1 or has_history or experiment.min_seeds or not typable:
        return plain(shlex.join(["tui-rl", "rerun", str(record.path)]))

    algorithms, budget = grid.pop("algorithm"), experiment.budget
    if len(algorithms) == len(experiment.env) == 1 and record.configs:
        taken = values_taken(record.configs)
        defaults = experiment.defaults.get(experiment.env[0], {}).get(algorithms[0], {})
        grid |= {k: [v] for k, v in defaults.items() if k not in grid and taken.get(k) == [v]}
        budget = budget or record.configs[0].budget
    words = [",".join(algorithms), *(f"{k}={','.join(map(show, v))}" for k, v in grid.items())]

    given: dict[str, Any] = {"env": ",".join(experiment.env)}
    given["wrapper"] = ",".join(map(show, chains)) or None
    given |= {budget.unit: budget.size} if budget else {}
    given |= {"seeds": experiment.seeds_asked, "max-seeds": experiment.max_seeds}
    given |= {"seed": experiment.seed, "score": experiment.score}
    given["score-bounds"] = bounds_text(experiment.score_bounds) or None
    if experiment.solved_window != SOLVED_WINDOW.default:
        given["solved-window"] = experiment.solved_window
    given["evaluate-every"] = experiment.evaluate_every
    if experiment.evaluate_episodes != EVALUATE_EPISODES.default:
        given["evaluate-episodes"] = experiment.evaluate_episodes
    given["resolution"] = experiment.resolution
    if search:
        given |= {"trials": search.trials, "sampler": search.sampler, "minutes": search.minutes}
    options = [f"--{name}={value}" for name, value in given.items() if value is not None]
    if search and search.prune:
        options.append("--prune")
    # A name from somebody's file must not be read as an option.
    dashed = any(word.startswith("-") for word in words)
    arguments = [*options, "--", *words] if dashed else [*words, *options]
    return plain(shlex.join(["tui-rl", "search" if search else "run", *arguments]))
