"""The loop's bookkeeping: what has happened, and so what must happen next."""

import math

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.arrays import Floats, zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.jit.clock import now
from tui_rl.maths.vectors import copy_row, total
from tui_rl.runs.model import WINDOW
from tui_rl.user_code import is_ours

TAKE_STEP, RESET, RESET_AT_BEST, TRIAL_OVER, PAUSE = range(5)
FRAMES = 500  # how much of an episode a replay keeps
ROWS = 4096  # episodes that can wait to be collected
REWARD_DIGITS, ERROR_DIGITS, OTHER_DIGITS = 9, 6, 3  # significant digits, to keep files small
POWERS_OF_TEN = 10.0 ** np.arange(23)  # all exact


@kernel
def rounded(value: float, digits: int) -> float:
    if not math.isfinite(value):
        return math.nan
    if value == 0.0:
        return 0.0
    places = digits - 1 - math.floor(math.log10(abs(value)))
    if places < 0:
        return np.rint(value)
    if places >= len(POWERS_OF_TEN):
        return value
    return np.rint(value * POWERS_OF_TEN[places]) / POWERS_OF_TEN[places]


class Limits(Compiled):
    """When to stop. These belong to one sitting, so they are not part of a trial's state."""

    def __init__(self, episodes: int, steps: int, time_limit: int, clock_every: int) -> None:
        self.episodes, self.steps, self.time_limit = episodes, steps, time_limit
        self.pause_after = 0  # an episode to sample for replay, or 0 for none
        self.deadline = 0.0
        self.clock_every, self.until_clock = clock_every, 0

    @kernel
    def allow(self, seconds: float) -> None:
        self.deadline, self.until_clock = now() + seconds, 1  # at least one step

    @kernel
    def time_is_up(self) -> bool:
        self.until_clock -= 1
        if self.until_clock >= 0:
            return False
        self.until_clock = self.clock_every - 1
        return now() >= self.deadline


class Log(Compiled):
    """Finished episodes: trial, episode, length, reward, then the agent's reports."""

    def __init__(self, agent: Agent) -> None:
        self.rows = zeros(ROWS, 4 + len(agent.reports), dtype=np.float64)
        self.count = 0
        self.trial = 0
        self.reported, self.places = agent.locate_floats(agent.reports)
        digits = [ERROR_DIGITS if name == "rms_error" else OTHER_DIGITS for name in agent.reports]
        if not is_ours(type(agent)):  # a user's numbers may need every digit
            digits = [REWARD_DIGITS] * len(digits)
        self.digits = np.array(digits, np.int64)

    @kernel
    def write(self, episode: int, length: int, reward: float) -> None:
        row = self.rows[self.count]
        row[0], row[1], row[2], row[3] = self.trial, episode, length, rounded(reward, REWARD_DIGITS)
        for k in range(len(self.places)):
            row[4 + k] = rounded(self.reported[self.places[k]], self.digits[k])
        self.count += 1


class Tally(Compiled):
    """Counts one trial's steps and episodes, and tells the loop what to do next."""

    def __init__(self, task: Task, envs: int, limits: Limits, log: Log) -> None:
        self._limits, self._log = limits, log
        self.episodes = 0
        self.unclosed = envs  # the first env not yet checked for an episode that has just ended
        self.earned = np.zeros(envs)
        self.recent, self.best = np.zeros(WINDOW), -math.inf
        self._pose = np.array(task.pose or (), np.int64)
        self._one_hot = task.pose is None and not task.numbered
        self.frames = zeros(envs, FRAMES + 1, max(len(self._pose), 1))
        self.last_env = self.last_length = 0  # of the episode that closed last

    @kernel
    def begin(self, step: Step) -> None:
        self.episodes, self.unclosed, self.best = 0, len(self.earned), -math.inf
        step.count, step.diverged = 0, False
        for env in range(len(self.earned)):
            step.elapsed[env], self.earned[env] = 0, 0.0

    @kernel
    def count(self, step: Step) -> None:
        """Note the step that the envs have just taken, and apply the time limit."""
        for env in range(len(self.earned)):
            step.elapsed[env] = elapsed = step.elapsed[env] + 1
            self.earned[env] += step.rewards[env]
            step.truncated[env] |= elapsed >= self._limits.time_limit
            step.ended[env] = step.terminated[env] or step.truncated[env]
            if self._limits.pause_after and elapsed <= FRAMES:
                if elapsed == 1:
                    self.film(step.observations[env], env, 0)
                self.film(step.next_observations[env], env, elapsed)
        step.count += len(self.earned)
        self.unclosed = 0

    @kernel
    def film(self, observation: Floats, env: int, frame: int) -> None:
        for j in range(len(self._pose)):
            self.frames[env, frame, j] = observation[self._pose[j]]
        if len(self._pose) == 0:  # a finite env's pose is the number of its state
            self.frames[env, frame, 0] = observation[0]
            if self._one_hot:
                for j in range(len(observation)):
                    if observation[j]:
                        self.frames[env, frame, 0] = j

    @kernel
    def next_event(self, step: Step) -> int:
        """Episodes close one at a time, so a pause or a budget can fall between any two."""
        limits, envs = self._limits, len(self.earned)
        sample_is_due = limits.pause_after != 0 and self.episodes == limits.pause_after
        if sample_is_due or self._log.count == ROWS:
            return PAUSE
        if self.episodes >= limits.episodes:
            return TRIAL_OVER
        while self.unclosed < envs:
            step.env = env = self.unclosed
            self.unclosed += 1
            if step.ended[env] or (step.diverged and env == 0):
                return self.close(step, env)
            copy_row(step.next_observations, env, step.observations, env)
        if step.diverged or step.count >= limits.steps:
            return TRIAL_OVER
        return PAUSE if limits.time_is_up() else TAKE_STEP

    @kernel
    def close(self, step: Step, env: int) -> int:
        self._log.write(self.episodes, step.elapsed[env], self.earned[env])
        self.recent[self.episodes % len(self.recent)] = self.earned[env]
        self.episodes += 1
        self.last_env, self.last_length = env, step.elapsed[env]
        step.elapsed[env], step.truncated[env], self.earned[env] = 0, False, 0.0
        latest = self.recent[: self.episodes]
        average = total(latest) / len(latest)
        # A few lucky episodes are no record, so the latest is best until the window is full.
        is_best = average >= self.best or self.episodes <= len(self.recent)
        if step.diverged or not is_best:
            return RESET
        self.best = average
        return RESET_AT_BEST
