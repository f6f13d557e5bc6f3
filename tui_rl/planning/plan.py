"""From what a user asks for to a checked run that is ready to train."""

import platform
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from tui_rl import agents, envs, limits, user_code
from tui_rl.envs.task import Task
from tui_rl.errors import InputError, quoted, unknown
from tui_rl.maths.bellman import exact_values
from tui_rl.runs.labels import distinct, identity, short_name
from tui_rl.runs.model import Chart, Details, Header, Record, Results, Score, Search
from tui_rl.runs.store import check_text
from tui_rl.settings import Choice, Count, Number, Span, show
from tui_rl.training.grid import (
    Grid,
    Options,
    algorithm_names,
    check_pairing,
    first_values,
    read_grid,
    task_for,
)
from tui_rl.version import __version__

EPISODES = Count("episodes", None, "Episodes in each trial.", high=limits.EPISODES)
STEPS = Count("steps", None, "Environment steps in each trial.", high=limits.STEPS)
SEEDS = Count(
    "seeds", 1, "Trials of each configuration. One proves little: try 10.", high=limits.TRIALS
)
FIRST_SEED = Count(
    "seed", 0, "The first seed; the others follow it.", low=0, high=limits.SEED, log=False
)
SAMPLES = Count(
    "trials", 20, "How many configurations the search tries.", high=limits.CONFIGURATIONS
)
SAMPLER = Choice(
    "sampler",
    "random",
    "random samples blindly; tpe learns from the scores so far.",
    options=("random", "tpe"),
)
SCORE = Choice("score", None, "What configurations are ranked by.", options=get_args(Score))


@dataclass(kw_only=True)
class Experiment:
    """A request, as it was typed in the form, on the command line, in Python or in a study."""

    grids: list[Grid]
    env: Any = None
    episodes: Any = None
    steps: Any = None
    seeds: Any = 1
    seed: Any = 0
    name: str | None = None
    question: str = ""
    score: Score | None = None
    chart: Chart = field(default_factory=Chart)
    search: Search | None = None


@dataclass(frozen=True)
class Plan:
    """A checked experiment. Making one is quick whatever its size, so the form can as you type."""

    experiment: Experiment
    options: list[Options]
    env: str
    episodes: int | None
    steps: int | None
    seeds: range
    configurations: int


def plan(experiment: Experiment) -> Plan:
    first = algorithm_names(experiment.grids[0].get("algorithm", ""))[0]
    env = experiment.env or agents.find(first).default_env
    if not isinstance(env, str | type):
        raise InputError(f"An env is an id or a class, not {quoted(env)}.", "env")
    env = user_code.reference(env).strip()
    options: list[Options] = []
    size = 0
    for grid in experiment.grids:
        check_size(size, 1, None)  # a huge study is refused before all of it has been read
        added = read_grid(grid, env)
        options += added
        size += sum(1 if experiment.search else found.count() for found in added)
    if len({agents.find(found.algorithm).predicts for found in options}) > 1:
        raise InputError("Prediction and control methods cannot share a run.", "algorithm")

    episodes, steps = budget(experiment.episodes, experiment.steps)
    if not (episodes or steps):
        episodes, steps = default_budget(first, env)
    first_seed, seeds = FIRST_SEED.one(experiment.seed), SEEDS.one(experiment.seeds)
    if experiment.score is not None:
        SCORE.one(experiment.score)
    if experiment.search:
        SAMPLER.one(experiment.search.sampler)
        count = SAMPLES.one(experiment.search.trials)
    else:
        _refuse_spans(options)
        count = size
    check_size(count, seeds, episodes)
    _check_chart(experiment.chart, options)
    return Plan(
        experiment, options, env, episodes, steps, range(first_seed, first_seed + seeds), count
    )


def default_budget(algorithm: str, env: str) -> tuple[int | None, int | None]:
    """Episodes and steps, of which one is None."""
    tuned = agents.tuned(algorithm, env)
    if "steps" in tuned and "episodes" not in tuned:
        return None, tuned["steps"]
    return tuned.get("episodes", agents.find(algorithm).default_episodes), None


def budget(episodes: Any, steps: Any) -> tuple[int | None, int | None]:
    if episodes is not None and steps is not None:
        raise InputError("Give a budget of episodes or of steps, not both.", "steps")
    return (
        None if episodes is None else EPISODES.one(episodes),
        None if steps is None else STEPS.one(steps),
    )


def _check_chart(chart: Chart, options: list[Options]) -> None:
    known = dict.fromkeys(name for found in options for name in ("algorithm", *found.declared))
    for role in ("x", "lines", "panels"):
        if (name := getattr(chart, role)) and name not in known:
            raise unknown("setting to chart", name, known, role)


def _refuse_spans(options: list[Options]) -> None:
    for found in options:
        for name, values in found.values.items():
            for value in values:
                if isinstance(value, Span):
                    raise InputError(
                        f"{name}={show(value)} is a range for a search, which is off. For a grid, "
                        f"say how many values: {name}={show(value)}/5.",
                        name,
                    )


