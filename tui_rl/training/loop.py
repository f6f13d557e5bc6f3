"""The one training loop. It runs compiled when the agent and the environment both do."""

from typing import Any

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.envs.task import Step
from tui_rl.jit import Compiled, kernel, link
from tui_rl.training.tally import PAUSE, RESET_AT_BEST, TAKE_STEP, TRIAL_OVER, Tally

ENV_STREAM = 2  # apart from the agent's, so that a seed gives every configuration the same walks


class Loop(Compiled):
    """Trains one seed after another. All its state is in numbers and arrays, so it can pause
    anywhere, and its results do not depend on where it pauses."""

    def __init__(self, agent: Agent, env: Any, step: Step, tally: Tally, seeds: list[int]) -> None:
        self.start, self.keep_best = link(agent.start, step), link(agent.keep_best, step)
        self.act, self.observe = link(agent.act, step), link(agent.observe, step)
        self.reset, self.move = link(env.reset, step), link(env.move, step)
        self.step, self.tally, self.log, self.env_rng = step, tally, tally._log, env.rng
        self.seeds = np.array(seeds, np.int64)
        self.diverged = np.zeros(len(seeds), bool)
        self.steps = np.zeros(len(seeds), np.int64)
        self.begun = False

    @kernel
    def advance(self) -> None:
        step, tally, log = self.step, self.tally, self.log
        learning = step.learning
        while log.trial < len(self.seeds):
            if not self.begun:
                self.begin()
            event = tally.next_event(step)
            while event == TAKE_STEP:
                self.act(step)
                self.move(step)
                tally.count(step)
                if learning:
                    self.observe(step)
                event = tally.next_event(step)

            self.steps[log.trial] = step.count
            if event == PAUSE:
                return
            if event == TRIAL_OVER:
                self.diverged[log.trial] = step.diverged
                self.begun = False
                log.trial += 1
                continue
            if event == RESET_AT_BEST and learning:
                self.keep_best(step)
            self.reset(step)

    @kernel
    def begin(self) -> None:
        step = self.step
        self.env_rng.seed(self.seeds[self.log.trial], ENV_STREAM)
        self.tally.begin(step)
        if step.learning:
            self.start(step)
        for env in range(len(step.rewards)):
            step.env = env
            self.reset(step)
        self.begun = True
