"""What an algorithm is."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

from tui_rl.arrays import Flags, Floats, Ints
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled
from tui_rl.maths.random import Random
from tui_rl.runs.scores import REWARD_SCORES, Score
from tui_rl.settings import Setting

AGENT_STREAM = 1
UNLIMITED = 2**40  # what a word such as mc stands for in a live count; in any other number, inf


class Live(Compiled):
    """The present values of the live settings. They follow the run's timeline."""

    is_constant = True  # to a checkpoint, which leaves them out

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in self._numbers:
            return super().__getattr__(name)
        raise AttributeError(
            f"no live setting {name!r}: declare it with live=True, and read it after __init__"
        )

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """An agent that copied one as it was made would miss every later change."""
        values = dict(vars(self))
        vars(self).clear()
        try:
            yield
        finally:
            vars(self).update(values)


class Settings(Compiled):
    """One configuration's structural settings, as attributes. `lambda` is spelt `lambda_`."""

    is_constant = True

    def __init__(self, values: Mapping[str, Any], live: Live) -> None:
        vars(self).update(values, live=live, _live_names=tuple(vars(live)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in self._numbers:
            return super().__getattr__(name)
        if name in self._live_names:
            raise AttributeError(
                f"{name} is a live setting: read self.live.{name} where it is used"
            )
        raise AttributeError(f"this algorithm declares no setting {name!r}")


class Schedule(NamedTuple):
    """A live setting's way from `first` to `last`, where it then stays."""

    setting: str
    first: float
    last: float
    length: int | str = "100%"  # steps, or a share of the budget
    cosine: bool = False


class UnknownSeed:
    """Stands in for the seed, to find out whether an agent's `__init__` uses it."""

    def _refuse(self, *_: Any) -> Any:
        raise TypeError("the seed is not known yet")

    __bool__ = __eq__ = __format__ = __hash__ = __repr__ = _refuse


class Agent(Compiled):
    """A learner. The loop calls `act`, steps the environment, then calls `observe`.

    Its methods are compiled if they can be, and its attributes are saved for resuming.
    """

    name: ClassVar[str] = ""
    settings: ClassVar[tuple[Setting, ...]] = ()
    schedules: ClassVar[tuple[Callable[[Mapping[str, Any]], Schedule], ...]] = ()
    reports: ClassVar[tuple[str, ...]] = ()  # attributes that are recorded after each episode
    step_reports: ClassVar[tuple[str, ...]] = ()  # and by step, as the series train/NAME
    report_digits: ClassVar[Mapping[str, int]] = {}  # significant ones, where fewer than 9 will do
    scores: ClassVar[tuple[Score, ...]] = REWARD_SCORES  # the first one ranks
    default_env: ClassVar[str] = "CartPole-v1"
    default_episodes: ClassVar[int] = 1000
    step_name: ClassVar[str] = "step"  # on charts; "sweep" if each step is one of every state
    tabular: ClassVar[bool] = False  # wants finite observations as their numbers
    compact: ClassVar[bool] = False  # wants observations in their own type, for an `Encoder`
    needs_episodes: ClassVar[bool] = False  # learns only when one ends
    saves_private = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        self.live, self.rng = settings.live, Random()
        if not isinstance(seed, UnknownSeed):
            self.rng.seed(seed, AGENT_STREAM)
        for name in (*self.reports, *self.step_reports):
            setattr(self, name, math.nan)

    def start(self, step: Step) -> None:
        """Called once, before the first episode."""

    def act(self, step: Step) -> None:
        """Fill `step.actions` from `step.observations`."""

    def observe(self, step: Step) -> None:
        """Learn from what the actions led to."""

    def update_reports(self, step: Step) -> None:
        """Called before the reports are recorded, for any that are costly to keep up to date."""

    def keep_best(self, step: Step) -> None:
        """The moving average is at a high: copy each `x` that the policy needs to `best_x`."""

    # The rest always runs as Python.

    def state_values(self, observations: Floats) -> Floats | None:
        """What the agent thinks these states are worth, for charts and replays."""
        return None

    def greedy_actions(self, observations: Floats) -> Ints | Flags | None:
        """Its best action in each of these states. To show ties, flags by state and action."""
        return None

    def weights(self) -> Floats | None:
        """Its weights, which are charted over time if they are few."""
        return None

    def policy_parts(self) -> dict[str, Any] | None:
        """What an exported policy holds: arrays, tensors and plain values."""
        return None

    @classmethod
    def objection(cls, task: Task) -> str | None:
        """Why this algorithm cannot learn this task, if it cannot."""
        if cls.tabular and not task.states:
            return "is tabular, so it needs a finite number of states"
        return "needs a choice of actions" if task.actions == 1 else None

    @classmethod
    def caveat(cls, task: Task) -> str | None:
        """Why it may do badly on a task that it accepts. The run's notes say so."""
        return None

    @classmethod
    def waits_for_episodes(cls, settings: Mapping[str, Any]) -> bool:
        """Whether a continuing task would teach it nothing, with these settings."""
        return cls.needs_episodes

    @classmethod
    def env_count(cls, settings: Mapping[str, Any]) -> int:
        """How many copies of the env it acts in."""
        return settings.get("n_envs", 1)

    @classmethod
    def calls_python(cls, settings: Mapping[str, Any]) -> bool:
        """Whether it has a part such as a torch network, and so needs a process of its own."""
        return False

    @classmethod
    def true_values(cls, settings: Mapping[str, Any], task: Task) -> Floats | None:
        """What each reachable state's estimate should become, for replays to draw."""
        return None

    @classmethod
    def time_shares(cls, settings: Mapping[str, Any], task: Task) -> Floats | None:
        """The share of its time that it spends in each state, to draw beside the values."""
        return None

    @classmethod
    def declared(cls) -> dict[str, Setting]:
        """By name. A later declaration replaces an earlier one, so a subclass can change one."""
        return {setting.name: setting for setting in cls.settings}
