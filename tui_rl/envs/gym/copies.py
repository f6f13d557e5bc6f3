"""Stepping and resetting the copies of a Gymnasium env that one process holds."""

import copy
import math
import operator
from itertools import compress, count
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats
from tui_rl.envs.gym import attributes, masks, preprocessing, results, spaces
from tui_rl.envs.gym.info import numbers_in
from tui_rl.envs.gym.wrapping import wrappers_of
from tui_rl.envs.task import Step, Task
from tui_rl.errors import TrialError, quoted

PCG_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645


class Ending(NamedTuple):
    copy: int
    numbers: dict[str, float]  # from its info
    is_reset: bool  # whether it was reset already, to tell a lost life from a game's end


class Game(NamedTuple):
    seed: int
    actions: Floats


class Copy:
    """One env, and the game that it is in."""

    def __init__(self, env: Any, task: Task) -> None:
        self.env = env
        # MinAtar's episodes follow from their seeds alone. It has many copies and short episodes,
        # so it is worth skipping the seeding of its spaces and the saving of its attributes.
        self.follows_seed = isinstance(env, preprocessing.MinAtarStart)
        self.samplers = [] if self.follows_seed else _own_samplers(env.unwrapped)
        self.game_counter, self.return_counter = _game_counter(env), _return_counter(env)
        self.step = _innermost_step(env, None if self.game_counter else task.time_limit)
        self.mask_method = masks.mask_method(env) if task.mask_size else None
        self.seed = 0
        self.first_info: Any = {}
        self.start = 0  # where among the recent actions its game began
        self.last_game: tuple[int, list[bytes]] = (0, [])  # its seed and first actions


