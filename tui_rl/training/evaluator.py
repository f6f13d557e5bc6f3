"""Greedy evaluations at regular steps of a trial, which leave its training as it would have been.

A twin of the agent takes the learner's state, all but its experience, and plays in an env of its
own. An evaluation follows from that state, the trial's seed and the step alone.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from tui_rl import limits, snapshot
from tui_rl.arrays import Floats, Ints, address_of
from tui_rl.errors import TrialError
from tui_rl.jit import Compiled
from tui_rl.jit.objects import attributes, is_shared, layout_of, locate, share
from tui_rl.runs.estimates import mean_of_known, quietly
from tui_rl.training.loop import Loop
from tui_rl.training.seeding import GeneratorsApart, module_generators, seed_globals
from tui_rl.training.timeline import Schedules
from tui_rl.training.tracker import ALL_DIGITS, Rows
from tui_rl.training.trial import Trial

LENGTH, REWARD, FIRST_REPORT = 4, 5, 6  # columns of the loop's rows
ENDLESS = (
    f"The greedy policy did not always end an episode within {limits.ENDLESS_EPISODE_STEPS:,} "
    "steps, which makes evaluations slow. env.max_episode_steps=N gives the env a time limit."
)


@dataclass
class Progress:
    """What a checkpoint keeps of a trial's evaluations, besides the best policy."""

    step: int = 0  # of the latest regular one
    rows: int = 0
    best_reward: float | None = None
    # The one at the trial's end changes only this, so that an extended trial equals a longer one.
    last_is_best: bool = False


