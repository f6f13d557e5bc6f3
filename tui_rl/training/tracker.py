"""Turning a trial's steps into rows of results, and keeping episodes for replay."""

import math

import numpy as np

from tui_rl import limits
from tui_rl.agents.base import Agent
from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Step, Task
from tui_rl.errors import TrialError
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.maths.vectors import total
from tui_rl.runs.model import WINDOW
from tui_rl.training.job import Job
from tui_rl.training.timeline import NEVER

FRAMES = limits.REPLAYED_STEPS
BUFFERED_VALUES = 2**17
ALL_DIGITS = 9  # significant ones. Reports may ask for fewer, to keep files small
POWERS_OF_TEN = 10.0 ** np.arange(23)  # all exact


@unchecked_kernel
def rounded(value: float, digits: int) -> float:
    if not math.isfinite(value):
        return math.nan
    if value == 0.0 or (abs(value) < POWERS_OF_TEN[digits] and value == np.rint(value)):
        return value + 0.0
    places = digits - 1 - math.floor(math.log10(abs(value)))
    if places < 0:
        return np.rint(value)
    if places >= len(POWERS_OF_TEN):
        return value
    return np.rint(value * POWERS_OF_TEN[places]) / POWERS_OF_TEN[places]


class Rows(Compiled):
    """Results that wait to be collected: trial, row number, episode, step, then the series."""

    def __init__(self, digits: list[int]) -> None:
        width = 4 + len(digits)
        self.values = zeros(BUFFERED_VALUES // width if digits else 4, width, dtype=np.float64)
        self.digits = np.array(digits, np.int64).clip(1, 17)
        self.count = self.trial = 0

    def is_full(self) -> bool:
        return self.count >= len(self.values) - 3  # cuts and a trial's end may add more

    @unchecked_kernel
    def add(self, number: int, episode: int, step: int, sums: Floats, count: int) -> None:
        row = self.values[self.count]
        row[0], row[1], row[2], row[3] = self.trial, number, episode, step
        for k in range(len(self.digits)):
            row[4 + k] = rounded(sums[k] / count, self.digits[k])
        self.count += 1

    def collect(self) -> Floats:
        """Valid until the next row is added."""
        count, self.count = self.count, 0
        return self.values[:count]


class Tracker(Compiled):
    """One trial's running totals."""

    def __init__(self, job: Job, envs: int, infos: int) -> None:
        task, reports = job.task, len(job.agent.reports) + len(job.task.reports)
        self.episodes = 0
        self.unclosed = envs  # the first env that is not yet checked for an episode that has ended
        self.returns = np.zeros(envs)  # of the episodes under way
        self.earlier_lives = np.zeros(envs, np.int64)  # their steps, in the games under way
        self.recent, self.best = np.zeros(WINDOW), -math.inf
        # Since the last row of each table: the sums of length, reward and reports; of rewards.
        self.bin, self.bin_size, self.episode_rows = np.zeros(2 + reports + infos), 0, 0
        self.known = np.zeros(infos, np.int64)  # how many episodes gave each number from `info`
        self.bin_step = 0  # at which its latest episode ended
        self.interval_reward, self.interval_start, self.step_rows = 0.0, 0, 0
        self.interval_reports = np.zeros(len(task.step_reports))  # the env's, summed likewise
        # The places of the reports that a row of steps takes as they stand at its end.
        by_step = range(reports + infos, reports + infos + len(job.agent.step_reports))
        by_episode = range(reports if task.continuing else 0)
        self._sampled = np.array([*by_episode, *by_step], np.int64)
        self._step_row = np.zeros(1 + len(task.step_reports) + len(self._sampled))
        self._time_limit = NEVER if task.continuing and not job.evaluate else task.time_limit
        is_whole = task.numbered or task.dtype == np.uint8
        self._unchecked = 0 if is_whole else task.observation_size  # entries that might be NaN
        self._keeps_best = job.agent.keep_best is not Agent.keep_best
        self._per_step = task.continuing  # so that its evaluations are on its curves' scale

    @unchecked_kernel
    def count(self, step: Step) -> bool:
        """Note the envs' latest step, and apply the time limit. Return whether an episode ended."""
        has_ended = False
        for env in range(len(self.returns)):
            reward, check = step.rewards[env], 0.0
            for j in range(self._unchecked):
                check += step.next_observations[env, j] * 0.0  # NaN unless it is finite
            if not abs(reward) + check <= step.largest_reward:
                if check != 0.0:
                    raise TrialError("The env returned an observation that is NaN or infinite.")
                if not math.isfinite(reward):
                    raise TrialError("The env returned a reward that is NaN or infinite.")
                step.largest_reward = abs(reward)
            self.returns[env] += reward
            self.interval_reward += reward
            step.elapsed[env] = elapsed = step.elapsed[env] + 1
            step.truncated[env] = truncated = step.truncated[env] | (elapsed >= self._time_limit)
            step.ended[env] = ended = truncated | step.terminated[env]
            has_ended |= ended
        step.count += len(self.returns)
        return has_ended

    @unchecked_kernel
    def close_life(self, step: Step, env: int) -> None:
        """The agent starts a new episode, but a row is a whole game."""
        self.earlier_lives[env] += step.elapsed[env]
        step.elapsed[env], step.truncated[env], step.true_returns[env] = 0, False, math.nan
        step.game_goes_on[env] = False

    @unchecked_kernel
    def close_episode(self, step: Step, env: int, reports: Floats) -> bool:
        """Return whether the moving average is at its best."""
        known = step.true_returns[env]
        reward = self.returns[env] if math.isnan(known) else known
        if self._per_step:
            reward /= max(step.elapsed[env], 1)
        self.bin[0] += self.earlier_lives[env] + step.elapsed[env]
        self.bin[1] += reward
        first_info = len(self.bin) - 2 - len(self.known)
        for k in range(first_info):
            self.bin[2 + k] += reports[k]
        for k in range(len(self.known)):
            if math.isfinite(reports[first_info + k]):
                self.bin[2 + first_info + k] += reports[first_info + k]
                self.known[k] += 1
        self.bin_size, self.bin_step = self.bin_size + 1, step.count
        self.recent[self.episodes % WINDOW] = reward
        self.episodes += 1
        step.elapsed[env], step.truncated[env], step.true_returns[env] = 0, False, math.nan
        self.returns[env], self.earlier_lives[env] = 0.0, 0

        if not self._keeps_best:
            return False
        latest = self.recent[: self.episodes]
        average = total(latest) / len(latest)
        # A few lucky episodes are no record, so the latest is best until the window is full.
        is_best = not step.diverged and (average >= self.best or self.episodes <= WINDOW)
        if is_best:
            self.best = average
        return is_best

    @unchecked_kernel
    def write_bin(self, rows: Rows, is_full: bool) -> None:
        """A bin that is not yet full keeps its row, to be written again if the trial goes on."""
        rows.add(self.episode_rows, self.episodes, self.bin_step, self.bin, self.bin_size)
        first_info = len(self.bin) - len(self.known)
        for k in range(len(self.known)):
            mean = self.bin[first_info + k] / self.known[k] if self.known[k] else math.nan
            rows.values[rows.count - 1, 4 + first_info + k] = rounded(mean, ALL_DIGITS)
        if is_full:
            self.episode_rows += 1
            self.bin_size = 0
            for k in range(len(self.bin)):
                self.bin[k] = 0.0
            for k in range(len(self.known)):
                self.known[k] = 0

    @unchecked_kernel
    def write_interval(self, step: Step, rows: Rows, reports: Floats, is_full: bool) -> None:
        row, steps = self._step_row, step.count - self.interval_start
        row[0] = self.interval_reward / steps
        for k in range(len(self.interval_reports)):
            row[1 + k] = self.interval_reports[k] / steps
        for k in range(len(self._sampled)):
            row[1 + len(self.interval_reports) + k] = reports[self._sampled[k]]
        rows.add(self.step_rows, self.episodes, step.count, row, 1)
        if is_full:
            self.step_rows += 1
            self.interval_reward, self.interval_start = 0.0, step.count
            for k in range(len(self.interval_reports)):
                self.interval_reports[k] = 0.0

    def is_valid(self) -> bool:
        counts = (self.unclosed, self.bin_size, self.episode_rows, self.step_rows)
        in_order = self.episode_rows + self.bin_size <= self.episodes < 2**60
        return min(counts) >= 0 and in_order and 0 <= self.step_rows <= self.interval_start


class Frames(Compiled):
    """The env's pose at each step of the episodes under way, for replay."""

    def __init__(self, task: Task, envs: int) -> None:
        self._columns = np.array(task.replayed, np.int64)
        self._one_hot = not (task.replayed or task.numbered)
        self.poses = zeros(envs, FRAMES + 1, max(len(self._columns), 1))
        self.last_env = self.last_length = 0  # of the episode that ended last

    def add(self, step: Step) -> None:
        for env in range(len(step.elapsed)):
            if step.elapsed[env] == 1:
                self.keep(step.observations[env], self.poses[env, 0])
            if step.elapsed[env] <= FRAMES:
                self.keep(step.next_observations[env], self.poses[env, step.elapsed[env]])

    def keep(self, observation: Floats, pose: Floats) -> None:
        pose[0] = observation[0]  # a discrete env's pose is the number of its state
        for j in range(len(observation) if self._one_hot else 0):
            if observation[j]:
                pose[0] = j
        for j in range(len(self._columns)):
            pose[j] = observation[self._columns[j]]

    def latest(self) -> Floats:
        return self.poses[self.last_env, : min(self.last_length, FRAMES) + 1]
