"""What the user says about a log, and the errors that ask for more."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from tui_rl import limits
from tui_rl.errors import InputError, quoted, unknown
from tui_rl.experiment import checked_text
from tui_rl.settings import Count

MOST_LISTED = 8


@dataclass(frozen=True)
class Choices:
    reward: list[str] = field(default_factory=list)  # each log takes the first that it has
    step: str | None = None
    length: str | None = None
    env: str | None = None
    algorithm: str | None = None
    seed: int | None = None  # the first, for logs that name none

    @classmethod
    def of(cls, reward: str | Sequence[str] | None = None, seed: Any = None, **texts: Any) -> Self:
        """From options, as they are typed."""
        known = [one.name for one in fields(cls)]
        for option in texts:
            if option not in known:
                raise unknown("option", option, known)
        rewards = [reward] if isinstance(reward, str) else reward or []
        if (step := texts.get("step")) and step in (*rewards, texts.get("length")):
            raise InputError(f"--step and another option both name {quoted(step)}.", "step")
        return cls(
            reward=[checked_text("reward", name) for name in rewards],
            seed=None if seed is None else Count("seed", 0, "", low=0, high=limits.SEED).one(seed),
            **{option: checked_text(option, text) for option, text in texts.items() if text},
        )

    @property
    def given(self) -> dict[str, Any]:
        return {option: value for option, value in vars(self).items() if value not in (None, [])}

    def with_reward(self, name: str) -> "Choices":
        return replace(self, reward=[*self.reward, name])


class NotYet(InputError):
    """The log lacks something that its trainer may still write."""


class WhichReward(InputError):
    """Only the user can say which of these columns or tags is the reward."""

    def __init__(self, problem: str, candidates: Sequence[str]) -> None:
        listed = ", ".join(map(quoted, candidates[:MOST_LISTED]))
        more = len(candidates) - MOST_LISTED
        if more > 0:
            listed += f" and {more:,} more"
        super().__init__(f"{problem} {listed}. Pick one with --reward COLUMN.", "reward")
        self.candidates = list(candidates)

    @property
    def problem(self) -> str:
        """For a front end that asks."""
        return str(self).rpartition(" Pick one")[0]


class NoRewardYet(WhichReward, NotYet):
    pass