class Copies:
    """An env's insides may be out of reach, as a physics engine's are. So each episode gets its own
    seed and its actions are kept, to play it again up to the step where a trial was stopped.

    A wrapper such as EpisodicLife ends the agent's episode at each lost life, while the game goes
    on. It is then the game that has a seed, and is played again."""

    def __init__(self, envs: list[Any], task: Task) -> None:
        self._task, self._copies = task, [Copy(env, task) for env in envs]
        self._steps = [one.step for one in self._copies]
        observations, self._action_space = envs[0].observation_space, envs[0].action_space
        self._encode = spaces.observation_encoder(observations, task.numbered)
        self._write = spaces.observation_writer(observations, task.numbered)
        self._decode = spaces.actions_decoder(self._action_space, task)
        self._time_limit = math.inf if self._copies[0].game_counter else task.time_limit
        self._is_masked = task.mask_size > 0
        self.follows_seed = self._copies[0].follows_seed

        self._latest: list[Any] = [0] * len(envs)  # observations
        self._actions: list[bytes] = []  # of all copies, at each recent step
        self._next_review = 0.0  # no copy's time is up before there are this many

    def part(self, some: slice) -> Self:
        """These copies alone, which are then no longer to be used here."""
        part = copy.copy(self)
        width = 4 * self._task.action_size  # the bytes of one copy's action

        def narrowed(rows: list[bytes]) -> list[bytes]:
            return [row[some.start * width : some.stop * width] for row in rows]

        part._copies, part._steps = self._copies[some], self._steps[some]
        part._latest, part._actions = self._latest[some], narrowed(self._actions)
        for one in part._copies:
            one.last_game = one.last_game[0], narrowed(one.last_game[1])
        return part

    def reset(self, step: Step, i: int, seed: int | None) -> None:
        """Start copy i's next episode. `seed` is None if `step` has reset it already."""
        one = self._copies[i]
        if seed is not None:
            self._begin_game(one, seed)
            self._latest[i] = self._start(one)
        step.observations[i] = self._latest[i]
        if self._is_masked:
            step.forbidden[i] = self._forbidden(one, one.first_info, is_last=False)

    def _begin_game(self, one: Copy, seed: int) -> None:
        one.last_game = one.seed, self._actions[one.start : one.start + limits.REPLAYED_STEPS]
        one.seed, one.start = seed, len(self._actions)

    def _start(self, one: Copy) -> Any:
        for k, sampler in enumerate(one.samplers):  # quicker than Space.seed
            state = {"state": (one.seed + 1) * PCG_MULTIPLIER % 2**128, "inc": 2 * k + 1}
            sampler.state = {
                "bit_generator": "PCG64",
                "state": state,
                "has_uint32": 0,
                "uinteger": 0,
            }
        return self._reset(one, 0)

    def _reset(self, one: Copy, taken: int) -> Any:
        result = one.env.reset(seed=one.seed + taken)
        if not (type(result) is tuple and len(result) == 2 and isinstance(result[1], dict)):
            raise TrialError(f"The env's reset returned {quoted(result)}, not (observation, info).")
        row, one.first_info = self._encode(result[0]), result[1]
        if type(row) is np.ndarray and row.dtype.kind == "f" and not np.isfinite(row).all():
            raise TrialError("The env's reset returned an observation that is NaN or infinite.")
        return row

    def step(self, step: Step) -> list[Ending]:
        """Whatever can be is done once for all the copies, as an env's step may take only 4 µs."""
        self._actions.append(step.actions.tobytes())
        try:
            returned = list(map(operator.call, self._steps, self._decode(step.actions)))
        except (TypeError, ValueError) as error:
            raise results.blame_shape(error) from error
        try:
            observations, rewards, terminated, truncated, infos = zip(*returned, strict=True)
        except (TypeError, ValueError):
            results.refuse_shapes(returned)
            raise
        self._latest[:] = self._write(observations, step.next_observations)
        if not results.PLAIN_NUMBERS.issuperset(map(type, rewards)):
            rewards = tuple(results.as_number(reward, "reward") for reward in rewards)
        if not results.PLAIN_FLAGS.issuperset(map(type, terminated + truncated)):
            terminated = tuple(results.as_flag(flag, "terminated") for flag in terminated)
            truncated = tuple(results.as_flag(flag, "truncated") for flag in truncated)
        if len(self._actions) >= self._next_review:
            truncated = tuple(map(operator.or_, truncated, self._review()))
        step.rewards[:] = rewards
        step.terminated.fill(False)
        if self._is_masked:
            for i, one in enumerate(self._copies):
                step.forbidden[i] = self._forbidden(one, infos[i], terminated[i] or truncated[i])

        endings: list[Ending] = []
        if not (any(terminated) or any(truncated)):
            return endings
        for i in compress(count(), map(operator.or_, terminated, truncated)):
            one, info = self._copies[i], infos[i]
            step.terminated[i], step.truncated[i] = terminated[i], truncated[i]
            if not one.follows_seed:
                step.true_returns[i] = results.true_return(one.return_counter, info)
                may_go_on = bool(one.game_counter) and not results.reports_episode(info)
                endings.append(Ending(i, numbers_in(info), may_go_on))
                step.game_goes_on[i] = may_go_on and self._goes_on_after_reset(i)
        return endings

    def _forbidden(self, one: Copy, info: Any, is_last: bool) -> Any:
        mask = masks.mask_in(info)
        if mask is None and one.mask_method:
            mask = one.mask_method()
        return masks.forbidden_by(mask, self._action_space, self._task, is_last)

    def _review(self) -> list[bool]:
        """Forget the actions of games that are over, and return whose time is up."""
        first = min(one.start for one in self._copies)
        del self._actions[:first]
        for one in self._copies:
            one.start -= first
        self._next_review = min(self._time_limit, 2 * len(self._actions) + 1000)
        return [len(self._actions) - one.start >= self._time_limit for one in self._copies]

    def _goes_on_after_reset(self, i: int) -> bool:
        """Only a life was lost if a reset does not reach the wrapper that counts the returns."""
        one, resets = self._copies[i], []
        reset, taken = one.game_counter.reset, len(self._actions) - one.start

        def noted_reset(**options: Any) -> Any:
            resets.append(options)
            return reset(**options)

        one.game_counter.reset = noted_reset
        try:
            self._latest[i] = self._reset(one, taken)
        finally:
            del one.game_counter.reset
        if resets:
            self._begin_game(one, one.seed + taken)
        return not resets

    def _as_array(self, rows: list[bytes]) -> Floats:
        """Actions by step, copy and entry."""
        shape = (len(rows), len(self._copies), self._task.action_size)
        return np.frombuffer(b"".join(rows), np.float32).reshape(shape)

    def last_game(self, i: int) -> Game:
        seed, rows = self._copies[i].last_game
        return Game(seed, self._as_array(rows)[:, i])

    def saved(self) -> list[tuple[Game, dict[str, Any]]]:
        """Each one's game so far, and its attributes."""
        recent = self._as_array(self._actions)
        found = []
        for i, one in enumerate(self._copies):
            state = {} if one.follows_seed else attributes.saved(one.env, self._latest[i])
            found.append((Game(one.seed, recent[one.start :, i]), state))
        return found

    def load(self, games: list[Game], last_game: Game, state: dict[str, Any]) -> None:
        longest = max(len(game.actions) for game in games)
        recent = np.zeros((longest, len(games), self._task.action_size), np.float32)
        rows = [row.tobytes() * len(games) for row in last_game.actions]
        for i, (one, game) in enumerate(zip(self._copies, games, strict=True)):
            one.seed, one.start = game.seed, longest - len(game.actions)
            one.last_game = last_game.seed, rows
            recent[one.start :, i] = game.actions
            self._latest[i] = self._replay(one, game.actions)
            attributes.load(one.env, self._latest[i], state, i)
        self._actions, self._next_review = [row.tobytes() for row in recent], 0

    def _replay(self, one: Copy, actions: Floats) -> Any:
        latest = self._start(one)
        for taken, action in enumerate(self._decode(actions), 1):
            observation, _, terminated, truncated, info = one.step(action)
            latest = self._encode(observation)
            if terminated or truncated:
                if not one.game_counter or results.reports_episode(info):
                    break
                latest = self._reset(one, taken)
        return latest

    def close(self) -> None:
        for one in self._copies:
            one.env.close()


