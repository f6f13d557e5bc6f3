"""Copies of any Gymnasium env, behind the same two methods as the compiled ones."""

import copy
import math
import operator
import zlib
from contextlib import suppress
from functools import partial
from itertools import compress, count
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import gymnasium
import numpy as np

from tui_rl import limits, snapshot
from tui_rl.arrays import Floats
from tui_rl.envs.gym import preprocessing, spaces
from tui_rl.envs.gym.describe import is_unchanged, make, wrappers_of
from tui_rl.envs.gym.info import InfoMetrics, numbers_in
from tui_rl.envs.task import Step, Task
from tui_rl.errors import TrialError, quoted
from tui_rl.maths.random import Random

NOT_STATE = (gymnasium.Env, gymnasium.Space, gymnasium.envs.registration.EnvSpec)
# A wrapper's functions lead, through their closures, to the envs inside it and to shared objects.
NOT_WRAPPER_STATE = (*NOT_STATE, FunctionType, BuiltinFunctionType, MethodType, partial)
PCG_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
PLAIN_NUMBERS = frozenset((float, int, np.float64, np.float32, np.int64))
PLAIN_FLAGS = frozenset((bool, np.bool_))


class GymnasiumVectorEnv:
    """An env's insides may be out of reach, as a physics engine's are. So each episode gets its own
    seed and its actions are kept, to play it again up to the step where a trial was stopped.

    A wrapper such as EpisodicLife ends the agent's episode at each lost life, while the game goes
    on. It is then the game that has a seed, and is played again."""

    def __init__(self, spec: Any, arguments: dict[str, Any], task: Task, copies: int) -> None:
        self.rng = Random()
        self.envs = [make(spec, arguments) for _ in range(copies)]
        first = self.envs[0]
        self._encode = spaces.observation_encoder(first.observation_space, task.numbered)
        self._write = spaces.observation_writer(first.observation_space, task.numbered)
        self._decode = spaces.actions_decoder(first.action_space)
        # With many copies and short episodes, guarding against other randomness would be slow.
        self._follows_seed = isinstance(first, preprocessing.MinAtarStart)
        self._samplers = [
            [] if self._follows_seed else _own_samplers(e.unwrapped) for e in self.envs
        ]
        self._game_counters = [_game_counter(env) for env in self.envs]
        self._return_counters = [_return_counter(env) for env in self.envs]
        limit = None if self._game_counters[0] else task.time_limit
        self._steps = [_innermost_step(env, limit) for env in self.envs]
        self._time_limit = limit or math.inf
        self._action_size = task.action_size

        self.info = InfoMetrics(copies, 0 if self._follows_seed else limits.INFO_METRICS)
        self._seeds = [0] * copies
        self._latest: list[Any] = [0] * copies  # observations
        self._is_reset = [False] * copies  # already, to tell a lost life from a game's end
        self._actions: list[bytes] = []  # of all copies, at each recent step
        self._starts = [0] * copies  # where among those each copy's game began
        self._next_review = 0.0  # no copy's time is up before there are this many
        # The seed and first actions of each copy's game that ended last, and whose was reset last.
        self._games, self._last_reset = [(0, self._actions[:])] * copies, 0

    def reset(self, step: Step, i: int) -> None:
        self.info.forget(i)
        self._last_reset = i
        if not self._is_reset[i]:
            self._keep_game(i)
            self._seeds[i], self._starts[i] = self.rng.below(2**31), len(self._actions)
            self._latest[i] = self._start(i)
        step.observations[i], self._is_reset[i] = self._latest[i], False

    def _keep_game(self, i: int) -> None:
        start = self._starts[i]
        self._games[i] = self._seeds[i], self._actions[start : start + limits.REPLAYED_STEPS]

    def last_game(self) -> tuple[int, Floats]:
        """The seed and first actions of the one that has just ended, from which to draw it."""
        seed, rows = self._games[self._last_reset]
        actions = np.frombuffer(b"".join(rows), np.float32)
        return seed, actions.reshape(-1, len(self._games), self._action_size)[:, self._last_reset]

    def _taken(self, i: int) -> int:
        return len(self._actions) - self._starts[i]

    def _start(self, i: int) -> Any:
        for k, sampler in enumerate(self._samplers[i]):  # quicker than Space.seed
            state = {"state": (self._seeds[i] + 1) * PCG_MULTIPLIER % 2**128, "inc": 2 * k + 1}
            sampler.state = {
                "bit_generator": "PCG64",
                "state": state,
                "has_uint32": 0,
                "uinteger": 0,
            }
        return self._reset(i, 0)

    def _reset(self, i: int, taken: int) -> Any:
        result = self.envs[i].reset(seed=self._seeds[i] + taken)
        if not (type(result) is tuple and len(result) == 2 and isinstance(result[1], dict)):
            raise TrialError(f"The env's reset returned {quoted(result)}, not (observation, info).")
        row = self._encode(result[0])
        if type(row) is np.ndarray and row.dtype.kind == "f" and not np.isfinite(row).all():
            raise TrialError("The env's reset returned an observation that is NaN or infinite.")
        return row

    def step(self, step: Step) -> None:
        """Whatever can be is done once for all the copies, as an env's step may take only 4 µs."""
        self._actions.append(step.actions.tobytes())
        try:
            results = list(map(operator.call, self._steps, self._decode(step.actions)))
        except (TypeError, ValueError) as error:
            raise _blame_shape(error) from error
        try:
            observations, rewards, terminated, truncated, infos = zip(*results, strict=True)
        except (TypeError, ValueError):
            _refuse_shapes(results)
            raise
        self._latest[:] = self._write(observations, step.next_observations)
        if not PLAIN_NUMBERS.issuperset(map(type, rewards)):
            rewards = tuple(_number(reward, "reward") for reward in rewards)
        if not PLAIN_FLAGS.issuperset(map(type, terminated + truncated)):
            terminated = tuple(_flag(flag, "terminated") for flag in terminated)
            truncated = tuple(_flag(flag, "truncated") for flag in truncated)
        if len(self._actions) >= self._next_review:
            truncated = tuple(map(operator.or_, truncated, self._review()))
        step.rewards[:] = rewards
        step.terminated.fill(False)
        if any(terminated) or any(truncated):
            for i in compress(count(), map(operator.or_, terminated, truncated)):
                step.terminated[i], step.truncated[i] = terminated[i], truncated[i]
                step.true_returns[i] = _true_return(self._return_counters[i], infos[i])
                if not self._follows_seed:
                    self.info.note(i, numbers_in(infos[i]))
                if self._game_counters[i] and not _reports_episode(infos[i]):
                    step.game_goes_on[i] = self._goes_on_after_reset(i)

    def _review(self) -> list[bool]:
        """Forget the actions of games that are over, and return whose time is up."""
        first = min(self._starts)
        del self._actions[:first]
        self._starts[:] = (start - first for start in self._starts)
        self._next_review = min(self._time_limit, 2 * len(self._actions) + 1000)
        return [self._taken(i) >= self._time_limit for i in range(len(self.envs))]

    def _goes_on_after_reset(self, i: int) -> bool:
        """Only a life was lost if a reset does not reach the wrapper that counts the returns."""
        counter, resets = self._game_counters[i], []
        reset = counter.reset

        def noted_reset(**options: Any) -> Any:
            resets.append(options)
            return reset(**options)

        counter.reset = noted_reset
        try:
            self._latest[i], self._is_reset[i] = self._reset(i, self._taken(i)), True
        finally:
            del counter.reset
        if resets:
            self._keep_game(i)
            self._seeds[i], self._starts[i] = self._seeds[i] + self._taken(i), len(self._actions)
        return not resets

    def play_with(self, state: dict[str, Any]) -> None:
        for env in self.envs:
            prepare_to_play(env, state)

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def save_state(self) -> dict[str, Any]:
        taken = [self._taken(i) for i in range(len(self.envs))]
        recent = np.frombuffer(b"".join(self._actions), np.float32)
        recent = recent.reshape(len(self._actions), len(self.envs), self._action_size)
        actions = np.zeros_like(recent[: max(taken)])  # each copy's from the first row
        for i, start in enumerate(self._starts):
            actions[: taken[i], i] = recent[start:, i]
        state = {
            "rng": self.rng.state,
            "seeds": np.array(self._seeds),
            "taken": np.array(taken),
            "is reset": np.array(self._is_reset),
            "actions": actions,
            **self.info.save_state(),
        }
        state["last seed"], state["last actions"] = self.last_game()
        for i, env in enumerate([] if self._follows_seed else self.envs):
            state[f"fingerprint {i}"] = self._fingerprint(i)
            for depth, layer in enumerate([env.unwrapped, *wrappers_of(env)]):
                with suppress(snapshot.NotSaveable):
                    state[f"attributes {i} {depth}"] = _save(layer, in_full=depth == 0)
        return state

    def load_state(self, state: dict[str, Any]) -> None:
        self.rng.state = state["rng"]
        self.info.load_state(state)
        self._seeds[:], taken = state["seeds"].tolist(), state["taken"].tolist()
        self._is_reset[:] = map(bool, state.get("is reset", self._is_reset[:]))
        actions = np.asarray(state["actions"], np.float32)
        fits = actions.shape[1:] == (len(self.envs), self._action_size)
        if not (fits and 0 <= min(taken) <= max(taken) <= len(actions)):
            raise snapshot.Misfit("the env's actions do not fit")
        last = np.asarray(state.get("last actions", ()), np.float32).reshape(-1, self._action_size)
        rows = [row.tobytes() * len(self._games) for row in last]
        self._games[self._last_reset] = int(state.get("last seed", 0)), rows
        self._starts[:] = (len(actions) - steps for steps in taken)
        recent = np.stack([np.roll(actions[:, i], n, 0) for i, n in enumerate(self._starts)], 1)
        self._actions, self._next_review = [row.tobytes() for row in recent], 0
        for i, env in enumerate(self.envs):
            self._replay(i, actions[: taken[i], i])
            found = self._fingerprint(i)
            if found != state.get(f"fingerprint {i}", found):  # it may count its episodes, say
                if f"attributes {i} 0" not in state:
                    raise snapshot.Misfit("the env's episodes do not follow from their seeds alone")
                _load(env.unwrapped, state[f"attributes {i} 0"])
            load_wrappers(env, state, i)

    def _replay(self, i: int, actions: Floats) -> None:
        self._latest[i] = self._start(i)
        for taken, action in enumerate(self._decode(actions), 1):
            observation, _, terminated, truncated, info = self._steps[i](action)
            self._latest[i] = self._encode(observation)
            if terminated or truncated:
                if not self._game_counters[i] or _reports_episode(info):
                    break
                self._latest[i] = self._reset(i, taken)

    def _fingerprint(self, i: int) -> int:
        """It tells a true replay from one that missed something."""
        env = self.envs[i]
        facts = [self._latest[i]] if is_unchanged(env) else []
        for _, value in sorted(vars(env.unwrapped).items()):
            if isinstance(value, list | dict | set):
                facts.append(len(value))
            elif isinstance(value, int | float | np.number | np.ndarray):
                facts.append(value)
        arrays = (array for array in map(np.asarray, facts) if array.dtype.kind in "biuf")
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))


