"""tui-rl from Python."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tui_rl.errors import InputError
from tui_rl.experiment import (
    AUTO,
    OPTIONS,
    Budget,
    Change,
    Experiment,
    Search,
    checked_text,
    with_wrappers,
)
from tui_rl.runs.model import Configuration, Record
from tui_rl.runs.report import (
    aggregate_rows,
    compared_rows,
    decision,
    importance_rows,
    overview,
    summary_rows,
)
from tui_rl.runs.stats import score_named
from tui_rl.runs.storage import store
from tui_rl.runs.storage.store import Store
from tui_rl.settings import Number, Switch

if TYPE_CHECKING:
    from tui_rl.exchange.importing.updating import Importer
    from tui_rl.exchange.importing.watch import Watch
    from tui_rl.execution.evaluation import Evaluation
    from tui_rl.execution.session import Session

Place = str | os.PathLike[str]


class Run:
    """A saved run: its results, and its trained policies."""

    def __init__(self, record: Record) -> None:
        assert record.path
        self.record, self.path = record, record.path
        header = record.header
        self.id, self.name = header.id, header.name
        self.notes, self.starred = header.notes, header.starred
        self.status, self.env = header.status, header.env
        self.parent, self.import_summary = header.parent, record.details.import_summary
        self.decision = decision(record)
        self.env_steps, self.train_seconds = header.env_steps, header.train_seconds

    @property
    def configs(self) -> list[Configuration]:
        """Each has `algorithm`, `settings`, `seeds` and `series(metric, trial)`."""
        return self.record.configs

    def summary(self, score: str | None = None) -> list[dict[str, Any]]:
        """A row per configuration, in the order of `configs`."""
        return summary_rows(self.record, score)

    def aggregate(self, score: str | None = None, score_bounds: Any = None) -> list[dict[str, Any]]:
        """A row per configuration over all the envs, from normalised scores."""
        return Comparison([self], score, score_bounds).aggregate()

    def importance(self, score: str | None = None) -> list[dict[str, Any]]:
        """A row per setting that a search varied: how much it mattered, and its values' scores."""
        return importance_rows(self.record, score_named([self.record], score) if score else None)

    @property
    def confirmation(self) -> "Run | None":
        """Where a search by the clock, or of several algorithms, tried its best on fresh seeds."""
        fresh = store.load_confirmation(self.record)
        return Run(fresh) if fresh else None

    def to_pandas(self, tidy: bool = False) -> Any:
        """A row per episode, as in the CSV export; or if `tidy`, per value of every series."""
        from tui_rl.exchange.table import frame

        return frame([self.record], tidy=tidy)

    def values(self, at: Any = "last") -> Any:
        """A row per state and time, with the first seed's value and greedy action."""
        import pandas

        from tui_rl.exchange.values import value_rows
        from tui_rl.views.options import checked_view

        return pandas.DataFrame(value_rows([self.record], checked_view([self.record], at=at)))

    def figure(self, **view: Any) -> Any:
        """A matplotlib Figure. `view` takes the options of `tui-rl show`, such as metric."""
        from tui_rl.exchange.figures import draw
        from tui_rl.views.options import checked_view

        return draw([self.record], checked_view([self.record], **view))

    def policy(
        self,
        config: int | None = None,
        seed: int | None = None,
        *,
        greedy: bool = True,
        best: bool = False,
        trust: bool = False,
    ) -> Callable[..., Any]:
        """A function from an observation, and any `action_mask`, to an action.

        By default, it is that of the best configuration's first seed.
        """
        from tui_rl.execution.evaluation import policy, policy_job

        return policy(policy_job(self.record, config, seed, best, trust), greedy)

    def make_env(
        self, config: int | None = None, seed: int | None = None, *, trust: bool = False
    ) -> Any:
        """A Gymnasium env for that policy, with the statistics that its wrappers learnt."""
        from tui_rl.execution.evaluation import policy_job, trained_env

        return trained_env(policy_job(self.record, config, seed, False, trust))

    def evaluate(
        self,
        episodes: int | str = 20,
        config: int | None = None,
        *,
        best: bool = False,
        trust: bool = False,
    ) -> "Evaluation":
        from tui_rl.execution.evaluation import evaluate

        return evaluate(self.record, episodes, config, best, trust)

    def edit(
        self, *, name: str | None = None, notes: str | None = None, starred: bool | None = None
    ) -> "Run":
        """Change those that are given, in the run's file too. It may still be training."""
        texts = {"name": name, "notes": notes}
        changes: dict[str, Any] = {k: checked_text(k, v) for k, v in texts.items() if v is not None}
        if name is not None and not name.strip():
            raise InputError("The name cannot be empty.", "name")
        if starred is not None:
            changes["starred"] = Switch("starred", False, "").one(starred)
        if changes:
            store.edit(self.path, **changes)
            vars(self.record.header).update(changes)
            vars(self).update(changes)
        return self

    def fork(
        self,
        at: int | None = None,
        *,
        at_step: int | None = None,
        config: int | None = None,
        episodes: int | None = None,
        steps: int | None = None,
        name: str | None = None,
        trust: bool = False,
        jobs: int | None = None,
        cluster: str | None = None,
        dir: Place | None = None,
        **settings: Any,
    ) -> "Run":
        """A new run: this one's first `at` episodes, or `at_step` steps, then these settings."""
        from tui_rl.planning.forks import fork_of, read_point
        from tui_rl.planning.trust import check_trainable

        point, record = read_point(at, at_step), self.record
        check_trainable(record, trust)
        fork = fork_of(record, point, settings, config, Budget.read(episodes, steps), name)
        beside = None if self.path.parent == store.EXAMPLES else self.path.parent
        return _wait(_start(fork, jobs, cluster, dir or beside))

    def set(self, **settings: Any) -> Change:
        """Change live settings while any process trains the run. Return where they apply."""
        from tui_rl.runs.storage import steering

        return steering.request(self.path, settings)

    def export(self, to: Place, **options: Any) -> Path:
        from tui_rl.exchange.export import export

        return export([self.record], Path(to), **options)

    def __repr__(self) -> str:
        template = "<Run {id!r} {name!r}: {status}, {configurations} × {seeds} trials>"
        return template.format_map(overview(self.record))

    def _repr_html_(self) -> str:
        from tui_rl.exchange.notebook import as_html

        return as_html(self.record)


