"""The one training loop. It is always compiled, and calls whatever is not through a link."""

import numpy as np

from tui_rl.agents.base import AGENT_STREAM
from tui_rl.arrays import Ints
from tui_rl.envs import Step
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.jit.intrinsics import copy_memory, now
from tui_rl.training.bins import Bins
from tui_rl.training.job import MOST_SEEDS
from tui_rl.training.timeline import NEVER, Schedules
from tui_rl.training.tracker import Rows
from tui_rl.training.trial import Trial

ENV_STREAM = 2  # apart from the agent's, so that a seed gives every configuration the same walks
CLOCK_SECONDS = 1e-4  # between two looks at the clock, where steps are quick enough


@unchecked_kernel
def go_on(step: Step, env: int) -> None:
    """S ← S′"""
    for j in range(step.observations.shape[1]):
        step.observations[env, j] = step.next_observations[env, j]


class Loop(Compiled):
    """Trains one seed after another. A trial's state is all in numbers and arrays, so the loop can
    pause anywhere, and the results do not depend on where it does."""

    def __init__(
        self, trial: Trial, schedules: Schedules, episode_rows: Rows, step_rows: Rows
    ) -> None:
        self.calls, self.step, self.tracker = trial.linker.calls, trial.step, trial.tracker
        self.frames, self.schedules = trial.frames, schedules
        self.agent_rng, self.env_rng = trial.agent_rng, trial.env.rng
        self.episode_rows, self.step_rows = episode_rows, step_rows
        self.bins = Bins(trial.job)
        self.records_episodes, self.records_steps = (
            len(rows.digits) > 0 for rows in (episode_rows, step_rows)
        )
        self.new_state: Ints = trial.new_state  # address, copy's address and size of each part
        self.seeds_agent = trial.ignores_seed

        self.seeds = np.zeros(MOST_SEEDS, np.int64)
        self.outcomes = np.zeros((MOST_SEEDS, 3), np.int64)  # episodes, steps, diverged
        self.seed_count = self.finished = 0
        self.begun = self.is_used = self.keeps_frames = False
        self.last_episode = self.last_step = NEVER
        self.pause_episode = self.pause_step = NEVER
        self.clock_every, self.clock_time = 1, 0.0
        # Few, where quick steps may suddenly turn slow, as when a network starts to learn.
        self.most_unclocked = (256 if trial.job.agent.tabular else 32) if trial.compiled_only else 1

    @unchecked_kernel
    def run(self, seconds: float) -> None:
        """Until every seed is done, the time is up, or a pause is due."""
        deadline = now() + seconds
        while self.finished < self.seed_count:
            if not self.begun:
                self.begin()
            is_over = self.train(deadline)
            if is_over:
                self.finish()
            if not is_over or self.is_full():
                return

    def is_full(self) -> bool:
        return self.episode_rows.is_full() or self.step_rows.is_full()

    def read_clock(self) -> float:
        """That costs as much as a tabular step, so it is done less often while steps are quick."""
        before, self.clock_time = self.clock_time, now()
        is_quick = self.clock_time - before < CLOCK_SECONDS
        self.clock_every = min(2 * self.clock_every, self.most_unclocked) if is_quick else 1
        return self.clock_time

    @unchecked_kernel
    def train(self, deadline: float) -> bool:
        """Return whether the trial is over."""
        step, tracker = self.step, self.tracker
        self.schedules.apply(step.count, tracker.episodes)
        if tracker.bin_size and self.has_full_bin():  # a larger budget has a cut at the old end
            tracker.write_bin(self.episode_rows, True)
        next_clock = step.count + 1  # it takes a step however short the time
        row_end = self.bins.last_step(tracker.interval_start) if self.records_steps else NEVER
        while tracker.episodes < self.last_episode:
            # Episodes close one at a time, so a pause or the budget can fall between any two.
            if tracker.unclosed < len(step.ended):
                env = tracker.unclosed
                tracker.unclosed += 1
                if step.ended[env] or (step.diverged and env == 0):
                    self.end_episode(env)
                    if tracker.episodes == self.pause_episode or self.episode_rows.is_full():
                        return False
                else:
                    go_on(step, env)
                continue

            if step.diverged or step.count >= self.last_step:
                return True
            if step.count >= row_end:
                self.record_interval()
                row_end = self.bins.last_step(step.count)
                self.close_bin_before(step.count + 1)  # now, as a search may pause and score here
            if step.count >= self.pause_step or self.is_full():
                return False
            if step.count >= next_clock:
                if self.read_clock() >= deadline:
                    return False
                next_clock = step.count + self.clock_every
            self.take_steps(min(next_clock, row_end, self.last_step, self.pause_step))
        return True

    @unchecked_kernel
    def take_steps(self, until: int) -> None:
        """Up to that step, or to one that ends an episode."""
        calls, step, tracker = self.calls, self.step, self.tracker
        while step.count < until:
            calls.act(step)
            calls.step(step)
            has_ended = tracker.count(step)
            calls.add_step_reports(tracker.interval_reports)
            if self.keeps_frames:
                self.frames.add(step)
            self.schedules.apply(step.count, tracker.episodes)
            if step.learning:
                calls.observe(step)
            if has_ended or step.diverged:
                tracker.unclosed = 0
                return
            for env in range(len(step.ended)):
                go_on(step, env)

    @unchecked_kernel
    def begin(self) -> None:
        """Make the trial as new, and start it from its seed."""
        seed, step = self.seeds[self.finished], self.step
        for part in range(len(self.new_state) if self.is_used else 0):
            copy_memory(self.new_state[part, 0], self.new_state[part, 1], self.new_state[part, 2])
        self.episode_rows.trial = self.step_rows.trial = self.finished
        self.begun = self.is_used = True
        self.env_rng.seed(seed, ENV_STREAM)
        if self.seeds_agent:
            self.agent_rng.seed(seed, AGENT_STREAM)
        if step.learning:
            self.schedules.apply(0, 0)
            self.calls.start(step)
        for env in range(len(step.ended)):
            self.calls.reset(step, env)

    @unchecked_kernel
    def end_episode(self, env: int) -> None:
        step, tracker = self.step, self.tracker
        if step.game_goes_on[env] and not step.diverged:
            tracker.close_life(step, env)
        elif self.records_episodes:
            self.frames.last_env, self.frames.last_length = env, step.elapsed[env]
            self.record_episode(env)
            self.schedules.apply(step.count, tracker.episodes)
        self.calls.reset(step, env)

    def record_episode(self, env: int) -> None:
        step, tracker = self.step, self.tracker
        self.close_bin_before(step.count)
        if tracker.close_episode(step, env, self.calls.reports(step, env)) and step.learning:
            self.calls.keep_best(step)
        if self.has_full_bin():
            tracker.write_bin(self.episode_rows, True)

    def close_bin_before(self, step: int) -> None:
        """If an episode that ended at this step would be past a cut."""
        if self.tracker.bin_size and self.bins.has_cut(self.tracker.bin_step, step):
            self.tracker.write_bin(self.episode_rows, True)

    def has_full_bin(self) -> bool:
        tracker = self.tracker
        return tracker.episodes >= self.bins.last_episode(tracker.episodes - tracker.bin_size)

    def record_interval(self) -> None:
        step, tracker = self.step, self.tracker
        is_full = step.count >= self.bins.last_step(tracker.interval_start)
        tracker.write_interval(step, self.step_rows, self.calls.reports(step, 0), is_full)

    def finish(self) -> None:
        step, tracker = self.step, self.tracker
        if tracker.bin_size:
            tracker.write_bin(self.episode_rows, False)
        if self.records_steps and step.count > tracker.interval_start:
            self.record_interval()
        outcome = self.outcomes[self.finished]
        outcome[0], outcome[1], outcome[2] = tracker.episodes, step.count, step.diverged
        self.begun = False
        self.finished += 1