def _innermost_step(env: Any, time_limit: int | None) -> Any:
    """Past the outer wrappers that would only pass a step on, or apply this time limit."""
    for wrapper in wrappers_of(env):
        kind = type(wrapper)
        is_limit = kind is gymnasium.wrappers.TimeLimit and wrapper._max_episode_steps == time_limit
        passes_on = kind is gymnasium.wrappers.OrderEnforcing or kind.step is gymnasium.Wrapper.step
        if "step" in vars(wrapper) or not (is_limit or passes_on):
            return wrapper.step
    return env.unwrapped.step


def load_wrappers(env: Any, state: dict[str, Any], copy_number: int = 0) -> None:
    """Such as the running mean of NormalizeObservation."""
    for depth, wrapper in enumerate(wrappers_of(env), 1):
        if (saved := state.get(f"attributes {copy_number} {depth}")) is not None:
            _load(wrapper, saved)


def prepare_to_play(env: Any, state: dict[str, Any]) -> None:
    """A policy plays with the statistics that it was trained on, which then stay as they are."""
    with_own_reset = [wrapper for wrapper in wrappers_of(env) if _has_own_reset(wrapper)]
    if with_own_reset:
        env.reset(seed=0)  # it may make what is to be loaded, such as a generator
    load_wrappers(env, state)
    for wrapper in wrappers_of(env):
        if hasattr(type(wrapper), "update_running_mean"):
            wrapper.update_running_mean = False
    for wrapper in reversed(with_own_reset):  # saved in mid-game, it might not pass a reset on
        wrapper.env.reset(seed=0)


