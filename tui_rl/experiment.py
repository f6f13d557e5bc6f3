"""What a user asks for. The form, the command line, Python and study files all fill this model,
and a run stores it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Annotated, Any, Literal, NamedTuple

from annotated_types import Interval, MaxLen

from tui_rl import limits, user_code, wrappers
from tui_rl.errors import InputError, as_text, quoted, unknown
from tui_rl.settings import Choice, Count, Number, Switch, Word, show

Whole = Annotated[int, Interval(ge=0, le=2**53)]
Finite = Annotated[float, Interval(ge=-1e100, le=1e100)]
Unit = Literal["episodes", "steps"]
# "algorithm" and settings. As typed, each is a value, a list or text; once planned, a list.
Grid = dict[str, Any]
Bounds = dict[str, tuple[float, float]]  # by env: the scores that normalise to 0 and 1

EPISODES = Count("episodes", None, "Episodes in each trial.", high=limits.EPISODES)
STEPS = Count("steps", None, "Environment steps in each trial.", high=limits.STEPS)
AUTO, FIRST_BATCH = "auto", 10
SEEDS = Count(
    "seeds",
    1,
    "Trials of each configuration. One proves little: try 10, or auto, which adds seeds until "
    "the comparison is decided.",
    high=limits.TRIALS,
    words=(AUTO,),
)
MAX_SEEDS = Count(
    "max_seeds",
    30,
    "Where auto gives up, if it is still undecided.",
    low=FIRST_BATCH,
    high=limits.AUTO_SEEDS,
    when=("seeds", AUTO),
)
FIRST_SEED = Count(
    "seed", 0, "The first seed; the others follow it.", low=0, high=limits.SEED, log=False
)
SOLVED_WINDOW = Count(
    "solved_window", 100, "Episodes whose mean must reach the env's threshold.", high=100_000
)
EVALUATE_EVERY = Count(
    "evaluate_every",
    None,
    "Steps between greedy evaluations, which make the series eval_reward. Training is unchanged.",
    high=limits.STEPS,
    words=(None,),
    search=(1000, 10_000),
)
EVALUATE_EPISODES = Count("evaluate_episodes", 10, "Episodes in each evaluation.", high=1_000_000)
RESOLUTION = Count(
    "resolution",
    None,
    "How many of a trial's first episodes or steps keep a row each. Later rows are means of more "
    "and more, so that thousands of seeds stay small, and scores exact. "
    "0 keeps only what scores need.",
    low=0,
    high=limits.ROWS,
    log=False,
    words=(None,),
    search=(100, 1000),
)
TRIALS = Count(
    "trials", 20, "How many configurations the search tries.", high=limits.CONFIGURATIONS
)
SCORE_BOUNDS = Word(
    "score_bounds",
    "",
    "The scores that count as 0 and 1 over several envs, such as CartPole-v1=0..500, with commas. "
    "By default, a random policy's and the env's target.",
)
SAMPLER = Choice(
    "sampler",
    "random",
    "random samples blindly; tpe learns from the scores so far.",
    options=("random", "tpe"),
)
PRUNE = Switch("prune", False, "Stop the weaker configurations early, by successive halving.")
MINUTES = Number(
    "minutes",
    None,
    "Search for this long, and confirm the best on fresh seeds within that time.",
    low=0.001,
    high=1e6,
    log=True,
    step=1,
    words=(None,),
)
MOST_TIMES = 12  # that one chart draws
TIMED_TRIALS = 1000  # the most that a search by the clock tries, unless it is told otherwise


def singular(unit: Unit) -> Literal["episode", "step"]:
    return "step" if unit == "steps" else "episode"


class Budget(NamedTuple):
    """How long each trial trains."""

    unit: Unit
    size: Whole

    def __str__(self) -> str:
        return f"{self.size:,} {self.unit}"

    @classmethod
    def read(cls, episodes: Any, steps: Any) -> "Budget | None":
        if episodes is not None and steps is not None:
            raise InputError("Give a budget of episodes or of steps, not both.", "steps")
        if episodes is not None:
            return cls("episodes", EPISODES.one(episodes))
        return None if steps is None else cls("steps", STEPS.one(steps))


@dataclass(kw_only=True)
class Change:
    """A point on a timeline. It applies once a trial has done `at` episodes, or steps."""

    at: Whole
    unit: Unit = "steps"
    # New values of live settings. In an experiment, a list makes a configuration of each value.
    settings: dict[str, Any] = field(default_factory=dict)
    budget: Whole | None = None  # what schedules take as the budget's size from here on


def in_order(timeline: list[Change]) -> list[Change]:
    """Of the changes that a trial has reached, the last of these wins. Episodes cannot be sorted
    among steps, so where the unit changes, the order is the written one."""
    stretches = groupby(timeline, key=lambda change: change.unit)
    return [c for _, changes in stretches for c in sorted(changes, key=lambda change: change.at)]


@dataclass(kw_only=True)
class Chart:
    """The chart that a run opens on."""

    kind: Literal["curves", "sweep", "heat", "values", "map", "weights"] | None = None
    metric: str | None = None  # by default, the score's series; with commas, a panel for each
    axis: Unit | None = None
    x: str | None = None  # a setting to plot the score against, or with commas, one for each grid
    lines: str | None = None  # a setting with a line for each value
    panels: str | None = None  # a setting, "algorithm" or "env", with a chart for each value
    window: Annotated[int, Interval(ge=1, le=10**7)] | None = None
    spread: Literal["band", "seeds", "none"] | None = None
    total: bool | None = None  # whether curves are running totals
    x_log: bool | None = None
    y_log: bool | None = None
    x_range: tuple[Finite, Finite] | None = None
    y_range: tuple[float, float] | None = None
    x_label: Annotated[str, MaxLen(limits.NAME_LENGTH)] | None = None
    y_label: Annotated[str, MaxLen(limits.NAME_LENGTH)] | None = None
    # The times at which values are sampled and drawn: in the budget's unit, and in steps.
    at: Annotated[list[Whole], MaxLen(MOST_TIMES)] = field(default_factory=list)
    at_steps: Annotated[list[Whole], MaxLen(MOST_TIMES)] = field(default_factory=list)
    # To draw beside the results: other series, such as exact ones, and level lines by name.
    also: Annotated[list[str], MaxLen(MOST_TIMES)] = field(default_factory=list)
    levels: Annotated[dict[str, Finite], MaxLen(MOST_TIMES)] = field(default_factory=dict)

    def without_settings(self) -> "Chart":
        """What still holds of it for other configurations than those that it was written for."""
        if self.x or self.kind in ("sweep", "heat"):
            return Chart()
        return replace(self, lines=None, panels=None)

    def without_score(self) -> "Chart":
        """What still holds of it for another score than the one that it was written for."""
        is_sweep = self.x or self.kind in ("sweep", "heat")
        if is_sweep or (self.kind in (None, "curves") and not self.metric):
            return replace(self, y_log=None, y_range=None, y_label=None, also=[], levels={})
        return self


@dataclass(kw_only=True)
class Scale:
    """The size of a published experiment, where its study opens smaller."""

    seeds: Whole | None = None
    episodes: Whole | None = None
    steps: Whole | None = None

    def __post_init__(self) -> None:
        Budget.read(self.episodes, self.steps)
        if self.seeds is not None:
            SEEDS.one(self.seeds)


@dataclass(kw_only=True)
class Guide:
    """What a study tells its reader, beside its question."""

    chapter: Whole | None = None  # of Sutton and Barto
    title: str = ""
    look_for: str = ""
    poke: str = ""  # a setting to change, and what to expect
    differs: str = ""  # from the published experiment, and why
    full: Scale | None = None

    @property
    def has_text(self) -> bool:
        return bool(self.title or self.look_for or self.poke)


@dataclass(kw_only=True)
class Search:
    """Sample configurations from the grids, instead of covering them."""

    trials: int | None = None  # over all the algorithms; none only where time is the limit
    sampler: Literal["random", "tpe"] = SAMPLER.default
    prune: bool = PRUNE.default
    minutes: float | None = None

    def __post_init__(self) -> None:
        self.sampler, self.prune = SAMPLER.one(self.sampler), PRUNE.one(self.prune)
        self.minutes = MINUTES.one(self.minutes)
        if self.trials is not None or not self.minutes:
            self.trials = TRIALS.one(TRIALS.default if self.trials is None else self.trials)

    def trials_each(self, algorithms: int) -> int:
        return -(-(self.trials or TIMED_TRIALS) // algorithms)

    @property
    def follows_scores(self) -> bool:
        """Whether what it trains depends on how the earlier training went."""
        return self.sampler == "tpe" or self.prune or bool(self.minutes)


@dataclass(kw_only=True)
class Experiment:
    """Every grid, on every env, for every seed. Its numbers may also be given as typed text."""

    grids: Annotated[list[Grid], MaxLen(limits.CONFIGURATIONS)]
    env: list[str] = field(default_factory=list)  # by default, the first algorithm's own
    episodes: Whole | None = None  # by default, the first algorithm's budget on each env
    steps: Whole | None = None
    seeds: Whole = SEEDS.default  # with max_seeds, how many there are so far
    max_seeds: Whole | None = None  # seeds are added until the comparison is decided, or to this
    min_seeds: Whole | None = None  # how many auto starts with, if more than its first batch
    seed: Whole = FIRST_SEED.default
    name: str | None = None
    question: str = ""
    guide: Guide = field(default_factory=Guide)
    score: str | None = None  # by default, the first that the algorithms declare
    score_bounds: Bounds = field(default_factory=dict)
    solved_window: Whole = SOLVED_WINDOW.default
    evaluate_every: Whole | None = EVALUATE_EVERY.default  # steps
    evaluate_episodes: Whole = EVALUATE_EPISODES.default
    resolution: Whole | None = RESOLUTION.default
    timeline: Annotated[list[Change], MaxLen(limits.CHANGES)] = field(default_factory=list)
    search: Search | None = None
    chart: Chart = field(default_factory=Chart)
    # By env and algorithm: the defaults that were in force. Planning fills them in, so that a
    # run repeats even after the tuned defaults have changed.
    defaults: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.env = references(self.env or [], "env")
        budget = Budget.read(self.episodes, self.steps)
        if budget:
            setattr(self, budget.unit, budget.size)
        for option in (SEEDS, FIRST_SEED, SOLVED_WINDOW, EVALUATE_EVERY, EVALUATE_EPISODES):
            setattr(self, option.name, option.one(getattr(self, option.name)))
        self.resolution = RESOLUTION.one(self.resolution)
        self._read_cap()
        self.score_bounds = read_bounds(self.score_bounds)
        self.name = self.name and checked_text("name", self.name)
        changes = self.timeline if isinstance(self.timeline, list | tuple) else [self.timeline]
        self.timeline = [read_change(change) for change in changes]

    def _read_cap(self) -> None:
        if self.max_seeds is not None:
            self.max_seeds = MAX_SEEDS.one(self.max_seeds)
        if self.seeds == AUTO:
            self.max_seeds = self.max_seeds or MAX_SEEDS.default
            if self.min_seeds is not None:
                least = replace(MAX_SEEDS, name="min_seeds", high=self.max_seeds)
                self.min_seeds = least.one(self.min_seeds)
            self.seeds = self.min_seeds or FIRST_BATCH
        if self.max_seeds and not FIRST_BATCH <= self.seeds <= self.max_seeds:
            raise InputError("A cap on the seeds goes with seeds set to auto.", "max_seeds")

    def keep_seeds(self) -> None:
        """Its scores are about to change, so a repeat might stop short of the seeds that it has."""
        self.min_seeds = self.seeds if self.max_seeds and self.seeds > FIRST_BATCH else None

    @classmethod
    def of(cls, algorithm: Any, settings: Mapping[str, Any] = {}, **options: Any) -> "Experiment":
        """An experiment of one grid. An option that is None keeps its default."""
        given = {name: value for name, value in options.items() if value is not None}
        grid = with_wrappers({"algorithm": algorithm, **settings}, given.pop("wrappers", None))
        return cls(grids=[grid], **given)

    @property
    def budget(self) -> Budget | None:
        return Budget.read(self.episodes, self.steps)

    def with_options(self, **options: Any) -> "Experiment":
        same_score = options.get("score", self.score) == self.score
        return replace(
            self, chart=self.chart if same_score else self.chart.without_score(), **options
        )

    def at_full_scale(self) -> "Experiment":
        full = self.guide.full or Scale()
        sized = full if full.episodes or full.steps else self
        study = replace(self, seeds=full.seeds, max_seeds=None) if full.seeds else self
        return replace(study, episodes=sized.episodes, steps=sized.steps)

    @property
    def is_scaled_down(self) -> bool:
        sizes = vars(self.guide.full or Scale())
        return any(0 < (getattr(self, name) or 0) < (size or 0) for name, size in sizes.items())

    @property
    def scale(self) -> str:
        seeds = f"{self.seeds:,} {'seed' if self.seeds == 1 else 'seeds'}"
        return f"{seeds} × {self.budget}" if self.budget else seeds

    @property
    def seeds_asked(self) -> int | str:
        return AUTO if self.max_seeds else self.seeds

    @property
    def most_seeds(self) -> int:
        return self.max_seeds or self.seeds

    @property
    def seed_range(self) -> range:
        return range(self.seed, self.seed + self.seeds)


# What is set for the whole run, beside a grid's settings.
OPTIONS = tuple(
    name
    for name in Experiment.__annotations__
    if name not in ("grids", "guide", "search", "chart", "defaults")
)


def with_wrappers(grid: Grid, given: Any) -> Grid:
    setting = wrappers.as_setting(given)
    if setting.keys() & grid.keys():
        raise InputError("The wrappers are given twice: leave env.wrappers out.", "wrappers")
    return grid | setting


def references(given: Any, role: str) -> list[str]:
    """Algorithms or envs, from a list of names and classes, or from text with commas."""
    if isinstance(given, str):
        given = given.split(",")
    items = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str | type) for item in items):
        raise InputError(f"An {role} is a name or a class, not {quoted(given)}.", role)
    found = (user_code.reference(item.strip() if isinstance(item, str) else item) for item in items)
    return [name for name in dict.fromkeys(found) if name]


def read_bounds(given: Any) -> Bounds:
    """From text such as A=0..500,B=-200..0, or from each env's pair of numbers."""
    wrong = InputError(
        f"Write score bounds as ENV=LOW..HIGH, with commas between envs, not {quoted(given)}.",
        "score_bounds",
    )
    if isinstance(given, str):
        pairs: list[tuple[Any, Any]] = [
            part.rpartition("=")[::2] for part in given.split(",") if part.strip()
        ]
    elif isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        raise wrong
    found: Bounds = {}
    number = Number("score_bounds", None, "")
    for env, ends in pairs:
        ends = ends.replace("−", "-").split("..") if isinstance(ends, str) else ends
        if not (env and isinstance(env, str) and isinstance(ends, list | tuple) and len(ends) == 2):
            raise wrong
        env = env.strip().removeprefix("gymnasium:").rpartition(".py:")[2]  # as tables name it
        low, high = sorted(map(number.one, ends))
        if low == high or env in found:
            raise InputError(f"Give {quoted(env)} one pair of different bounds.", "score_bounds")
        found[env] = (low, high)
    return found


