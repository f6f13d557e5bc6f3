"""Training a job, a slice of time at a go."""

import math
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tui_rl import user_code
from tui_rl.arrays import Floats
from tui_rl.errors import InputError, as_text
from tui_rl.experiment import singular
from tui_rl.jit.compiler import NotCompilable
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, STARTED, Sample, Update
from tui_rl.runs.series import EPISODE_TABLE, EVALUATION_TABLE, STEP_TABLE
from tui_rl.runs.storage.checkpoints import SMALL, Checkpoint
from tui_rl.snapshot import Misfit, NotSaveable
from tui_rl.training import checkpoint
from tui_rl.training.calls import AS_PYTHON, may_compile_wholly
from tui_rl.training.evaluator import Evaluator
from tui_rl.training.failures import describe_failure, is_located
from tui_rl.training.job import QUICK_TRIAL, Job, restart_note
from tui_rl.training.layout import TOO_MANY_INFOS, info_columns, recorded_columns, recorded_digits
from tui_rl.training.loop import Loop
from tui_rl.training.samples import Sampler
from tui_rl.training.timeline import NEVER, Course, Timeline
from tui_rl.training.tracker import ALL_DIGITS, Rows
from tui_rl.training.trial import Trial

LONGEST_REPEAT = 120.0  # seconds of training to do again, to find the line of an error


def compiled_trainer(job: Job) -> "Trainer | None":
    """A trainer that releases the GIL and cannot crash, so that a thread will do. Otherwise the
    job needs a process of its own."""
    try:
        return Trainer(job, compiled_only=True) if may_compile_wholly(job) else None
    except NotCompilable:
        return None