class Comparison:
    """Several runs, saved or imported, ranked and aggregated together."""

    def __init__(self, runs: Sequence[Run], score: str | None, score_bounds: Any) -> None:
        from tui_rl.views.options import checked_view

        self.runs, self._records = list(runs), [run.record for run in runs]
        self._options = {"score": score, "score_bounds": score_bounds}
        self._view = checked_view(self._records, **self._options)

    def summary(self) -> list[dict[str, Any]]:
        """A row per configuration and env, with its `run`."""
        return compared_rows(self._records, self._view.score)

    def aggregate(self) -> list[dict[str, Any]]:
        return aggregate_rows(self._records, self._view.score, self._view.score_bounds)

    def figure(self, **view: Any) -> Any:
        from tui_rl.exchange.figures import draw
        from tui_rl.views.options import checked_view

        return draw(self._records, checked_view(self._records, **self._options | view))

    def export(self, to: Place, **options: Any) -> Path:
        from tui_rl.exchange.export import export

        return export(self._records, Path(to), **self._options | options)


def _wait(session: "Session") -> Run:
    from tui_rl.execution.signals import wait_in_script

    wait_in_script(session)
    problem = session.recorder.problem or session.record.header.error
    for message in filter(None, (*sorted(session.restarts), problem)):
        warnings.warn(message, stacklevel=3)  # at the line that called run, resume or the like
    return Run(session.record)


def _start(
    experiment: Experiment | Record, jobs: int | None, cluster: str | None, dir: Place | None
) -> "Session":
    from tui_rl.execution import launch

    return launch.start(experiment, Store(dir), launch.workers_for(jobs, cluster))