class Evaluator:
    def __init__(self, learner: Trial) -> None:
        self._learner, job = learner, learner.job
        assert job.evaluate_every
        self._every, self._episodes = job.evaluate_every, job.evaluate_episodes
        self.rows = Rows([ALL_DIGITS] * (2 + len(job.task.reports) + learner.info_room))
        self.notes: list[str] = []  # for the trainer to take
        self.info_keys: list[str] = []  # of the rows' last columns
        self._generators: GeneratorsApart | None = None
        if not learner.compiled_only:
            self._generators = GeneratorsApart(module_generators(learner.agent, learner.env))
        with self._apart():
            playing = replace(job, evaluate="greedy", checkpoint=None, binned_after=None)
            self._twin = Trial(playing, learner.compiled_only)
            if not is_shared(self._twin.agent):  # it may make what a copy cannot, as a function
                self._twin.agent.start(self._twin.step)
        if learner.compiled_only:
            self._twin.new_state = self._copying_table()
            self._loop = self._new_loop()
        self.start_trial()

    def start_trial(self) -> None:
        self.progress = Progress()
        self.best_policy: bytes | None = None
        self.is_playing = False

    @property
    def due(self) -> int:
        """The step of the next one."""
        return self.progress.step + self._every

    def _apart(self) -> AbstractContextManager[None]:
        return self._generators.in_use() if self._generators else nullcontext()

    def _copying_table(self) -> Ints:
        """As the loop begins, it gives the twin the learner's state, and makes its env as new."""
        twin, learner = self._twin, self._learner
        targets = _memory_of(twin.agent, twin.settings.live)
        sources = _memory_of(learner.agent, learner.settings.live)
        played_in = _memory_of(twin.env, twin.step, twin.tracker)
        self._as_new = [array.copy() for array in played_in]
        pairs = zip([*targets, *played_in], [*sources, *self._as_new], strict=True)
        return np.array([(address_of(to), address_of(source), to.nbytes) for to, source in pairs])

    def _new_loop(self) -> Loop:
        twin = self._twin
        reports = len(twin.job.agent.reports) + len(twin.job.task.reports)
        episode_rows = Rows([17] * (2 + reports + twin.info_room))
        loop = Loop(twin, Schedules(twin.settings.live, 0), episode_rows, Rows([]))
        loop.last_episode, loop.seed_count = self._episodes, 1
        loop.seeds_agent = loop.is_used = True
        return loop

    def begin(self, seed: int, last_step: int | None = None) -> None:
        """The one that is due, or else the one at the trial's end."""
        # Parallel envs may pass the step by a few. The row stands where it was due, in every trial.
        self._step = last_step or self._learner.step.count // self._every * self._every
        self._is_last = last_step is not None
        fresh = np.random.SeedSequence([seed, self._step]).generate_state(1, np.uint64)
        seed = 2**46 + int(fresh[0] >> 18)  # far above any that training uses
        self._policy: bytes | None = None
        if self._generators:
            self._copy_policy(self._generators, seed)
        self._loop.seeds[0], self._loop.finished, self._loop.begun = seed, 0, False
        self._played: list[Floats] = []
        self.is_playing = True

    def _copy_policy(self, generators: GeneratorsApart, seed: int) -> None:
        """What Python code keeps cannot be known, so it is copied as for a checkpoint, and the env
        is made again."""
        twin, lent = self._twin, list[Any]()
        for name, value in attributes(self._learner.settings.live).items():
            setattr(twin.settings.live, name, value)
        generators.start_again()
        with generators.in_use():
            try:
                self._policy = self._capture_policy(lent)
                reader = snapshot.Reader(self._policy, twin.job.agent, acting=True, lent=lent)
                reader.read("agent", twin.agent)
                twin.replace_env()
                if twin.job.env.uses_gymnasium:
                    twin.env.play_with(reader.state_of("env"))
            except (snapshot.Misfit, snapshot.NotSaveable) as reason:
                raise TrialError(f"the policy could not be copied: {reason}.") from None
            seed_globals(seed)
        self._loop = self._new_loop()

    def _capture_policy(self, lent: list[Any]) -> bytes:
        learner = self._learner
        env = {"env": learner.env} if learner.job.env.uses_gymnasium else {}
        return snapshot.dumps({"agent": learner.agent} | env, lent=lent)

    def play(self, seconds: float) -> None:
        """Once the last episode has ended, add a row."""
        with self._apart():
            self._loop.run(seconds)
        self._played.append(self._loop.episode_rows.collect().copy())
        if self._loop.finished:
            self.is_playing = False
            self._record(np.concatenate(self._played))

    @quietly
    def _record(self, episodes: Floats) -> None:
        first_of_env = FIRST_REPORT + len(self._twin.job.agent.reports)
        columns = [REWARD, LENGTH, *range(first_of_env, episodes.shape[1])]
        means = mean_of_known(episodes[:, columns].T)
        if room := self._twin.info_room:  # each new env finds its keys in an order of its own
            found = dict(zip(self._twin.env.info.columns, means[-room:].tolist(), strict=False))
            self.info_keys = [*dict.fromkeys([*self.info_keys, *found])][:room]
            known = [found.get(key, math.nan) for key in self.info_keys]
            means[-room:] = known + [math.nan] * (room - len(known))
        is_endless = self._twin.job.task.time_limit == limits.ENDLESS_EPISODE_STEPS
        if is_endless and episodes[:, LENGTH].max() >= limits.ENDLESS_EPISODE_STEPS:
            self.notes.append(ENDLESS)
        if self._twin.step.diverged:
            means[:] = math.nan
        progress, reward = self.progress, float(means[0])
        self.rows.add(progress.rows, self._learner.tracker.episodes, self._step, means, 1)
        is_best = reward >= (-math.inf if progress.best_reward is None else progress.best_reward)
        if self._is_last:
            progress.last_is_best = is_best
        else:
            progress.step, progress.rows = self._step, progress.rows + 1
            if is_best:
                progress.best_reward = reward
                self.best_policy = self._policy or self._capture_policy([])
        self._policy = None

    def saved(self) -> tuple[dict[str, Any], bytes | None]:
        return asdict(self.progress), self.best_policy

    def restore(self, facts: dict[str, Any], best_policy: bytes | None) -> None:
        best = facts["best_reward"]
        found = Progress(int(facts["step"]), int(facts["rows"]), best and float(best))
        if not 0 <= found.rows * self._every <= found.step <= self._learner.step.count:
            raise ValueError("its evaluations do not add up")
        self.progress, self.best_policy = found, best_policy

    def close(self) -> None:
        with self._apart():
            self._twin.close()


def _memory_of(*roots: Compiled) -> list[Any]:
    """Every number and array that compiled code can change in these objects, but experience."""
    seen: set[int] = set()
    found = []
    for root in roots:
        share(root, layout_of(root))
    for part in (part for root in roots for part in snapshot.parts_of(root, seen)):
        values = snapshot.saved_attributes(part) if is_shared(part) else {}
        numbers = [name for name in values if name in part._numbers]
        words, places = locate(part, numbers) if numbers else (None, ())
        found += [words[place : place + 1] for place in places]  # type: ignore[index]
        if not snapshot.is_experience(part):
            arrays = (value for value in values.values() if type(value) is np.ndarray)
            found += [a for a in arrays if a.flags.c_contiguous and a.flags.writeable]
    return found