def check_size(configurations: int, seeds: int, episodes: int | None) -> None:
    for size, limit, unit, culprit in (
        (configurations, limits.CONFIGURATIONS, "configurations", None),
        (configurations * seeds, limits.TRIALS, "trials", "seeds"),
        (configurations * seeds * (episodes or 1), limits.EPISODES, "episodes", "episodes"),
    ):
        if size > limit:
            raise InputError(f"That makes {size:,} {unit}; a run holds at most {limit:,}.", culprit)


def new_results(algorithm: str, env: str, settings: dict[str, Any], seeds: range) -> Results:
    agent = agents.find(algorithm)
    task = task_for(agent, env, settings)
    check_pairing(algorithm, env, task)
    if settings.get("network"):
        user_code.resolve(settings["network"])
    if settings.get("device") not in (None, "cpu"):
        from tui_rl.nets.torch_model import check_device

        check_device(settings["device"])

    default_backend = "python" if user_code.is_outside_code(algorithm) else "compiled"
    backend = settings.get("backend", default_backend)
    if not envs.compiled_class(env, envs.arguments_in(settings)):
        backend += "+gymnasium"
    metrics = ["length", "reward", *agent.reports]
    truth = _true_values(task, settings["gamma"]) if "gamma" in settings else []
    return Results(algorithm, settings, list(seeds), metrics, backend, truth)


def _true_values(task: Task, gamma: float) -> list[float | None]:
    """Each state's exact value, if the task has a table to find them from."""
    table = task.transitions
    if not table or (values := exact_values(table, gamma)) is None:
        return []
    known = dict(zip(table.reachable.tolist(), values.round(6).tolist(), strict=True))
    return [known.get(state) for state in range(task.states)]


def new_record(checked: Plan) -> Record:
    """The run, with no episodes yet. A search's configurations are added as it goes."""
    experiment, first = checked.experiment, checked.options[0]
    agent = agents.find(first.algorithm)
    task = task_for(agent, checked.env, first_values(first.values))
    default_score = "mean_rms" if agent.predicts else "final_reward"
    declared = {name: s for found in checked.options for name, s in found.declared.items()}

    header = Header(
        name=check_text("name", experiment.name or _default_name(checked)),
        env=checked.env,
        episodes=checked.episodes,
        steps=checked.steps,
        seeds=len(checked.seeds),
        first_seed=checked.seeds[0],
        score_name=SCORE.one(experiment.score or default_score),
    )
    details = Details(
        question=experiment.question,
        threshold=task.threshold,
        scene=task.scene,
        log_settings=[name for name, s in declared.items() if isinstance(s, Number) and s.log],
        chart=experiment.chart,
        versions={"tui-rl": __version__, "python": platform.python_version()},
    )
    record = Record(header, details)
    if experiment.search:
        details.search = replace(
            experiment.search,
            trials=checked.configurations,
            space=_space(checked),
            sampler=SAMPLER.one(experiment.search.sampler),
        )
        return record
    wanted = {
        identity(found.algorithm, settings): (found.algorithm, settings)
        for found in checked.options
        for settings in found.combinations()
    }
    record.configs = [new_results(a, checked.env, s, checked.seeds) for a, s in wanted.values()]
    return record


def _space(checked: Plan) -> dict[str, Any]:
    """Every setting as text, by algorithm, so that the search can be repeated from its file."""
    space = {
        found.algorithm: {
            name: [show(v) if isinstance(v, Span) else v for v in found.values[name]]
            for name in found.values
            if name in found.applicable()
        }
        for found in checked.options
    }
    if len(space) < len(checked.options):
        raise InputError("A search takes one grid for each algorithm.")
    for found in checked.options:
        if found.count() == 1 and not any(isinstance(v[0], Span) for v in found.values.values()):
            asked = {name for grid in checked.experiment.grids for name in grid}
            free = [
                s
                for s in found.declared.values()
                if isinstance(s, Number) and s.search and s.name not in asked
            ]
            if not free:
                raise InputError("Give the search a range to sample, such as lr=1e-4..1e-2.")
            space[found.algorithm][free[0].name] = [show(Span(*free[0].search or ()))]
    return space


def _default_name(checked: Plan) -> str:
    """The algorithms, and the settings that are not at their defaults."""
    changed: dict[str, str] = {}
    for found in checked.options:
        for name, values in found.values.items():
            if values != [found.declared[name].default]:
                listed = ",".join(short_name(show(value)) for value in values[:4])
                changed[name] = f"{name}={listed}" if len(values) <= 4 else f"{name}×{len(values)}"
    algorithms = ",".join(distinct(short_name(found.algorithm) for found in checked.options))
    words = [algorithms, *changed.values()]
    if checked.experiment.search:
        words.insert(0, "search")
    return " ".join(words)[: limits.NAME_LENGTH]