def _options_and_settings(given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What is for the whole run, and what is for its grids."""
    options = {name: given.pop(name) for name in (*OPTIONS, "wrappers") if name in given}
    arguments = given.pop("env_args", None) or {}
    return options, given | {f"env.{name}": value for name, value in arguments.items()}


def _experiment(algorithm: Any, given: dict[str, Any], search: Search | None = None) -> Experiment:
    options, settings = _options_and_settings(given)
    return Experiment.of(algorithm, settings, search=search, **options)


def run(
    algorithm: Any,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    dir: Place | None = None,
    **settings: Any,
) -> Run:
    """Train, save and return a run. A list of values makes a grid.

    Besides the algorithm's own, `settings` takes env, env_args, wrappers, episodes or steps, seeds
    (or "auto"), min_seeds, max_seeds, seed, name, score, score_bounds, solved_window,
    evaluate_every, evaluate_episodes, resolution and timeline.
    """
    return _wait(_start(_experiment(algorithm, settings), jobs, cluster, dir))


def search(
    algorithm: Any,
    *,
    trials: int | None = None,
    sampler: Literal["random", "tpe"] = "random",
    prune: bool = False,
    minutes: float | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    dir: Place | None = None,
    **settings: Any,
) -> Run:
    """As `run`, but samples from lists and from ranges such as lr="1e-4..1e-2".

    It tries 20 configurations, or `trials`, or as many as fit in `minutes`. With `prune`, the
    weaker ones stop early.
    """
    how = Search(trials=trials, sampler=sampler, prune=prune, minutes=minutes)
    experiment = _experiment(algorithm, settings, how)
    return _wait(_start(experiment, jobs, cluster, dir))


def contents(words: str = "", chapter: int | None = None) -> list[dict[str, Any]]:
    """A row for each built-in study, with its text: all, or those with these words or chapter."""
    from tui_rl.studies import contents

    return list(map(contents.as_row, contents.contents(words, chapter)))


def read_study(
    study: Place, full: bool = False, settings: Mapping[str, Any] = {}, **given: Any
) -> Experiment:
    """With its `settings` poked, and any options of the whole run that are given."""
    from tui_rl import studies
    from tui_rl.planning.plan import plan
    from tui_rl.studies import files, pokes

    options = {key: value for key, value in given.items() if value is not None}
    settings = with_wrappers(dict(settings), options.pop("wrappers", None))
    if options.keys() & {"episodes", "steps"}:
        options = {"episodes": None, "steps": None} | options
    if options.get("seeds", AUTO) != AUTO:
        options = {"max_seeds": None} | options
    experiment = files.read(studies.locate(study), full, **options)
    if settings:
        experiment = pokes.poked(plan(experiment).experiment, settings)
    return replace(experiment, name=options.get("name", experiment.name))


def study(
    study: Place,
    *,
    full: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    dir: Place | None = None,
    **settings: Any,
) -> Run:
    """Run a built-in study by name, or a TOML file. `full` asks for its published scale.

    `settings` takes the options of `run`, such as seeds, and pokes, such as alpha=0.2.
    """
    is_sized = full or any(settings.get(name) for name in ("seeds", "episodes", "steps"))
    options, pokes = _options_and_settings(settings)
    experiment = read_study(study, full, pokes, **options)
    if experiment.is_scaled_down and not is_sized:
        scales = f"{experiment.scale}; full=True runs {experiment.at_full_scale().scale}"
        warnings.warn(f"{experiment.name} is scaled down to {scales}.", stacklevel=2)
    return _wait(_start(experiment, jobs, cluster, dir))


def resume(
    run: Run | Place,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    trust: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    dir: Place | None = None,
) -> Run:
    """Continue a stopped or interrupted run, or raise its budget to a new total."""
    from tui_rl.execution import launch

    path = run.path if isinstance(run, Run) else Store(dir).find(run)
    return _wait(launch.resume(path, launch.workers_for(jobs, cluster), episodes, steps, trust))


def load(run: Place, *, dir: Place | None = None) -> Run:
    """Open a run by path, id, the start of an id, name, or "last"."""
    path = Store(dir).find(run)
    try:
        return Run(store.load(path))
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def compare(
    *runs: Run | Place | Sequence[Run | Place],
    score: str | None = None,
    score_bounds: Any = None,
    dir: Place | None = None,
) -> Comparison:
    """The first run's first configuration is the baseline."""
    given: list[Any] = [
        one for run in runs for one in (run if isinstance(run, list | tuple) else [run])
    ]
    opened = (run if isinstance(run, Run) else load(run, dir=dir) for run in given)
    if not (distinct := {run.path: run for run in opened}):
        raise InputError("Give the runs to compare.")
    return Comparison(list(distinct.values()), score, score_bounds)


def new(name: str, file: Place) -> Path:
    """Write an editable copy of a built-in algorithm or env."""
    from tui_rl.planning.copies import write_copy

    return write_copy(name, file).path


def importer_of(path: Place, name: str | None, dir: Place | None, **choices: Any) -> "Importer":
    from tui_rl.exchange.importing.choices import Choices
    from tui_rl.exchange.importing.updating import Importer

    return Importer(Path(path), Store(dir), Choices.of(**choices), name)


def watch_of(importer: "Importer", until_idle: float | str | None = None) -> "Watch":
    from tui_rl.exchange.importing.watch import Watch

    seconds = Number("until-idle", 0, "", low=0.1, high=1e9)
    return Watch(importer, None if until_idle is None else seconds.one(until_idle))


def import_runs(
    path: Place, *, name: str | None = None, dir: Place | None = None, **choices: Any
) -> list[Run]:
    """Read another tool's log, or a CSV, and save it as a run: several, if it holds several.

    Importing it again updates them. `choices` takes reward, step, length, env, algorithm and seed.
    """
    return list(map(Run, importer_of(path, name, dir, **choices).import_once()))


def watch(
    path: Place,
    *,
    until_idle: float | None = None,
    name: str | None = None,
    dir: Place | None = None,
    **choices: Any,
) -> Iterator[list[Run]]:
    """Yield what `import_runs` would, each time that the log has grown.

    It ends when the loop is left, or once the log has not grown for `until_idle` seconds.
    """
    following = watch_of(importer_of(path, name, dir, **choices), until_idle)
    following.begin()
    seen: list[Record] = []
    with closing(following.looks()) as looks:
        for _ in looks:
            before, seen = seen, [run.record for run in following.runs]
            if seen != before:
                if problem := seen[0].header.error:
                    warnings.warn(problem, stacklevel=2)
                if following.records:
                    yield list(map(Run, following.records))
    if following.records:
        yield list(map(Run, following.records))