def _has_own_reset(wrapper: Any) -> bool:
    return not type(wrapper).reset.__module__.startswith("gymnasium.")


def _game_counter(env: Any) -> Any:
    """The wrapper that counts returns, if one outside it could keep a reset from it."""
    may_be_kept = False
    for wrapper in wrappers_of(env):
        if may_be_kept and hasattr(wrapper, "episode_returns"):
            return wrapper
        may_be_kept |= _has_own_reset(wrapper)
    return None


def _reports_episode(info: Any) -> bool:
    return isinstance(info, dict) and "episode" in info


def _save(layer: Any, in_full: bool) -> Any:
    """A wrapper keeps what it can. An env that is missing something is better played again."""
    skipped = NOT_STATE if in_full else NOT_WRAPPER_STATE
    values = {k: v for k, v in vars(layer).items() if not isinstance(v, skipped)}
    if not in_full:
        values = {name: value for name, value in values.items() if _is_saveable(name, value)}
    return np.frombuffer(snapshot.dumps(values, skipped), np.uint8)


def _is_saveable(name: str, value: Any) -> bool:
    try:
        snapshot.Writer(NOT_WRAPPER_STATE).outline(value)
    except (snapshot.NotSaveable, RecursionError, TypeError):
        return False
    return name != "_saved_kwargs"  # Gymnasium's record of the arguments


