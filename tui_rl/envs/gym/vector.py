"""Copies of any Gymnasium env, behind the same two methods as the compiled ones."""

import statistics
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from tui_rl import limits, snapshot
from tui_rl.envs.gym.attributes import prepare_to_play
from tui_rl.envs.gym.copies import Copies, Game
from tui_rl.envs.gym.describe import make
from tui_rl.envs.gym.info import InfoMetrics
from tui_rl.envs.gym.parallel import ParallelCopies
from tui_rl.envs.task import Step, Task
from tui_rl.maths.random import Random

TIMED_STEPS = 32


class GymnasiumVectorEnv:
    """It keeps what depends on the order of the copies, wherever they are stepped."""

    def __init__(self, spec: Any, arguments: dict[str, Any], task: Task, copies: int) -> None:
        self.rng, self._task = Random(), task
        self.envs = [make(spec, arguments) for _ in range(copies)]
        local = Copies(self.envs, task)
        self.copies: Copies | ParallelCopies = local
        self.info = InfoMetrics(copies, 0 if local.follows_seed else limits.INFO_METRICS)
        self._is_reset = [False] * copies  # as in `Ending`
        self._last_reset = 0
        self._is_masked = task.mask_size > 0
        self._durations: deque[float] = deque(maxlen=TIMED_STEPS)
        self._steps = self._resets = 0

    def reset(self, step: Step, i: int) -> None:
        self.info.forget(i)
        self.copies.reset(step, i, None if self._is_reset[i] else self.rng.below(2**31))
        self._is_reset[i], self._last_reset = False, i
        self._resets += 1

    def step(self, step: Step) -> None:
        if self._is_masked:
            step.was_forbidden[:] = step.forbidden
        started = perf_counter()
        for i, numbers, is_reset in self.copies.step(step):
            self._is_reset[i] = is_reset
            self.info.note(i, numbers)
        self._durations.append(perf_counter() - started)
        self._steps += 1

    def pace(self) -> tuple[float, float]:
        """The usual seconds for a step of all the copies, and the resets for each step."""
        if self._steps < 4:
            return 0.0, 0.0
        return statistics.median(self._durations), self._resets / self._steps

    def spread(self, processes: int, is_sound: Callable[[], bool]) -> None:
        """From now on, step the copies in this many processes, of which this is one."""
        assert isinstance(self.copies, Copies)
        self.copies = ParallelCopies(self.copies, self._task, len(self.envs), processes, is_sound)

    def last_game(self) -> Game:
        """The seed and first actions of the game that has just ended, from which to draw it."""
        return self.copies.last_game(self._last_reset)

    def play_with(self, state: dict[str, Any]) -> None:
        for env in self.envs:
            prepare_to_play(env, state)

    def close(self) -> None:
        self.copies.close()

    def save_state(self) -> dict[str, Any]:
        games, attributes = zip(*self.copies.saved(), strict=True)
        taken = [len(game.actions) for game in games]
        actions = np.zeros((max(taken), len(games), self._task.action_size), np.float32)
        for i, game in enumerate(games):
            actions[: taken[i], i] = game.actions
        state = {
            "rng": self.rng.state,
            "seeds": np.array([game.seed for game in games]),
            "taken": np.array(taken),
            "is reset": np.array(self._is_reset),
            "actions": actions,
            **self.info.save_state(),
        }
        state["last seed"], state["last actions"] = self.last_game()
        return state | {k.format(i): v for i, own in enumerate(attributes) for k, v in own.items()}

    def load_state(self, state: dict[str, Any]) -> None:
        assert isinstance(self.copies, Copies)
        self.rng.state = state["rng"]
        self.info.load_state(state)
        seeds, taken = state["seeds"].tolist(), state["taken"].tolist()
        size = self._task.action_size
        self._is_reset[:] = map(bool, state.get("is reset", self._is_reset[:]))
        actions = np.asarray(state["actions"], np.float32)
        fits = actions.shape[1:] == (len(self.envs), size)
        if not (fits and 0 <= min(taken) <= max(taken) <= len(actions)):
            raise snapshot.Misfit("the env's actions do not fit")
        games = [Game(seed, actions[: taken[i], i]) for i, seed in enumerate(seeds)]
        last = np.asarray(state.get("last actions", ()), np.float32).reshape(-1, size)
        self.copies.load(games, Game(int(state.get("last seed", 0)), last), state)
