"""The commands that train."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tui_rl.cli import options as o

if TYPE_CHECKING:
    from tui_rl.cli.driver import Driver


def driver_for(
    dir: Path | None, jobs: str | None, cluster: str | None, json: bool, tui: bool
) -> "Driver":
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a hang-up must not end even the imports
    from tui_rl.cli.driver import Driver

    return Driver(dir, jobs, cluster, json, tui)


def run(
    algorithm: o.Algorithm,
    pairs: o.Pairs = None,
    env: o.Env = None,
    wrapper: o.Wrapper = None,
    episodes: o.Episodes = None,
    steps: o.Steps = None,
    seeds: o.Seeds = None,
    max_seeds: o.MaxSeeds = None,
    seed: o.Seed = None,
    name: o.Name = None,
    score: o.RankBy = None,
    score_bounds: o.ScoreBounds = None,
    solved_window: o.SolvedWindow = None,
    evaluate_every: o.EvaluateEvery = None,
    evaluate_episodes: o.EvaluateEpisodes = None,
    resolution: o.Resolution = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    dir: o.Folder = None,
    json: o.Json = False,
    tui: o.Tui = False,
    ascii: o.Ascii = False,
) -> None:
    """Train one configuration, or a grid of them.

    \b
    Examples:
      tui-rl run a2c lr=1e-3 hidden=64x32
      tui-rl run td-lambda lambda=0,0.4,0.8 alpha=0..1/11 --seeds 100
      tui-rl run ppo,dqn --env Acrobot-v1 --steps 1e5
      tui-rl run ppo,dqn --env CartPole-v1,Acrobot-v1 --seeds auto
    """
    with driver_for(dir, jobs, cluster, json, tui) as driver:
        from tui_rl.experiment import Experiment

        driver.start(Experiment.of(algorithm, o.read_pairs(pairs), **o.of_the_run(locals())))


def search(
    algorithm: o.Algorithm,
    pairs: o.Pairs = None,
    trials: Annotated[
        str | None,
        typer.Option(metavar="N", help="Configurations to try: 20, shared among the algorithms."),
    ] = None,
    sampler: Annotated[str, typer.Option(metavar="NAME", help="random or tpe.")] = "random",
    prune: Annotated[
        bool, typer.Option("--prune", help="Stop the weaker configurations early.")
    ] = False,
    minutes: Annotated[
        str | None,
        typer.Option(metavar="N", help="Search, and confirm the best, within this time."),
    ] = None,
    env: o.Env = None,
    wrapper: o.Wrapper = None,
    episodes: o.Episodes = None,
    steps: o.Steps = None,
    seeds: o.Seeds = None,
    seed: o.Seed = None,
    name: o.Name = None,
    score: o.RankBy = None,
    score_bounds: o.ScoreBounds = None,
    solved_window: o.SolvedWindow = None,
    evaluate_every: o.EvaluateEvery = None,
    evaluate_episodes: o.EvaluateEpisodes = None,
    resolution: o.Resolution = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    dir: o.Folder = None,
    json: o.Json = False,
    tui: o.Tui = False,
    ascii: o.Ascii = False,
) -> None:
    """Sample configurations from ranges and lists.

    \b
    Examples:
      tui-rl search a2c lr=1e-4..1e-2 hidden=16x8,64x32 --trials 20 --seeds 5
      tui-rl confirm last
      tui-rl search ppo,dqn lr=1e-4..1e-2 gamma=0.9..0.999 --prune --minutes 2
    """
    with driver_for(dir, jobs, cluster, json, tui) as driver:
        from tui_rl.experiment import Experiment, Search

        how = Search(**o.among(locals(), ("trials", "sampler", "prune", "minutes")))
        options = o.of_the_run(locals())
        driver.start(Experiment.of(algorithm, o.read_pairs(pairs), search=how, **options))


def resume(
    runs: o.RunNames,
    episodes: o.Episodes = None,
    steps: o.Steps = None,
    name: o.Name = None,
    trust: o.Trust = False,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    dir: o.Folder = None,
    json: o.Json = False,
    tui: o.Tui = False,
    ascii: o.Ascii = False,
) -> None:
    """Continue a stopped run, or raise its budget to a new total.

    \b
    Example:
      tui-rl resume last --episodes 5000
    """
    with driver_for(dir, jobs, cluster, json, tui) as driver:
        for path in [driver.store.find(run) for run in runs]:
            driver.resume(path, episodes, steps, name, trust)


def rerun(
    run: o.RunName,
    name: o.Name = None,
    trust: o.Trust = False,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    dir: o.Folder = None,
    json: o.Json = False,
    tui: o.Tui = False,
    ascii: o.Ascii = False,
) -> None:
    """Repeat a run, and say whether every episode matched.

    \b
    Example:
      tui-rl rerun last
    """
    with driver_for(dir, jobs, cluster, json, tui) as driver:
        from tui_rl import limits
        from tui_rl.planning.repeats import repeat_of

        driver.original = driver.trusted(run, trust)
        # Under the same name, that name would no longer pick out one run.
        name = name or f"rerun of {driver.original.header.name}"[: limits.NAME_LENGTH]
        driver.start(repeat_of(driver.original), name)


def fork(
    run: o.RunName,
    pairs: o.Pairs = None,
    at: Annotated[
        str | None, typer.Option(metavar="EPISODE", help="Branch after this episode.")
    ] = None,
    at_step: Annotated[str | None, typer.Option(metavar="STEP", help="Or after this step.")] = None,
    config: Annotated[
        int | None, typer.Option(metavar="N", help="Only this configuration, from 0.")
    ] = None,
    episodes: o.Episodes = None,
    steps: o.Steps = None,
    name: o.Name = None,
    trust: o.Trust = False,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    dir: o.Folder = None,
    json: o.Json = False,
    tui: o.Tui = False,
    ascii: o.Ascii = False,
) -> None:
    """Start a new run that shares a run's past, and then takes other settings.

    \b
    Examples:
      tui-rl fork last --at 300 lr=1e-3,3e-4
      tui-rl fork last --at-step 5e4 entropy=0.1~0
    """
    with driver_for(dir, jobs, cluster, json, tui) as driver:
        from tui_rl.experiment import Budget
        from tui_rl.planning.forks import fork_of, read_point

        point, budget = read_point(at, at_step), Budget.read(episodes, steps)
        changes = o.read_pairs(pairs)
        driver.start(fork_of(driver.trusted(run, trust), point, changes, config, budget, name))


def confirm(
    run: o.RunName,
    name: o.Name = None,
    trust: o.Trust = False,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    dir: o.Folder = None,
    json: o.Json = False,
    tui: o.Tui = False,
    ascii: o.Ascii = False,
) -> None:
    """Train a run's three best configurations again, on fresh seeds.

    Of a search of several algorithms, it takes each one's best.
    A winner's first score is flattered by having been chosen. This one is not.
    """
    with driver_for(dir, jobs, cluster, json, tui) as driver:
        from tui_rl.planning.repeats import confirmation_of

        driver.start(confirmation_of(driver.trusted(run, trust)), name)