def _load(layer: Any, saved: Any) -> None:
    reader, values = snapshot.Reader(saved.tobytes(), snapshot.classes_of(type(layer))), vars(layer)
    values.update({name: reader.read(name, values.get(name)) for name in reader.outlines})


def _own_samplers(env: Any) -> list[Any]:
    """The generators behind `sample` in its spaces, which copies of the env must not share."""
    for name in ("action_space", "observation_space"):
        if isinstance(getattr(type(env), name, None), gymnasium.Space):
            setattr(env, name, copy.deepcopy(getattr(env, name)))
    both = [*spaces.leaves(env.action_space), *spaces.leaves(env.observation_space)]
    generators = (space.np_random.bit_generator for space in both)
    return [generator for generator in generators if isinstance(generator, np.random.PCG64)]


def _blame_shape(error: Exception) -> Exception:
    """Gymnasium's own wrappers are the first to trip over what `step` returns."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    in_library = trace and trace.tb_frame.f_globals["__name__"].startswith(
        ("gymnasium.", "tui_rl.")
    )
    if not (in_library and "unpack" in str(error)):
        raise error
    return TrialError(
        f"The env's step must return (observation, reward, terminated, truncated, info): {error}."
    )


def _refuse_shapes(results: list[Any]) -> None:
    try:
        for _, _, _, _, _ in results:
            pass
    except (TypeError, ValueError) as error:
        raise _blame_shape(error) from error


def _number(value: Any, role: str) -> float:
    if (array := np.asarray(value)).size != 1 or array.dtype.kind not in "fiub":
        raise TrialError(f"The env returned {quoted(value)} as its {role}, which must be a number.")
    return array.item()


def _flag(value: Any, role: str) -> bool:
    """A float is refused, as it is most likely the reward in the wrong place."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if (array := np.asarray(value)).size == 1 and array.dtype.kind in "biu" and value in (0, 1):
        return bool(value)
    raise TrialError(f"The env returned {quoted(value)} as {role}, which must be True or False.")


def _true_return(counter: Any, info: Any) -> float:
    """The return before any wrapper scaled it, as RecordEpisodeStatistics and Monitor report it."""
    if _reports_episode(info):
        with suppress(TypeError, LookupError):
            return _number(info["episode"]["r"], "return")
    if counter is None:
        return math.nan
    return float(counter.episode_returns)  # if it was cut off


def _return_counter(env: Any) -> Any:
    counters = (w for w in wrappers_of(env) if hasattr(w, "episode_returns"))
    return next((w for w in counters if np.ndim(w.episode_returns) == 0), None)