def bounds_text(bounds: Bounds) -> str:
    return ",".join(f"{env}={show(low)}..{show(high)}" for env, (low, high) in bounds.items())


def check_bounded(bounds: Bounds, envs: list[str]) -> None:
    """A misspelt env would silently keep its usual bounds. A task adds arguments to its env."""
    for name in bounds:
        if name not in envs and name.partition(" env.")[0] not in envs:
            raise unknown("env in the score bounds", name, envs, "score_bounds")


def read_change(given: Any) -> Change:
    """From a table such as {"step": 5000, "lr": 1e-4}, as study files and Python give it."""
    if isinstance(given, Change):
        return given
    if not isinstance(given, dict) or ("step" in given) == ("episode" in given):
        raise InputError("Each change on a timeline needs a step or an episode.", "timeline")
    settings, position = dict(given), "step" if "step" in given else "episode"
    at = Count(position, 0, "", low=0, high=limits.STEPS).one(settings.pop(position))
    budget = Count("budget", None, "", words=(None,)).one(settings.pop("budget", None))
    unit: Unit = "steps" if position == "step" else "episodes"
    return Change(at=at, unit=unit, settings=settings, budget=budget)


def checked_text(role: str, text: str) -> str:
    """A run's name or notes."""
    limit = limits.NOTES_LENGTH if role == "notes" else limits.NAME_LENGTH
    if not isinstance(text, str):
        raise InputError(f"The {role} must be text, not {quoted(text)}.", role)
    if len(text) > limit:
        raise InputError(
            f"The {role} can be up to {limit:,} characters long, not {len(text):,}.", role
        )
    return as_text(text)