def _innermost_step(env: Any, time_limit: int | None) -> Any:
    """The `step` to call, skipping outer wrappers that only pass it on or apply this time limit."""
    for wrapper in wrappers_of(env):
        kind = type(wrapper)
        is_limit = kind is gymnasium.wrappers.TimeLimit and wrapper._max_episode_steps == time_limit
        passes_on = kind is gymnasium.wrappers.OrderEnforcing or kind.step is gymnasium.Wrapper.step
        if "step" in vars(wrapper) or not (is_limit or passes_on):
            return wrapper.step
    return env.unwrapped.step


def _game_counter(env: Any) -> Any:
    """The wrapper that counts returns, if one outside it may not pass a reset on to it."""
    may_be_kept = False
    for wrapper in wrappers_of(env):
        if may_be_kept and hasattr(wrapper, "episode_returns"):
            return wrapper
        may_be_kept |= attributes.has_own_reset(wrapper)
    return None


def _return_counter(env: Any) -> Any:
    counters = (w for w in wrappers_of(env) if hasattr(w, "episode_returns"))
    return next((w for w in counters if np.ndim(w.episode_returns) == 0), None)


def _own_samplers(env: Any) -> list[Any]:
    """The generators behind `sample` in its spaces, which copies of the env must not share."""
    for name in ("action_space", "observation_space"):
        if isinstance(getattr(type(env), name, None), gymnasium.Space):
            setattr(env, name, copy.deepcopy(getattr(env, name)))
    both = [*spaces.leaves(env.action_space), *spaces.leaves(env.observation_space)]
    generators = (space.np_random.bit_generator for space in both)
    return [generator for generator in generators if isinstance(generator, np.random.PCG64)]
