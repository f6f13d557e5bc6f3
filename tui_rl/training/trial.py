"""An agent in its envs, with the running totals of one seed's training."""

from dataclasses import replace
from typing import Any

import numpy as np

from tui_rl import snapshot, user_code
from tui_rl.agents.base import Agent, Settings, UnknownSeed
from tui_rl.arrays import Ints, address_of
from tui_rl.envs import Step
from tui_rl.jit.objects import attributes, layout_of, share
from tui_rl.maths.random import Random
from tui_rl.training.calls import Linker
from tui_rl.training.job import Job
from tui_rl.training.seeding import global_states, seeded_globals, set_global_states
from tui_rl.training.timeline import settings_for
from tui_rl.training.tracker import Frames, Tracker

SMALL_STATE = 2**24  # bytes: up to this, a copy of a new trial is kept, to start the next from


class Trial:
    def __init__(self, job: Job, compiled_only: bool = False) -> None:
        env = job.env.for_trial(job.seeds[0])
        suits_any_seed = env is job.env
        job = job if suits_any_seed else replace(job, env=env)
        self.job, self.compiled_only = job, compiled_only
        copies = 1 if job.evaluate else job.agent.env_count(job.settings)
        self.settings = settings_for(job.agent, job.settings)
        with user_code.quietly(), self.settings.live.hidden():
            is_twin = job.evaluate and not job.checkpoint  # its evaluator gives it its state
            is_reusable = compiled_only and suits_any_seed and not (is_twin or job.interpreted)
            agent = _without_seed(job, self.settings) if is_reusable else None
            with seeded_globals(job.seeds[0], restore=compiled_only) as were_drawn_from:
                self.agent = agent or job.agent(self.settings, job.task, job.seeds[0])
                self._drawn = global_states() if job.evaluate and not compiled_only else {}
                self.env = job.env.make(job.task, copies)
                self.ignores_seed = agent is not None
                can_restart = self.ignores_seed and not were_drawn_from()
        rng = getattr(self.agent, "rng", None)
        self.agent_rng = rng if isinstance(rng, Random) else Random()  # a user's may be NumPy's
        self._link(copies)
        self.new_state: Ints = np.zeros((0, 3), np.int64)
        self.state_size = 0  # of that copy, in bytes
        if can_restart:
            self._copy_new_state()

    def _link(self, copies: int) -> None:
        job = self.job
        self.step, self.frames = Step(job.task, copies), Frames(job.task, copies)
        self.step.learning, self.step.greedy = not job.evaluate, job.evaluate == "greedy"
        share(self.step, layout_of(self.step))
        self.info_room = self.env.info.values.shape[1] if job.env.uses_gymnasium else 0
        self.tracker = Tracker(job, copies, self.info_room)
        self.linker = Linker(job, self.agent, self.env, self.step, self.compiled_only)

    def replace_env(self) -> None:
        """With one that has no past. As it is made, it draws the numbers that the first did."""
        self.close()
        set_global_states(self._drawn)
        self.env = self.job.env.make(self.job.task, 1)
        self._link(1)

    def _copy_new_state(self) -> None:
        """For the loop to start another seed from: each part's address, its copy's, its size."""
        seen: set[int] = set()
        roots = (self.agent, self.env, self.step, self.tracker)
        parts = [part for root in roots for part in snapshot.parts_of(root, seen)]
        arrays = [part._slots for part in parts] + [
            snapshot.rows_in_use(part, value)
            for part in parts
            for value in snapshot.saved_attributes(part).values()
            if type(value) is np.ndarray and value.flags.c_contiguous and value.flags.writeable
        ]
        if (size := sum(array.nbytes for array in arrays)) <= SMALL_STATE:
            self.state_size = size
            self._copies = [(array, array.copy()) for array in arrays if array.size]
            self.new_state = np.array([(*map(address_of, p), p[0].nbytes) for p in self._copies])

    def renew(self) -> None:
        """As the loop does between seeds."""
        for array, copy in self._copies:
            array[...] = copy

    def close(self) -> None:
        if self.job.env.uses_gymnasium:
            self.env.close()


def _without_seed(job: Job, settings: Settings) -> Agent | None:
    """An agent that any seed can start from, if `__init__` draws nothing and ignores the seed."""
    seed: Any = UnknownSeed()
    with seeded_globals(0, restore=True) as were_drawn_from:
        try:
            agent = job.agent(settings, job.task, seed)
        except Exception:
            return None
        rng = getattr(agent, "rng", None)
        keeps_seed = any(value is seed for value in attributes(agent).values())
        is_new = isinstance(rng, Random) and rng.state == 0
        return agent if is_new and not (keeps_seed or were_drawn_from()) else None