class Trainer:
    def __init__(self, job: Job, compiled_only: bool = False) -> None:
        user_code.remember(job.classes)
        if not compiled_only:
            user_code.show_in_tracebacks(job.sources)
        self._compiled_only = compiled_only
        self._build(job)
        self.take(job)

    def _build(self, job: Job) -> None:
        self.trial = trial = Trial(job, self._compiled_only)
        self._timeline = Timeline(job.agent, trial.settings.live, not job.evaluate)
        digits = recorded_digits(job.agent, job.task)
        digits[EPISODE_TABLE] += [ALL_DIGITS] * trial.info_room
        episode_rows, step_rows = (
            Rows(digits[name] if name in job.columns else [])
            for name in (EPISODE_TABLE, STEP_TABLE)
        )
        self._rows = {EPISODE_TABLE: episode_rows, STEP_TABLE: step_rows}
        self._evaluator = Evaluator(trial) if job.evaluate_every else None
        if self._evaluator:
            self._rows[EVALUATION_TABLE] = self._evaluator.rows
        self.loop = loop = Loop(trial, self._timeline.schedules, episode_rows, step_rows)
        setattr(loop, f"last_{singular(job.budget.unit)}", job.budget.size)

    def take(self, job: Job) -> None:
        """Start on a job of this trainer's kind."""
        self.job = self.trial.job = job
        self.seconds, self._sampler = np.zeros(len(job.seeds)), Sampler(job)
        self.failure: str | None = None
        self.loop.begun, self._timeline.passed = False, {}  # its last job may not have ended
        self._course = Course(job.settings, job.budget, job.timeline)
        self.restored, self._notes = False, [*job.notes, *self.trial.linker.notes]
        self._outcomes = np.zeros((len(job.seeds), 3), np.int64)  # episodes, steps, diverged
        self._left_paused: list[int] = []  # among the finished: they only reached `job.until`
        self._finished, self._checkpoint_time = 0, time.monotonic()
        self._latest_checkpoint = job.checkpoint, job.buffers
        if self._evaluator:
            self._evaluator.start_trial()
        if job.checkpoint:
            self._restore()
            if len(job.checkpoint) > SMALL:  # free its memory
                self.job = self.trial.job = replace(job, checkpoint=None)
                self._latest_checkpoint, self._checkpoint_time = (None, ()), -math.inf
        self._queue_seeds()

    def _restore(self) -> None:
        job = self.job
        try:
            if job.evaluate:
                return self._restore_policy()
            self.seconds[0] = checkpoint.restore(self.trial, self._timeline, self._evaluator)
            self.restored = self.loop.begun = self.loop.is_used = True
            self.loop.episode_rows.trial = self.loop.step_rows.trial = 0
            self._outcomes[0, :2] = self._position
        except Misfit as reason:
            self.close()
            if job.evaluate:
                raise InputError(f"The saved weights do not fit this run: {reason}.") from None
            self._notes.append(restart_note(reason))
            self._build(job)

    def _restore_policy(self) -> None:
        job, trial = self.job, self.trial
        if self.loop.is_used:  # now, or the loop would do it over the policy
            trial.renew()
            self.loop.is_used = False
        state = checkpoint.restore_policy(trial.agent, job)
        if job.env.uses_gymnasium:
            trial.env.play_with(state)
        self.loop.seeds_agent = True

    def _queue_seeds(self) -> None:
        """The loop takes all that are left if it can start one after another, and otherwise one."""
        loop, seeds = self.loop, self.job.seeds[self._finished :]
        needs_pauses = self.job.timeline or self._evaluator
        seeds = seeds if len(loop.new_state) and not needs_pauses else seeds[:1]
        loop.seeds[: len(seeds)], loop.seed_count, loop.finished = seeds, len(seeds), 0
        loop.keeps_frames, self._first_queued = self.job.sampling is not None, self._finished
        self._follow_timeline()
        self._plan_pauses()

    @property
    def _position(self) -> tuple[int, int]:
        """The episodes and steps of the trial under way."""
        return (self.trial.tracker.episodes, self.trial.step.count) if self.loop.begun else (0, 0)

    def _follow_timeline(self) -> None:
        episodes, steps = self._position
        step, unclosed = self.trial.step, 0
        if steps:  # the loop may have paused before counting all that the latest step ended
            first = self.trial.tracker.unclosed
            unclosed = np.logical_and(step.ended, np.logical_not(step.game_goes_on))[first:].sum()
        self._timeline.move_to(self._course, steps, episodes, int(unclosed))
        self._change_step = self._course.next_point("steps", steps)
        self._change_at = self._course.next_point("episodes", episodes)

    def _plan_pauses(self) -> None:
        """For the timeline's next change, the next sample, and the next evaluation."""
        job, sampler = self.job, self._sampler
        sampler.plan(*self._position, self.loop.begun)
        self.loop.pause_episode = min(self._change_at, sampler.episode)
        evaluation = self._evaluator.due if self._evaluator else NEVER
        self.loop.pause_step = min(self._change_step, sampler.step, evaluation)
        if job.until is not None:
            pause = f"pause_{singular(job.budget.unit)}"
            setattr(self.loop, pause, min(getattr(self.loop, pause), job.until))

    @property
    def done(self) -> bool:
        return self._finished == len(self.job.seeds)

    @property
    def is_worth_reusing(self) -> bool:
        return (
            not self.failure and len(self.loop.new_state) > 0 and self.seconds.mean() < QUICK_TRIAL
        )

    @property
    def size(self) -> int:
        """Roughly the bytes that it holds."""
        return 2 * self.trial.state_size + sum(rows.values.nbytes for rows in self._rows.values())

    def advance(self, seconds: float) -> Update:
        """Run the loop, and see to whatever it pauses for, until the time is up."""
        first, steps_before = self._finished, self._outcomes[:, 1].copy()
        started, aside = time.perf_counter(), 0.0  # the time that is not training
        places = {name: self._places(name) for name in self.job.columns if name in self._rows}
        rows: dict[str, list[Floats]] = {name: [] for name in places}
        samples: list[Sample] = []
        while True:
            before = self._position
            try:
                if not self._is_evaluating:
                    self.loop.run(started + seconds - time.perf_counter())
            except Exception as error:  # the episodes before it are still to be reported
                self.failure = as_text(self._explain(error))
            paused = time.perf_counter()
            if self._evaluator and not self.failure:
                samples += self._evaluate(self._evaluator, started + seconds - paused)
            for name, found in rows.items():
                found.append(self._rows[name].collect().take(places[name], axis=1))
                found[-1][:, 0] += self._first_queued
            if not self._is_evaluating:
                samples += self._after_pause()
            if self._evaluator or self.job.sampling is not None:
                aside += time.perf_counter() - paused
            is_over = time.perf_counter() - started >= seconds
            if self.job.pauses(*self._position):  # but only once all that is due there is recorded
                is_settled = self._position == before or self.job.budget.unit == "episodes"
                if not is_settled or self._is_evaluating:
                    is_over = False
                elif self._finished + 1 < len(self.job.seeds) and not self.failure:
                    self._leave_paused()
                else:
                    is_over = True
            if self.done or self.failure or is_over:
                break

        taken = self._outcomes[:, 1] - steps_before
        self.seconds += (time.perf_counter() - started - aside) * taken / max(taken.sum(), 1)
        return self._update(first, rows, samples)

    def _update(self, first: int, rows: dict[str, list[Floats]], samples: list[Sample]) -> Update:
        """Of the trials that have moved, from the job's `first` on."""
        moved = slice(first, None if self.failure else self._finished + 1)
        statuses = np.where(self._outcomes[:, 2], DIVERGED, FINISHED)
        statuses[self._left_paused] = STARTED
        statuses[self._finished :] = FAILED if self.failure else STARTED
        # Advice on speed would only distract from a failure.
        notes = [note for note in self._notes if not (self.failure and AS_PYTHON in note)]
        self._notes = []
        columns = {name: self._columns(name) for name in rows}
        if self.trial.info_room and self.trial.env.info.is_full:
            notes.append(TOO_MANY_INFOS)
        return Update(
            config=self.job.config,
            rows={name: self._as_table(found, len(columns[name])) for name, found in rows.items()},
            columns=columns if self.job.env.uses_gymnasium else {},
            trials=self.job.trials[moved],
            statuses=statuses[moved].tolist(),
            episodes=self._outcomes[moved, 0].tolist(),
            steps=self._outcomes[moved, 1].tolist(),
            seconds=self.seconds[moved].tolist(),
            samples=samples,
            error=self.failure,
            backend=self.trial.linker.backend,
            notes=notes,
        )

    def _leave_paused(self) -> None:
        """Go on to the next seed. This one will train again from its seed, if it is wanted."""
        self._left_paused.append(self._finished)
        loop = self.loop
        loop.outcomes[loop.finished] = *self._position, False
        loop.begun, loop.finished = False, loop.finished + 1
        self._after_pause()

    @property
    def _is_evaluating(self) -> bool:
        return bool(self._evaluator and self._evaluator.is_playing)

    def _evaluate(self, evaluator: Evaluator, seconds: float) -> list[Sample]:
        """Begin any evaluation that is due, and go on with it. Return any sample that is due."""
        loop, step, tracker, samples = self.loop, self.trial.step, self.trial.tracker, []
        try:
            if not evaluator.is_playing:
                seed = self.job.seeds[self._finished]
                is_over = step.count >= loop.last_step or tracker.episodes >= loop.last_episode
                # Only once every episode that ended with the latest step has been counted.
                is_due = step.count >= evaluator.due and tracker.unclosed == len(step.ended)
                if step.diverged or not (loop.finished or (is_due and not is_over)):
                    return []
                if loop.finished:  # the trial is over only once this one is
                    self._outcomes[self._finished, :2] = tracker.episodes, step.count
                    evaluator.begin(seed, last_step=min(step.count, loop.last_step))
                else:
                    samples = self._after_pause()
                    self._timeline.schedules.apply(step.count, tracker.episodes)
                    evaluator.begin(seed)
            evaluator.play(seconds)
            while evaluator.is_playing and not self.job.pauses_in_evaluations:
                evaluator.play(math.inf)
            self._notes, evaluator.notes = [*dict.fromkeys(self._notes + evaluator.notes)], []
        except Exception as error:
            evaluator.is_playing, loop.finished, loop.begun = False, 0, True
            self.failure = as_text(f"While evaluating: {describe_failure(error)}")
        return samples

    def _explain(self, error: Exception) -> str:
        """Compiled code leaves no traceback. But training repeats exactly, so the last steps can be
        taken again as Python, which does."""
        if is_located(error) or self.job.interpreted or self.job.evaluate:
            return describe_failure(error)
        if time.monotonic() - self._checkpoint_time > LONGEST_REPEAT:
            return describe_failure(error)
        place = self._first_queued + self.loop.finished
        alone = replace(self.job, trials=[0], seeds=[self.job.seeds[place]], sampling=None)
        alone.evaluate_every = None
        alone.checkpoint, alone.buffers = self._latest_checkpoint if place == 0 else (None, ())
        failed_at, envs = self.trial.step.count, len(self.trial.step.ended)
        with suppress(Exception):
            if failed_at > 2 * envs:
                with closing(Trainer(alone, self._compiled_only)) as before:
                    alone.checkpoint, alone.buffers = before.run_to(failed_at - 2 * envs)
            with closing(Trainer(replace(alone, interpreted=True), self._compiled_only)) as again:
                again.run_to(failed_at + envs)
                return again.failure or describe_failure(error)
        return describe_failure(error)

    def run_to(self, steps: int) -> tuple[bytes | None, Sequence[Any]]:
        """Return the checkpoint there, and its buffers."""
        self.job = replace(self.job, interpreted=True)  # so that `_explain` does not recur
        self.loop.last_step = min(self.loop.last_step, steps)
        self.advance(math.inf)
        return (found.content, found.buffers) if (found := self.checkpoint()) else (None, ())

    def _after_pause(self) -> list[Sample]:
        """Note how far the loop has got, and ready it to go on. Return any sample that is due."""
        job, loop, first = self.job, self.loop, self._first_queued
        self._finished = first + loop.finished
        self._outcomes[first : self._finished] = loop.outcomes[: loop.finished]
        if self.done:
            trial = self.trial
            just_ended = trial.step.diverged or trial.tracker.episodes == loop.last_episode
            return self._sampler.final(trial, just_ended)

        self._outcomes[self._finished, :2] = episodes, steps = self._position
        samples = self._sampler.due(self.trial, episodes, steps) if loop.begun else []
        if loop.finished == loop.seed_count:
            if not len(loop.new_state):
                self.close()
                self._build(replace(job, seeds=job.seeds[self._finished :]))
            if self._evaluator:
                self._evaluator.start_trial()
            self._queue_seeds()
        elif episodes >= loop.pause_episode or steps >= loop.pause_step:
            if episodes >= self._change_at or steps >= self._change_step:
                self._follow_timeline()
            self._plan_pauses()
        return samples

    def _columns(self, table: str) -> list[str]:
        """Those that the run's table has, then those that the env's `info` has shown so far."""
        job = self.job
        recorded = recorded_columns(job.agent, job.task)[table]
        names = [name for name in job.columns[table] if name in recorded]
        if table == EPISODE_TABLE and self.trial.info_room:
            names += info_columns(job.agent, job.task, self.trial.env.info.columns)
        if table == EVALUATION_TABLE and self._evaluator and self._evaluator.info_keys:
            found = info_columns(job.agent, job.task, self._evaluator.info_keys)
            names += [f"eval_{name}" for name in found]
        return names

    def _places(self, table: str) -> list[int]:
        """In the loop's rows: of the trial, the row number, the table's columns, and all the room
        for `info`."""
        recorded = recorded_columns(self.job.agent, self.job.task)[table]
        wanted = [2 + recorded.index(name) for name in self.job.columns[table] if name in recorded]
        return [0, 1, *wanted, *range(2 + len(recorded), self._rows[table].values.shape[1])]

    def _as_table(self, found: list[Floats], columns: int) -> Floats:
        """With its trials' numbers, and without the room that `info` left unused."""
        rows = np.ascontiguousarray(np.concatenate(found)[:, : 2 + columns])
        rows[:, 0] = np.take(self.job.trials, rows[:, 0].astype(int))
        return rows

    def checkpoint(self) -> Checkpoint | None:
        """Of the seed in training, or of the last one once all are done."""
        if self.failure or not (self.loop.begun or self.done or self._is_evaluating):
            return None
        try:
            seconds = self.seconds[min(self._finished, len(self.seconds) - 1)]
            found = checkpoint.capture(self.trial, self._timeline, self._evaluator, seconds)
        except NotSaveable:
            return None
        # A large one is not worth keeping a copy of, only to find the line of an error.
        if len(self.job.seeds) == 1 and not found.borrowed and len(found.content) <= SMALL:
            self._latest_checkpoint = found.content, found.buffers
            self._checkpoint_time = time.monotonic()
        return found

    def close(self) -> None:
        self.trial.close()
        if self._evaluator:
            self._evaluator.close()
